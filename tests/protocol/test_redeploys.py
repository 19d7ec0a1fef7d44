"""A paused session meets another agent, or another release."""

from tests.support.agents import shop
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
