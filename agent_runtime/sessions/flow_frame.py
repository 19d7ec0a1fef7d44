"""A flow's place on the stack: its page, and what is left to do there."""

from dataclasses import dataclass, field
from typing import Literal

from ..ports import JsonObject
from .calls import PendingCall

TaskKind = Literal[
    "arrive", "understand", "routes", "event", "prefill", "prompt", "generate", "say", "call", "answer", "go"
]


@dataclass(slots=True)
class Task:
    """One piece of the page cycle. engine/flows/cycle.py has a method for each kind."""

    kind: TaskKind
    details: JsonObject = field(default_factory=dict)


@dataclass(slots=True)
class PageState:
    id: str
    # Next first. With none left, the flow waits for the user.
    agenda: list[Task] = field(default_factory=list)
    # How often in a row the user gave no match, or no input.
    misses: dict[str, int] = field(default_factory=dict)
    # The form's parameters that the latest input filled.
    updated: list[str] = field(default_factory=list)


@dataclass(slots=True)
class FlowFrame:
    id: str
    name: str
    page: PageState
    kind: Literal["flow"] = "flow"
    previous_page: PageState | None = None
    # `$flow.x`.
    parameters: JsonObject = field(default_factory=dict)
    # The webhook call under way.
    calls: list[PendingCall] = field(default_factory=list)
    # The name of the intent that was last matched.
    intent: str = ""
    # The latest lines, for generators and playbooks. Of flows that call each other, the one on top holds them.
    transcript: list[str] = field(default_factory=list)
    # The playbook or flow that this one waits for.
    callee: tuple[Literal["playbook", "flow"], str] | None = None
