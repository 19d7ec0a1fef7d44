"""What the commands share."""

import json
import os
import re
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from ..errors import InvalidArgument

if TYPE_CHECKING:
    from ..authoring.workbench import Workbench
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
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
ParameterOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A session parameter, as JSON or text.", show_default=False),
]

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text from a model or a tool must not steer the terminal."""
    return _CONTROL_CHARACTER.sub("\ufffd", text.replace("\r", ""))


def load_settings(agent: Path | None, overlay: Path | None = None, model: str | None = None) -> "Settings":
    from ..settings import Settings

    if agent is None and not os.environ.get("AGENT_PATH") and _is_agent(Path()):
        agent = Path()
    return Settings.load(agent_path=agent, agent_overlay=overlay, agent_model=model)


def is_first_word(agent: Path | None) -> bool:
    """True if the agent was left out, so that what stands in its place is the command's next argument."""
    return agent is not None and not _is_agent(agent) and (agent.name == str(agent) or agent.exists())


def _is_agent(path: Path) -> bool:
    from ..definition.files import AGENT_FILES

    return path.is_file() or any((path / name).is_file() for name in AGENT_FILES)


def installed_kind(name: str) -> "ToolKind | None":
    """The entry point group also admits other packages' kinds of tool."""
    return next((point.load() for point in entry_points(group="agent_runtime.tools", name=name)), None)


def open_workbench(
    agent: Path | None, overlay: Path | None, model: str | None = None, *, needs_model: bool = True
) -> "Workbench":
    from ..authoring.workbench import Workbench
    from ..bootstrap import prepare_model

    bench = Workbench(load_settings(agent, overlay, model), installed_kind)
    if needs_model:
        prepare_model(bench.runtime.model)
    return bench


def to_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def read_json(option: str, given: str | None) -> Any:
    """An option's JSON, given in place or as `@file`."""
    from ..definition import documents

    if given is None:
        return None
    try:
        return documents.read_json(Path(given[1:]).read_bytes() if given.startswith("@") else given.encode())
    except OSError as error:
        raise InvalidArgument(f"{option}: {given[1:]} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidArgument(f"{option} is not valid JSON: {error}.") from None


def read_parameters(assignments: list[str] | None, bench: "Workbench") -> dict[str, Any]:
    """The workbench learns the secret ones, which stay as typed: a key such as 12e3 is not a number."""
    from ..definition import documents

    parameters: dict[str, Any] = {}
    for assignment in assignments or ():
        name, equals, value = (part.strip() for part in assignment.partition("="))
        if not name or not equals:
            raise InvalidArgument("Give a session parameter as NAME=VALUE.")
        parameters[name] = value
        if name.lower().partition(".")[0] not in bench.agent.secret_parameters or value == "null" or value[:1] == "{":
            with suppress(ValueError):
                parameters[name] = documents.read_json(value.encode())
    bench.split_secrets(parameters)
    return parameters
