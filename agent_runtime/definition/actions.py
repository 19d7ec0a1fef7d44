"""What can happen in a conversation. Examples and traces are both lists of these."""

from dataclasses import dataclass, field
from typing import Literal

from ..ports import Json, JsonObject
from .shapes import State


@dataclass(frozen=True, slots=True)
class UserUtterance:
    text: str
    kind: Literal["user"] = "user"


@dataclass(frozen=True, slots=True)
class AgentUtterance:
    text: str
    kind: Literal["agent"] = "agent"


@dataclass(frozen=True, slots=True)
class EventRaised:
    event: str
    kind: Literal["event"] = "event"


@dataclass(frozen=True, slots=True)
class ToolUse:
    tool: str
    action: str
    input: JsonObject
    output: Json = None
    error: str | None = None
    status: int | None = None
    kind: Literal["tool"] = "tool"


@dataclass(frozen=True, slots=True)
class Handover:
    """An invocation of a playbook or flow, which returns, or a transition to one, which does not."""

    target: Literal["playbook", "flow"]
    name: str
    transition: bool = False
    input_summary: str = ""
    inputs: JsonObject = field(default_factory=dict)
    output_summary: str = ""
    outputs: JsonObject = field(default_factory=dict)
    state: State | None = None
    kind: Literal["handover"] = "handover"


ConversationAction = UserUtterance | AgentUtterance | EventRaised | ToolUse | Handover
