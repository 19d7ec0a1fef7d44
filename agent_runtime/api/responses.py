"""A turn's result, as a DetectIntentResponse."""

from ..definition.agent import Agent
from ..engine.inputs import DtmfInput, EventInput, IntentInput, TextInput, TurnRequest
from ..ports import JsonObject
from ..scrubbing import REDACTED
from ..sessions.results import PagePlace, TurnResult, WebhookUse
from .requests import View
from .traces import present, trace_fields

# google.rpc.Code, by the end of the webhook error's event name.
_CODES = {"timeout": 4, "bad-request": 3, "rejected": 7, "not-found": 5, "unavailable": 14}
_UNKNOWN_CODE = 2


def detect_intent_response(
    request: TurnRequest, result: TurnResult, agent: Agent, version: str, view: View
) -> JsonObject:
    prefix = request.session.agent
    query_result = {
        **_echo(request),
        "languageCode": request.language,
        "responseMessages": response_messages(result, prefix, version),
        "match": _match(request, result, agent),
        **_page_fields(result.page, prefix),
        **_webhook_fields(result.webhooks, prefix, version),
        **trace_fields(result, agent, prefix, version, view),
    }
    if result.parameters:
        query_result["parameters"] = result.parameters
    return {"responseId": result.id, "queryResult": query_result, "responseType": "FINAL"}


def response_messages(result: TurnResult, prefix: str, version: str = "v3beta1") -> list[JsonObject]:
    messages = list(result.messages)
    if version != "v3":
        # Only v3 has this field.
        messages = [{key: value for key, value in message.items() if key != "responseType"} for message in messages]
    if call := result.client_call:
        tool = f"{prefix}/tools/{call.tool_id}"
        messages.append({"toolCall": {"tool": tool, "action": call.action, "inputParameters": call.arguments}})
    if result.end_state:
        messages.append({"endInteraction": {}})
    return messages


def _match(request: TurnRequest, result: TurnResult, agent: Agent) -> JsonObject:
    if (match := result.match) is None:
        return {"matchType": "PLAYBOOK", "confidence": 1}
    intent = agent.flow_design().intents.get(match.intent)
    return present(
        matchType=match.type,
        confidence=1,
        intent=intent and {"name": f"{request.session.agent}/intents/{intent.id}", "displayName": intent.name},
        event=match.event,
        parameters={name: value for name, value in match.parameters.items() if value != REDACTED},
        resolvedInput=isinstance(request.input, TextInput) and request.input.text,
    )


def _page_fields(page: PagePlace | None, prefix: str) -> JsonObject:
    if page is None:
        return {}
    flow = f"{prefix}/flows/{page.flow_id}"
    return {
        "currentFlow": {"name": flow, "displayName": page.flow_name},
        "currentPage": {"name": f"{flow}/pages/{page.id}", "displayName": page.name},
    }


def _webhook_fields(uses: list[WebhookUse], prefix: str, version: str) -> JsonObject:
    if not uses:
        return {}
    fields: JsonObject = {
        "webhookStatuses": [
            {"code": _CODES.get(use.failure, _UNKNOWN_CODE), "message": use.error} if use.error else {} for use in uses
        ],
        "webhookPayloads": [use.payload for use in uses],
    }
    if version == "v3beta1":
        fields["webhookIds"] = [f"{prefix}/webhooks/{use.id}" for use in uses]
        fields["webhookDisplayNames"] = [use.name for use in uses]
        fields["webhookTags"] = [use.tag for use in uses]
    return fields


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
