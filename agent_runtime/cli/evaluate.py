"""`agent-runtime eval`."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from ..errors import InvalidArgument
from .common import (
    AgentArgument,
    JsonOption,
    ModelOption,
    OverlayOption,
    errors,
    open_workbench,
    output,
    printable,
    to_json,
)

if TYPE_CHECKING:
    from ..authoring.evaluation.run import Evaluation
    from ..authoring.evaluation.scores import Outcome

_VERDICTS = {"passed": ("pass", "green"), "failed": ("FAIL", "bold red"), "skipped": ("skip", "yellow")}
_SIDES = {"- ": "red", "+ ": "green"}


def evaluate(
    agent: AgentArgument = None,
    only: Annotated[str, typer.Option(metavar="TEXT", help="Only those whose name, playbook or file holds it.")] = "",
    without_examples: Annotated[
        bool, typer.Option("--without-examples", help="Withhold every example, to see what they add.")
    ] = False,
    as_json: JsonOption = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    overlay: OverlayOption = None,
    model: ModelOption = None,
) -> None:
    """Replay the examples and test cases against the model. No tool is called. Exits 1 if any fails."""
    from ..authoring.evaluation import reports
    from ..authoring.evaluation.run import Evaluation

    bench = open_workbench(agent, overlay, model)
    outcomes = asyncio.run(_run(Evaluation(bench, only, with_examples=not without_examples), quietly=as_json))
    totals = reports.totals(outcomes)
    if as_json:
        typer.echo(to_json({**totals, "results": list(map(reports.as_json, outcomes))}, 2))
    else:
        scores = (f"{aspect} {of['passed']}/{of['total']}" for aspect, of in totals["scores"].items() if of["total"])
        output.print("\n" + ", ".join(f"{totals[verdict]} {verdict}" for verdict in _VERDICTS), style="bold")
        output.print(", ".join(scores))
    if junit:
        try:
            junit.parent.mkdir(parents=True, exist_ok=True)
            junit.write_bytes(reports.as_junit(bench.agent.name, outcomes))
        except OSError as error:
            raise InvalidArgument(f"{junit} cannot be written: {error.strerror}.") from None
    raise typer.Exit(1 if totals["failed"] else 0)


async def _run(evaluation: "Evaluation", *, quietly: bool) -> list["Outcome"]:
    from ..authoring.evaluation.reports import NOTHING_TO_SCORE, explanation

    outcomes: list[Outcome] = []
    console = errors if quietly else output
    console.print(f"Replaying {len(evaluation)}. In a difference, - is the recording and + the model.", style="dim")
    async for outcome in evaluation.outcomes():
        outcomes.append(outcome)
        progress = f"[{len(outcomes)}/{len(evaluation)}] "
        name = printable(f" {outcome.group}: {outcome.name}")
        console.print(Text.assemble((progress, "dim"), _VERDICTS[outcome.verdict], name))
        if not quietly:
            for line in [NOTHING_TO_SCORE] if outcome.verdict == "skipped" else explanation(outcome):
                console.print(printable(f"    {line}"), style=_SIDES.get(line[:2]))
    return outcomes
