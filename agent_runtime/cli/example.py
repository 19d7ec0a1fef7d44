"""`agent-runtime example`."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from rich.text import Text

from ..errors import InvalidArgument, NotFound
from .common import (
    AgentArgument,
    ModelOption,
    OverlayOption,
    ParameterOption,
    is_first_word,
    open_workbench,
    output,
    printable,
    read_parameters,
)

if TYPE_CHECKING:
    from ..authoring.examples.editing import Draft
    from ..authoring.workbench import Workbench
    from ..definition.examples import Example
    from ..definition.playbooks import Playbook


def example(
    agent: AgentArgument = None,
    name: Annotated[str, typer.Argument(help="Its name or file. Without one, the examples are listed.")] = "",
    playbook: Annotated[str, typer.Option(metavar="NAME", help="Look only here. A new example needs it.")] = "",
    user: Annotated[str, typer.Option(metavar="LINE", help="Add the user's next line, and generate.")] = "",
    generate: Annotated[bool, typer.Option("--generate", help="Add what the model does next.")] = False,
    state: Annotated[
        Literal["OK", "PENDING", "CANCELLED", "FAILED", "ESCALATED"] | None,
        typer.Option(case_sensitive=False, help="Set the final state."),
    ] = None,
    strategy: Annotated[
        Literal["DEFAULT", "STATIC", "NEVER"] | None,
        typer.Option(case_sensitive=False, help="Put it in the prompt when relevant, always or never."),
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete its file.")] = False,
    parameters: ParameterOption = None,
    overlay: OverlayOption = None,
    model: ModelOption = None,
) -> None:
    """List, show, continue, change or delete examples. While generating, only actions that read are run."""
    from ..authoring.examples.editing import delete_example, save_example
    from ..authoring.workbench import find
    from ..definition.shapes import State

    if not name and is_first_word(agent):
        agent, name = None, str(agent)
    generate = generate or bool(user)
    changes: dict[str, Any] = {"state": state and State(state), "strategy": strategy}
    changes = {field: value for field, value in changes.items() if value}
    if not name and (generate or changes or delete):
        raise InvalidArgument("Name the example. `agent-runtime example` lists them.")
    bench = open_workbench(agent, overlay, model, needs_model=generate)
    playbooks = [find(bench.agent.playbooks, "playbook", playbook)] if playbook else bench.agent.playbooks.values()
    if not name:
        _list(playbooks)
        return
    draft = _open(bench, playbooks, name, may_be_new=bool(playbook) and generate)
    if delete:
        delete_example(bench.agent, draft.playbook, draft.example.file, draft.version or "")
        output.print(printable(f"Deleted {draft.example.file}."), style="green")
        return
    given = read_parameters(parameters, bench)
    if generate:
        draft = _continued(bench, draft, user, given)
    if generate or changes:
        draft = save_example(bench, replace(draft, example=replace(draft.example, **changes)))
    _show(bench.without_secrets(draft.example), saved=generate or bool(changes))


def _list(playbooks: Iterable["Playbook"]) -> None:
    for playbook in playbooks:
        output.print(printable(playbook.name), style="bold")
        for each in playbook.examples:
            output.print(Text.assemble(printable(f"  {each.name}  "), (_facts(each), "dim")))


def _facts(example: "Example") -> str:
    return f"{len(example.actions)} actions, {example.strategy}, {example.state or 'no state'}"


def _open(bench: "Workbench", playbooks: Iterable["Playbook"], name: str, *, may_be_new: bool) -> "Draft":
    from ..authoring.examples.editing import Draft, open_example
    from ..definition.examples import Example
    from ..definition.problems import suggestion
    from ..definition.shapes import State

    known = [(playbook.name, each) for playbook in playbooks for each in playbook.examples]
    match [(owner, each.file) for owner, each in known if name == each.file or each.is_called(name)]:
        case [(owner, file)]:
            return open_example(bench.agent, owner, file)
        case [] if may_be_new:
            return Draft(next(iter(playbooks)).name, Example("", name, "", (), state=State.PENDING))
        case []:
            hint = suggestion(name, [each.name for _, each in known]) or " To start one, give --playbook and --user."
            raise NotFound(f"There is no example {name!r}.{hint}")
        case several:
            files = ", ".join(file for _, file in several)
            raise InvalidArgument(f"Several examples are called {name!r}. Give --playbook, or one of: {files}")


def _continued(bench: "Workbench", draft: "Draft", line: str, parameters: dict[str, Any]) -> "Draft":
    from ..authoring.examples.generating import generate_actions
    from ..definition.actions import UserUtterance
    from ..definition.shapes import State
    from ..sample.api import running_for

    draft = draft.followed_by([UserUtterance(line)] if line else [])
    with running_for(bench.agent):
        run = asyncio.run(generate_actions(bench, draft, parameters))
    draft = draft.followed_by(run.actions)
    if run.state is not State.PENDING:
        ended = replace(draft.example, state=run.state, output_summary=run.output_summary, outputs=run.outputs)
        return replace(draft, example=ended)
    if run.actions and run.actions[-1].kind in ("tool", "handover"):
        output.print("The last call was not made. Write its outcome in the file, then use --generate.", style="yellow")
    return draft


def _show(example: "Example", *, saved: bool) -> None:
    from ..authoring.evaluation.scores import line

    output.print(Text.assemble((printable(f"{example.name}  "), "bold"), (_facts(example), "dim")))
    for action in example.actions:
        speaker = f"{action.kind}> " if action.kind in ("user", "agent") else "  "
        output.print(Text.assemble((speaker, "bold"), printable(line(action))))
    output.print(printable(f"Saved {example.file}." if saved else example.file), style="green" if saved else "dim")
