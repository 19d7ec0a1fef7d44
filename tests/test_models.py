"""The three models."""

import json

import pytest

from agent_runtime.models.local_format import MAX_LIST_ITEMS, as_plain_chat
from agent_runtime.models.local_weights import default_model_path
from agent_runtime.ports import Message, Prompt
from agent_runtime.sample import AGENT_PATH
from tests.support.agents import shop
from tests.support.clients import AGENT
from tests.support.gemini import call, failure, finish
from tests.support.loopback import Answer, Loopback


def with_model(url, model, **parameters):
    return shop(url) | {"generativeSettings/en.json": {"llmModelSettings": {"model": model, "parameters": parameters}}}


@pytest.mark.parametrize(
    ("exported", "setting", "used"),
    [
        ("", "vertex", "gemini-3.8-flash"),
        ("gemini-pro", "vertex", "gemini-3.8-flash"),
        ("text-bison@002", "vertex", "gemini-3.8-flash"),
        ("gemini-1.5-flash-001", "vertex", "gemini-3.8-flash"),
        ("gemini-2.5-flash-lite", "vertex", "gemini-3.5-flash-lite"),
        ("gemini-3.1-flash-lite", "vertex", "gemini-3.1-flash-lite"),
        ("gemini-pro", "vertex:gemini-4-hydrogen", "gemini-4-hydrogen"),
    ],
)
def test_retired_model_names_are_mapped(serve, api, gemini, exported, setting, used):
    gemini.will("Hi.")
    serve(
        with_model(api.url, exported, temperature=0.9, outputTokenLimit="OUTPUT_TOKEN_LIMIT_SHORT"), agent_model=setting
    ).say("hi")
    assert (
        gemini.requests[0].path
        == f"/v1/projects/test-project/locations/global/publishers/google/models/{used}:generateContent"
    )
    assert gemini.prompts[0]["generationConfig"] == {
        "thinkingConfig": {"thinkingLevel": "LOW"},
        "maxOutputTokens": 4608,
    }


@pytest.mark.parametrize(
    "bad",
    [finish("STOP"), finish("MALFORMED_FUNCTION_CALL"), Answer({}), Answer(b"<html>"), failure(429), failure(503)],
)
def test_an_unusable_reply_is_retried_and_not_stored(serve, api, gemini, bad):
    gemini.will(bad, "Hi.")
    assert serve(shop(api.url)).say("hi").texts == ["Hi."]
    assert gemini.prompts[0] == gemini.prompts[1]


def test_retries_end_in_a_visible_error(serve, api, gemini):
    gemini.will(*[finish("MALFORMED_FUNCTION_CALL")] * 4)
    assert "MALFORMED_FUNCTION_CALL" in serve(shop(api.url)).say("hi").error["message"]


def test_thoughts_are_hidden_and_call_ids_are_echoed(serve, api, gemini):
    gemini.will([{"text": "Hmm.", "thought": True}, {"functionCall": {"id": "c1", "name": "searchPets"}}], "None.")
    assert serve(shop(api.url)).say("pets?").texts == ["None."]
    assert gemini.prompts[-1]["contents"][-1]["parts"][0]["functionResponse"]["id"] == "c1"


def test_a_result_with_a_ref_key_is_sent_as_text(serve, api, gemini):
    api.handler = lambda request: {"schema": {"$ref": "#/x"}}
    gemini.will(call("searchPets"), "Ok.")
    serve(shop(api.url)).say("pets?")
    assert json.loads(gemini.results[0]["output"]) == {"output": {"schema": {"$ref": "#/x"}}}


def test_a_changed_prompt_restates_the_signed_call_as_text(serve, api, gemini):
    gemini.will(call("locate"), "Oslo.")
    pending = serve(shop(api.url)).say("where?").tool_call
    changed = shop(api.url)
    changed["playbooks/Shop/Shop.json"]["goal"] = "Sell more pets."
    assert serve(changed).answer(pending, {"city": "Oslo"}).texts == ["Oslo."]
    assert "functionCall" not in str(gemini.prompts[-1]["contents"])
    assert "Oslo" in gemini.prompts[-1]["contents"][-1]["parts"][0]["text"]


def test_refused_signatures_are_dropped_once_and_for_all(serve, api, gemini):
    client = serve(shop(api.url))
    gemini.will(call("searchPets"), failure(400, "Corrupted thought signature."), "None.", "Bye.")
    assert client.say("pets?").texts == ["None."]
    client.say("thanks")
    assert "thoughtSignature" not in str(gemini.prompts[-1]["contents"][:3])


def test_an_openai_compatible_server_pauses_and_resumes(serve, api, cleanup):
    asked = {"id": "abc", "type": "function", "function": {"name": "locate", "arguments": '{"accuracy": 2}'}}
    broken = asked | {"function": {"name": "locate", "arguments": '{"accur'}}
    replies = iter([{"tool_calls": [broken]}, {"content": None, "tool_calls": [asked]}, {"content": "Oslo."}])
    server = cleanup.enter_context(
        Loopback(lambda _: {"choices": [{"message": next(replies), "finish_reason": "stop"}]})
    )
    client = serve(
        shop(api.url), agent_model="openai:llama3.2:3b", agent_model_url=f"{server.url}/v1/", agent_model_key="k"
    )
    assert client.answer(client.say("where?").tool_call, {"city": "Oslo"}).texts == ["Oslo."]
    last = server.requests[-1]
    assert (last.path, last.headers["authorization"], last.json["model"]) == (
        "/v1/chat/completions",
        "Bearer k",
        "llama3.2:3b",
    )
    assert [tool["function"]["name"] for tool in last.json["tools"]][:4] == [
        "searchPets",
        "getPet",
        "placeOrder",
        "locate",
    ]
    assert last.json["messages"][-2]["tool_calls"][0]["id"] == "abc"
    assert last.json["messages"][-1] == {"role": "tool", "tool_call_id": "abc", "content": '{"output":{"city":"Oslo"}}'}


def test_the_embedded_model_cannot_write_an_endless_list():
    schema = {"properties": {"sizes": {"anyOf": [{"type": "array"}, {"type": "string"}]}}}
    asked = as_plain_chat(Prompt("Read.", [Message("user", "two")], response_schema=schema), 8_192)
    choices = asked.response_schema["properties"]["sizes"]["anyOf"]
    assert choices == [{"type": "array", "maxItems": MAX_LIST_ITEMS}, {"type": "string"}]


def test_the_embedded_model_calls_a_function_and_uses_its_result(function):
    if not default_model_path().exists():
        pytest.skip("needs the embedded model, which `make demo` fetches")
    client = function(AGENT_PATH, AGENT_MODEL="local")
    client.http.timeout = 600
    pending = client.say("Can you deliver to me?").tool_call
    assert pending["action"] == "get_location"
    result = {"tool": pending["tool"], "action": "get_location", "outputParameters": {"city": "Lisbon"}}
    body = {"queryInput": {"languageCode": "en", "toolCallResult": result}}
    streamed = client.http.post(f"/v3/{AGENT}/sessions/s1:serverStreamingDetectIntent", json=body).json()
    *pieces, whole = (response["queryResult"]["responseMessages"][0]["text"]["text"][0] for response in streamed)
    assert len(pieces) > 1
    assert "Lisbon" in whole == "".join(pieces)
