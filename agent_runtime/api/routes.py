"""The function's HTTP routes."""

import logging
import re
import time
from collections.abc import Mapping

import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from ..engine.inputs import SessionName, TurnRequest
from ..errors import ApiError, FailedPrecondition, InvalidArgument, NotFound
from ..ports import JsonObject, TextListener
from ..sessions.results import TurnResult
from ..turns.runner import Runtime
from .handover import WebhookRequest
from .requests import MAX_BODY_BYTES, SESSION_NAME, DetectIntentRequest, from_plain_caller, parse_body, session_name
from .responses import detect_intent_response
from .streaming import stream_turn
from .telemetry import Telemetry

_DETECT_INTENT = re.compile(
    rf"/(?P<version>v3|v3beta1)/{SESSION_NAME}:(?P<verb>detectIntent|serverStreamingDetectIntent)"
)
_RESOURCE = re.compile(
    r"/(?P<version>v3|v3beta1)/(?P<agent>projects/[^/]+/locations/[^/]+/agents/[^/]+)/(?P<path>(?:playbooks|tools).*)"
)
_OUR_FAULT = "The runtime failed on this request. Its log has the cause."
log = logging.getLogger(__name__)


class Api:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._telemetry = Telemetry(runtime.agent.name, runtime.settings)

    async def handle(self, request: Request) -> Response:
        try:
            return await self._route(request)
        except ApiError as error:
            return error_response(error)
        except ClientDisconnect:
            return error_response(InvalidArgument("The request body ended early."))
        except Exception:
            log.exception("The runtime failed on a request.")
            return error_response(ApiError(_OUR_FAULT))

    async def take_turn(
        self, asked: TurnRequest, headers: Mapping[str, str], on_text: TextListener | None = None
    ) -> TurnResult:
        """Take a turn and report it to the operator, however it ends. Raises an ApiError."""
        started = time.time()
        try:
            result = await self.runtime.take_turn(asked, on_text)
        except BaseException as error:
            self._telemetry.report(asked, headers, started, getattr(error, "partial", None), error)
            if isinstance(error, Exception) and not isinstance(error, ApiError):
                raise ApiError(_OUR_FAULT) from error
            raise
        self._telemetry.report(asked, headers, started, result)
        return result

    async def _route(self, request: Request) -> Response:
        method, path, agent = request.method, request.scope["path"], self.runtime.agent
        if method == "POST" and (route := _DETECT_INTENT.fullmatch(path)):
            session, streamed = session_name(route), route["verb"] != "detectIntent"
            return await self._detect_intent(request, session, await read_body(request), route["version"], streamed)
        if method == "POST" and path == "/":
            return await self._webhook(request, await read_body(request))
        if method in ("GET", "HEAD") and path == "/health":
            return json_response({"status": "SERVING", "agent": agent.name})
        if route := _RESOURCE.fullmatch(path):
            if method != "GET":
                raise FailedPrecondition("The agent is read-only. Change its files, and deploy it again.")
            from .resources import Resources

            resources = Resources(agent, route["agent"], route["version"])
            return json_response(resources.read(route["path"], request.query_params))
        raise NotFound(
            "There is no such method. POST to /, or to /v3/projects/P/locations/L/agents/A/sessions/S:detectIntent."
        )

    async def _webhook(self, request: Request, body: JsonObject) -> Response:
        agent = self.runtime.agent
        if handover := WebhookRequest.read(body):
            asked = handover.turn_request(agent)
            return json_response(handover.response(asked, await self.take_turn(asked, request.headers), agent))
        session, body = from_plain_caller(body, agent.languages[0])
        return await self._detect_intent(request, session, body, "v3beta1", streamed=False)

    async def _detect_intent(
        self, request: Request, session: SessionName, body: JsonObject, version: str, streamed: bool
    ) -> Response:
        given = DetectIntentRequest.read(body)
        asked = given.turn_request(session, request.headers.get("idempotency-key"))

        async def answer(on_text: TextListener | None = None) -> JsonObject:
            result = await self.take_turn(asked, request.headers, on_text)
            return detect_intent_response(asked, result, self.runtime.agent, version, given.response_view or "DEFAULT")

        return await stream_turn(answer, asked.language) if streamed else json_response(await answer())


async def read_body(request: Request) -> JsonObject:
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > MAX_BODY_BYTES:
            raise InvalidArgument(f"The request body is larger than {MAX_BODY_BYTES >> 20} MiB.")
    return parse_body(bytes(content))


def json_response(body: JsonObject, status: int = 200) -> Response:
    return Response(orjson.dumps(body), status, media_type="application/json")


def error_response(error: ApiError) -> Response:
    return json_response(error.as_json(), error.code)
