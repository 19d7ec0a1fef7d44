"""What a flow tells a webhook, and what it makes of the reply. The webhook tool does the sending."""

from pydantic import ValidationError

from ...definition.flows.messages import for_channel
from ...definition.flows.webhooks import PAYLOAD, Webhook, WebhookReply
from ...definition.problems import explain
from ...definition.shapes import restore_integers
from ...definition.tools import ToolDefinition
from ...ports import JsonObject, ToolResult
from ...sessions.calls import PendingCall
from ...sessions.flow_frame import Task
from ...sessions.results import WebhookUse
from ..expressions import render, target
from ..inputs import DtmfInput, EventInput, IntentInput, TextInput
from .visit import Visit

ERROR = "webhook.error"
_EVENTS = {400: "bad-request", 401: "rejected", 403: "rejected", 503: "unavailable"}
_FAILURES = {"timeout": "timeout", "unreachable": "not-found"}


def call_for(visit: Visit, definition: ToolDefinition, webhook: Webhook, tag: str) -> PendingCall:
    """The tool holds the URL, headers and body, which may hold credentials. It is given the values to put in them."""
    arguments: JsonObject = {}
    expressions = webhook.expressions(definition.overlay.extra.get("url"))
    # The tool reads the request's payload itself. It may hold a token, and these arguments are stored.
    if values := {text: render(text, visit) for text in expressions if not text.startswith(PAYLOAD)}:
        arguments["values"] = values
    if not webhook.service.flexible:
        arguments["requestBody"] = _standard_request(visit, tag)
    return PendingCall(definition.key, definition.name, arguments, tag=tag)


def _standard_request(visit: Visit, tag: str) -> JsonObject:
    turn, page, request = visit.turn, visit.page, visit.turn.request
    prefix, match = request.session.agent, turn.result.match
    parameters = {name: value for name, value in turn.session.parameters.items() if not visit.is_secret(name)}
    body: JsonObject = {
        "detectIntentResponseId": turn.result.id,
        "languageCode": request.language or turn.language,
        "fulfillmentInfo": {"tag": tag},
        "pageInfo": {
            "currentPage": f"{prefix}/flows/{visit.flow.id}/pages/{page.id}",
            "displayName": page.name,
            "formInfo": {"parameterInfo": _form_info(visit)},
        },
        "sessionInfo": {"session": str(request.session), "parameters": parameters},
        "messages": list(turn.result.messages),
    }
    match visit.heard:
        case TextInput(text):
            body["text"] = text
        case EventInput(event):
            body["triggerEvent"] = event
        case IntentInput(name):
            body["triggerIntent"] = name
        case DtmfInput(digits):
            body["dtmfDigits"] = digits
    if intent := visit.design.intents.get(visit.frame.intent):
        body["intentInfo"] = {"lastMatchedIntent": f"{prefix}/intents/{intent.id}", "displayName": intent.name}
        if match and match.intent:
            body["intentInfo"]["confidence"] = 1
            body["intentInfo"]["parameters"] = {
                name: {"originalValue": match.originals.get(name, ""), "resolvedValue": value}
                for name, value in match.parameters.items()
            }
    return body


def _form_info(visit: Visit) -> list[JsonObject]:
    return [
        {"displayName": parameter.name, "required": parameter.required}
        | ({"state": "EMPTY"} if (value := visit.value_of(parameter)) is None else {"state": "FILLED"})
        | ({} if value is None or visit.is_secret(parameter.name) else {"value": value})
        | ({"justCollected": True} if parameter.name in visit.frame.page.updated else {})
        for parameter in visit.page.form
    ]


def take_result(visit: Visit, use: WebhookUse, result: ToolResult, *, flexible: bool) -> list[str]:
    """Apply the reply. For a failure, give the events that it raises, the most exact first."""
    visit.turn.result.webhooks.append(use)
    visit.turn.result.request_values["webhook_status_code"] = result.status
    output = result.output if isinstance(result.output, dict) else {}
    if result.error is not None:
        use.error = result.error
        use.failure = _FAILURES.get(output.get("failure") or "") or _EVENTS.get(result.status or 0, "")
        return [f"{ERROR}.{use.failure}", ERROR]
    if flexible:
        for name, value in output.items():
            visit.write(target(name), restore_integers(value))
        return []
    try:
        reply = WebhookReply.model_validate(result.output)
    except ValidationError as error:
        use.error = f"The reply is not a WebhookResponse: {explain(error)}"
        return [ERROR]
    use.payload = reply.payload
    _apply(visit, reply)
    return []


def _apply(visit: Visit, reply: WebhookReply) -> None:
    result, response = visit.turn.result, reply.fulfillment_response
    invalid = []
    for info in reply.page_info.form_info.parameter_info:
        if parameter := visit.form_parameter(info.display_name):
            if info.state == "INVALID":
                invalid.append(parameter)
            elif info.value is not None:
                visit.write(target(parameter.name), restore_integers(info.value))
    visit.turn.session.set_parameters(reply.session_info.parameters)
    if response.merge_behavior == "REPLACE":
        result.messages = []
        result.trace = [traced for traced in result.trace if traced.action.kind != "agent"]
    # Sent as they are: a webhook may repeat what the user typed, which must never be read as a reference.
    for message in for_channel(response.messages, visit.turn.request.channel):
        visit.send(message)
    for parameter in invalid:
        visit.write(target(parameter.name), None)
    if reply.target_page or reply.target_flow:
        visit.do_next(Task("go", {"page": reply.target_page, "flow": reply.target_flow}))
    elif invalid:
        visit.drop("go")
        visit.do_next(Task("event", {"names": ["sys.invalid-parameter"]}))
