"""A turn's result, as a DetectIntentResponse."""

from ..definition.agent import Agent
from ..engine.inputs import DtmfInput, EventInput, IntentInput, TextInput, TurnRequest
from ..ports import JsonObject
from ..sessions.results import TurnResult
from .requests import View
from .traces import trace_fields


def detect_intent_response(
    request: TurnRequest, result: TurnResult, agent: Agent, version: str, view: View
) -> JsonObject:
    prefix = request.session.agent
    query_result = {
        **_echo(request),
        "languageCode": request.language,
        "responseMessages": response_messages(result, prefix),
        "match": {"matchType": "PLAYBOOK", "confidence": 1},
        **trace_fields(result, agent, prefix, version, view),
    }
    if result.parameters:
        query_result["parameters"] = result.parameters
    return {"responseId": result.id, "queryResult": query_result, "responseType": "FINAL"}


def response_messages(result: TurnResult, prefix: str) -> list[JsonObject]:
    messages = list(result.messages)
    if call := result.client_call:
        tool = f"{prefix}/tools/{call.tool_id}"
        messages.append({"toolCall": {"tool": tool, "action": call.action, "inputParameters": call.arguments}})
    if result.end_state:
        messages.append({"endInteraction": {}})
    return messages


def _echo(request: TurnRequest) -> JsonObject:
    match request.input:
        case TextInput(text):
            return {"text": text}
        case EventInput(event):
            return {"triggerEvent": event}
        case IntentInput(intent):
            return {"triggerIntent": intent}
        case DtmfInput(digits, finish_digit):
            return {"dtmf": {"digits": digits, "finishDigit": finish_digit}}
    return {}
