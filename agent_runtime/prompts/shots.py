"""An example as the model sees it: the same calls and results as a live conversation."""

from itertools import takewhile

import orjson

from ..definition.actions import AgentUtterance, ConversationAction, EventRaised, Handover, ToolUse, UserUtterance
from ..definition.examples import Example
from ..definition.shapes import State
from ..ports import Call, Json, JsonObject, Message, Shot
from .catalog import Catalog
from .controls import FINISH


def event_text(event: str) -> str:
    return f"[Event: {event}]"


def user_text(text: str) -> str:
    return text if text.strip() else event_text("sys.no-input")


def briefing(summary: str, inputs: JsonObject) -> str:
    """What a playbook is told on entry."""
    lines = [f"So far: {summary}"] if summary else []
    return "\n".join([*lines, f"Your inputs: {_json(inputs)}"] if inputs else lines)


def opening_text(summary: str, inputs: JsonObject) -> str:
    """Stands for the user's first line in a playbook that is handed a conversation."""
    return f"{event_text('playbook-start')}\n{briefing(summary, inputs)}".strip()


def tool_response(output: Json, error: str | None) -> JsonObject:
    return {"output": output} if error is None else {"error": error}


def outcome_output(state: State, summary: str, parameters: JsonObject) -> JsonObject:
    """What an invocation returns to the model that made it."""
    return {"state": state.value, "summary": summary, "parameters": parameters}


def shot(example: Example, catalog: Catalog) -> Shot:
    """It leaves out what the playbook has no function or parameter for, which `check` reports."""
    messages: list[Message] = []
    for action in example.actions:
        messages += _messages(action, example, catalog)
        if isinstance(action, Handover) and action.transition:
            break
    inputs = catalog.public(example.inputs)
    if example.input_summary or inputs or not messages or messages[0].role != "user":
        messages.insert(0, Message("user", opening_text(example.input_summary, inputs)))
    state, footing = final_state(example), []
    if state is State.OK and catalog.opens_conversation and _only_answers(example):
        footing = [f"Outcome: OK. {example.output_summary}".strip()]
    elif state:
        arguments = catalog.controls[FINISH].written(example.output_summary, example.outputs)
        messages.append(Message("model", calls=[Call(FINISH, {"state": state.value, **arguments})]))
    messages = _joined(messages)
    heading = [f"When: {example.description}"] if example.description else []
    lines = [line for message in messages for line in _lines(message)]
    return Shot("\n".join(["<example>", *heading, *lines, *footing, "</example>"]), messages)


def final_state(example: Example) -> State | None:
    """The state that the playbook finishes in. None if it is still under way, or has left by a transition."""
    if any(isinstance(action, Handover) and action.transition for action in example.actions):
        return None
    state = example.state or (State.OK if example.output_summary or example.outputs else None)
    return None if state is State.PENDING else state


def _only_answers(example: Example) -> bool:
    """Authors mark any good answer OK. Shown as a call, it would teach the start playbook to hang up after each."""
    last_exchange = takewhile(lambda action: not isinstance(action, UserUtterance), reversed(example.actions))
    worked = any(isinstance(action, ToolUse | Handover) for action in last_exchange)
    return not example.outputs and (worked or not example.output_summary)


def _messages(action: ConversationAction, example: Example, catalog: Catalog) -> list[Message]:
    match action:
        case UserUtterance(text):
            return [Message("user", user_text(text))]
        case AgentUtterance(text) if text.strip():
            return [Message("model", text)]
        case EventRaised(event):
            return [Message("user", event_text(event))]
        case ToolUse() if offer := catalog.offer_for(action.tool, action.action):
            call = Call(offer.function, offer.signature.as_called(action.input))
            return [
                Message("model", calls=[call]),
                Message("tool", results=[tool_response(action.output, action.error)]),
            ]
        case Handover() if name := catalog.handover_to(action.target, action.name):
            control = catalog.controls[name]
            if control.move == "transition":
                arguments = control.written(
                    action.input_summary or example.output_summary, example.outputs | action.inputs
                )
                return [Message("model", calls=[Call(name, arguments)])]
            asked = Message("model", calls=[Call(name, control.written(action.input_summary, action.inputs))])
            if action.state is State.PENDING:
                return [asked]
            output = outcome_output(action.state or State.OK, action.output_summary, catalog.public(action.outputs))
            return [asked, Message("tool", results=[tool_response(output, None)])]
    return []


def _joined(messages: list[Message]) -> list[Message]:
    """Text without a call ends the model's turn, so what is said before a call is one message with it."""
    joined: list[Message] = []
    for message in messages:
        if joined and message.role == joined[-1].role == "model" and not joined[-1].calls:
            joined[-1] = Message("model", f"{joined[-1].text}\n{message.text}".strip(), message.calls)
        else:
            joined.append(message)
    return joined


def _lines(message: Message) -> list[str]:
    speaker = "User" if message.role == "user" else "You"
    also = "In the same message you" if message.text else "You"
    return [
        *([f"{speaker}: {message.text}"] if message.text else []),
        *(f"({also} call {call.name} with {_json(call.args)})" for call in message.calls),
        *(f"(It returns {_json(result)})" for result in message.results),
    ]


def _json(value: Json) -> str:
    return orjson.dumps(value).decode()
