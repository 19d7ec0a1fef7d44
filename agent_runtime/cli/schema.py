"""`agent-runtime schema`."""

import asyncio
import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ..errors import ApiError, InvalidArgument
from .common import AgentArgument, ModelOption, OverlayOption, errors, open_workbench, output, printable, read_json


def schema(
    url: Annotated[str, typer.Option(help="A sample URL, such as https://api.example.com/pets/7.")],
    agent: AgentArgument = None,
    method: Annotated[str, typer.Option(help="GET, POST, PUT, PATCH or DELETE.")] = "GET",
    sent: Annotated[str | None, typer.Option("--input", metavar="JSON", help="A sample input, or @file.")] = None,
    received: Annotated[str | None, typer.Option("--output", metavar="JSON", help="A sample output, or @file.")] = None,
    description: Annotated[str, typer.Option(help="What the call is for.")] = "",
    save: Annotated[str, typer.Option(metavar="NAME", help="Add it to the agent as a tool with this name.")] = "",
    edit: Annotated[bool, typer.Option("--edit", help="Open the draft in $EDITOR first.")] = False,
    overlay: OverlayOption = None,
    model: ModelOption = None,
) -> None:
    """Draft an OpenAPI document from one sample call, and print or save it. The URL is not called."""
    from ..authoring.drafting.review import review_schema, save_tool
    from ..authoring.drafting.sample import Sample
    from ..authoring.drafting.writing import draft_schema

    sample = Sample(url, method, read_json("--input", sent), read_json("--output", received), description)
    bench = open_workbench(agent, overlay, model)
    text = asyncio.run(draft_schema(bench, save, sample))
    while True:
        text = _edited(text) if edit else text
        problems = review_schema(bench, text, sample)
        for problem in problems:
            errors.print(printable(f"{problem.severity}: {problem.message}"), style="yellow")
        failed = any(problem.severity == "error" for problem in problems)
        if not (failed and edit and typer.confirm("Edit it again?", default=True, err=True)):
            break
    if failed or not save:
        typer.echo(printable(text), nl=False)
        raise typer.Exit(1 if failed else 0)
    try:
        folder = save_tool(bench, save, text, sample)
    except ApiError:
        # It may have been edited, and this is the only copy.
        typer.echo(printable(text), nl=False)
        raise
    output.print(printable(f"Saved {folder}. To use it, write ${{TOOL: {save}}} in a playbook's instructions."))


def _edited(text: str) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "schema.yaml")).write_text(text, encoding="utf-8")
        try:
            subprocess.run([*shlex.split(editor), file], check=True)
        except (OSError, subprocess.CalledProcessError):
            raise InvalidArgument(f"The editor {editor!r} failed, so nothing was saved. Set EDITOR.") from None
        return file.read_text(encoding="utf-8-sig")
