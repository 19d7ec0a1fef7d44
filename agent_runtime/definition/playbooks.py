"""Playbooks: a goal, instructions, parameters, and what they may use."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field, ValidationError

from ..ports import JsonObject, ModelSettings
from .examples import Example, read_example
from .files import AgentFiles
from .names import Kind, Names, Source
from .parameters import Parameter, ParameterDefinition
from .problems import Report, Unusable, explain
from .shapes import LlmModelSettings, Shape, Text, proto_enum

if TYPE_CHECKING:
    from .handlers import ConditionalAction

# How a playbook's goal and instructions name a resource once they are loaded: by kind and display name.
MENTION = re.compile(r"\$\{(TOOL|PLAYBOOK|FLOW):([^{}]*)\}")


@dataclass(frozen=True, slots=True)
class Playbook:
    id: str
    name: str
    file: str
    goal: str = ""
    instructions: str = ""
    routine: bool = False
    inputs: tuple[Parameter, ...] = ()
    outputs: tuple[Parameter, ...] = ()
    tools: tuple[str, ...] = ()
    playbooks: tuple[str, ...] = ()
    flows: tuple[str, ...] = ()
    examples: tuple[Example, ...] = ()
    model_settings: ModelSettings = field(default_factory=ModelSettings)
    handlers: "tuple[ConditionalAction, ...]" = ()
    # Why it cannot run.
    fault: str | None = None


def _as_steps(given: Any) -> Any:
    """By hand, a step is a line of text, and a list below a step holds its own steps."""
    if not isinstance(given, list):
        return [{"text": given}] if isinstance(given, str) else given
    steps: list[Any] = []
    for item in given:
        if isinstance(item, list) and steps:
            steps[-1] = {**steps[-1], "steps": item}
        elif isinstance(item, dict) and len(item) == 1 and not item.keys() & {"text", "steps"}:
            # YAML reads the line "If so: do this" as a map.
            [(text, rest)] = item.items()
            nested = isinstance(rest, list) or rest is None
            steps.append({"text": f"{text}:", "steps": rest} if nested else {"text": f"{text}: {rest}"})
        elif item is not None:
            steps.append(item if isinstance(item, dict) else {"text": item})
    return steps


class _Step(Shape):
    text: Text = ""
    steps: "_Steps" = Field(default_factory=list)


_Steps = Annotated[list[_Step], BeforeValidator(_as_steps)]


class _Instruction(Shape):
    guidelines: Text = ""
    steps: _Steps = Field(default_factory=list)


def _as_instruction(given: Any) -> Any:
    if isinstance(given, str):
        return {"guidelines": textwrap.dedent(given)}
    return {"steps": given} if isinstance(given, list) else given


class _Playbook(Shape):
    name: Text = ""
    display_name: Text = ""
    goal: Text = ""
    instruction: Annotated[_Instruction | None, BeforeValidator(_as_instruction)] = Field(
        None, validation_alias=AliasChoices("instruction", "instructions")
    )
    steps: _Steps = Field(default_factory=list)
    playbook_type: Annotated[Literal["TASK", "ROUTINE"] | None, proto_enum("", "TASK", None, "ROUTINE")] = None
    input_parameter_definitions: list[ParameterDefinition] = Field(default_factory=list)
    output_parameter_definitions: list[ParameterDefinition] = Field(default_factory=list)
    referenced_tools: list[Text] = Field(default_factory=list)
    referenced_playbooks: list[Text] = Field(default_factory=list)
    referenced_flows: list[Text] = Field(default_factory=list)
    llm_model_settings: LlmModelSettings | None = None
    handlers: list[JsonObject] = Field(default_factory=list)
    code_block: JsonObject = Field(default_factory=dict)


_WITHOUT_EFFECT = ("tokenCount", "createTime", "updateTime", "inlineActions", "ragSettings", "speechAdaptationSettings")


def read_playbook(source: Source, files: AgentFiles, names: Names, report: Report) -> Playbook:
    examples = tuple(_read_examples(source, files, names, report))
    playbook = Playbook(source.id, source.name, source.file, examples=examples)
    try:
        if source.fault:
            raise Unusable(source.fault)
        given = _Playbook.model_validate(source.document)
    except (Unusable, ValidationError) as error:
        report.error(explain(error))
        return replace(playbook, fault=explain(error))
    report.unknown_keys(given.extra, [*given.keys(), *_WITHOUT_EFFECT])
    if given.code_block.get("code"):
        report.error("Code blocks do not run. Move this code behind an OpenAPI or function tool.")
    if given.extra.get("speechAdaptationSettings"):
        report.warn("There is no speech, so speechAdaptationSettings has no effect.")

    for definition in (*given.input_parameter_definitions, *given.output_parameter_definitions):
        if isinstance(definition.type, str) and not definition.parameter().schema and "_" not in definition.type:
            report.warn(
                f"The parameter {definition.name!r} takes any value. Use STRING, NUMBER, BOOLEAN or ARRAY as its type."
            )

    listed: dict[Kind, list[str]] = {
        "tool": given.referenced_tools,
        "playbook": given.referenced_playbooks,
        "flow": given.referenced_flows,
    }
    used = {
        kind: [name for reference in references if (name := names.resolve(kind, reference, report))]
        for kind, references in listed.items()
    }
    if given.handlers:
        from .handlers import read_handlers

        try:
            playbook = replace(playbook, handlers=tuple(read_handlers(given.handlers, names, used, report)))
        except ValidationError as error:
            report.error(explain(error))
            return replace(playbook, fault=explain(error))
    # Old exports hold both forms, and `steps` may be stale.
    instruction = given.instruction or _Instruction()
    lines = [instruction.guidelines.strip(), *_outline(instruction.steps or given.steps)]
    return replace(
        playbook,
        goal=names.resolve_mentions(given.goal.strip(), used, report),
        instructions=names.resolve_mentions("\n".join(filter(None, lines)), used, report),
        routine=given.playbook_type == "ROUTINE",
        inputs=tuple(definition.parameter() for definition in given.input_parameter_definitions),
        outputs=tuple(definition.parameter() for definition in given.output_parameter_definitions),
        tools=tuple(dict.fromkeys(used["tool"])),
        playbooks=tuple(dict.fromkeys(used["playbook"])),
        flows=tuple(dict.fromkeys(used["flow"])),
        model_settings=(given.llm_model_settings or LlmModelSettings()).settings(),
    )


def _read_examples(source: Source, files: AgentFiles, names: Names, report: Report) -> Iterator[Example]:
    for file in files.documents(files.subfolder(source.folder, "examples")):
        about_example = report.about(file, in_use=report.in_use)
        with about_example.catching():
            yield read_example(files.document(file), file, names, about_example)


def _outline(steps: list[_Step], depth: int = 0) -> Iterator[str]:
    for step in steps:
        if step.text.strip():
            yield f"{'  ' * depth}- {step.text.strip()}"
        yield from _outline(step.steps, depth + 1)
