"""Other people's flows, and conversations that Dialogflow recorded with them."""

import json
from collections import Counter

import pytest

from agent_runtime.authoring.flow_check import flow_problems
from agent_runtime.definition.loader import load_agent
from tests.support.agents import real_data
from tests.support.flows import loopback_overlay, page_of, understood
from tests.support.gemini import call

AGENTS = [
    *("google-apparel", "google-beauty", "google-food", "google-finops", "google-genai-factory"),
    *("car-rental", "goodbye-graffiti", "divebooker", "caller-data-collection"),
]


@pytest.fixture
def real(serve, api, tmp_path):
    def start(name):
        path = real_data("agents", name)
        return serve(path, agent_overlay=loopback_overlay(tmp_path, path, api.url))

    return start


def test_car_rental_gives_what_dialogflow_recorded(real, gemini):
    client, turns = real("car-rental"), Counter()
    # The recording cannot say which variant of a message was meant, so each stands for the first.
    variants = {"Where would you like to pick it up?": "Where would you like to pick up the vehicle?"}
    for number, file in enumerate(sorted(real_data("agents", "car-rental", "testCases").glob("*.json"))):
        before = {}
        for turn in json.loads(file.read_text())["testCaseConversationTurns"]:
            given, recorded = turn["userInput"], turn["virtualAgentOutput"]
            page, parameters = recorded["currentPage"]["name"], recorded.get("sessionParameters", {})
            if page == "Payment":
                # The flow has since gained a page before this one.
                break
            intent = recorded.get("triggeredIntent", {}).get("name")
            new = {name: value for name, value in parameters.items() if before.get(name) != value}
            gemini.otherwise = understood(intent or "(none)", **new)
            response = client.send(given["input"], session=f"s{number}", parameters=given.get("injectedParameters", {}))

            where = f"{file.name}: {given['input']}"
            assert page_of(response) == page, where
            assert response.result.get("parameters", {}) == parameters, where
            assert response.result["match"].get("intent", {}).get("displayName") == intent, where
            said = [variants.get(text, text) for text in response.texts]
            texts = [variants.get(text, text) for message in recorded["textResponses"] for text in message["text"]]
            if said == texts:
                turns["same"] += 1
            elif said[1:] == texts:
                # The page has a message for this turn that the recording lacks.
                assert said[0].startswith(("Ok, your pickup", "Ok, your drop off", "Sorry")), where
                turns["one more"] += 1
            else:
                assert said == [text.replace("proceed to payment", "proceed") for text in texts], where
                turns["reworded"] += 1
            before = parameters
    assert turns == {"same": 115, "one more": 20, "reworded": 15}


@pytest.mark.parametrize("name", AGENTS)
def test_every_expression_parses(name):
    problems = flow_problems(load_agent(real_data("agents", name)))
    assert [problem for problem in problems if problem.severity == "error" or "parse" in problem.message] == []


@pytest.mark.parametrize("name", AGENTS)
def test_each_agent_answers_its_first_turn(name, real, gemini):
    gemini.otherwise = "Hello there."
    assert real(name).say("hi").texts


@pytest.mark.parametrize(("flow", "ends_session"), [("get_video", False), ("show_payment", True)])
def test_a_playbook_gets_its_rich_card_from_a_flow(flow, ends_session, real, gemini):
    client = real("google-beauty")
    playbook = next(playbook for playbook in client.runtime.agent.playbooks.values() if flow in playbook.flows)
    gemini.will(call(f"invoke_{flow}", summary="Show it."), *([] if ends_session else ["Anything else?"]))
    response = client.say("show me", currentPlaybook=playbook.name)
    [card] = response.messages("payload")
    assert card["richContent"]
    assert bool(response.messages("endInteraction")) == ends_session
    assert response.texts == ([] if ends_session else ["Anything else?"])


def test_a_reusable_flow_collects_each_answer_for_its_caller(real):
    client = real("caller-data-collection")
    assert client.say("hi").texts[-1] == "What is your phone number?"
    assert client.say("650 206 5555").texts == [
        "Phone number successfully collected: 6502065555",
        "What is your gender?",
    ]
    assert client.say("Gal").texts == ["Successfully collected gender: female", "What is the date?"]
    assert client.say("2027-03-04").texts[0] == "Date successfully collected: 2027-03-04"


def test_an_address_is_validated_by_a_flexible_webhook(real, gemini, api):
    parts = {"street_number": "1", "route": "High St", "locality": "Kew", "postal_code": "3101", "country": "Australia"}
    components = [
        {"componentType": kind, "componentName": {"text": text}, "confirmationLevel": "CONFIRMED"}
        for kind, text in parts.items()
    ]
    api.handler = lambda request: {"result": {"address": {"addressComponents": components}}}
    client = real("goodbye-graffiti")
    client.send({"event": {"event": "start"}}, currentPage="flows/Address Collection/pages/START_PAGE")
    gemini.will(understood(user_provided_address="1 High St, Kew"))
    asked = client.say('it is 1 High St, Kew "3101"')
    assert api.requests[0].json == {"address": {"addressLines": "1 High St, Kew"}}
    assert page_of(asked) == "> confirm address"
    assert "the route is High St, the city is Kew" in asked.texts[-1]
    assert client.say("yes").result["parameters"]["address_collection_address"]["zip-code"] == "3101"
