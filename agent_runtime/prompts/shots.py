"""An example as the model sees it: the same calls and results as a live conversation."""

import orjson

from ..definition.actions import AgentUtterance, EventRaised, ToolUse, UserUtterance
from ..definition.examples import Example
from ..definition.shapes import State
from ..ports import Call, Json, JsonObject, Message, Shot
from .catalog import Catalog


def event_text(event: str) -> str:
    return f"[Event: {event}]"


def tool_response(output: Json, error: str | None) -> JsonObject:
    return {"output": output} if error is None else {"error": error}


def outcome_output(state: State, summary: str, parameters: JsonObject) -> JsonObject:
    """What an invocation returns to the model that made it."""
    return {"state": state.value, "summary": summary, "parameters": parameters}


def shot(example: Example, catalog: Catalog) -> Shot:
    messages: list[Message] = []
    for action in example.actions:
        match action:
            case UserUtterance(text) if text:
                messages.append(Message("user", text))
            case AgentUtterance(text) if text:
                messages.append(Message("model", text))
            case EventRaised(event):
                messages.append(Message("user", event_text(event)))
            case ToolUse() if offer := catalog.offer_for(action.tool, action.action):
                messages.append(Message("model", calls=[Call(offer.function, offer.signature.as_called(action.input))]))
                messages.append(Message("tool", results=[tool_response(action.output, action.error)]))
    lines = [line for message in messages for line in _lines(message)]
    return Shot("\n".join(["<example>", *lines, "</example>"]), messages)


def _lines(message: Message) -> list[str]:
    speaker = "User" if message.role == "user" else "You"
    return [
        *([f"{speaker}: {message.text}"] if message.text else []),
        *(f"(You call {call.name} with {orjson.dumps(call.args).decode()})" for call in message.calls),
        *(f"(It returns {orjson.dumps(result).decode()})" for result in message.results),
    ]
