import pytest

from tests.support.clients import AGENT
from tests.support.gemini import call
from tests.support.loopback import Answer
from tests.support.playbooks import done, example, invoke, nested, playbook, typed

_DETAILS = {"startTime", "completeTime", "status"}


@pytest.fixture
def client(serve, api):
    return serve(nested(api.url) | example("Hi", {"user": "Hi"}, name="hi-id", retrievalStrategy="STATIC"))


def kinds(actions):
    return [kind for action in actions for kind in action.keys() - _DETAILS]


def order(gemini):
    gemini.will(invoke("Order", "Wants Rex.", pet=7), call("getPet", petId="7"), done(**{"order-id": "A1"}), "Done.")


@pytest.mark.parametrize("version", ["v3", "v3beta1"])
@pytest.mark.parametrize("view", [None, "DEFAULT", "BASIC", "FULL"])
def test_the_view_and_the_version_choose_the_fields(client, gemini, view, version):
    order(gemini)
    result = client.send({"event": {"event": "WELCOME"}}, view=view, version=version).result
    assert ("traceBlocks" in result) == (view == "FULL")
    assert ("generativeInfo" in result) == (version == "v3beta1" and view != "BASIC")


def test_blocks_and_generative_info_tell_one_story(client, gemini):
    order(gemini)
    result = client.say("Rex", view="FULL").result
    blocks, actions = result["traceBlocks"], result["generativeInfo"]["actionTracingInfo"]["actions"]
    assert [(block["playbookTraceMetadata"]["displayName"], kinds(block["actions"])) for block in blocks] == [
        ("Shop", ["userUtterance", "llmCall", "playbookInvocation"]),
        ("Order", ["llmCall", "toolUse", "llmCall"]),
        ("Shop", ["llmCall", "agentUtterance"]),
    ]
    assert kinds(actions) == ["userUtterance", "playbookInvocation", "toolUse", "agentUtterance"]
    assert actions[1]["playbookInvocation"] == {
        "playbook": f"{AGENT}/playbooks/Order",
        "displayName": "Order",
        "playbookInput": {"precedingConversationSummary": "Wants Rex.", "actionParameters": {"pet": 7}},
        "playbookOutput": {"executionSummary": "Done.", "actionParameters": {"order-id": "A1"}, "state": "OK"},
        "playbookState": "OUTPUT_STATE_OK",
    }
    assert (blocks[1]["inputParameters"], blocks[1]["outputParameters"]) == ({"pet": 7}, {"order-id": "A1"})
    assert [block["endState"].removeprefix("OUTPUT_STATE_") for block in blocks] == ["PENDING", "OK", "PENDING"]
    starts = [action["startTime"] for block in blocks for action in block["actions"]]
    assert starts == sorted(starts)
    assert all(block["startTime"] < block["completeTime"] for block in blocks)
    assert blocks[0]["actions"][1]["llmCall"] == {
        "model": "gemini-3.8-flash",
        "tokenCount": {"totalInputTokenCount": str(len(gemini.requests[0].body) // 4), "totalOutputTokenCount": "10"},
        "retrievedExamples": [{"exampleId": "hi-id", "exampleDisplayName": "Hi", "retrievalStrategy": "STATIC"}],
    }


def test_an_invocation_over_two_turns_shows_in_both(client, gemini):
    gemini.will(invoke("Order"), "Your name?", done("CANCELLED"), "Fine.")
    turns = [client.say(line).result["generativeInfo"]["actionTracingInfo"]["actions"] for line in ("Rex", "no")]
    states = [actions[1]["playbookInvocation"]["playbookState"] for actions in turns]
    assert states == ["OUTPUT_STATE_PENDING", "OUTPUT_STATE_CANCELLED"]


def test_a_failed_call_has_a_status(client, gemini, api):
    api.handler = lambda request: Answer({}, 404)
    order(gemini)
    use = client.say("Rex", view="FULL").result["traceBlocks"][1]["actions"][1]
    assert "404" in use["status"]["exception"]["errorMessage"]


@pytest.mark.parametrize("version", ["v3", "v3beta1"])
def test_a_transition_ends_its_block_with_the_outputs(serve, gemini, version):
    agent = {
        "agent.json": {"startPlaybook": "A"},
        **playbook("A", "${PLAYBOOK: B}", outputs=[typed("name")], playbookType="ROUTINE"),
        **playbook("B", "Talk.", playbookType="ROUTINE"),
    }
    gemini.will(call("transition_to_B", parameters={"name": "Ada"}), "Hello.")
    first, _ = serve(agent).say("hi", view="FULL", version=version).result["traceBlocks"]
    assert first["actions"][-1]["playbookTransition"]["displayName"] == "B"
    assert (first["endState"], first["outputParameters"]) == ("OUTPUT_STATE_OK", {"name": "Ada"})
