"""A conversation as Gemini's `contents`.

Gemini ties a thought signature to everything before it, and demands one on each call of the current turn.
So signed messages are replayed only after the very bytes that they were signed over. Otherwise they go unsigned
or, in the current turn, are restated as text.
"""

from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import orjson

from ..ports import Call, JsonObject, Message


class Contents(NamedTuple):
    json: bytes
    # The checksum of all that precedes the answer.
    prefix: int
    signatures_void: bool


def contents(messages: Sequence[Message], head: bytes, *, signatures: bool) -> Contents:
    """`head` is whatever else a signature depends on."""
    rendered = _render(messages, signatures)
    last = next((at for at in range(len(messages) - 1, 0, -1) if messages[at].signed), None) if signatures else None
    # If the newest signature holds, all before it is as it was when Gemini last accepted it.
    if last and (signed := messages[last].signed) and signed.prefix != crc32(_as_json(rendered[:last]), crc32(head)):
        return contents(messages, head, signatures=False)
    json = _as_json(rendered)
    return Contents(json, crc32(json, crc32(head)), not signatures)


def _as_json(rendered: list[JsonObject]) -> bytes:
    """Gemini reads a `$ref` key anywhere in a result as a reference to media, so such a result goes as text."""
    if b'"$ref":' not in (json := orjson.dumps(rendered)):
        return json
    for answer in (
        part["functionResponse"] for said in rendered for part in said["parts"] if "functionResponse" in part
    ):
        if b'"$ref":' in (text := orjson.dumps(answer["response"])):
            answer["response"] = {"output": text.decode()}
    return orjson.dumps(rendered)


def _render(messages: Sequence[Message], signatures: bool) -> list[JsonObject]:
    turn_start = next((at for at in range(len(messages) - 1, 0, -1) if messages[at].role == "user"), 0)
    rendered: list[JsonObject] = []
    calls: Sequence[Call] = ()
    restated = False
    for position, message in enumerate(messages):
        if message.role == "user":
            rendered.append({"role": "user", "parts": [{"text": message.text}]})
        elif message.role == "tool":
            answer = _restated_result if restated else _result
            rendered.append({"role": "user", "parts": list(map(answer, calls, message.results))})
        else:
            calls, signed = message.calls, message.signed if signatures else None
            restated = signed is None and position > turn_start
            rendered.append({"role": "model", "parts": signed.parts if signed else _parts(message, restated)})
    return rendered


def _parts(message: Message, restated: bool) -> list[JsonObject]:
    parts: list[JsonObject] = [{"text": message.text}] if message.text else []
    for call in message.calls:
        if restated:
            parts.append({"text": f"(I called {call.name} with {orjson.dumps(call.args).decode()})"})
        else:
            parts.append({"functionCall": _identified(call, {"name": call.name, "args": call.args})})
    return parts


def _result(call: Call, result: JsonObject) -> JsonObject:
    return {"functionResponse": _identified(call, {"name": call.name, "response": result})}


def _restated_result(call: Call, result: JsonObject) -> JsonObject:
    return {"text": f"({call.name} returned this data: {orjson.dumps(result).decode()})"}


def _identified(call: Call, fields: JsonObject) -> JsonObject:
    return {"id": call.id, **fields} if call.id else fields
