"""`POST /` as a Dialogflow CX webhook."""

import json
import uuid

import pytest
from google.cloud import dialogflowcx_v3 as cx

from tests.support.agents import shop
from tests.support.clients import AGENT
from tests.support.gemini import call


class Dialogflow:
    """Calls the webhook as a page does, and keeps the session's parameters."""

    def __init__(self, client, **parameters):
        self.client, self.parameters = client, parameters

    def request(self, **fields):
        session_info = {"session": f"{AGENT}/sessions/s1", "parameters": self.parameters}
        given = {"detectIntentResponseId": str(uuid.uuid4()), "languageCode": "en", "sessionInfo": session_info}
        given |= {"fulfillmentInfo": {"tag": "handover"}, **fields}
        return cx.WebhookRequest.to_json(cx.WebhookRequest.from_json(json.dumps(given)))

    def send(self, **fields):
        response = self.client.http.post("/", content=self.request(**fields))
        assert response.status_code == 200, response.text
        cx.WebhookResponse.from_json(response.text)
        merged = self.parameters | response.json()["sessionInfo"]["parameters"]
        self.parameters = {name: value for name, value in merged.items() if value is not None}
        return response.json()["fulfillmentResponse"]["messages"]


def test_a_page_holds_a_conversation_until_the_playbook_ends(serve, gemini, api):
    page = Dialogflow(serve(shop(api.url)), visits=3)
    gemini.will("Which pet?", call("finish_playbook", state="ESCALATED", summary="Wants a person."))
    assert page.send(text="I want a pet") == [{"text": {"text": ["Which pet?"]}}]
    assert page.parameters["agent_runtime_state"] == "PENDING"
    assert not any("endInteraction" in message for message in page.send(transcript="a person, please"))
    assert (page.parameters["agent_runtime_state"], page.parameters["visits"]) == ("ESCALATED", 3)
    assert b"I want a pet" in gemini.requests[-1].body


def test_a_parameter_that_the_page_deletes_is_deleted_here_and_not_sent_back(serve, gemini, api):
    client = serve(shop(api.url, secretParameters=["pin"]))
    page = Dialogflow(client, Customer="ada", visits=3, pin="1234")
    gemini.will("One.", "Two.", "Three.")
    page.send(text="one")
    del page.parameters["Customer"]
    page.send(text="two")
    assert page.parameters.keys() == {"visits", "pin", "agent_runtime_state", "agent_runtime_shared"}
    assert page.parameters["pin"] == "1234"
    assert "Customer" not in client.say("three").result["parameters"]


def test_a_tool_call_travels_in_payloads(serve, gemini, api):
    page = Dialogflow(serve(shop(api.url)))
    gemini.will(call("locate", accuracy=5), "You are in Oslo.")
    [message] = page.send(text="where am I?")
    asked = message["payload"]["toolCall"]
    answer = {"tool": asked["tool"], "action": asked["action"], "outputParameters": {"city": "Oslo"}}
    assert page.send(text="done", payload={"toolCallResult": answer}) == [{"text": {"text": ["You are in Oslo."]}}]


@pytest.mark.parametrize(
    ("fields", "seen"),
    [
        ({"triggerEvent": "cart.abandoned"}, b"cart.abandoned"),
        ({"triggerIntent": f"{AGENT}/intents/1", "intentInfo": {"displayName": "buy.pet"}}, b"buy.pet"),
        ({"dtmfDigits": "4711"}, b"4711"),
    ],
)
def test_every_kind_of_input_reaches_the_model(serve, gemini, api, fields, seen):
    gemini.will("Hello.")
    Dialogflow(serve(shop(api.url))).send(**fields)
    assert seen in gemini.requests[-1].body


def test_a_malformed_request_names_its_field(serve, api):
    response = serve(shop(api.url)).http.post("/", json={"sessionInfo": {}, "text": "hi"})
    assert response.status_code == 400
    assert response.json()["error"]["message"].startswith("sessionInfo.session")


def test_dialogflows_retry_is_answered_again_without_a_second_order(serve, gemini, api):
    client = serve(shop(api.url))
    gemini.will(call("placeOrder", requestBody={"petId": 7}), "Ordered.")
    body = Dialogflow(client).request(text="order Rex")
    first, second = (client.http.post("/", content=body) for _ in range(2))
    assert (second.status_code, second.json()) == (200, first.json())
    assert len(api.requests) == 1
