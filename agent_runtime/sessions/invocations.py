"""A conversation's traces, regrouped by playbook invocation."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..definition.actions import AgentUtterance, ConversationAction, EventRaised, Handover, ToolUse, UserUtterance
from ..definition.shapes import State
from ..ports import JsonObject
from .trace import Ended, Place, Started, Traced


@dataclass(slots=True)
class Invocation:
    """One run of one playbook: all that an example holds."""

    playbook: Place
    input_summary: str = ""
    inputs: JsonObject = field(default_factory=dict)
    # Its own actions. What it invoked is one Handover each.
    actions: list[ConversationAction] = field(default_factory=list)
    output_summary: str = ""
    outputs: JsonObject = field(default_factory=dict)
    state: State = State.PENDING


def invocations(trace: Iterable[Traced]) -> list[Invocation]:
    """In the order that they began. `trace` is that of every turn, oldest first."""
    found: list[Invocation] = []
    running: defaultdict[Place, list[Invocation]] = defaultdict(list)
    for traced in trace:
        if traced.place.kind != "playbook":
            continue
        runs = running[traced.place]
        if isinstance(traced.action, Started) or not runs:
            runs.append(Invocation(traced.place))
            found.append(runs[-1])
        run = runs[-1]
        match traced.action:
            case Started(summary, parameters):
                run.input_summary, run.inputs = summary, parameters
            case Ended(state, summary, parameters):
                run.state, run.output_summary, run.outputs = state, summary, parameters
                runs.pop()
            case Handover(state=State()) if run.actions and _is_open(run.actions[-1]):
                run.actions[-1] = traced.action
            case UserUtterance() | AgentUtterance() | EventRaised() | ToolUse() | Handover():
                run.actions.append(traced.action)
    return found


def _is_open(action: ConversationAction) -> bool:
    return isinstance(action, Handover) and action.state is None
