"""What a turn answers. It is plain data, so that a receipt can hold it."""

from dataclasses import dataclass, field
from typing import Literal

from ..definition.shapes import State
from ..ports import JsonObject
from .trace import Place, Traced


@dataclass(frozen=True, slots=True)
class ClientCall:
    tool_id: str
    action: str
    arguments: JsonObject


@dataclass(slots=True)
class Match:
    """What a flow took the input to mean."""

    type: Literal["INTENT", "DIRECT_INTENT", "PARAMETER_FILLING", "NO_MATCH", "NO_INPUT", "EVENT"]
    # Its display name.
    intent: str = ""
    event: str = ""
    parameters: JsonObject = field(default_factory=dict)
    # The user's own words for each parameter.
    originals: dict[str, str] = field(default_factory=dict)
    # A playbook has since been given the same input.
    passed_on: bool = False


@dataclass(frozen=True, slots=True)
class PagePlace:
    flow_id: str
    flow_name: str
    id: str
    name: str


@dataclass(slots=True)
class WebhookUse:
    id: str
    name: str
    tag: str
    payload: JsonObject = field(default_factory=dict)
    error: str | None = None
    # The end of the error's event name, such as "timeout".
    failure: str = ""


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
    # The rest is set by flows.
    match: Match | None = None
    page: PagePlace | None = None
    pages_entered: int = 0
    webhooks: list[WebhookUse] = field(default_factory=list)
    # `$request.x` values that the turn itself made, such as a generator's output.
    request_values: JsonObject = field(default_factory=dict)
