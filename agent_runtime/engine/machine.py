"""The stack machine. It holds no state: all of that is in the turn."""

from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ..definition.actions import EventRaised, UserUtterance
from ..definition.agent import Agent
from ..definition.shapes import State
from ..errors import FailedPrecondition, InvalidArgument
from ..ports import Completion
from ..prompts.catalog import Actions
from ..sessions.frames import Frame
from . import batch
from .inputs import EventInput, TextInput, ToolAnswer, UserInput
from .playbooks import Playbooks
from .steps import EndSession, Enter, Leave, Move, Reply, Step
from .turn import Turn

if TYPE_CHECKING:
    from .flows.driver import Flows

MAX_STACK_DEPTH = 25
MAX_MOVES = 200

F = TypeVar("F", bound=Frame)


class Driver(Protocol[F]):
    """Runs one kind of frame. It calls tools by putting calls in `frame.calls`."""

    def start(self, turn: Turn, enter: Enter) -> F:
        """Make the frame, which is not yet on the stack."""

    def exists(self, frame: F) -> bool:
        """False if a redeploy has removed the frame's playbook or flow."""

    def hear(self, turn: Turn, frame: F, heard: UserInput) -> None:
        """Take new input. After a turn that never finished, the frame may be anywhere: drop what it was doing."""

    def advance(self, turn: Turn, frame: F) -> Step | Move | None:
        """Called when every tool call in `frame.calls` has its result. None means that it queued more."""

    def take_completion(self, turn: Turn, frame: F, completion: Completion) -> None:
        """Take the answer to the frame's AskModel."""

    def resume(self, turn: Turn, frame: F, outcome: Leave) -> None:
        """Take the outcome of the frame that this one invoked."""


class Engine:
    def __init__(self, agent: Agent, actions: Actions) -> None:
        self.actions = actions
        self._agent = agent
        self._batches = batch.Batches(agent, actions)
        self._playbooks = Playbooks(agent, actions)

    @cached_property
    def _flows(self) -> "Flows":
        from .flows.driver import Flows

        return Flows(self._agent)

    def prepare(self) -> None:
        """Do now the slow work that a part's first turn would otherwise do on the event loop."""
        self._playbooks.prepare()
        if self._agent.start[0] == "flow" or any(playbook.flows for playbook in self._agent.playbooks.values()):
            self._flows.prepare()

    def accept(self, turn: Turn) -> None:
        """Put the request's input into the session."""
        given, awaited = turn.request.input, batch.awaited_call(turn)
        if isinstance(given, ToolAnswer):
            if awaited is None:
                raise FailedPrecondition(
                    "queryInput.toolCallResult: the session is not waiting for a tool call result."
                )
            if not batch.answers(given, awaited):
                raise batch.still_waiting(turn, awaited)
            batch.take_answer(turn, awaited, given)
        elif jump := self._jump(turn):
            self._forget(turn)
            self._enter(turn, jump)
            self._hear(turn, given)
        elif awaited:
            raise batch.still_waiting(turn, awaited)
        else:
            self._unwind(turn)
            self._hear(turn, given)

    def next_step(self, turn: Turn) -> Step:
        for _ in range(MAX_MOVES):
            if turn.result.end_state is not None:
                return Reply()
            if not turn.session.frames or not self._driver(turn).exists(turn.frame):
                self._unwind(turn)
            match self._batches.next_step(turn) or self._driver(turn).advance(turn, turn.frame):
                case Enter() as enter:
                    self._enter(turn, enter)
                case Leave() as outcome:
                    self._leave(turn, outcome)
                case EndSession(state):
                    turn.result.end_state = state
                case None:
                    pass
                case step:
                    return step
        raise FailedPrecondition(
            f"The agent loops at {turn.frame.name!r} without ever answering. Change where it leads."
        )

    def take_completion(self, turn: Turn, completion: Completion) -> None:
        self._driver(turn).take_completion(turn, turn.frame, completion)

    def _driver(self, turn: Turn) -> Driver[Any]:
        return self._driver_of(turn.frame.kind)

    def _driver_of(self, kind: str) -> Driver[Any]:
        return self._flows if kind == "flow" else self._playbooks

    def _jump(self, turn: Turn) -> Enter | None:
        if turn.request.current_page:
            if turn.request.current_playbook:
                raise InvalidArgument("queryParams: give currentPage or currentPlaybook, not both.")
            return self._flows.entrance(turn.request.current_page)
        if not (reference := turn.request.current_playbook):
            return None
        if (playbook := self._agent.playbooks.find(reference)) is None:
            raise InvalidArgument("queryParams.currentPlaybook: the agent has no such playbook.")
        return Enter("playbook", playbook.name)

    def _forget(self, turn: Turn) -> None:
        """A jump ignores all earlier state. Secrets stay, as they say who the user is."""
        kept = {name.lower() for name in turn.request.parameters} | self._agent.secret_parameters
        session = turn.session
        session.parameters = {name: value for name, value in session.parameters.items() if name.lower() in kept}
        session.frames.clear()

    def _hear(self, turn: Turn, heard: UserInput) -> None:
        match heard:
            case TextInput(text):
                turn.record(UserUtterance(text))
            case EventInput(event):
                turn.record(EventRaised(event))
        self._driver(turn).hear(turn, turn.frame, heard)

    def _enter(self, turn: Turn, enter: Enter) -> None:
        frames = turn.session.frames
        if len(frames) >= MAX_STACK_DEPTH and not enter.transition:
            _forget_oldest_flow(frames, enter)
        frame = self._driver_of(enter.kind).start(turn, enter)
        if enter.transition:
            frames.pop()
        frames.append(frame)
        if enter.heard:
            self._driver(turn).hear(turn, frame, enter.heard)

    def _leave(self, turn: Turn, outcome: Leave) -> None:
        if len(turn.session.frames) == 1:
            turn.result.end_state = outcome.state
        else:
            turn.session.frames.pop()
            if self._driver(turn).exists(turn.frame):
                self._driver(turn).resume(turn, turn.frame, outcome)

    def _unwind(self, turn: Turn) -> None:
        """Leave on top a frame that can run: drop those that a redeploy removed, and start afresh if none is left."""
        frames, dropped = turn.session.frames, None
        while frames and not self._driver(turn).exists(turn.frame):
            dropped = frames.pop()
        if not frames:
            restart = (
                None if dropped is None or not isinstance(turn.request.input, ToolAnswer) else EventInput("restarted")
            )
            self._enter(turn, Enter(*self._agent.start, heard=restart))
        elif dropped:
            self._driver(turn).resume(
                turn, turn.frame, Leave(State.CANCELLED, f"{dropped.name} is no longer available.")
            )


def _forget_oldest_flow(frames: list[Frame], enter: Enter) -> None:
    """Flows often lead to each other and never end, so a long conversation must not fail for it."""
    for position, (lower, upper) in enumerate(pairwise(frames)):
        if lower.kind == upper.kind == "flow":
            del frames[position]
            return
    for position, (lower, upper) in enumerate(pairwise(frames)):
        if upper.kind == "flow" and any(
            (lower.kind, lower.id) == (later.kind, later.id) for later in frames[position + 2 :]
        ):
            # A playbook whose flow has led back to it.
            del frames[position : position + 2]
            return
    raise FailedPrecondition(f"Entering {enter.name!r} would nest more than {MAX_STACK_DEPTH} playbooks and flows.")
