"""Drives a flow's frame for the stack machine."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from pydantic import ValidationError

from ...definition.actions import Handover
from ...definition.agent import Agent
from ...definition.flows.graph import Page, missing
from ...definition.flows.outline import Flow
from ...definition.flows.webhooks import Webhook
from ...definition.problems import Report, Unusable
from ...definition.shapes import State
from ...errors import FailedPrecondition, InvalidArgument
from ...ports import Completion
from ...sessions.flow_frame import FlowFrame, PageState, Task
from ...sessions.results import PagePlace
from ...sessions.trace import Started, Traced
from ..expressions import BadExpression, parse_ahead
from ..inputs import TextInput, UserInput
from ..steps import EndSession, Enter, Leave, Move, Step
from ..turn import Turn, place_of
from . import transitions
from .cycle import Cycle
from .understanding import Understanding
from .visit import Visit

# Dialogflow's documents spell each of these both ways.
_EVENTS = {
    State.CANCELLED: ["flow-cancelled", "flow.cancelled"],
    State.FAILED: ["flow-failed", "flow.failed"],
    State.ESCALATED: ["flow-failed-human-escalation", "flow.failed.human-escalation"],
}


class Flows:
    def __init__(self, agent: Agent) -> None:
        self._agent, self._design = agent, agent.flow_design()
        self._understanding = cache(lambda language: Understanding(self._design, language, agent.languages[0]))
        self._webhook = cache(self._read_webhook)

    def prepare(self) -> None:
        parse_ahead(written for written in self._design.review(Report()) if written.report.in_use)
        self._understanding(self._agent.languages[0]).prepare()

    def entrance(self, page_name: str) -> Enter:
        """To the page that a request names."""
        named = transitions.PAGE_NAME.fullmatch(page_name)
        if named and (flow := self._agent.flows.find(named["flow"])):
            page = self._design.graphs[flow.name].destination(named["page"] or "START_PAGE")
            if isinstance(page, Page):
                return Enter("flow", flow.name, page=page.id)
        raise InvalidArgument("queryParams.currentPage: the agent has no such page. Give …/flows/FLOW/pages/PAGE.")

    def start(self, turn: Turn, enter: Enter) -> FlowFrame:
        flow, graph = self._agent.flows[enter.name], self._design.graphs[enter.name]
        page = graph.destination(enter.page) if enter.page else graph.start
        if not isinstance(page, Page):
            raise FailedPrecondition(f"{flow.file}: {missing('page', enter.page, graph.pages)}")
        transitions.usable(graph.start)
        frame = FlowFrame(flow.id, flow.name, PageState(transitions.usable(page).id))
        frame.page.agenda = [Task("arrive", {"intent": enter.intent})]
        if turn.session.frames and isinstance(caller := turn.frame, FlowFrame):
            frame.transcript, caller.transcript, frame.intent = caller.transcript, [], caller.intent
        elif enter.summary:
            frame.transcript = [f"(Before this: {enter.summary})"]
        turn.session.set_parameters(enter.parameters)
        now = time.time()
        turn.result.trace.append(Traced(place_of(frame), Started(enter.summary, enter.parameters), now, now))
        return frame

    def exists(self, frame: FlowFrame) -> bool:
        flow = self._find(frame)
        return flow is not None and self._design.graphs[flow.name].pages.find(frame.page.id) is not None

    def hear(self, turn: Turn, frame: FlowFrame, heard: UserInput) -> None:
        frame.calls, frame.page.agenda = [], []
        _forget_updates(turn)
        with self._visiting(turn, frame) as (visit, cycle):
            transitions.usable(visit.page)
            cycle.hear(heard)

    def advance(self, turn: Turn, frame: FlowFrame) -> Step | Move | None:
        with self._visiting(turn, frame) as (visit, cycle):
            outcome = cycle.advance()
            if not isinstance(outcome, Leave | EndSession):
                turn.result.page = PagePlace(frame.id, frame.name, visit.page.id, visit.page.name)
            return outcome

    def take_completion(self, turn: Turn, frame: FlowFrame, completion: Completion) -> None:
        with self._visiting(turn, frame) as (_, cycle):
            cycle.take_completion(completion)

    def resume(self, turn: Turn, frame: FlowFrame, outcome: Leave) -> None:
        if frame.callee:
            kind, name = frame.callee
            turn.record(Handover(kind, name, False, "", {}, outcome.summary, outcome.parameters, outcome.state))
        frame.callee = None
        if turn.result.match is None:
            # A playbook has heard an input since.
            _forget_updates(turn)
        turn.session.set_parameters(outcome.parameters)
        with self._visiting(turn, frame) as (visit, cycle):
            transitions.take_up(visit)
            if outcome.summary:
                visit.note(f"(Meanwhile: {outcome.summary})")
            heard = turn.request.input
            if outcome.kind == "flow" and outcome.state in _EVENTS:
                visit.do_next(Task("event", {"names": _EVENTS[outcome.state]}))
            # Unless this very input led to the playbook, where matching it again would lead again.
            elif outcome.state is State.CANCELLED and isinstance(heard, TextInput) and turn.result.match is None:
                cycle.hear(heard)

    @contextmanager
    def _visiting(self, turn: Turn, frame: FlowFrame) -> Iterator[tuple[Visit, Cycle]]:
        flow = self._find(frame)
        assert flow is not None, "The engine unwinds a frame whose flow is gone."
        visit = Visit(turn, frame, flow, self._agent)
        try:
            yield visit, Cycle(visit, self._understanding(turn.language), self._webhook)
        except BadExpression as error:
            raise FailedPrecondition(
                f"The page {visit.page.name!r} of the flow {flow.name!r} cannot run. {error}"
            ) from None

    def _find(self, frame: FlowFrame) -> Flow | None:
        return self._agent.flows.find(frame.id) or self._agent.flows.find(frame.name)

    def _read_webhook(self, name: str) -> Webhook:
        # The tool has reported a file that is wrong, and fails when it is called.
        with suppress(ValidationError, Unusable):
            webhook = Webhook.model_validate(self._agent.webhooks[name].spec)
            list(webhook.expressions(None))
            return webhook
        return Webhook()


def _forget_updates(turn: Turn) -> None:
    """On every page that the conversation can come back to."""
    for frame in turn.session.frames:
        if isinstance(frame, FlowFrame):
            for page in filter(None, (frame.page, frame.previous_page)):
                page.updated = []
