"""Where a handler's target leads: a page, a special target, another flow or a playbook."""

import re

from ...definition.actions import Handover
from ...definition.flows.graph import CURRENT_PAGE, END_SESSION, ENDINGS, PREVIOUS_PAGE, Page, missing
from ...definition.shapes import State
from ...errors import FailedPrecondition
from ...sessions.flow_frame import FlowFrame, PageState, Task
from ...sessions.results import PagePlace
from ...sessions.trace import Ended
from ..inputs import EventInput, TextInput
from ..steps import EndSession, Enter, Leave, Move
from .visit import Visit

MAX_PAGES = 1_000
# Below the turn's own limit on steps, whose error cannot say where the loop is.
MAX_CALLS = 50
_ENDS = (END_SESSION, *ENDINGS)
PAGE_NAME = re.compile(r"(?:.*/)?flows/(?P<flow>[^/]+)(?:/pages/(?P<page>.+))?")


def to_page(visit: Visit, reference: str, *, by_intent: bool) -> Move | None:
    frame, result = visit.frame, visit.turn.result
    # A webhook names its target in full, and it may be in another flow.
    if named := PAGE_NAME.fullmatch(reference):
        reference = named["page"] or "START_PAGE"
        flow = visit.agent.flows.find(named["flow"])
        if flow and flow is not visit.flow and reference not in _ENDS:
            return to_flow(visit, flow.name, page=reference)
    destination = visit.graph.destination(reference)
    if destination is None:
        raise FailedPrecondition(f"{visit.page.file}: {missing('page', reference, visit.graph.pages)}")
    if isinstance(destination, str) and destination in _ENDS:
        return _end(visit, destination)
    result.pages_entered += 1
    if result.pages_entered > MAX_PAGES:
        raise _looping(visit, f"entered {MAX_PAGES:,} pages")
    previous = frame.previous_page
    if destination == PREVIOUS_PAGE and previous and visit.graph.pages.find(previous.id):
        frame.page, frame.previous_page = previous, frame.page
        take_up(visit)
        return None
    page = usable(destination if isinstance(destination, Page) else visit.page)
    if destination != CURRENT_PAGE:
        frame.previous_page = frame.page
    frame.page = PageState(page.id, [Task("arrive")])
    if by_intent and result.match:
        frame.page.updated = [it.name for it in map(visit.form_parameter, result.match.parameters) if it]
    return None


def limit_calls(visit: Visit) -> None:
    if sum(traced.action.kind in ("tool", "model") for traced in visit.turn.result.trace) >= MAX_CALLS:
        raise _looping(visit, f"made {MAX_CALLS} calls to webhooks, tools and models")


def _looping(visit: Visit, deeds: str) -> FailedPrecondition:
    return FailedPrecondition(
        f"The flow {visit.frame.name!r} loops at the page {visit.page.name!r}: the turn has {deeds} "
        f"without waiting for the user. Change the routes in {visit.page.file}."
    )


def usable(page: Page) -> Page:
    if page.fault:
        raise FailedPrecondition(f"The page {page.name!r} cannot run. {page.file}: {page.fault}")
    return page


def take_up(visit: Visit) -> None:
    """Go on after the handler that left this page, and ask again for what its form lacks."""
    visit.drop("go", "prompt")
    visit.frame.page.agenda.append(Task("prompt"))


def to_flow(visit: Visit, reference: str, *, page: str = "", intent: str = "") -> Enter:
    if (flow := visit.agent.flows.find(reference)) is None:
        raise FailedPrecondition(f"{visit.page.file}: {missing('flow', reference, visit.agent.flows)}")
    visit.frame.callee = "flow", flow.name
    visit.turn.record(Handover("flow", flow.name))
    return Enter("flow", flow.name, page=page, intent=intent)


def to_playbook(visit: Visit, reference: str) -> Enter:
    """The flow stays below even a routine, which returns to it if it ends without a transition."""
    if (playbook := visit.agent.playbooks.find(reference)) is None:
        raise FailedPrecondition(f"{visit.page.file}: {missing('playbook', reference, visit.agent.playbooks)}")
    turn, summary = visit.turn, "\n".join(visit.frame.transcript)
    given = {wanted.name: visit.read(("page", "params", wanted.name)) for wanted in playbook.inputs}
    parameters = {name: value for name, value in given.items() if value is not None}
    heard, match = None, turn.result.match
    if match and not match.passed_on and isinstance(visit.heard, TextInput | EventInput):
        heard, match.passed_on = visit.heard, True
    visit.frame.callee = "playbook", playbook.name
    turn.record(Handover("playbook", playbook.name, playbook.routine, summary, parameters))
    return Enter("playbook", playbook.name, summary=summary, parameters=parameters, heard=heard)


def _end(visit: Visit, ending: str) -> Move:
    turn, frame, state = visit.turn, visit.frame, ENDINGS.get(ending, State.OK)
    outputs = {}
    for output in visit.flow.outputs:
        own = visit.read(("flow", output.name))
        if (value := turn.session.parameter(output.name) if own is None else own) is not None:
            outputs[output.name] = value
    summary = "\n".join(frame.transcript)
    turn.record(Ended(state, "", outputs))
    if ending == END_SESSION or len(turn.session.frames) == 1:
        turn.result.page = PagePlace(frame.id, frame.name, END_SESSION, "End Session")
        return EndSession(state)
    turn.result.page = None
    if isinstance(caller := turn.session.frames[-2], FlowFrame):
        caller.transcript, summary = frame.transcript, ""
    return Leave(state, summary, outputs, kind="flow")
