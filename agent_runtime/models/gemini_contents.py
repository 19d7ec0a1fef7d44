"""A conversation as Gemini's `contents`.

Gemini ties a thought signature to everything before it, and demands one on each call of the current turn.
So a signed message is replayed only after the very bytes that it was signed over. Otherwise it goes unsigned
or, in the current turn, is restated as text.
"""

from collections.abc import Sequence
from zlib import crc32

import orjson

from ..ports import Call, JsonObject, Message


def contents(messages: Sequence[Message], head: bytes, *, signatures: bool) -> tuple[bytes, int]:
    """The JSON array, and the checksum of it and of the `head` that precedes it in the request."""
    turn_start = next((at for at in range(len(messages) - 1, -1, -1) if messages[at].role == "user"), 0)
    written, prefix = [], crc32(head)
    calls: Sequence[Call] = ()
    restated = False
    for position, message in enumerate(messages):
        if message.role == "user":
            content = {"role": "user", "parts": [{"text": message.text}]}
        elif message.role == "tool":
            answer = _restated_result if restated else _result
            content = {"role": "user", "parts": list(map(answer, calls, message.results))}
        else:
            calls, signed = message.calls, message.signed
            holds = signatures and signed is not None and signed.prefix == prefix
            restated = not holds and position > turn_start
            content = {"role": "model", "parts": signed.parts if signed and holds else _parts(message, restated)}
        written.append(orjson.dumps(content))
        prefix = crc32(written[-1], prefix)
    return b"[%b]" % b",".join(written), prefix


def _parts(message: Message, restated: bool) -> list[JsonObject]:
    parts: list[JsonObject] = [{"text": message.text}] if message.text else []
    for call in message.calls:
        if restated:
            parts.append({"text": f"(I called {call.name} with {orjson.dumps(call.args).decode()})"})
        else:
            parts.append({"functionCall": _identified(call, {"name": call.name, "args": call.args})})
    return parts


def _result(call: Call, result: JsonObject) -> JsonObject:
    # Gemini reads a `$ref` key anywhere in a result as a reference to media.
    if b'"$ref"' in (text := orjson.dumps(result)):
        result = {"output": text.decode()}
    return {"functionResponse": _identified(call, {"name": call.name, "response": result})}


def _restated_result(call: Call, result: JsonObject) -> JsonObject:
    return {"text": f"({call.name} returned this data: {orjson.dumps(result).decode()})"}


def _identified(call: Call, fields: JsonObject) -> JsonObject:
    return {"id": call.id, **fields} if call.id else fields
