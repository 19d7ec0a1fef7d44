"""What the engine asks of the turn (steps), and what a frame asks of the stack (moves)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..definition.shapes import State
from ..ports import Effect, JsonObject, Prompt
from ..sessions.calls import PendingCall
from ..sessions.results import ClientCall
from .inputs import UserInput


@dataclass(frozen=True, slots=True)
class AskModel:
    prompt: Prompt
    # The names of the prompt's examples, for the trace.
    examples: tuple[str, ...] = ()
    # Whether the model's text goes to the user as it is, and so may be streamed.
    spoken: bool = False


@dataclass(frozen=True, slots=True)
class Rank:
    """Order texts by how near they are to the query: in meaning if that can be done, else by their words."""

    query: str
    texts: tuple[str, ...]
    # It may have to build an index first.
    by_words: Callable[[], Sequence[int]]
    # Takes their positions, nearest first.
    take: Callable[[Sequence[int]], None]


@dataclass(frozen=True, slots=True)
class RunTools:
    """Several reads to run at once, or one call with an effect."""

    calls: list[PendingCall]
    effect: Effect


@dataclass(frozen=True, slots=True)
class AwaitClient:
    call: ClientCall


@dataclass(frozen=True, slots=True)
class Reply:
    """The turn is over, and the top frame waits for the user."""


Step = AskModel | Rank | RunTools | AwaitClient | Reply


@dataclass(frozen=True, slots=True)
class Enter:
    """Start a playbook or a flow: above the current frame or, for a transition, in its place."""

    kind: Literal["playbook", "flow"]
    name: str
    transition: bool = False
    summary: str = ""
    parameters: JsonObject = field(default_factory=dict)
    # What the user said, when the new frame is to hear it.
    heard: UserInput | None = None
    # For a flow, the page to start on.
    page: str = ""
    # For a flow, the intent that led to it, which may match once more.
    intent: str = ""


@dataclass(frozen=True, slots=True)
class Leave:
    """End the current frame and hand its outcome to the one below. With none below, the session ends."""

    state: State
    summary: str = ""
    parameters: JsonObject = field(default_factory=dict)
    # What ended. After a transition, it need not be what was entered.
    kind: Literal["playbook", "flow"] = "playbook"


@dataclass(frozen=True, slots=True)
class EndSession:
    state: State = State.OK


Move = Enter | Leave | EndSession
