"""A playbook's place on the stack."""

from dataclasses import dataclass, field
from typing import Literal

from ..ports import JsonObject, Message
from .calls import PendingCall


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
    # The part of the prompt that varies. It is fixed when the user speaks, because signatures depend on it.
    context: str = ""
    # Calls to move the stack that were refused since the user last spoke.
    refusals: int = 0
