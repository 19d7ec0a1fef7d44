"""The function's HTTP routes."""

import logging
import re

import orjson
from starlette.requests import Request
from starlette.responses import Response

from ..engine.inputs import SessionName
from ..errors import ApiError, InvalidArgument, NotFound
from ..ports import JsonObject
from ..turns.runner import Runtime
from .requests import MAX_BODY_BYTES, SESSION_NAME, DetectIntentRequest, from_plain_caller, parse_body, session_name
from .responses import detect_intent_response

_DETECT_INTENT = re.compile(rf"/(?P<version>v3|v3beta1)/{SESSION_NAME}:detectIntent")
log = logging.getLogger(__name__)


class Api:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    async def handle(self, request: Request) -> Response:
        try:
            return await self._route(request)
        except ApiError as error:
            return error_response(error)
        except Exception:
            log.exception("The runtime failed on a request.")
            return error_response(ApiError("The runtime failed on this request. Its log has the cause."))

    async def _route(self, request: Request) -> Response:
        path = request.scope["path"]
        if request.method == "POST" and (route := _DETECT_INTENT.fullmatch(path)):
            return await self._detect_intent(request, session_name(route), await read_body(request), route["version"])
        if request.method == "POST" and path == "/":
            session, body = from_plain_caller(await read_body(request), self.runtime.agent.languages[0])
            return await self._detect_intent(request, session, body, "v3beta1")
        raise NotFound(
            "There is no such method. POST to /, or to /v3/projects/P/locations/L/agents/A/sessions/S:detectIntent."
        )

    async def _detect_intent(self, request: Request, session: SessionName, body: JsonObject, version: str) -> Response:
        given = DetectIntentRequest.read(body)
        asked = given.turn_request(session, request.headers.get("idempotency-key"))
        result = await self.runtime.take_turn(asked)
        view = given.response_view or "DEFAULT"
        return json_response(detect_intent_response(asked, result, self.runtime.agent, version, view))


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
    body: JsonObject = {"code": error.code, "message": str(error), "status": error.status}
    if error.details:
        body["details"] = error.details
    return json_response({"error": body}, error.code)
