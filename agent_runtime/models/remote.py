"""What the models have in common: one HTTP call, streamed or not, and when to try it again."""

import time
from collections.abc import Awaitable, Callable

import httpx
import orjson

from ..errors import ApiError, DeadlineExceeded, FailedPrecondition, ResourceExhausted, Unavailable
from ..net.http import Http, Reply, prepared
from ..ports import Completion, JsonObject, TextListener

ATTEMPTS = 4
_TRANSIENT_STATUSES = frozenset({408, 500, 502, 503, 504, 529})


class UnusableReply(ApiError):
    """The model answered, but with nothing, or with a call that cannot be read."""


class Refused(FailedPrecondition):
    """The model's server refused the request, and would again."""


async def post(
    http: Http,
    url: str,
    headers: dict[str, str],
    body: bytes,
    deadline: float,
    on_event: Callable[[JsonObject], None],
    *,
    streamed: bool,
) -> None:
    """Hand over the reply's JSON: each server-sent event, or else the whole body."""
    pending = b""

    def read_events(chunk: bytes) -> None:
        nonlocal pending
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and line[5:].strip() != b"[DONE]":
                on_event(_event(line[5:]))

    try:
        request = prepared("POST", url, [("content-type", "application/json"), *headers.items()], body)
        reply = await http.send(request, deadline, read_events if streamed else None)
    except httpx.TransportError as error:
        if time.monotonic() >= deadline - 0.01:
            raise DeadlineExceeded("The model did not answer before the turn's deadline.") from None
        raise Unavailable(f"The model at {httpx.URL(url).host} cannot be reached ({type(error).__name__}).") from None
    if not reply.ok:
        raise _failure(reply)
    if not reply.headers.get("content-type", "").startswith("text/event-stream"):
        on_event(_event(reply.body))


def _event(data: bytes) -> JsonObject:
    try:
        event = orjson.loads(data)
    except orjson.JSONDecodeError:
        event = None
    if not isinstance(event, dict) or event.get("error"):
        raise UnusableReply("The model's server sent an error or a body that is not JSON in place of an answer.")
    return event


def _failure(reply: Reply) -> ApiError:
    if reply.status == 429:
        return ResourceExhausted("The model is over its rate limit or out of capacity. Try again shortly.")
    if reply.status in _TRANSIENT_STATUSES:
        return Unavailable(f"The model is unavailable (HTTP {reply.status}).")
    return Refused(f"The model refused the request (HTTP {reply.status}): {' '.join(reply.text.split())[:500]}")


async def with_retries(
    attempt: Callable[[TextListener | None], Awaitable[Completion]], deadline: float, on_text: TextListener | None
) -> Completion:
    """Try again after a passing failure, while there is time and the user has seen none of the failed answer."""
    spoken = False

    def speak(text: str) -> None:
        nonlocal spoken
        if text and on_text:
            spoken = True
            on_text(text)

    def worth_retrying(error: BaseException) -> bool:
        return not spoken and isinstance(error, UnusableReply | Unavailable | ResourceExhausted)

    listener = speak if on_text else None
    try:
        return await attempt(listener)
    except ApiError as error:
        if not worth_retrying(error):
            raise
    # Nearly every call succeeds at once, and so never pays for the library.
    import tenacity

    return await tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(worth_retrying),
        wait=tenacity.wait_exponential_jitter(0.25, jitter=0.25),
        stop=tenacity.stop_after_attempt(ATTEMPTS - 1) | tenacity.stop_before_delay(deadline - time.monotonic()),
        reraise=True,
    )(attempt, listener)
