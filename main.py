"""The function. Start it with `functions-framework --asgi --target handle_request`."""

import functions_framework.aio
from starlette.requests import Request
from starlette.responses import Response

from agent_runtime.startup import quick_start

with quick_start():
    from agent_runtime.bootstrap import build_function
    from tools import find_kind

    api = build_function(find_kind)


@functions_framework.aio.http
async def handle_request(request: Request) -> Response:
    return await api.handle(request)
