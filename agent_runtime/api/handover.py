"""A page of a Dialogflow agent hands over to this one: a WebhookRequest is a turn, and its reply a WebhookResponse."""

import hashlib
from dataclasses import replace
from typing import Annotated, Self

from pydantic import Field, ValidationError

from ..definition.agent import Agent
from ..definition.problems import explain
from ..definition.shapes import Shape, Struct
from ..engine.inputs import TurnRequest
from ..errors import InvalidArgument
from ..ports import JsonObject
from ..sessions.results import TurnResult
from .requests import DetectIntentRequest, from_plain_caller
from .responses import response_messages

# Both are session parameters of the calling agent. Its routes read the first. The second names the parameters that
# both agents held after the last turn, which is how a parameter that it has since deleted is noticed.
STATE = "agent_runtime_state"
SHARED = "agent_runtime_shared"


class _SessionInfo(Shape):
    session: Annotated[str, Field(min_length=1)]
    parameters: Struct = Field(default_factory=dict)


class _IntentInfo(Shape):
    display_name: str = ""


class WebhookRequest(Shape):
    session_info: _SessionInfo
    detect_intent_response_id: str = ""
    language_code: str = ""
    text: str = ""
    transcript: str = ""
    dtmf_digits: str = ""
    trigger_event: str = ""
    trigger_intent: str = ""
    intent_info: _IntentInfo | None = None
    payload: JsonObject = Field(default_factory=dict)

    @classmethod
    def read(cls, body: JsonObject) -> Self | None:
        """None if the body is not a WebhookRequest."""
        if "session" in body or not body.keys() & {"sessionInfo", "session_info"}:
            return None
        try:
            return cls.model_validate(body)
        except ValidationError as invalid:
            raise InvalidArgument(explain(invalid)) from None

    def turn_request(self, agent: Agent) -> TurnRequest:
        language = self.language_code or agent.languages[0]
        session, _ = from_plain_caller({"session": self.session_info.session}, language)
        sent, shared = self._parameters(), self.session_info.parameters.get(SHARED)
        held = {name.lower() for name in sent}
        deleted = [name for name in shared if str(name).lower() not in held] if isinstance(shared, list) else []
        body = {
            "queryInput": {"languageCode": language, **self._input()},
            "queryParams": {"parameters": dict.fromkeys(map(str, deleted)) | sent, "payload": self.payload},
        }
        request = DetectIntentRequest.read(body).turn_request(session, None)
        if not self.detect_intent_response_id:
            return request
        # Dialogflow resends after a timeout, with the same response id.
        key = hashlib.sha256(
            repr((self.detect_intent_response_id, request.input, request.parameters, request.payload)).encode()
        ).hexdigest()
        return replace(request, idempotency_key=key)

    def response(self, request: TurnRequest, result: TurnResult, agent: Agent) -> JsonObject:
        # Only Dialogflow itself may end the interaction, or wait for a tool call.
        messages = [
            {"payload": message} if "toolCall" in message else message
            for message in response_messages(result, request.session.agent)
            if "endInteraction" not in message
        ]
        spelling = {name.lower(): name for name in (*result.parameters, *self._parameters())}
        sent = {name.lower(): value for name, value in self._parameters().items()}
        held = {name.lower(): value for name, value in result.parameters.items()}
        changed = {
            spelling[name]: held.get(name)
            for name in sorted(spelling.keys() - agent.secret_parameters)
            if held.get(name) != sent.get(name)
        }
        shared = sorted(held.keys() | (sent.keys() & agent.secret_parameters))
        return {
            "fulfillmentResponse": {"messages": messages},
            "sessionInfo": {"parameters": changed | {STATE: result.end_state or "PENDING", SHARED: shared}},
        }

    def _parameters(self) -> JsonObject:
        return {name: value for name, value in self.session_info.parameters.items() if name not in (STATE, SHARED)}

    def _input(self) -> JsonObject:
        if answer := self.payload.get("toolCallResult"):
            return {"toolCallResult": answer}
        # The calling agent's intents mean nothing here, so one arrives as an event of its name.
        intent = self.trigger_intent and ((self.intent_info and self.intent_info.display_name) or self.trigger_intent)
        if event := self.trigger_event or intent:
            return {"event": {"event": event}}
        return {"text": {"text": self.text or self.transcript or self.dtmf_digits}}
