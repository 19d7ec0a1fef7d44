"""A playbook's calls to invoke, transition and finish, as moves of the stack."""

from collections.abc import Sequence

from ..definition.actions import Handover
from ..definition.playbooks import Playbook
from ..definition.shapes import State
from ..ports import JsonObject, ToolResult
from ..prompts.catalog import Catalog
from ..prompts.controls import FINISH, Control
from ..prompts.shots import outcome_output
from ..sessions.calls import PendingCall
from ..sessions.frames import Frame
from ..sessions.playbook_frame import PlaybookFrame
from ..sessions.trace import Ended
from .steps import EndSession, Enter, Leave, Move
from .turn import Turn

MAX_HANDOVERS = 10


def next_move(turn: Turn, frame: PlaybookFrame, playbook: Playbook, catalog: Catalog) -> Move | None:
    """None once every call in the batch has its result."""
    for call in _open_calls(frame):
        control = catalog.controls.get(call.action)
        if control is None:
            call.finish(ToolResult(error="This function no longer exists."))
        elif reason := _objection(turn, frame, control):
            frame.refusals += 1
            call.finish(ToolResult(error=reason))
        else:
            return _move(turn, playbook, control, call.arguments)
    return None


def take_outcome(turn: Turn, frame: PlaybookFrame, catalog: Catalog, outcome: Leave) -> None:
    call, outputs = _open_calls(frame)[0], catalog.public(outcome.parameters)
    call.finish(ToolResult(outcome_output(outcome.state, outcome.summary, outputs)))
    if control := catalog.controls.get(call.action):
        asked = call.arguments["summary"], call.arguments["parameters"]
        turn.record(Handover(control.kind, control.target, False, *asked, outcome.summary, outputs, outcome.state))


def finish(turn: Turn, playbook: Playbook, outcome: Leave) -> Move:
    if playbook.routine or not called_by_playbook(turn.session.frames[:-1]):
        _write_to_session(turn, outcome.parameters)
    turn.record(Ended(outcome.state, outcome.summary, outcome.parameters))
    return EndSession(outcome.state) if outcome.state in (State.FAILED, State.ESCALATED) else outcome


def called_by_playbook(below: Sequence[Frame]) -> bool:
    return bool(below) and below[-1].kind == "playbook"


def _open_calls(frame: PlaybookFrame) -> list[PendingCall]:
    """Invocations first, as nothing runs after the playbook has left."""
    waiting = (call for call in frame.calls if call.result is None)
    return sorted(waiting, key=lambda call: not call.action.startswith("invoke_"))


def _objection(turn: Turn, frame: PlaybookFrame, control: Control) -> str | None:
    if control.move != "invoke" and any(call.result and call.result.error for call in frame.calls):
        return "Not done, because another call in the same message failed. Deal with that first."
    if control.move == "finish":
        return None
    callers = [below.name for below in turn.session.frames[:-1] if below.kind == "playbook"]
    if control.kind == "playbook" and control.target in callers:
        return f"{control.target} is waiting for you. Call {FINISH} to go back."
    handovers = sum(traced.action.kind == "handover" and not traced.action.state for traced in turn.result.trace)
    if handovers >= MAX_HANDOVERS:
        return "There have been too many handovers in this turn. Answer the user now."
    return None


def _move(turn: Turn, playbook: Playbook, control: Control, arguments: JsonObject) -> Move:
    summary, parameters = arguments["summary"], arguments["parameters"]
    if control.move == "finish":
        return finish(turn, playbook, Leave(State(arguments["state"]), summary, parameters))
    transition = control.move == "transition"
    turn.record(Handover(control.kind, control.target, transition, summary, parameters))
    if transition:
        outputs = {output.name: parameters[output.name] for output in playbook.outputs if output.name in parameters}
        _write_to_session(turn, outputs)
        turn.record(Ended(State.OK, summary, outputs))
    return Enter(control.kind, control.target, transition, summary, parameters)


def _write_to_session(turn: Turn, values: JsonObject) -> None:
    for name, value in values.items():
        turn.session.set_parameter(name, value)
