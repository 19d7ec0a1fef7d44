"""serverStreamingDetectIntent."""

import json
import threading

import pytest

from tests.support.agents import shop
from tests.support.clients import AGENT, VERSIONS, sessions_client
from tests.support.gemini import call, events, failure
from tests.support.loopback import Loopback

PATH = f"/v3/{AGENT}/sessions/s1:serverStreamingDetectIntent"
HELLO = {"queryInput": {"languageCode": "en", "text": {"text": "hello"}}}


def chunk(text, **more):
    return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, **more}]}


def held_back(until):
    """A reply whose second half is written only after `until` is set."""
    yield chunk("Hello, ")
    assert until.wait(60)
    yield chunk("wor\u2028ld.", finishReason="STOP")


def texts(response):
    return [
        line
        for message in response["queryResult"]["responseMessages"]
        for line in message.get("text", {}).get("text", ())
    ]


@pytest.mark.parametrize("version", VERSIONS)
def test_googles_client_reads_text_before_the_model_has_finished(function, gemini, api, version):
    seen = threading.Event()
    gemini.will(events(held_back(seen)))
    client = sessions_client(VERSIONS[version], function(shop(api.url)))
    request = {"session": f"{AGENT}/sessions/s1", "query_input": {"language_code": "en", "text": {"text": "hello"}}}
    received = []
    for response in client.server_streaming_detect_intent(request):
        seen.set()
        received.append((response.response_type.name, response.query_result.response_messages[0].text.text[0]))
    assert received == [("PARTIAL", "Hello, "), ("PARTIAL", "wor\u2028ld."), ("FINAL", "Hello, wor\u2028ld.")]


def test_a_streamed_turn_calls_tools_and_pauses(serve, gemini, api):
    gemini.will(["Looking.", call("searchPets")], ["Where ", "are you?", call("locate")], "Fine.")
    client = serve(shop(api.url))
    *partial, final = client.http.post(PATH, json=HELLO).json()
    assert "".join(text for response in partial for text in texts(response)) == "Looking.\nWhere are you?"
    assert texts(final) == ["Looking.", "Where are you?"]
    assert client.answer(final["queryResult"]["responseMessages"][-1]["toolCall"]).texts == ["Fine."]


def test_a_failure_is_a_status_before_the_first_text_and_the_last_element_after(serve, gemini, api):
    client = serve(shop(api.url))
    gemini.will(failure(403), events([chunk("Half a sent")]), "Whole.")
    assert client.http.post(PATH, json=HELLO).status_code == 400
    first, last = client.http.post(PATH, json=HELLO).json()
    assert (texts(first), last["error"]["status"], "responseType" in last) == (["Half a sent"], "INTERNAL", False)
    assert texts(client.http.post(PATH, json=HELLO).json()[-1]) == ["Whole."]
    assert len(gemini.prompts[-1]["contents"]) == 1


def test_a_caller_that_hangs_up_leaves_a_finished_turn(function, gemini, api):
    gone, server = threading.Event(), function(shop(api.url))
    gemini.will(events(held_back(gone)), "Again.")
    with server.http.stream("POST", PATH, json=HELLO, headers={"Idempotency-Key": "k"}) as response:
        assert next(response.iter_raw()).startswith(b"[")
    gone.set()
    assert server.say("hello", key="k").texts == ["Hello, wor\u2028ld."]
    assert server.say("more").texts == ["Again."]
    assert len(gemini.prompts[-1]["contents"]) == 3


def test_an_openai_compatible_server_streams_text_and_calls(serve, api, cleanup):
    def deltas(*pieces):
        return events(
            [
                *({"choices": [{"delta": piece}]} for piece in pieces),
                {"choices": [{"delta": {}, "finish_reason": "stop"}]},
            ]
        )

    halves = [
        {"id": "c", "function": {"name": "getPet", "arguments": '{"petId"'}},
        {"function": {"arguments": ': "7"}'}},
    ]
    replies = iter(
        [
            deltas(*({"tool_calls": [{"index": 0, **half}]} for half in halves)),
            deltas({"content": "It is "}, {"content": "Rex."}),
        ]
    )
    server = cleanup.enter_context(Loopback(lambda request: next(replies)))
    client = serve(shop(api.url), agent_model="openai:m", agent_model_url=server.url)
    assert list(map(texts, json.loads(client.http.post(PATH, json=HELLO).text))) == [
        ["It is "],
        ["Rex."],
        ["It is Rex."],
    ]
    assert api.requests[0].path == "/pets/7"
