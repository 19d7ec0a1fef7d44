"""serverStreamingDetectIntent: one JSON array of PARTIAL responses, then the FINAL one."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

import orjson
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from ..errors import ApiError
from ..ports import JsonObject, TextListener

# The event loop holds tasks only weakly.
_running: set[asyncio.Task[JsonObject]] = set()


class _UnwatchedStream(StreamingResponse):
    """The turn ends whether or not the caller stays, and watching for that would import anyio on the event loop."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.stream_response(send)


async def stream_turn(take_turn: Callable[[TextListener], Coroutine[Any, Any, JsonObject]], language: str) -> Response:
    """The turn is a task of its own, so that it finishes and commits even if the caller hangs up."""
    pieces: asyncio.Queue[str | None] = asyncio.Queue()
    turn = asyncio.create_task(take_turn(pieces.put_nowait))
    _running.add(turn)

    def finished(_: object) -> None:
        _running.discard(turn)
        pieces.put_nowait(None)
        if not turn.cancelled():
            # It is in the log already, and there may be no caller left to raise it to.
            turn.exception()

    turn.add_done_callback(finished)
    if (first := await pieces.get()) is None:
        # Nothing has been sent, so a failure can still be an HTTP status.
        return Response(orjson.dumps([turn.result()]), media_type="application/json")

    async def array(text: str | None) -> AsyncIterator[bytes]:
        yield b"["
        while text is not None:
            partial = {"languageCode": language, "responseMessages": [{"text": {"text": [text]}}]}
            yield orjson.dumps({"queryResult": partial, "responseType": "PARTIAL"}) + b",\n"
            text = await pieces.get()
        try:
            last = turn.result()
        except ApiError as error:
            # Google's client drops an `error` element, but shows `diagnosticInfo`.
            last = {**error.as_json(), "queryResult": {"diagnosticInfo": error.as_json()}}
        yield orjson.dumps(last) + b"]"

    return _UnwatchedStream(array(first), media_type="application/json")
