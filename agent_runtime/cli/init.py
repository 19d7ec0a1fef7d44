"""`agent-runtime init`."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from ..errors import SetupError
from ..sample import AGENT_PATH
from .common import output


def init(folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("agent")) -> None:
    """Write the sample pet shop agent, to start from."""
    files = [path.relative_to(AGENT_PATH) for path in AGENT_PATH.rglob("*") if path.is_file()]
    if taken := [path for path in (*files, Path("agent.json")) if (folder / path).exists()]:
        raise SetupError(f"{folder / taken[0]} already exists, so nothing was written. Name another folder.")
    try:
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(AGENT_PATH / file, folder / file)
    except OSError as error:
        raise SetupError(f"{folder} cannot be written: {error.strerror}.") from None
    output.print(f"Wrote the pet shop agent to {folder}. Next: agent-runtime chat {shlex.quote(str(folder))}")
