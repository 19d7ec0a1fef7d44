import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from agent_runtime.ports import ToolResult
from tests.support.agents import shop
from tests.support.gemini import call, failure, finish
from tests.support.playbooks import done, example, invoke, nested, playbook, sent, stack, typed

SHORT = {"parameters": {"inputTokenLimit": "INPUT_TOKEN_LIMIT_SHORT"}}
SORRY = ["Sorry, I can't help with that."]


def safety(language="en", **settings):
    return {f"generativeSettings/{language}.json": {"generativeSafetySettings": settings}}


def test_a_playbook_knows_the_date_time_zone_and_language(serve, gemini, api):
    gemini.will("Hallo.")
    days = {datetime.now(ZoneInfo("Pacific/Auckland")).date()}
    serve(shop(api.url)).send({"text": {"text": "hi"}, "languageCode": "de-CH"}, timeZone="Pacific/Auckland")
    days.add(datetime.now(ZoneInfo("Pacific/Auckland")).date())
    assert any(f"{day} (Pacific/Auckland). The user's language code is de-CH" in gemini.system for day in days)


def test_only_named_session_values_are_shown_and_never_a_secret(serve, gemini, api):
    goal = "Serve $session.params.Country, $session.params.user.name, $session.params.pin and $session.params.unset."
    agent = shop(api.url, secretParameters=["pin"]) | playbook(
        "Shop", goal, inputs=[typed("PIN")], outputs=[typed("pin")]
    )
    gemini.will("Hello.")
    serve(agent).say("hi", parameters={"country": "Peru", "user": {"name": "Ada", "ssn": "s-77"}, "pin": "p-4321"})
    assert json.loads(gemini.system.rpartition("instructions): ")[2]) == {
        "$session.params.Country": "Peru",
        "$session.params.user.name": "Ada",
        "$session.params.unset": None,
    }
    assert not any(text in sent(gemini) for text in ("s-77", "p-4321", "redacted"))
    assert "parameters" not in gemini.functions["finish_playbook"]["parametersJsonSchema"]["properties"]


def test_each_request_extends_the_one_before_byte_for_byte(serve, gemini, api):
    client = serve(shop(api.url) | example("Hi", {"user": "Hi"}, {"agent": "Hello"}))
    gemini.will("One.", call("searchPets"), "Two.", "Three.")
    for line in ("a", "b", "c"):
        client.say(line)
    starts = [request.body.partition(b'],"generationConfig"')[0] for request in gemini.requests]
    assert len(starts) == 4
    assert all(map(bytes.startswith, starts[1:], starts))


def test_nothing_before_a_signed_call_changes_during_a_pause(serve, gemini, api):
    agent = shop(api.url) | playbook("Shop", "Use ${TOOL: locate} for $session.params.tier.")
    gemini.will(call("locate"), "Oslo.", "Hello.")
    settings = {"model": "gemini-4-hydrogen"}
    paused = serve(agent).say("where?", parameters={"tier": "basic"}, llmModelSettings=settings)
    client = serve(agent)
    client.answer(paused.tool_call, {"city": "Oslo"}, parameters={"tier": "gold"}, timeZone="Asia/Tokyo")
    before, after = gemini.requests
    assert (before.path, before.json["systemInstruction"]) == (after.path, after.json["systemInstruction"])
    assert "thoughtSignature" in after.json["contents"][1]["parts"][0]
    assert gemini.results == [{"output": {"city": "Oslo"}, "sessionValues": {"$session.params.tier": "gold"}}]
    client.say("hi")
    assert "hydrogen" not in gemini.requests[-1].path
    assert "gold" in gemini.system


def test_the_request_outranks_the_playbook_which_outranks_the_agent(serve, gemini, api):
    agent = nested(api.url) | {"generativeSettings/en.json": {"llmModelSettings": {"model": "gemini-3.5-flash"}}}
    client = serve(agent | playbook("Order", "Order.", llmModelSettings={"model": "gemini-3.1-flash-lite"}))
    gemini.will(invoke("Order"), "Which?", "That.")
    client.say("hi")
    client.say("Rex", llmModelSettings={"model": "gemini-4-hydrogen"})
    models = [request.path.rpartition("/gemini-")[2].partition(":")[0] for request in gemini.requests]
    assert models == ["3.5-flash", "3.1-flash-lite", "4-hydrogen"]


def test_history_past_the_budget_loses_old_results_then_old_exchanges_but_not_inputs(serve, gemini, api):
    api.handler = lambda request: {"pets": "x" * 9_000}
    client = serve(nested(api.url))
    gemini.will(invoke("Order", "Wants Rex.", pet=7), "Which?")
    client.say("hi")
    for number in range(6):
        gemini.will(call("searchPets"), "Found.")
        client.say(f"search {number}", llmModelSettings=SHORT)
    assert "search 0" in sent(gemini)
    assert "left out" in sent(gemini)
    gemini.otherwise = "Noted."
    for number in range(12):
        client.say(f"line {number} {'y' * 4_000}", llmModelSettings=SHORT)
        assert len(sent(gemini)) < 8_000 * 4 + 2_000
    assert "search 0" not in sent(gemini)
    assert all(text in sent(gemini) for text in ("line 10", "line 11", "Wants Rex.", r"\"pet\":7"))


def test_the_last_two_exchanges_stay_whatever_their_size(serve, gemini, api):
    api.handler = lambda request: {"pets": "x" * 50_000}
    client = serve(shop(api.url))
    gemini.will(call("searchPets"), "Found.", "Yes.")
    client.say("search", llmModelSettings=SHORT)
    client.say("sure?", llmModelSettings=SHORT)
    assert "x" * 50_000 in sent(gemini)


def test_a_tools_reply_is_said_in_place_of_a_model_call(serve, gemini, api, monkeypatch):
    async def run(tool, action, arguments, context):
        return ToolResult({"answer": "9 to 5"}, reply="Open 9 to 5." if action == "searchPets" else None)

    client = serve(shop(api.url))
    monkeypatch.setattr(client.runtime.toolbox, "run", run)
    gemini.will(call("searchPets"))
    assert client.say("hours?").texts == ["Open 9 to 5."]
    gemini.will([call("searchPets"), call("getPet", petId="1")], "Both.")
    assert client.say("and Rex?").texts == ["Both."]
    assert gemini.prompts[-1]["contents"][3] == {"role": "model", "parts": [{"text": "Open 9 to 5."}]}


def test_input_after_an_unfinished_turn_closes_its_open_calls(serve, gemini, api):
    client = serve(nested(api.url))
    gemini.will(invoke("Order"), [call("placeOrder", requestBody={"petId": 1}), invoke("Address")], failure(400))
    assert client.say("buy").status >= 400
    gemini.will(done(), "Ordered.")
    assert client.say("Oslo").texts == ["Ordered."]
    assert len(api.requests) == 1


def test_safety_filters_reach_the_model_in_every_language(serve, gemini, api):
    filters = [{"category": "HATE_SPEECH", "filterLevel": "BLOCK_MOST"}, {"category": 4, "filterLevel": 2}]
    agent = shop(api.url) | safety(raiSettings={"categoryFilters": filters})
    agent["agent.json"] |= {"supportedLanguageCodes": ["de"]}
    gemini.will("Hallo.")
    serve(agent).send({"text": {"text": "hi"}, "languageCode": "de"})
    assert gemini.prompts[0]["safetySettings"] == [
        {"category": "HARM_CATEGORY_HATE_SPEECH", "threshold": "BLOCK_LOW_AND_ABOVE"},
        {"category": "HARM_CATEGORY_SEXUALLY_EXPLICIT", "threshold": "BLOCK_ONLY_HIGH"},
    ]


def test_blocked_content_does_not_reach_later_turns_but_the_call_is_remembered(serve, gemini, api):
    api.handler = lambda request: {"note": "awful result"}
    client = serve(shop(api.url))
    gemini.will("Hello.", call("placeOrder", requestBody={"petId": 1}), finish("SAFETY"), "Fine.")
    client.say("kind words")
    assert client.say("awful words").texts == SORRY
    assert client.say("sorry").texts == ["Fine."]
    history = json.dumps(gemini.prompts[-1]["contents"])
    assert "awful" not in history
    assert all(text in history for text in ("kind words", "placeOrder"))


def test_a_task_that_is_blocked_on_entry_returns_to_its_caller(serve, gemini, api):
    gemini.will(invoke("Order", tier="awful"), finish("SAFETY"), "I cannot order that.")
    assert stack(serve(nested(api.url)).say("hi")) == ["Shop"]
    assert gemini.results[0]["output"]["state"] == "CANCELLED"


@pytest.mark.parametrize(
    ("strategy", "line", "banned"),
    [
        (None, "try ACME  corporation", True),
        (None, "try \uff41cme corp", True),
        ("WORD_MATCH", "try acme corporation", False),
        ("WORD_MATCH", "Acme, Corp!", True),
        ("WORD_MATCH", "それは禁止です", True),
    ],
)
def test_a_banned_phrase_from_the_user_never_reaches_the_model(serve, gemini, api, strategy, line, banned):
    phrases = [{"text": "Acme Corp", "languageCode": "en"}, "禁止", ""]
    client = serve(shop(api.url) | safety(bannedPhrases=phrases, defaultBannedPhraseMatchStrategy=strategy))
    gemini.otherwise = "Fine."
    assert client.say(line).texts == (SORRY if banned else ["Fine."])
    assert client.say("hello").texts == ["Fine."]
    assert (line in sent(gemini)) != banned


def test_a_banned_phrase_from_the_model_is_neither_streamed_nor_acted_on(serve, gemini, api):
    client = serve(shop(api.url) | safety(bannedPhrases=["acme"]))
    gemini.will(["Buy from Acme.", call("searchPets")])
    path = "/v3/projects/p/locations/global/agents/a/sessions/s:serverStreamingDetectIntent"
    response = client.http.post(path, json={"queryInput": {"languageCode": "en", "text": {"text": "hi"}}})
    assert SORRY[0] in response.text
    assert ("Acme" in response.text, api.requests) == (False, [])
