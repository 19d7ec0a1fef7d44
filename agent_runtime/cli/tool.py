"""`agent-runtime tool`."""

import asyncio
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from ..errors import InvalidArgument, NotFound
from .common import (
    AgentArgument,
    JsonOption,
    ModelOption,
    OverlayOption,
    ParameterOption,
    errors,
    is_first_word,
    open_workbench,
    output,
    printable,
    read_json,
    read_parameters,
    to_json,
)

if TYPE_CHECKING:
    from ..authoring.tool_test import Trial
    from ..authoring.workbench import Workbench
    from ..ports import JsonObject


def tool(
    agent: AgentArgument = None,
    name: Annotated[str, typer.Argument(metavar="[TOOL]", help="Without one, the tools are listed.")] = "",
    action: Annotated[str, typer.Argument(help="Without one, the tool's actions are listed.")] = "",
    given: Annotated[str | None, typer.Option("--input", metavar="JSON", help="The input, or @file.")] = None,
    example: Annotated[str, typer.Option(metavar="NAME", help="Take the input from this example's call.")] = "",
    parameters: ParameterOption = None,
    overlay: OverlayOption = None,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run one action of a tool for real, and print its output. Exits 1 if it fails."""
    from ..authoring.tool_test import problems_of, try_tool
    from ..sample.api import running_for

    if not action and is_first_word(agent):
        agent, name, action = None, str(agent), name
    bench = open_workbench(agent, overlay, model, needs_model=False)
    if not name or not (action or given or example):
        asyncio.run(_list(bench, name, as_json))
        return
    if example:
        action, arguments = _call_in_example(bench, example, name, action)
    else:
        arguments = read_json("--input", given or "{}")
    if not isinstance(arguments, dict):
        raise InvalidArgument('--input must be a JSON object, such as {"species": "dog"}.')
    with running_for(bench.agent):
        trial = asyncio.run(try_tool(bench, name, action, arguments, read_parameters(parameters, bench)))
    _show(trial, as_json)
    for problem in problems_of(bench, name) if trial.use.error else ():
        errors.print(printable(problem), style="yellow")
    raise typer.Exit(0 if trial.use.error is None else 1)


async def _list(bench: "Workbench", name: str, as_json: bool) -> None:
    from ..authoring.tool_test import actions_of, describe

    listed = {each: await actions_of(bench, each) for each in ([name] if name else bench.agent.tools)}
    if as_json:
        typer.echo(to_json({each: list(map(describe, actions.values())) for each, actions in listed.items()}, 2))
        return
    for each, actions in listed.items():
        output.print(printable(each), style="bold")
        for action in actions.values():
            call = f"  {action.name}({', '.join(action.input_schema.get('properties', ()))})"
            effect = "runs in your client" if action.runs_on == "client" else action.effect.value
            output.print(Text.assemble(printable(call), (f"  {effect}", "dim")))
            if name:
                output.print(printable(f"    {action.description}\n    {to_json(action.input_schema)}"), style="dim")


def _call_in_example(bench: "Workbench", example: str, tool: str, action: str) -> tuple[str, "JsonObject"]:
    from ..authoring.workbench import find

    tool = find(bench.agent.tools, "tool", tool).name
    examples = (each for playbook in bench.agent.playbooks.values() for each in playbook.examples)
    for use in (step for each in examples if each.name.casefold() == example.casefold() for step in each.actions):
        if use.kind == "tool" and use.tool == tool and action in ("", use.action):
            return use.action, use.input
    raise NotFound(f"No example called {example!r} calls {action or tool!r}.")


def _show(trial: "Trial", as_json: bool) -> None:
    use, files = trial.use, [file.name for file in trial.files]
    if as_json:
        typer.echo(to_json({**asdict(use), "seconds": trial.seconds, "files": files}, 2))
        return
    if use.error is None:
        output.print(printable(to_json(use.output, 2)))
    else:
        errors.print(printable(use.error), style="red")
    notes = [*([f"HTTP {use.status}"] if use.status else []), f"{trial.seconds * 1000:.0f} ms", *files]
    errors.print(printable(", ".join(notes)), style="dim")
