"""What a turn answers. It is plain data, so that a receipt can hold it."""

from dataclasses import dataclass, field

from ..definition.shapes import State
from ..ports import JsonObject
from .trace import Place, Traced


@dataclass(frozen=True, slots=True)
class ClientCall:
    tool_id: str
    action: str
    arguments: JsonObject


@dataclass(slots=True)
class TurnResult:
    """Filled in as the turn goes."""

    id: str
    # Dialogflow's ResponseMessages, as flows and webhooks write them.
    messages: list[JsonObject] = field(default_factory=list)
    trace: list[Traced] = field(default_factory=list)
    # The call that the session now waits on.
    client_call: ClientCall | None = None
    # Set when the turn ended the session.
    end_state: State | None = None
    parameters: JsonObject = field(default_factory=dict)
    # Newest last.
    stack: list[Place] = field(default_factory=list)
