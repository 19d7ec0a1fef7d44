"""`agent-runtime serve`."""

import socket
from typing import Annotated

import typer

from ..errors import SetupError
from .common import AgentArgument, ModelOption, OverlayOption, open_workbench, output, printable


def serve(
    agent: AgentArgument = None,
    overlay: OverlayOption = None,
    model: ModelOption = None,
    port: Annotated[int, typer.Option(envvar="PORT", help="On 127.0.0.1.", min=0, max=65535)] = 8080,
) -> None:
    """Serve the console and detectIntent on this machine. Edited files reload."""
    import uvicorn

    from ..console.app import console_app
    from ..sample.api import running_for

    bench = open_workbench(agent, overlay, model)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        raise SetupError(f"Port {port} is in use. Choose another with --port.") from None
    with listener, running_for(bench.agent):
        output.print(printable(f"Serving {bench.agent.name} at http://127.0.0.1:{listener.getsockname()[1]}"))
        output.print("Open that address for the console. Ctrl-C stops.", style="dim")
        config = uvicorn.Config(console_app(bench), log_level="warning", ws="none", timeout_graceful_shutdown=3)
        uvicorn.Server(config).run([listener])
