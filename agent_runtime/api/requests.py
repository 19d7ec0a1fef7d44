"""A detectIntent request, from the wire. Every fault is a 400 that names the field."""

import re
from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import Field, ValidationError, model_validator

from ..definition.loader import TimeZone
from ..definition.problems import explain
from ..definition.shapes import LlmModelSettings, Seconds, Shape, Struct, proto_enum
from ..engine.inputs import (
    DtmfInput,
    EventInput,
    IntentInput,
    SessionName,
    TextInput,
    ToolAnswer,
    TurnRequest,
    UserInput,
)
from ..errors import InvalidArgument
from ..ports import JsonObject, ModelSettings
from ..sessions.size import nested_deeper_than

MAX_BODY_BYTES = 2**20
MAX_NESTING = 32
MAX_TEXT_LENGTH = 32_000
MAX_PARAMETERS = 1_000
MAX_TTL = 24 * 60 * 60
ANY_AGENT = "projects/-/locations/-/agents/-"
SESSION_NAME = (
    r"(?P<agent>projects/[^/]+/locations/[^/]+/agents/[^/]+)(?:/environments/(?P<environment>[^/]+))?"
    r"/sessions/(?P<session>.+)"
)

View = Literal["FULL", "BASIC", "DEFAULT"]
_Name = Annotated[str, Field(max_length=1_000)]


class _Text(Shape):
    text: Annotated[str, Field(max_length=MAX_TEXT_LENGTH)] = ""


class _Event(Shape):
    event: Annotated[_Name, Field(min_length=1)]


class _Intent(Shape):
    intent: _Name


class _Dtmf(Shape):
    digits: _Name = ""
    finish_digit: _Name = ""


class _Error(Shape):
    message: str = ""


class _ToolCallResult(Shape):
    tool: _Name
    action: _Name
    output_parameters: Struct | None = None
    error: _Error | None = None

    @model_validator(mode="after")
    def _one_outcome(self) -> Self:
        if self.error is not None and self.output_parameters is not None:
            raise ValueError("give outputParameters or error, not both")
        return self


class _QueryInput(Shape):
    language_code: Annotated[str, Field(pattern=r"^[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8}){0,4}$")]
    text: _Text | None = None
    event: _Event | None = None
    intent: _Intent | None = None
    dtmf: _Dtmf | None = None
    tool_call_result: _ToolCallResult | None = None

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if "audio" in self.extra:
            raise ValueError("audio is not supported; transcribe it and send text")
        if len(self.model_fields_set & {"text", "event", "intent", "dtmf", "tool_call_result"}) != 1:
            raise ValueError("give exactly one of text, event, intent, dtmf and toolCallResult")
        return self

    def input(self) -> UserInput | ToolAnswer:
        if result := self.tool_call_result:
            error = None if result.error is None else result.error.message or "The client's tool failed."
            return ToolAnswer(result.tool, result.action, result.output_parameters or {}, error)
        if self.event:
            return EventInput(self.event.event)
        if self.intent:
            return IntentInput(self.intent.intent)
        if self.dtmf:
            return DtmfInput(self.dtmf.digits, self.dtmf.finish_digit)
        return TextInput(self.text.text if self.text else "")


class _PlaybookStateOverride(Shape):
    # A mode that is not understood must not fall back to running the call here.
    playbook_execution_mode: Annotated[Literal["ALWAYS_CLIENT_EXECUTION", "DEFAULT"] | None, proto_enum("")] = None


class _QueryParams(Shape):
    parameters: Annotated[Struct, Field(max_length=MAX_PARAMETERS)] = Field(default_factory=dict)
    parameter_scope: _Name = ""
    payload: Struct = Field(default_factory=dict)
    time_zone: TimeZone | None = None
    channel: _Name = ""
    session_ttl: Annotated[Seconds, Field(ge=0, le=MAX_TTL)] | None = None
    current_playbook: _Name = ""
    current_page: _Name = ""
    llm_model_settings: LlmModelSettings | None = None
    end_user_metadata: Struct = Field(default_factory=dict)
    search_config: JsonObject = Field(default_factory=dict)
    webhook_headers: dict[str, str] = Field(default_factory=dict)
    disable_webhook: bool = False
    playbook_state_override: _PlaybookStateOverride | None = None


class DetectIntentRequest(Shape):
    query_input: _QueryInput
    query_params: _QueryParams | None = None
    response_view: Annotated[View | None, proto_enum("DETECT_INTENT_RESPONSE_VIEW_", "FULL", "BASIC", "DEFAULT")] = None

    @classmethod
    def read(cls, body: JsonObject) -> Self:
        if body.get("outputAudioConfig"):
            raise InvalidArgument("outputAudioConfig: audio is not supported; synthesize speech from the reply's text.")
        try:
            return cls.model_validate(body)
        except ValidationError as invalid:
            raise InvalidArgument(explain(invalid)) from None

    def turn_request(self, session: SessionName, idempotency_key: str | None) -> TurnRequest:
        given, params = self.query_input, self.query_params
        if params is None:
            return TurnRequest(session, given.input(), given.language_code, idempotency_key=idempotency_key)
        override = params.playbook_state_override
        return TurnRequest(
            session,
            given.input(),
            given.language_code,
            parameters=params.parameters,
            parameter_scope=params.parameter_scope,
            payload=params.payload,
            time_zone=params.time_zone,
            channel=params.channel,
            session_ttl=params.session_ttl,
            current_playbook=params.current_playbook,
            current_page=params.current_page,
            model_settings=params.llm_model_settings.settings() if params.llm_model_settings else ModelSettings(),
            end_user_metadata=params.end_user_metadata,
            search_config=params.search_config,
            webhook_headers=params.webhook_headers,
            disable_webhook=params.disable_webhook,
            client_execution=override is not None and override.playbook_execution_mode == "ALWAYS_CLIENT_EXECUTION",
            idempotency_key=idempotency_key,
        )


def parse_body(content: bytes) -> JsonObject:
    try:
        body = orjson.loads(content.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise InvalidArgument(f"The request body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise InvalidArgument("The request body must be a JSON object.")
    if nested_deeper_than(body, MAX_NESTING):
        raise InvalidArgument(f"The request body is nested more than {MAX_NESTING} levels deep.")
    return body


def session_name(name: re.Match[str], max_id_bytes: int = 36) -> SessionName:
    if len(name["session"].encode()) > max_id_bytes:
        raise InvalidArgument(f"session: the id is longer than {max_id_bytes} bytes.")
    return SessionName(name["agent"], name["session"], name["environment"] or "draft")


def from_plain_caller(body: JsonObject, language: str) -> tuple[SessionName, JsonObject]:
    """`POST /` names its session in the body, by id or in full, and may give just `text` as its input."""
    session: Any = body.get("session")
    if not isinstance(session, str) or not session:
        raise InvalidArgument("session: give the session's id or its full resource name, as a string.")
    name = re.fullmatch(SESSION_NAME, session) or re.fullmatch(SESSION_NAME, f"{ANY_AGENT}/sessions/{session}")
    if name is None:
        raise InvalidArgument("session: the id must be one line of text.")
    if "parameters" in body:
        raise InvalidArgument("parameters: put them in queryParams.parameters.")
    if "text" in body:
        if "queryInput" in body or not isinstance(body["text"], str):
            raise InvalidArgument("text: give a string, and no queryInput beside it.")
        body = {
            **body,
            "queryInput": {"text": {"text": body["text"]}, "languageCode": body.get("languageCode", language)},
        }
    # These callers bring their own ids, such as a chat thread's, which Dialogflow's limit would refuse.
    return session_name(name, max_id_bytes=256), body
