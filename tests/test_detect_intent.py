"""The wire: routes, inputs, parameters and errors."""

import pytest

from tests.support.agents import shop
from tests.support.clients import AGENT
from tests.support.gemini import call

HELLO = {"queryInput": {"languageCode": "en", "text": {"text": "hello"}}}
PATH = f"/v3/{AGENT}/sessions/s1:detectIntent"


@pytest.fixture
def client(serve, api):
    return serve(shop(api.url))


def lines(prompt):
    return [part["text"] for content in prompt["contents"] for part in content["parts"] if "text" in part]


@pytest.mark.parametrize("version", ["v3", "v3beta1"])
def test_a_text_turn_is_echoed_and_answered(client, gemini, version):
    gemini.will("Hi there.")
    response = client.say("hello", version=version)
    assert response.texts == ["Hi there."]
    assert (response.result["text"], response.result["languageCode"]) == ("hello", "en")
    assert ("generativeInfo" in response.result) == (version == "v3beta1")
    assert "Sell pets." in gemini.system


def test_sessions_and_environments_are_kept_apart(client, gemini):
    gemini.will("one", "two", "three", "four")
    client.say("first")
    client.say("other session", session="s2")
    assert lines(gemini.prompts[-1]) == ["other session"]
    client.http.post(f"/v3/{AGENT}/environments/prod/sessions/s1:detectIntent", json=HELLO)
    assert lines(gemini.prompts[-1]) == ["hello"]
    client.http.post(f"/v3/{AGENT}/environments/draft/sessions/s1:detectIntent", json=HELLO)
    assert lines(gemini.prompts[-1]) == ["first", "one", "hello"]


def test_an_event_and_silence_reach_the_model(client, gemini):
    gemini.will("Welcome.", "Still there?")
    assert client.send({"event": {"event": "WELCOME"}}).result["triggerEvent"] == "WELCOME"
    assert client.send({"text": {}}).texts == ["Still there?"]
    assert lines(gemini.prompts[-1]) == ["[Event: WELCOME]", "Welcome.", "[Event: sys.no-input]"]


def test_parameters_merge_without_regard_to_case_and_null_deletes(client, gemini):
    gemini.will("a", "b")
    client.say("x", parameters={"Tier": "gold", "count": 3.0, "gone": 1})
    response = client.say("y", parameters={"tier": "silver", "gone": None})
    assert response.result["parameters"] == {"Tier": "silver", "count": 3}
    assert '"count":3}' in response.text
    assert "silver" not in str(gemini.prompts)


def test_plain_callers_post_to_the_root(client, gemini):
    gemini.will("one", "two", "three")
    first = client.http.post("/", json={"session": "thread:1", "text": "hi"})
    assert first.json()["queryResult"]["responseMessages"] == [{"text": {"text": ["one"]}}]
    client.http.post("/", json={"session": "thread:1", **HELLO})
    assert lines(gemini.prompts[-1]) == ["hi", "one", "hello"]
    client.http.post("/", json={"session": f"{AGENT}/sessions/s9", **HELLO})
    assert lines(gemini.prompts[-1]) == ["hello"]


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({}, "queryInput"),
        ({"queryInput": "hi"}, "queryInput"),
        ({"queryInput": {"text": {"text": "x"}}}, "queryInput.languageCode"),
        ({"queryInput": {"languageCode": "en"}}, "exactly one of"),
        ({"queryInput": {"languageCode": "en", "text": {"text": "x"}, "event": {"event": "e"}}}, "exactly one of"),
        ({"queryInput": {"languageCode": "en", "text": "x"}}, "queryInput.text"),
        ({"queryInput": {"languageCode": "en", "text": {"text": 5}}}, "queryInput.text.text"),
        ({"queryInput": {"languageCode": "en", "audio": {"audio": "AA=="}}}, "audio is not supported"),
        ({"queryInput": {"languageCode": "en", "toolCallResult": {"tool": "t"}}}, "toolCallResult.action"),
        ({"queryInput": {"languageCode": "en", "toolCallResult": {"tool": "t", "action": "a"}}}, "toolCallResult"),
        ({**HELLO, "queryParams": {"parameters": []}}, "queryParams.parameters"),
        ({**HELLO, "queryParams": {"timeZone": "Mars/Base"}}, "queryParams.timeZone"),
        ({**HELLO, "queryParams": {"sessionTtl": "90000s"}}, "queryParams.sessionTtl"),
        ({**HELLO, "queryParams": {"sessionTtl": {"seconds": []}}}, "queryParams.sessionTtl"),
        ({**HELLO, "responseView": "ALL"}, "responseView"),
    ],
)
def test_a_malformed_request_names_the_field_and_leaves_the_session(client, gemini, body, named):
    gemini.will("one", "two")
    client.say("first", parameters={"kept": 1})
    response = client.http.post(PATH, json={"queryParams": {"parameters": {"kept": 2}}, **body})
    assert (response.status_code, response.json()["error"]["code"]) == (400, 400)
    assert named in response.json()["error"]["message"]
    assert client.say("second").result["parameters"] == {"kept": 1}
    assert lines(gemini.prompts[-1]) == ["first", "one", "second"]


@pytest.mark.parametrize(
    ("path", "content", "status", "named"),
    [
        (PATH, b"{", 400, "not valid JSON"),
        (PATH, b"[]", 400, "JSON object"),
        (PATH.replace("s1", "x" * 37), b"{}", 400, "36 bytes"),
        ("/", b'{"text": "hi"}', 400, "session"),
        ("/", b'{"session": "s", "text": "hi", "parameters": {}}', 400, "queryParams.parameters"),
        (PATH.replace("detectIntent", "matchIntent"), b"{}", 404, "detectIntent"),
    ],
)
def test_other_faults_use_googles_error_format(client, path, content, status, named):
    error = client.http.post(path, content=content).json()["error"]
    assert (error["code"], error["status"]) == (status, "NOT_FOUND" if status == 404 else "INVALID_ARGUMENT")
    assert named in error["message"]


def test_a_function_tool_pauses_and_another_instance_resumes(serve, api, gemini):
    gemini.will(["Let me look.", call("locate", accuracy=5)], "You are in Oslo.")
    paused = serve(shop(api.url)).say("where am I?")
    assert paused.texts == ["Let me look."]
    assert paused.tool_call == {
        "tool": f"{AGENT}/tools/locate-id",
        "action": "locate",
        "inputParameters": {"accuracy": 5},
    }
    assert serve(shop(api.url)).answer(paused.tool_call, {"city": "Oslo"}).texts == ["You are in Oslo."]
    assert gemini.results == [{"output": {"city": "Oslo"}}]
    assert "thoughtSignature" in gemini.prompts[-1]["contents"][1]["parts"][1]


def test_a_pause_refuses_other_input_until_an_error_clears_it(client, gemini):
    gemini.will(call("locate"), "No matter.")
    pending = client.say("where am I?").tool_call
    for refused in (client.say("hello?"), client.answer({**pending, "action": "other"})):
        assert refused.status == 400
        assert refused.error["details"][0].items() >= pending.items()
    assert client.answer(pending, error="permission denied").texts == ["No matter."]
    assert gemini.results == [{"error": "permission denied"}]


def test_openapi_calls_carry_path_query_and_body(client, gemini, api):
    gemini.will(
        call("getPet", petId="a/b c"),
        call("searchPets", limit=0.0, sold=False),
        call("placeOrder", requestBody={"petId": 7}),
        "Done.",
    )
    assert client.say("go").texts == ["Done."]
    assert [(request.method, request.target) for request in api.requests] == [
        ("GET", "/pets/a%2Fb%20c"),
        ("GET", "/pets?limit=0&sold=false"),
        ("POST", "/orders"),
    ]
    assert api.requests[-1].json == {"petId": 7}
    assert gemini.results == [{"output": {"ok": True}}]


@pytest.mark.parametrize(
    ("mistake", "named"), [(call("placeOrder", requestBody={}), "petId"), (call("sellShop"), "sellShop")]
)
def test_a_models_mistake_goes_back_to_it_and_nothing_is_sent(client, gemini, api, mistake, named):
    gemini.will(mistake, "Which pet?")
    assert client.say("buy").texts == ["Which pet?"]
    assert named in gemini.results[0]["error"]
    assert not api.requests
