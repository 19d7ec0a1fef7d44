"""A request for one turn, free of wire spellings."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..ports import JsonObject, ModelSettings


@dataclass(frozen=True, slots=True)
class SessionName:
    # `projects/P/locations/L/agents/A`, as the caller gave it.
    agent: str
    id: str
    environment: str = "draft"

    def __str__(self) -> str:
        environment = "" if self.environment == "draft" else f"/environments/{self.environment}"
        return f"{self.agent}{environment}/sessions/{self.id}"


@dataclass(frozen=True, slots=True)
class TextInput:
    """Empty text means that the user said nothing."""

    text: str


@dataclass(frozen=True, slots=True)
class EventInput:
    event: str


@dataclass(frozen=True, slots=True)
class IntentInput:
    intent: str


@dataclass(frozen=True, slots=True)
class DtmfInput:
    digits: str
    finish_digit: str = ""


@dataclass(frozen=True, slots=True)
class ToolAnswer:
    """The client's answer to the call that the session waits on."""

    tool: str
    action: str
    output: JsonObject = field(default_factory=dict)
    error: str | None = None


UserInput = TextInput | EventInput | IntentInput | DtmfInput


@dataclass(frozen=True, slots=True)
class TurnRequest:
    session: SessionName
    input: UserInput | ToolAnswer
    # As the caller sent it; empty for the agent's default.
    language: str = ""
    parameters: JsonObject = field(default_factory=dict)
    # When set, `parameters` are `$<scope>.params.x` for this turn and do not enter the session.
    parameter_scope: str = ""
    payload: JsonObject = field(default_factory=dict)
    time_zone: str | None = None
    channel: str = ""
    session_ttl: float | None = None
    current_playbook: str = ""
    current_page: str = ""
    model_settings: ModelSettings = field(default_factory=ModelSettings)
    end_user_metadata: JsonObject = field(default_factory=dict)
    search_config: JsonObject = field(default_factory=dict)
    webhook_headers: Mapping[str, str] = field(default_factory=dict)
    disable_webhook: bool = False
    client_execution: bool = False
    idempotency_key: str | None = None
