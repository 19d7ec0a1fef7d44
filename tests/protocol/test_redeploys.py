"""A paused session meets another agent, or another release."""

import asyncio
import json
import time
from pathlib import Path

import pytest

from agent_runtime.sessions.sqlite import SqliteStore
from agent_runtime.sessions.state import FORMAT
from tests.support.agents import shop
from tests.support.clients import AGENT
from tests.support.gemini import call
from tests.support.stored import query, stored_session


def test_a_result_is_accepted_even_if_its_tool_is_gone(serve, gemini, api):
    gemini.will([call("locate"), call("placeOrder", requestBody={"petId": 7})], "Noted.")
    pending = serve(shop(api.url)).say("buy").tool_call
    bare = {"agent.json": {}, "playbooks/Shop.json": {"goal": "Chat."}}
    assert serve(bare).answer(pending, {"city": "Oslo"}).texts == ["Noted."]
    last = str(gemini.prompts[-1]["contents"][-1])
    assert "Oslo" in last
    assert "no longer exists" in last
    assert not api.requests


def test_a_frame_whose_playbook_is_gone_unwinds(serve, gemini, api):
    gemini.will(call("locate"), "How can I help?", "Sure.")
    pending = serve(shop(api.url)).say("where?", parameters={"tier": "gold"}).tool_call
    client = serve({"agent.json": {}, "playbooks/Other.json": {"goal": "Be the new one."}})
    assert client.answer(pending, {"city": "Oslo"}).result["parameters"] == {"tier": "gold"}
    assert "Be the new one." in gemini.system
    assert client.say("hi").texts == ["Sure."]


def test_an_approval_added_by_a_redeploy_applies_to_a_queued_call(serve, gemini, api):
    gemini.will([call("locate"), call("placeOrder", requestBody={"petId": 7})])
    pending = serve(shop(api.url)).say("buy").tool_call
    careful = serve(shop(api.url, tools={"Pets": {"actions": {"placeOrder": {"approval": True}}}}))
    assert careful.answer(pending).tool_call["action"] == "approve"
    assert not api.requests


def test_a_newer_format_is_refused_and_left_as_it_is(serve, gemini, api, tmp_path):
    gemini.will("Hi.")
    client = serve(shop(api.url))
    client.say("hi")
    query(tmp_path, "UPDATE sessions SET data = ?", newer := b'{"format":2,"frames":"reshaped"}')
    assert "newer release" in client.say("hi").error["message"]
    assert stored_session(tmp_path) == newer


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_session_stored_in_each_format_resumes_whole(serve, gemini, api, tmp_path, version):
    """It paused three frames deep, in a batch with a finished read and a queued write, holding a sealed token."""
    text = (Path(__file__).parent / "stored_sessions" / f"format-{version}.json").read_text()
    stored = json.loads(text.replace("API_URL", api.url))
    asyncio.run(
        SqliteStore(tmp_path / "sessions.db").save(
            f"{AGENT}/sessions/s1", json.dumps(stored["session"]).encode(), None, time.time() + 600
        )
    )
    client = serve(stored["agent"], agent_session_key="key-of-the-stored-sessions")

    pending = client.say("Deliver Rex, please.", key="k1").tool_call
    gemini.will(call("finish_playbook", state="OK", summary="Ordered."), "Rex is on his way.")
    resumed = client.answer(pending, {"city": "Oslo"})
    assert (resumed.texts, resumed.result["parameters"]) == (["Rex is on his way."], {"tier": "gold"})
    assert [(request.path, request.headers["Authorization"]) for request in api.requests] == [
        ("/orders", "Bearer stored-token")
    ]
    assert all(fact in str(gemini.prompts[0]["contents"]) for fact in ("Deliver Rex.", "name", "Oslo"))
    assert "What would you like?" in str(gemini.prompts[1]["contents"])
