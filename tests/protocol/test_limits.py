"""Sessions and requests stay bounded."""

import time

import pytest

from agent_runtime.sessions.size import TRIM_ABOVE
from tests.support.agents import shop
from tests.support.clients import AGENT
from tests.support.flows import flow, page, route
from tests.support.gemini import call
from tests.support.loopback import Answer
from tests.support.playbooks import playbook
from tests.support.stored import query, stored_session


@pytest.fixture
def client(serve, api):
    return serve(shop(api.url))


def test_a_thousand_turns_stay_within_one_document(client, gemini, api, tmp_path, monkeypatch):
    monkeypatch.setattr("agent_runtime.sessions.size.TRIM_ABOVE", 24_000)
    monkeypatch.setattr("agent_runtime.sessions.size.TRIM_TO", 16_000)
    gemini.otherwise = lambda body: (
        call("searchPets") if body["contents"][-1]["parts"][0].get("text", "").endswith("0") else "Fine."
    )
    client.say("first", parameters={"kept": True})
    for number in range(1000):
        response = client.say(f"line {number}")
        assert response.texts == ["Fine."]
        del gemini.requests[:-1]
    assert response.result["parameters"] == {"kept": True}
    assert len(stored_session(tmp_path)) <= 24_000
    assert "line 990" in str(gemini.prompts[-1])


def test_large_results_are_trimmed_oldest_first(client, gemini, api, tmp_path):
    api.handler = lambda request: {"text": "x" * 60_000, "from": request.path}
    for number in range(14):
        gemini.will(call("getPet", petId=str(number)), "Fine.")
        assert client.say("next").texts == ["Fine."]
        assert len(stored_session(tmp_path)) <= TRIM_ABOVE
    assert b"/pets/13" in stored_session(tmp_path)
    assert b"/pets/0" not in stored_session(tmp_path)


def test_one_huge_exchange_keeps_its_open_batch(client, gemini, api, tmp_path):
    api.handler = lambda request: {"text": "x" * 60_000}
    gemini.will(
        *[[call("getPet", petId=str(number)) for number in range(4)]] * 6, [call("searchPets"), call("locate")], "Fine."
    )
    pending = client.say("go").tool_call
    assert len(stored_session(tmp_path)) <= TRIM_ABOVE
    assert client.answer(pending, {"city": "Oslo"}).texts == ["Fine."]
    assert "Oslo" in str(gemini.prompts[-1]["contents"][-1])


@pytest.mark.parametrize("body", [b'["' + b"x" * 20_000_000 + b'"]', b"[" * 900 + b"]" * 900], ids=["20 MB", "deep"])
def test_an_outsized_tool_reply_reaches_the_model_as_a_marker(client, gemini, api, tmp_path, body):
    api.handler = lambda request: Answer(body)
    gemini.will(call("searchPets"), "Too much.")
    assert client.say("all").texts == ["Too much."]
    assert "truncated" in str(gemini.results)
    assert len(stored_session(tmp_path)) < 200_000


def test_a_session_lasts_for_its_ttl(client, gemini, tmp_path):
    gemini.otherwise = "Fine."
    for ttl, params in ((1800, {}), (7200, {"sessionTtl": "7200s"}), (7200, {})):
        client.say("remember me", **params)
        [(expires_at,)] = query(tmp_path, "SELECT expires_at FROM sessions")
        assert expires_at - time.time() == pytest.approx(ttl, abs=300)
    query(tmp_path, "UPDATE sessions SET expires_at = 1")
    client.say("hello")
    assert len(gemini.prompts[-1]["contents"]) == 1


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("text", "parameters", "said"),
    [
        ("x" * 32_001, {}, "queryInput.text.text"),
        ("hi", {"a": "x" * 2**20}, "1 MiB"),
        ("hi", {"a": "x" * 2**18}, "256 KiB"),
        ("hi", nested(40), "32 levels"),
        ("hi", dict.fromkeys(map(str, range(1001)), 1), "queryParams.parameters"),
    ],
    ids=["text", "body", "parameter bytes", "nesting", "parameter count"],
)
def test_a_request_past_a_limit_is_refused(client, text, parameters, said):
    refused = client.say(text, parameters=parameters)
    assert (refused.status, said in refused.error["message"]) == (400, True)


def test_nesting_past_the_parsers_own_limit_is_refused(client):
    assert client.http.post(f"/v3/{AGENT}/sessions/s:detectIntent", content=b"[" * 100_000).status_code == 400


def test_a_playbook_and_a_flow_may_lead_to_each_other_for_ever(serve, gemini):
    back = page(route(event="back", playbook="Shop"))
    files = {"agent.json": {"startPlaybook": "Shop"}} | playbook("Shop", "Use ${FLOW:Chips}")
    client = serve(files | flow("Chips", page(route("Pick one.", to="Wait")), Wait=back))
    gemini.otherwise = call("invoke_Chips", summary="The user wants choices.")
    for _ in range(30):
        assert client.send({"event": {"event": "back"}}).texts == ["Pick one."]


def test_an_integer_past_64_bits_keeps_its_digits(client, gemini, api):
    api.handler = lambda request: {"iccid": 89014103211118510720, "id": 2**62 + 1}
    gemini.will(call("searchPets"), "Fine.")
    client.say("go")
    assert gemini.results == [{"output": {"iccid": "89014103211118510720", "id": 2**62 + 1}}]
