"""A playbook's example conversations, from every shape that exports and hand-written files give them."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from http.client import responses
from posixpath import basename, splitext
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from pydantic import AliasChoices, BeforeValidator, Field, ValidationError

from ..ports import Json, JsonObject
from .actions import AgentUtterance, ConversationAction, EventRaised, Handover, ToolUse, UserUtterance
from .documents import read_json
from .names import Kind, Names
from .problems import Report, Unusable, explain, suggestion
from .shapes import OptionalState, Shape, State, Struct, Text, proto_enum

Strategy = Literal["DEFAULT", "STATIC", "NEVER"]


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    name: str
    file: str
    actions: tuple[ConversationAction, ...]
    description: str = ""
    # As tagged, which is often wrong.
    language: str = ""
    strategy: Strategy = "DEFAULT"
    input_summary: str = ""
    inputs: JsonObject = field(default_factory=dict)
    output_summary: str = ""
    outputs: JsonObject = field(default_factory=dict)
    state: State | None = None

    def is_called(self, name: str) -> bool:
        return self.name.strip().casefold() == name.strip().casefold()


def _as_map(value: Any) -> Any:
    """Older exports hold maps as lists of {name, value}."""
    if isinstance(value, list) and all(isinstance(pair, dict) for pair in value):
        return {str(pair.get("name", "")): pair.get("value") for pair in value}
    return value


_Parameters = Annotated[Struct, BeforeValidator(_as_map)]


def _first_of(*keys: str) -> Any:
    return Field(default_factory=dict, validation_alias=AliasChoices(*keys))


class _Boundary(Shape):
    """What goes into a playbook, or comes out."""

    summary: Text = Field(
        default="", validation_alias=AliasChoices("precedingConversationSummary", "executionSummary", "summary")
    )
    parameters: _Parameters = _first_of("actionParameters", "parameters")
    state: OptionalState = None


class _ToolUse(Shape):
    tool: Text
    action: Text = ""
    inputs: _Parameters = _first_of("inputActionParameters", "inputParameters")
    outputs: _Parameters = _first_of("outputActionParameters", "outputParameters")


class _ShortToolUse(Shape):
    tool: Text
    action: Text = ""
    input: Struct = Field(default_factory=dict)
    output: Json = None
    error: Text | None = None


class _Handover(Shape):
    target: Text = Field(validation_alias=AliasChoices("playbook", "flow"))
    playbook_input: _Boundary | None = None
    playbook_output: _Boundary | None = None
    input_action_parameters: _Parameters = _first_of("inputActionParameters", "inputParameters")
    output_action_parameters: _Parameters = _first_of("outputActionParameters", "outputParameters")
    state: OptionalState = Field(None, validation_alias=AliasChoices("playbookState", "flowState", "state"))


class _Utterance(Shape):
    text: Text = ""
    event: Text = ""


class _Example(Shape):
    name: Text = ""
    display_name: Text = ""
    description: Text = ""
    language_code: str = ""
    retrieval_strategy: Annotated[Strategy | None, proto_enum("", "DEFAULT", "STATIC", "NEVER")] = None
    actions: list[JsonObject | None] = Field(default_factory=list)
    playbook_input: _Boundary | None = None
    playbook_output: _Boundary | None = None
    conversation_state: OptionalState = None


_STATUS_LINE = re.compile(r"(?:HTTP |Error:? )?([45]\d\d)\b(.*)", re.IGNORECASE)
_HANDOVERS: dict[str, tuple[Literal["playbook", "flow"], bool]] = {
    "playbookInvocation": ("playbook", False),
    "playbookTransition": ("playbook", True),
    "flowInvocation": ("flow", False),
    "flowTransition": ("flow", True),
}
_ACTION_KEYS = ("user", "agent", "tool", "event", "userUtterance", "agentUtterance", "toolUse", *_HANDOVERS)
_ACTION_KEYS_FOLDED = {key.lower(): key for key in _ACTION_KEYS}


def read_example(document: JsonObject, file: str, names: Names, report: Report) -> Example:
    given = _Example.model_validate(document)
    report.unknown_keys(given.extra, [*given.keys(), "tokenCount", "createTime", "updateTime", "type"])
    actions = []
    for number, action in enumerate(given.actions, 1):
        try:
            if action:
                actions.append(read_action(action, names, report))
        except (Unusable, ValidationError) as error:
            raise Unusable(f"Action {number}: {explain(error)}") from None
    name = given.display_name or unquote(splitext(basename(file))[0])
    start, end = given.playbook_input or _Boundary(), given.playbook_output or _Boundary()
    return Example(
        id=given.name.rpartition("/")[2] or name.replace("/", "_"),
        name=name,
        file=file,
        actions=tuple(actions),
        description=given.description,
        language=given.language_code.lower(),
        strategy=given.retrieval_strategy or "DEFAULT",
        input_summary=start.summary,
        inputs=start.parameters,
        output_summary=end.summary,
        outputs=end.parameters,
        state=given.conversation_state or end.state,
    )


def read_action(action: JsonObject, names: Names, report: Report) -> ConversationAction:
    def resolve(kind: Kind, reference: str) -> str:
        # An example that names something deleted still loads.
        return names.resolve(kind, reference, replace(report, in_use=False)) or reference

    action = {_ACTION_KEYS_FOLDED.get(key.lower(), key): value for key, value in action.items()}
    match [key for key in action if key in _ACTION_KEYS]:
        case ["user" | "userUtterance" as key]:
            return UserUtterance(_utterance(action[key], "text").text)
        case ["agent" | "agentUtterance" as key]:
            return AgentUtterance(_utterance(action[key], "text").text)
        case ["event"]:
            return EventRaised(_utterance(action["event"], "event").event)
        case ["tool"]:
            short = _ShortToolUse.model_validate(action)
            report.unknown_keys(short.extra, short.keys())
            tool = resolve("tool", short.tool)
            return _with_failure(ToolUse(tool, short.action or tool, short.input, short.output, short.error))
        case ["toolUse"]:
            use = _ToolUse.model_validate(action["toolUse"])
            return _tool_use(resolve("tool", use.tool), use)
        case [key]:
            target, transition = _HANDOVERS[key]
            given = _Handover.model_validate({target: action[key]} if isinstance(action[key], str) else action[key])
            start, end = given.playbook_input or _Boundary(), given.playbook_output or _Boundary()
            return Handover(
                target,
                resolve(target, given.target),
                transition,
                input_summary=start.summary,
                inputs=start.parameters or given.input_action_parameters,
                output_summary=end.summary,
                outputs=end.parameters or given.output_action_parameters,
                state=given.state or end.state,
            )
        case []:
            key = next(iter(action))
            raise Unusable(f"{key!r} is not a kind of action.{suggestion(key, _ACTION_KEYS)}")
        case several:
            raise Unusable(f"It holds {' and '.join(several)}. Start each with its own dash.")


def _utterance(value: Json, key: str) -> _Utterance:
    if isinstance(value, dict) and value and not value.keys() & {key, "requireGeneration"}:
        raise Unusable("Put quotes around text that holds a colon or starts with a brace.")
    return _Utterance.model_validate(value if isinstance(value, dict) else {key: value})


def _tool_use(tool: str, use: _ToolUse) -> ToolUse:
    action = use.action or tool
    inputs = _unwrap(use.inputs, "functionParameter", f"{action} input", "input")
    if action == "generate_and_execute" and isinstance(inputs, str):
        inputs = {"query": inputs}
    if not isinstance(inputs, dict):
        inputs = use.inputs if inputs else {}
    if inputs.get("requestBody") == "":
        inputs = {key: value for key, value in inputs.items() if key != "requestBody"}
    match list(use.outputs.items()):
        case [("error", error)]:
            return ToolUse(tool, action, inputs, error=error if isinstance(error, str) else json.dumps(error))
        case [(status, output)] if len(status) == 3 and status.isdecimal():
            return _with_failure(ToolUse(tool, action, inputs, output, status=int(status)))
    output = _unwrap(use.outputs, "functionParameter", f"{action} output", "output", "default")
    return _with_failure(ToolUse(tool, action, inputs, output))


def _with_failure(use: ToolUse) -> ToolUse:
    """Examples give a failure as output: under its status, or as a string such as "404 not found"."""
    if isinstance(use.output, str) and (found := _STATUS_LINE.match(use.output.strip())):
        status, rest = int(found[1]), found[2].casefold()
        # "450 points" is an answer.
        if (phrase := responses.get(status)) and ("error" in rest or phrase.casefold() in rest):
            return replace(use, output=None, error=use.output, status=status)
    if use.status and use.status >= HTTPStatus.BAD_REQUEST:
        body = use.output if isinstance(use.output, str) else json.dumps(use.output, ensure_ascii=False)
        return replace(use, output=None, error=f"{use.status} {body}")
    return use


def _unwrap(parameters: JsonObject, *wrappers: str) -> Json:
    """The value under a lone key that only wraps it. Some exports hold that value as JSON in a string."""
    match list(parameters.items()):
        case [(key, value)] if key in wrappers:
            if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
                with suppress(ValueError):
                    return read_json(value.encode())
            return value
    return parameters
