"""An edited example as its file's data. Only what was edited changes, so fields that we do not know stay."""

from http import HTTPStatus
from typing import NamedTuple

from ...definition.actions import AgentUtterance, ConversationAction, EventRaised, Handover, ToolUse, UserUtterance
from ...definition.agent import Agent
from ...definition.examples import Example
from ...definition.shapes import State
from ...ports import Json, JsonObject

_SHORT_KEYS = ("user", "agent", "event", "tool")
# Other names that the loader reads for a field. An edit keeps one, lest a stale one be read.
_ALSO_CALLED = {
    "precedingConversationSummary": ("summary",),
    "executionSummary": ("summary",),
    "actionParameters": ("parameters",),
    "inputActionParameters": ("inputParameters",),
    "outputActionParameters": ("outputParameters",),
    "playbookState": ("state",),
    "flowState": ("state",),
}


class _Fields(JsonObject):
    """An object of the file format, edited field by field. A plain dict is the author's data, replaced whole."""


class _Copy(NamedTuple):
    """A second place where the loader looks for a value. It is kept in step, but never added."""

    value: Json


def same(one: Json, other: Json) -> bool:
    """As `==`, except that `true` is not `1`."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list | _Copy) and isinstance(other, list | _Copy):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def edited_header(document: JsonObject, before: Example | None, after: Example) -> JsonObject:
    """The document with everything but its actions brought up to date."""
    return _edited(document, _header(before) if before else _Fields(), _header(after))


def new_action(action: ConversationAction, agent: Agent, *, short: bool) -> JsonObject:
    """`short` asks for the forms that people write by hand, such as `user: Hello`."""
    return _edited({}, _Fields(), _action(action, agent, short))


def edited_action(item: JsonObject, before: ConversationAction, after: ConversationAction, agent: Agent) -> JsonObject:
    """The action keeps the form, short or long, that its file gave it."""
    short = any(key.lower() in _SHORT_KEYS and not isinstance(value, dict) for key, value in item.items())
    old, new = _action(before, agent, short), _action(after, agent, short)
    if old.keys() != new.keys() or not _spelling(item, next(iter(new))):
        return new_action(after, agent, short=short)
    if old.get("error") != new.get("error"):
        # The file may have given that error as the output.
        del old["output"]
    return _edited(item, old, new)


def _edited(document: JsonObject, before: _Fields, after: _Fields) -> JsonObject:
    edited = dict(document)
    for field, value in after.items():
        present = [key for name in (field, *_ALSO_CALLED.get(field, ())) if (key := _spelling(edited, name))]
        if (field in before and same(value, before[field])) or (isinstance(value, _Copy) and not present):
            continue
        # A list is an older export's form of a map, which went by another name.
        key = next((key for key in present if not isinstance(edited[key], list)), _spelling(edited, field) or field)
        new = value.value if isinstance(value, _Copy) else value
        if isinstance(value, _Fields):
            inner = edited.get(key)
            inner, was = (inner, before.get(field)) if isinstance(inner, dict) else ({}, None)
            new = _edited(inner, was or _Fields(), value) or None
        for stale in set(present) - {key}:
            del edited[stale]
        if new is None:
            edited.pop(key, None)
        else:
            edited[key] = new
    return edited


def _spelling(document: JsonObject, field: str) -> str:
    """The key as this file spells it, if the file has it."""
    return next((key for key in document if key.replace("_", "").lower() == field.lower()), "")


def _header(example: Example) -> _Fields:
    return _Fields(
        displayName=example.name,
        description=example.description or None,
        languageCode=example.language or None,
        retrievalStrategy=None if example.strategy == "DEFAULT" else example.strategy,
        playbookInput=_input(example),
        playbookOutput=_output(example),
        conversationState=_state(example.state),
    )


def _input(of: Example | Handover) -> _Fields:
    return _Fields(precedingConversationSummary=of.input_summary or None, actionParameters=of.inputs or None)


def _output(of: Example | Handover) -> _Fields:
    state = _Copy(of.state and of.state.value)
    return _Fields(executionSummary=of.output_summary or None, actionParameters=of.outputs or None, state=state)


def _state(state: State | None) -> str | None:
    return state and f"OUTPUT_STATE_{state}"


def _action(action: ConversationAction, agent: Agent, short: bool) -> _Fields:
    match action:
        case UserUtterance(text):
            return _Fields(user=text) if short else _Fields(userUtterance=_Fields(text=text))
        case AgentUtterance(text):
            return _Fields(agent=text) if short else _Fields(agentUtterance=_Fields(text=text))
        case EventRaised(event):
            return _Fields(event=event if short else _Fields(event=event))
        case ToolUse() if short:
            return _Fields(
                tool=action.tool,
                action=None if action.action == action.tool else action.action,
                input=action.input or None,
                output=action.output,
                error=action.error,
            )
        case ToolUse():
            return _Fields(toolUse=_tool_use(action, agent))
        case Handover():
            return _Fields({f"{action.target}{'Transition' if action.transition else 'Invocation'}": _handover(action)})


def _tool_use(use: ToolUse, agent: Agent) -> _Fields:
    tool = agent.tools.get(use.tool)
    is_function = tool is not None and tool.kind == "function"
    # An output under the status of the failure that it replaces would be read as that failure.
    status = use.status if use.status and use.status < HTTPStatus.BAD_REQUEST else 200
    output: Json = {"functionParameter" if is_function else str(status): use.output}
    return _Fields(
        tool=use.tool,
        action=use.action,
        inputActionParameters={"functionParameter": use.input} if is_function else use.input,
        outputActionParameters=output if use.error is None else {"error": use.error},
    )


def _handover(handover: Handover) -> _Fields:
    inputs, outputs = handover.inputs or None, handover.outputs or None
    if handover.target == "playbook" and not handover.transition:
        return _Fields(
            playbook=handover.name,
            playbookInput=_input(handover),
            playbookOutput=_output(handover),
            playbookState=_state(handover.state),
            inputActionParameters=_Copy(inputs),
            outputActionParameters=_Copy(outputs),
        )
    return _Fields(
        {handover.target: handover.name},
        playbookInput=_Fields(_input(handover), actionParameters=_Copy(inputs)),
        playbookOutput=_Fields(_output(handover), actionParameters=_Copy(outputs)),
        inputActionParameters=inputs,
        outputActionParameters=outputs,
        flowState=_state(handover.state),
    )
