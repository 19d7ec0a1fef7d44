"""`agent-runtime serve`."""

import socket
from typing import Annotated

import typer

from ..errors import SetupError
from .common import AgentArgument, ModelOption, OverlayOption, installed_kind, load_settings, output


def serve(
    agent: AgentArgument = None,
    overlay: OverlayOption = None,
    model: ModelOption = None,
    port: Annotated[int, typer.Option(envvar="PORT", help="On 127.0.0.1.", min=0, max=65535)] = 8080,
) -> None:
    """Serve detectIntent on this machine."""
    import uvicorn
    from starlette.routing import request_response

    from ..api.routes import Api
    from ..bootstrap import build_runtime, prepare_model
    from ..sample.api import running_for

    runtime = build_runtime(load_settings(agent, overlay, model), installed_kind)
    prepare_model(runtime.model)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        raise SetupError(f"Port {port} is in use. Choose another with --port.") from None
    with listener, running_for(runtime.agent):
        output.print(f"Serving {runtime.agent.name} at http://127.0.0.1:{listener.getsockname()[1]}")
        config = uvicorn.Config(request_response(Api(runtime).handle), log_level="warning", lifespan="off")
        uvicorn.Server(config).run([listener])
