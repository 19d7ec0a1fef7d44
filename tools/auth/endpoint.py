"""Signs and sends a request, and turns whatever comes of it into a result that holds no credential."""

import asyncio
import logging
import time
from dataclasses import dataclass
from typing import Literal

import httpx
import orjson

from agent_runtime.definition.documents import read_json
from agent_runtime.definition.problems import Report
from agent_runtime.errors import ApiError
from agent_runtime.net.http import MAX_REPLY_BYTES, NOT_SENT, Reply
from agent_runtime.ports import CallContext, Json, ToolResult
from agent_runtime.scrubbing import Scrubber, named_values
from agent_runtime.toolbox import Services

from .config import Access, unknown_keys
from .route import Route
from .secrets import Credential, NoCredential
from .signing import Signer, google_api_signer, signers

_ERROR_CHARACTERS = 2_000
_CUT_CHARACTERS = 100_000
# A gateway gave up on the server behind it, which may still have acted.
_GATEWAY_FAILURES = (502, 504)
log = logging.getLogger(__name__)
# At DEBUG it logs whole URLs, and a query may hold a key.
logging.getLogger("pyqwest").setLevel(logging.INFO)

_Signed = list[tuple[Signer, Credential]]


@dataclass(slots=True)
class Outcome(ToolResult):
    # Why there is no reply. After the first two, nothing was sent.
    failure: Literal["credentials", "unreachable", "timeout", "dropped"] | None = None
    # The body of a reply that is an error.
    details: Json = None
    # The reply was too long, so `output` holds a note and its start as text.
    cut: bool = False


class Endpoint:
    def __init__(self, services: Services, report: Report, access: Access | None = None) -> None:
        """Without `access`, a Google API that the runtime calls as itself. Raises Unusable or ValidationError."""
        if access:
            report.unknown_keys(dict.fromkeys(unknown_keys(access)), ())
        self._http = services.http
        self._secret_paths = services.agent.secret_paths
        self._route = access and Route(services, report, access)
        self._signers = signers(services, report, access) if access else [google_api_signer(services)]

    async def call(self, request: httpx.Request, context: CallContext, *, hide: tuple[str, ...] = ()) -> Outcome:
        """Sends once, and again only if a 401 led to a new credential. `hide` holds more text to mask."""
        if context.idempotency_key:
            request.headers.setdefault("idempotency-key", context.idempotency_key)
        wanted = [signer for signer in self._signers if not (signer.is_default and signer.name in request.headers)]
        secrets = [*hide, *named_values(context.secrets, self._secret_paths)]
        try:
            signed = await self._credentials(wanted, request, context, secrets)
            reply = await self._send(request, signed, context)
            if reply.status == 401 and signed:
                for _, credential in signed:
                    credential.discard()
                renewed = await self._credentials(wanted, request, context, secrets)
                if [credential.text for _, credential in renewed] != [credential.text for _, credential in signed]:
                    reply = await self._send(request, renewed, context)
        except (NoCredential, ApiError, TimeoutError) as error:
            reason = Scrubber(secrets)(str(error)) or "Its credentials did not come in time."
            log.warning("A call to %s was not sent. %s", request.url.host, reason)
            return Outcome(error=f"The call was not sent. {reason}", failure="credentials")
        except httpx.TransportError as error:
            reason = Scrubber(secrets)(str(error).replace(str(request.url), request.url.host))
            log.warning("A call to %s failed: %s", request.url.host, reason)
            if self._route:
                self._route.discard()
            return _no_reply(error, reason)
        return _outcome(reply, Scrubber(secrets), writes=context.idempotency_key is not None)

    async def _credentials(
        self, wanted: list[Signer], request: httpx.Request, context: CallContext, secrets: list[str]
    ) -> _Signed:
        signed = []
        for signer in wanted:
            async with asyncio.timeout(context.deadline - time.monotonic()):
                if credential := await signer.fetch(request.url, context):
                    signed.append((signer, credential))
                    secrets += (credential.text, *credential.parts)
        return signed

    async def _send(self, request: httpx.Request, signed: _Signed, context: CallContext) -> Reply:
        for signer, credential in signed:
            signer.sign(request, credential)
        async with asyncio.timeout(context.deadline - time.monotonic()):
            http = await self._route.to(request, context) if self._route else self._http
        return await http.send(request, context.deadline)


def _no_reply(error: httpx.TransportError, reason: str) -> Outcome:
    if isinstance(error, NOT_SENT):
        return Outcome(error=f"The server cannot be reached, so nothing was sent: {reason}", failure="unreachable")
    if isinstance(error, httpx.TimeoutException):
        return Outcome(error="The server did not answer in time.", outcome_unknown=True, failure="timeout")
    return Outcome(error="The connection broke before a whole answer.", outcome_unknown=True, failure="dropped")


def _outcome(reply: Reply, scrub: Scrubber, *, writes: bool) -> Outcome:
    body = scrub(_body(reply))
    if reply.ok and reply.cut:
        note = f"The reply is over {MAX_REPLY_BYTES >> 20} MiB. Only its start is here. Ask for less."
        return Outcome({"truncated": note, "start": body[:_CUT_CHARACTERS]}, status=reply.status, cut=True)
    if reply.ok:
        return Outcome(body, status=reply.status)
    if reply.status < 400 and (location := reply.headers.get("location")):
        said = f"Redirects are not followed. This one leads to {scrub(location).partition('?')[0]}"
    else:
        said = body if isinstance(body, str) else orjson.dumps(body).decode() if body else ""
    status_line = f"HTTP {reply.status} {httpx.codes.get_reason_phrase(reply.status)}".rstrip()
    return Outcome(
        error=f"{status_line}: {said[:_ERROR_CHARACTERS]}" if said else status_line,
        status=reply.status,
        # "See Other" is how some servers say that a write is done.
        outcome_unknown=writes and reply.status in (*_GATEWAY_FAILURES, 302, 303),
        details=body,
    )


def _body(reply: Reply) -> Json:
    """JSON data whatever the reply calls itself, else text, else a note that it is neither."""
    if not reply.body:
        return {}
    try:
        return read_json(reply.body)
    except ValueError:
        text = reply.text
    start = text[:1000]
    if "\0" in start or start.count("\ufffd") > len(start) / 10:
        return f"[{len(reply.body):,} bytes of {reply.headers.get('content-type', 'data')}, which is not text]"
    return text
