"""Google's own client against the real function, on the Firestore emulator."""

import uuid
from functools import partial

import grpc
import pytest
from google.api_core.exceptions import BadRequest

from tests.support.agents import shop
from tests.support.clients import AGENT, VERSIONS, sessions_client
from tests.support.gemini import call


@pytest.mark.parametrize("version", VERSIONS)
def test_a_round_trip_survives_a_kill_during_the_pause(function, emulator, gemini, api, version):
    cx, session = VERSIONS[version], f"{AGENT}/environments/prod/sessions/{uuid.uuid4()}"
    environment = {"AGENT_STORE": "firestore", "FIRESTORE_EMULATOR_HOST": emulator}
    gemini.will(call("locate", accuracy=5), "You are in Oslo.")

    first = function(shop(api.url), **environment)
    ask = {"session": session, "query_input": {"language_code": "en", "text": {"text": "where am I?"}}}
    paused = sessions_client(cx, first).detect_intent(ask | {"query_params": {"parameters": {"visits": 3}}})
    tool_call = paused.query_result.response_messages[0].tool_call
    assert (tool_call.action, dict(tool_call.input_parameters)) == ("locate", {"accuracy": 5})
    first.kill()

    client = sessions_client(cx, function(shop(api.url), **environment))
    with pytest.raises(BadRequest, match="waiting for a tool call result"):
        client.detect_intent(ask)
    result = cx.ToolCallResult(tool=tool_call.tool, action=tool_call.action, output_parameters={"zip": 150})
    resumed = client.detect_intent(
        {"session": session, "query_input": {"language_code": "en", "tool_call_result": result}}
    )
    assert list(resumed.query_result.response_messages[0].text.text) == ["You are in Oslo."]
    assert dict(resumed.query_result.parameters) == {"visits": 3}
    assert b'{"zip":150}' in gemini.requests[-1].body


@pytest.fixture
def firestore_calls(monkeypatch, emulator):
    """The name of each call to Firestore."""
    monkeypatch.setenv("FIRESTORE_EMULATOR_HOST", emulator)
    made = []

    class Counting(grpc.aio.UnaryUnaryClientInterceptor):
        async def intercept_unary_unary(self, continuation, details, request):
            made.append(details.method)
            return await continuation(details, request)

    monkeypatch.setattr(grpc.aio, "insecure_channel", partial(grpc.aio.insecure_channel, interceptors=[Counting()]))
    return made


def test_a_turn_with_a_get_tool_makes_two_firestore_calls(firestore_calls, serve, gemini, api):
    client, session = serve(shop(api.url), agent_store="firestore"), str(uuid.uuid4())
    for _ in ("a new session", "a stored one"):
        firestore_calls.clear()
        gemini.will(call("getPet", petId="7"), "Rex.")
        assert client.say("pet 7?", session=session).texts == ["Rex."]
        assert len(firestore_calls) == 2
