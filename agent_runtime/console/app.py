"""Puts the page, its methods and the agent's own API on one port."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

import orjson
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response, StreamingResponse
from starlette.routing import Mount, Route, request_response
from starlette.staticfiles import StaticFiles

from ..api.routes import error_response, json_response, read_body
from ..authoring.workbench import Workbench
from ..definition.problems import explain
from ..errors import ApiError, InvalidArgument, NotFound
from ..ports import JsonObject
from .guard import Guard
from .live import LiveAgent
from .methods import Methods

STATIC = Path(__file__).parent / "static"
log = logging.getLogger(__name__)


def console_app(bench: Workbench) -> Starlette:
    live = LiveAgent(bench)
    methods = Methods(live)

    async def call(request: Request) -> Response:
        try:
            name = request.path_params["name"]
            if name not in vars(Methods) or name.startswith("_"):
                raise NotFound("The console has no such method.")
            if not request.headers.get("content-type", "").startswith("application/json"):
                raise InvalidArgument("Send application/json.")
            answer = getattr(methods, name)(**await read_body(request))
            if isinstance(answer, AsyncGenerator):
                return StreamingResponse(_as_lines(answer), media_type="application/x-ndjson")
            return json_response(await answer)
        except Exception as error:
            return error_response(_for_the_page(error))

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        stop = asyncio.Event()
        watching = asyncio.create_task(live.watch(stop))
        await live.check()
        yield
        stop.set()
        await watching

    routes = [
        Route("/", lambda _: FileResponse(STATIC / "index.html")),
        Route("/console/api/{name}", call, methods=["POST"]),
        Mount("/console/static", StaticFiles(directory=STATIC)),
        Mount("", request_response(live.api.handle)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(Guard)], lifespan=lifespan)


async def _as_lines(events: AsyncGenerator[JsonObject, None]) -> AsyncIterator[bytes]:
    async with aclosing(events):
        try:
            async for event in events:
                yield orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE)
        except Exception as error:
            yield bytes(error_response(_for_the_page(error)).body) + b"\n"


def _for_the_page(error: Exception) -> ApiError:
    if isinstance(error, ValidationError):
        return InvalidArgument(explain(error))
    if isinstance(error, ApiError):
        return error
    log.error("The console failed on a request.", exc_info=error)
    return ApiError("The console failed on this request. The terminal that runs it has the cause.")
