"""A playbook's place on the stack."""

from dataclasses import dataclass, field
from typing import Literal

from ..ports import JsonObject, Message
from .calls import PendingCall


@dataclass(slots=True)
class Plan:
    """The parts of the prompt that vary. They are fixed when the user speaks, because signatures depend on them."""

    context: str
    # By position.
    examples: list[int]
    # The request's own choice, which holds across a pause.
    model: str | None
    # As the model last saw them.
    session_values: JsonObject


@dataclass(slots=True)
class Queued:
    """Responses for the user, or a message whose calls are to run."""

    responses: list[JsonObject] = field(default_factory=list)
    # Whether the responses' text stands in the history as the model's, and so may end the turn.
    in_history: bool = False
    message: Message | None = None


@dataclass(slots=True)
class Triggers:
    """Where a playbook's conditional actions stand."""

    started: bool = False
    # The event whose handlers have yet to fire.
    event: str = ""
    # How often in a row the user has said nothing.
    silences: int = 0
    # The handlers for the coming model call have had their chance.
    selecting: bool = False
    # By position, those that have fired since the user or the model last spoke. So none can loop.
    fired: list[int] = field(default_factory=list)
    queue: list[Queued] = field(default_factory=list)


@dataclass(slots=True)
class PlaybookFrame:
    id: str
    name: str
    kind: Literal["playbook"] = "playbook"
    # What it was told on entry.
    summary: str = ""
    inputs: JsonObject = field(default_factory=dict)
    history: list[Message] = field(default_factory=list)
    # The open batch: one entry for each call of the last message in `history`.
    calls: list[PendingCall] = field(default_factory=list)
    # None from when the user speaks until the model is first asked.
    plan: Plan | None = None
    # Calls to move the stack that were refused since the user last spoke.
    refusals: int = 0
    # A filter blocked the playbook before the user had spoken to it, so it must return to its caller.
    blocked: bool = False
    triggers: Triggers | None = None
