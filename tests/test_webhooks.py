"""Standard and flexible webhooks."""

import time
from base64 import b64encode

import pytest
from google.cloud.dialogflowcx_v3 import WebhookRequest

from tests.support.clients import AGENT
from tests.support.flows import FINAL, agent, asks, flow, page, page_of, route, says
from tests.support.gemini import failure
from tests.support.loopback import HANG_UP, Answer, free_port

ERRORS = ["", ".timeout", ".bad-request", ".rejected", ".unavailable", ".not-found"]


def hook(url, overlay=None, timeout="20s", **service):
    webhook = {"genericWebService": {"uri": url, **service}, "timeout": timeout}
    return {"webhooks/Hook.json": webhook, "runtime.yaml": {"webhooks": {"Hook": overlay or {}}}}


def calling(files, *handlers, to=None, **pages):
    errors = [route(f"error{name}", event=f"webhook.error{name}") for name in ERRORS]
    start = page(route("Wait.", event="go", webhook="Hook", tag="t", to=to), *errors, *handlers)
    return agent(start, files=files, **pages)


def go(client, **options):
    return client.send({"event": {"event": "go"}}, **options)


def test_a_standard_request_and_its_reply(serve, api):
    intent = {"parameters": [{"id": "n", "entityType": "@sys.number"}]}
    intent["trainingPhrases"] = [{"parts": [{"text": "buy "}, {"text": "2", "parameterId": "n"}]}]
    checkout = page(
        route("Total $session.params.total"),
        entry=says("Wait.", webhook="Hook", tag="price"),
        form=[asks("n", "@sys.number", "n?")],
    )
    files = hook(api.url, requestHeaders={"X-A": "a", "X-B": "$request.session-id"}) | {"intents/buy.json": intent}
    client = serve(agent(page(route(intent="buy", to="Pay")), Pay=checkout, files=files))
    api.handler = lambda request: {
        "fulfillment_response": {"messages": [{"text": {"text": ["You said $session.params.n"]}}]},
        "sessionInfo": {"parameters": {"total": 8.0, "old": None}},
        "payload": {"receipt": 1},
    }
    response = client.say("buy 2", parameters={"old": 1}, payload={"p": 1}, webhookHeaders={"x-a": "z", "Host": "no"})

    assert response.texts == ["Wait.", "You said $session.params.n", "Total 8"]
    assert response.result["parameters"] == {"n": 2, "total": 8}
    assert (response.result["webhookStatuses"], response.result["webhookPayloads"]) == ([{}], [{"receipt": 1}])
    [sent] = api.requests
    assert [sent.headers[name] for name in ("x-a", "x-b", "host")] == ["z", "s1", api.address]
    assert sent.headers["idempotency-key"]
    request = WebhookRequest.from_json(sent.body)
    assert (request.text, request.fulfillment_info.tag, request.payload["p"]) == ("buy 2", "price", 1)
    assert request.intent_info.parameters["n"].original_value == "2"
    assert request.session_info.session == f"{AGENT}/sessions/s1"
    assert request.page_info.form_info.parameter_info[0].state.name == "FILLED"
    assert list(request.messages[0].text.text) == ["Wait."]


def test_a_reply_replaces_the_messages_and_the_target(serve, api):
    api.handler = lambda request: {
        "fulfillmentResponse": {"messages": [{"text": {"text": ["Mine."]}}], "mergeBehavior": "REPLACE"},
        "targetPage": f"{AGENT}/flows/Main/pages/B",
    }
    response = go(serve(calling(hook(api.url), to="A", A=page(entry="in A"), B=page(entry="in B"))))
    assert (response.texts, page_of(response)) == (["Mine.", "in B"], "B")


def test_a_reply_marks_a_parameter_invalid(serve, api):
    form = [asks("n", "@sys.number", "n?", route("Not that.", event="sys.invalid-parameter"))]
    asking = page(route(when=FINAL, webhook="Hook"), route("Good.", when=FINAL), form=form)
    client = serve(agent(page(route(to="P")), P=asking, files=hook(api.url)))
    go(client)
    api.handler = lambda request: {"pageInfo": {"formInfo": {"parameterInfo": [{"displayName": "n", "state": 2}]}}}
    assert client.say("1").texts == ["Not that."]
    api.handler = lambda request: {}
    assert client.say("2").texts == ["Good."]


def slow(request):
    time.sleep(2)
    return {}


@pytest.mark.parametrize(
    ("answer", "event"),
    [
        (Answer({}, 400), "error.bad-request"),
        (Answer({}, 403), "error.rejected"),
        (Answer({}, 503), "error.unavailable"),
        (Answer({}, 500), "error"),
        (Answer(b"<html>"), "error"),
        ({"sessionInfo": {"parameters": {"big": "x" * 70_000}}}, "error"),
        ({"fulfillmentResponse": {"messages": [{"outputAudioText": {"text": "a", "ssml": "b"}}]}}, "error"),
        (HANG_UP, "error"),
        (slow, "error.timeout"),
    ],
)
def test_a_failure_raises_its_event_and_a_write_is_not_resent(answer, event, serve, api):
    api.handler = answer if callable(answer) else lambda request: answer
    response = go(serve(calling(hook(api.url, timeout="0.5s" if answer is slow else "20s"))))
    assert response.texts == ["Wait.", event]
    assert response.result["webhookStatuses"][0]["code"]
    assert len(api.requests) == 1


def test_a_failure_is_silent_when_the_handler_has_a_target(serve):
    files = hook(f"http://127.0.0.1:{free_port()}")
    assert go(serve(calling(files))).texts == ["Wait.", "error.not-found"]
    assert go(serve(calling(files, to="A", A=page(entry="in A")))).texts == ["Wait.", "in A"]


@pytest.mark.parametrize("first", [HANG_UP, Answer({}, 500)])
@pytest.mark.parametrize(
    "settings",
    [
        {"webhookType": "FLEXIBLE", "httpMethod": "GET"},
        {"overlay": {"actions": {"Hook": {"effect": "read"}}}},
        {"overlay": {"actions": {"Hook": {"effect": "idempotent"}}}},
    ],
)
def test_only_a_read_or_an_idempotent_call_is_sent_again(settings, first, serve, api):
    api.handler = lambda request: {} if api.requests[1:] else first
    assert go(serve(calling(hook(api.url, **settings)))).texts == ["Wait."]
    assert len(api.requests) == 2
    assert len({request.headers["idempotency-key"] for request in api.requests}) == 1


def test_a_turn_resumes_on_another_instance_without_calling_again(serve, api, gemini):
    use = {"generator": "G", "outputParameter": "$request.generative.x"}
    done = page(entry=says("$request.generative.x $session.params.id", generators=[use]))
    files = calling(hook(api.url) | {"generators/G.json": {"promptText": "Thank them."}}, to="Done", Done=done)
    api.handler = lambda request: {"sessionInfo": {"parameters": {"id": 7}}}
    gemini.will(failure(400), "Thanks!")
    assert go(serve(files)).status != 200
    assert go(serve(files)).texts == ["Wait.", "Thanks! 7"]
    assert len(api.requests) == 1


@pytest.mark.parametrize(
    "broken", [{"to": "Nowhere"}, {"flow": "Broken"}, {"when": "$flow.a == 1"}, {"presets": {"$intent.params.x": 1}}]
)
def test_a_resend_does_not_step_over_what_failed(broken, serve, api):
    api.handler = lambda request: {}
    routes = route(webhook="Hook", tag="check"), route(**broken), route(webhook="Hook", tag="pay")
    client = serve(agent(page(*routes), files=hook(api.url) | flow("Broken", "{")))
    assert [go(client).status, go(client).status] == [400, 400]
    assert len(api.requests) == 1


def test_a_loop_through_a_webhook_is_named_and_a_resend_sends_no_more(serve, api):
    api.handler = lambda request: {}
    client = serve(agent(page(route(to="START_PAGE", webhook="Hook")), files=hook(api.url)))
    for _ in range(2):
        assert "loops at the page 'Start Page'" in go(client).error["message"]
        assert len(api.requests) == 50


def test_a_webhook_can_wait_for_approval(serve, api):
    files = calling(hook(api.url, {"actions": {"Hook": {"approval": True}}}), to="A", A=page(entry="in A"))
    paused = go(serve(files))
    assert not api.requests
    assert serve(files).answer(paused.tool_call, {"approved": True}).texts == ["in A"]
    assert len(api.requests) == 1


def test_disable_webhook(serve, api):
    assert go(serve(calling(hook(api.url))), disableWebhook=True).texts == ["Wait."]
    assert not api.requests


def test_a_flexible_webhook_keeps_values_from_changing_the_request(serve, api):
    body = '{"q": "say $session.params.q", "whole": "$session.params.n", "bare": $sys.func.SPLIT("a b", " ")}'
    mapping = [{"key": "first", "value": "$.items[0].id"}, {"key": "$flow.ids", "value": "$.items[?(@.id > 1)].id"}]
    files = hook(
        "https://example.com/users/$session.params.q?n=$session.params.q",
        {"url": api.url},
        webhookType="FLEXIBLE",
        httpMethod="PUT",
        requestBody=body,
        parameterMapping=mapping,
    )
    client = serve(
        calling(files, to="A", A=page(entry="$session.params.first; $flow.ids; $request.webhook_status_code"))
    )
    api.handler = lambda request: {"items": [{"id": 1}, {"id": 2}, {"id": 3}]}
    typed = 'b/a", "b": "&c=$flow.x'
    assert go(client, parameters={"q": typed, "n": 5}).texts[-1] == "1; 2, 3; 200"
    [sent] = api.requests
    assert (sent.method, sent.path.count("/"), sent.query) == ("PUT", 2, {"n": [typed]})
    assert sent.json == {"q": f"say {typed}", "whole": 5, "bare": ["a", "b"]}
    for climbing in ("..", "../admin", "a\\..\\..\\admin", "/"):
        assert "not sent" in go(client, parameters={"q": climbing}).result["webhookStatuses"][0]["message"]


@pytest.mark.parametrize(("source", "field"), [("$session.params", "parameters"), ("$request.payload", "payload")])
def test_a_token_in_a_header_is_never_stored_or_shown(source, field, serve, api, tmp_path):
    token = "tok-0123456789"
    client = serve(calling(hook(api.url, requestHeaders={"Authorization": f"Bearer {source}.token"})))
    api.handler = lambda request: {"fulfillmentResponse": {"messages": [request.headers["authorization"]]}}
    response = go(client, **{field: {"token": token}}, view="FULL")
    [sent] = api.requests
    assert sent.headers["authorization"] == f"Bearer {token}"
    assert token not in response.text + str(sent.json["sessionInfo"])
    assert not any(token.encode() in file.read_bytes() for file in tmp_path.glob("sessions.db*"))


def test_a_call_is_not_sent_without_its_secret(serve, api):
    client = serve(calling(hook(api.url, requestHeaders={"X-Api-Key": "$session.params.key"})))
    assert go(client).texts == ["Wait.", "error"]
    assert not api.requests


def test_basic_and_service_agent_authentication(serve, api, metadata):
    go(serve(calling(hook(api.url, username="u", password="a-password"))))
    go(serve(calling(hook(f"{api.url}/hook?x=1", serviceAgentAuth=2))))
    basic, signed = (request.headers["authorization"] for request in api.requests)
    assert basic == f"Basic {b64encode(b'u:a-password').decode()}"
    assert signed.startswith("Bearer ")
    assert any(request.query.get("audience") == [f"{api.url}/hook"] for request in metadata.requests)
