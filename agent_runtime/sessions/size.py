"""Keeps a session within one Firestore document. It is working memory, not a transcript."""

from dataclasses import replace

import orjson

from ..errors import FailedPrecondition
from ..ports import Json, Message, ToolResult
from .playbook_frame import PlaybookFrame
from .state import Session, encode

KIB = 1024
MAX_RESULT_BYTES = 64 * KIB
MAX_BATCH_BYTES = 256 * KIB
MAX_RESULT_NESTING = 64
MAX_PARAMETER_BYTES = 256 * KIB
TRIM_ABOVE = 512 * KIB
# Well below the threshold, so that trimming is rare and the model's cache holds between trims.
TRIM_TO = 384 * KIB
MAX_SESSION_BYTES = 1000 * KIB
_DROPPED = {"output": "[This result was dropped to save room. Call again if it is a look-up that you need.]"}


def capped(result: ToolResult, limit: int) -> ToolResult:
    """Cut a result that is too large or too deep to keep, leaving a marker that the model can see."""
    if result.error is not None and len(result.error) > limit // 4:
        result = replace(result, error=f"{result.error[: limit // 4]} [cut]")
    if result.reply is not None and len(result.reply) > limit // 4:
        result = replace(result, reply=None)
    if nested_deeper_than(result.output, MAX_RESULT_NESTING):
        return replace(result, output={"truncated": f"The result is nested over {MAX_RESULT_NESTING} levels deep."})
    text = result.output.encode() if isinstance(result.output, str) else orjson.dumps(result.output)
    if len(text) <= limit:
        return result
    note = f"The result was too large, so only its first {limit:,} bytes follow. Ask for less if you need the rest."
    return replace(result, output={"truncated": note, "start": text[:limit].decode(errors="ignore")})


def nested_deeper_than(value: Json, limit: int) -> bool:
    level = [value]
    for _ in range(limit + 1):
        if not (containers := [item for item in level if isinstance(item, dict | list)]):
            return False
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    return True


def fitted(session: Session, *, reserve: int = 0) -> bytes:
    """The session's bytes, after dropping what matters least until they fit with `reserve` bytes to spare.

    Parameters, frames and an open batch are never dropped.
    """
    data = encode(session)
    if len(data) <= TRIM_ABOVE:
        return data
    for drop in (_older_receipts, _oldest_exchanges, _open_trace, _earlier_results):
        drop(session, len(data) - TRIM_TO)
        if len(data := encode(session)) <= TRIM_ABOVE:
            return data
    if len(data) + reserve > MAX_SESSION_BYTES and session.receipts:
        session.receipts[-1].result = None
        data = encode(session)
    if len(data) + reserve > MAX_SESSION_BYTES:
        raise FailedPrecondition(
            "The session has no room for this turn. Delete large parameters, or use a new session."
        )
    return data


def _histories(session: Session) -> list[list[Message]]:
    return [frame.history for frame in session.frames if isinstance(frame, PlaybookFrame)]


def _older_receipts(session: Session, excess: int) -> None:
    for receipt in session.receipts[:-1]:
        if receipt.result and len(receipt.result) > 16 * KIB:
            receipt.result = None


def _oldest_exchanges(session: Session, excess: int) -> None:
    """An exchange runs from one user message to the next, so no call is parted from its result."""
    for history in sorted(_histories(session), key=lambda messages: -len(orjson.dumps(messages))):
        cut = size = dropped = 0
        for position, message in enumerate(history):
            if message.role == "user":
                cut, dropped = position, size
                if dropped >= excess:
                    break
            size += len(orjson.dumps(message))
        del history[:cut]
        if (excess := excess - dropped) <= 0:
            return


def _open_trace(session: Session, excess: int) -> None:
    if session.open_turn:
        session.open_turn.result = replace(session.open_turn.result, trace=[])


def _earlier_results(session: Session, excess: int) -> None:
    """The model has already read these, in the exchange under way."""
    for history in _histories(session):
        for message in history[:-1]:
            if excess > 0 and (size := len(orjson.dumps(message.results))) > KIB:
                message.results = [_DROPPED if len(orjson.dumps(old)) > 256 else old for old in message.results]
                excess -= size
