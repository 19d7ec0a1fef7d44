"""Calls to Google's REST APIs, as the runtime."""

import time
from collections.abc import Mapping
from dataclasses import replace

import httpx
import tenacity

from agent_runtime.definition.problems import Report, Unusable
from agent_runtime.ports import CallContext, Json, JsonObject
from agent_runtime.toolbox import Services

from .auth import Endpoint, Outcome
from .auth.google import is_google_api
from .auth.signing import checked_url, is_loopback

_READ_ATTEMPTS = 3


class CallFailed(Exception):
    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.error)
        self.outcome = outcome


def checked_origin(url: str | None) -> str | None:
    """The overlay's `url`, which replaces an API's scheme and host."""
    if url is None:
        return None
    if not (is_google_api(parsed := checked_url(url, "url")) or is_loopback(parsed)):
        raise Unusable("url must be https://HOST.googleapis.com or on this machine, since it gets a Google token.")
    return url.rstrip("/")


class GoogleApi:
    def __init__(self, services: Services, report: Report, url: str | None) -> None:
        self._endpoint, self._origin = Endpoint(services, report), checked_origin(url)

    async def call(
        self,
        method: str,
        service: str,
        path: str,
        context: CallContext,
        *,
        reads: bool,
        query: Mapping[str, Json] | None = None,
        body: JsonObject | None = None,
        hide: tuple[str, ...] = (),
    ) -> JsonObject:
        """Raises CallFailed. Only a call that `reads` is tried again."""
        url = f"{self._origin or f'https://{service}.googleapis.com'}/{path}"
        context = replace(context, idempotency_key=None) if reads else context

        async def attempt() -> Outcome:
            return await self._endpoint.call(httpx.Request(method, url, params=query, json=body), context, hide=hide)

        time_left = tenacity.stop_before_delay(context.deadline - time.monotonic())
        outcome: Outcome = await tenacity.AsyncRetrying(
            retry=tenacity.retry_if_result(_is_busy),
            wait=tenacity.wait_exponential_jitter(0.2, jitter=0.1),
            stop=tenacity.stop_after_attempt(_READ_ATTEMPTS if reads else 1) | time_left,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )(attempt)
        match outcome:
            case Outcome(details={"error": {"message": str(message)}}):
                outcome.error = f"HTTP {outcome.status}: {message[:1000]}"
            case Outcome(error=None, cut=False, output=dict(reply)):
                return reply
            case Outcome(error=None):
                fault = "too long. Ask for less" if outcome.cut else "not JSON"
                outcome = Outcome(error=f"The service's reply is {fault}.", outcome_unknown=True)
        outcome.outcome_unknown &= not reads
        raise CallFailed(outcome)


def _is_busy(outcome: Outcome) -> bool:
    return outcome.status in (429, 503) or outcome.failure == "dropped"
