"""A playbook's conditional actions. Imported only for an agent that has some."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from ..ports import JsonObject
from .actions import Handover, ToolUse
from .examples import read_action
from .flows.fulfilments import Fulfilment, Written, unknown_keys, written_in
from .names import Kind, Names
from .problems import Report, Unusable
from .shapes import OptionalState, Shape, State, Struct, Text

Stage = Literal["playbook-start", "pre-action-selection", "pre-action-execution"]
_ACTIONS = ("toolUse", "playbookInvocation", "playbookTransition", "flowInvocation", "flowTransition")
_FINISH = "playbookCompletion"


class Finish(Shape):
    state: OptionalState = State.OK
    execution_summary: Text = ""
    action_parameters: Struct = Field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ConditionalAction:
    # One of the two is set.
    stage: Stage | None
    event: str
    condition: str
    fulfilment: Fulfilment
    override: ToolUse | Handover | Finish | None = None
    # For `check` to parse.
    expressions: tuple[Written, ...] = ()
    # Why it cannot run.
    fault: str | None = None


class _Trigger(Shape):
    condition: Text = ""
    fulfillment: Fulfilment = Field(default_factory=Fulfilment)


class _LifecycleHandler(_Trigger):
    lifecycle_stage: Annotated[Stage, BeforeValidator(lambda stage: str(stage).strip().lower().replace("_", "-"))]


class _EventHandler(_Trigger):
    event: Annotated[Text, Field(min_length=1)]


class _Handler(Shape):
    lifecycle_handler: _LifecycleHandler | None = None
    event_handler: _EventHandler | None = None


class _Handlers(Shape):
    handlers: list[_Handler]


def read_handlers(
    handlers: list[JsonObject], names: Names, used: dict[Kind, list[str]], report: Report
) -> Iterator[ConditionalAction]:
    """Adds what they force to `used`. Raises ValidationError, since a handler that is skipped may be a guard."""
    filled = [{key: value for key, value in handler.items() if value} for handler in handlers]
    for handler in _Handlers.model_validate({"handlers": filled}).handlers:
        unknown_keys(handler, report, "name", "displayName")
        if staged := handler.lifecycle_handler:
            yield _read(staged, staged.lifecycle_stage, "", names, used, report)
        if evented := handler.event_handler:
            yield _read(evented, None, evented.event.strip(), names, used, report)


def _read(
    given: _Trigger, stage: Stage | None, event: str, names: Names, used: dict[Kind, list[str]], report: Report
) -> ConditionalAction:
    fulfilment = given.fulfillment
    expressions = (
        Written(report, "condition", given.condition),
        *fulfilment.review(report),
        *written_in(fulfilment.next_action_override, report),
    )
    action = ConditionalAction(stage, event, given.condition, fulfilment, expressions=expressions)
    if fulfilment.code_block_function:
        return replace(action, fault="Code blocks do not run.")
    try:
        if fulfilment.webhook or fulfilment.generators:
            raise Unusable("A conditional action cannot call a webhook or a generator. Have it force a tool or a flow.")
        return replace(action, override=_override(fulfilment.next_action_override, names, used))
    except Unusable as error:
        report.error(str(error))
        return replace(action, fault=str(error))


def _override(given: JsonObject, names: Names, used: dict[Kind, list[str]]) -> ToolUse | Handover | Finish | None:
    if not (given := {key: value for key, value in given.items() if value or key == _FINISH}):
        return None
    if given.keys() == {_FINISH}:
        return Finish.model_validate(given[_FINISH] or {})
    unresolved = Report()
    action = read_action(given, names, unresolved) if given.keys() <= set(_ACTIONS) else None
    if not isinstance(action, ToolUse | Handover):
        raise Unusable(
            f"nextActionOverride holds {', '.join(given)}. Give it one of {', '.join(_ACTIONS)} or {_FINISH}."
        )
    if unresolved.problems:
        raise Unusable(f"nextActionOverride: {unresolved.problems[0].message}")
    if isinstance(action, ToolUse):
        used["tool"].append(action.tool)
    else:
        used[action.target].append(action.name)
    return action
