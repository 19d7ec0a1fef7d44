"""What the commands share."""

import os
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

if TYPE_CHECKING:
    from ..settings import Settings
    from ..toolbox import ToolKind

# Markup is off, as users and models write brackets too.
output = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
errors = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

AgentArgument = Annotated[
    Path | None,
    typer.Argument(help="The agent's folder or zip. Default: AGENT_PATH, this folder, or ./agent.", show_default=False),
]
OverlayOption = Annotated[Path | None, typer.Option(help="Replaces the agent's runtime.yaml.", show_default=False)]
ModelOption = Annotated[
    str | None, typer.Option(help="vertex:ID, openai:ID or local, as AGENT_MODEL.", show_default=False)
]

_CONTROL_CHARACTERS = {code: "\ufffd" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t\r"} | {
    13: ""
}


def printable(text: str) -> str:
    """Text from a model or a tool must not steer the terminal."""
    return text.translate(_CONTROL_CHARACTERS)


def load_settings(agent: Path | None, overlay: Path | None = None, model: str | None = None) -> "Settings":
    from ..definition.files import AGENT_FILES
    from ..settings import Settings

    if agent is None and not os.environ.get("AGENT_PATH") and any(Path(name).is_file() for name in AGENT_FILES):
        agent = Path()
    return Settings.load(agent_path=agent, agent_overlay=overlay, agent_model=model)


def installed_kind(name: str) -> "ToolKind | None":
    """The entry point group also admits other packages' kinds of tool."""
    return next((point.load() for point in entry_points(group="agent_runtime.tools", name=name)), None)
