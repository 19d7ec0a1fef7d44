"""Each rule of the turn protocol, through the front door."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from tests.support.agents import shop
from tests.support.gemini import call, failure, finish
from tests.support.loopback import HANG_UP, free_port

ORDER = call("placeOrder", requestBody={"petId": 7})
DOWN = [failure(503)] * 4


@pytest.fixture
def client(serve, api):
    return serve(shop(api.url))


def with_order(url, **options):
    return shop(url, tools={"Pets": {"actions": {"placeOrder": options}}})


def test_a_finished_turn_is_replayed_only_by_its_key(client, gemini, api):
    gemini.will(ORDER, "Ordered.", "Again?", "Again!")
    first = client.say("yes", key="k1")
    assert client.say("yes", key="k1").json == first.json
    assert client.say("no", key="k1").status == 400
    assert [client.say("yes").texts, client.say("yes").texts] == [["Again?"], ["Again!"]]
    assert len(api.requests) == 1
    assert api.requests[0].headers["Idempotency-Key"]


def test_a_key_outlives_its_receipt(client, gemini):
    gemini.otherwise = "Fine."
    for number in range(10):
        client.say("hi", key=f"k{number}")
    assert client.say("hi", key="k0").status == 409
    assert len(gemini.requests) == 10


def test_an_identical_tool_result_is_replayed(client, gemini, api):
    gemini.will(call("locate"), ORDER, "Ordered.")
    pending = client.say("buy").tool_call
    assert client.answer(pending, {"city": "Oslo"}).json == client.answer(pending, {"city": "Oslo"}).json
    assert client.answer(pending, {"city": "Rome"}).status == 400
    assert len(api.requests) == 1


def test_parallel_calls_mix_server_and_client_over_one_result_at_a_time(client, gemini, api):
    together = threading.Barrier(2, timeout=30)

    def answer(request):
        if request.method == "GET":
            together.wait()
        return {"at": request.path}

    api.handler = answer
    gemini.will(
        [
            call("locate", accuracy=1),
            ORDER,
            call("getPet", petId="1"),
            call("locate", accuracy=2),
            call("getPet", petId="2"),
        ],
        "Done.",
    )
    first = client.say("go").tool_call
    assert [request.method for request in api.requests] == ["GET", "GET"]
    second = client.answer(first, {"n": 1}).tool_call
    assert second["inputParameters"] == {"accuracy": 2}
    assert client.answer(second, {"n": 2}).texts == ["Done."]
    assert [result["output"] for result in gemini.results] == [
        {"n": 1},
        {"at": "/orders"},
        {"at": "/pets/1"},
        {"n": 2},
        {"at": "/pets/2"},
    ]
    assert len(api.requests) == 3


def test_an_unknown_outcome_blocks_the_action_until_the_user_speaks_again(client, gemini, api):
    api.handler = lambda request: HANG_UP
    gemini.will(ORDER, ORDER, "It may have gone through.", ORDER, "Still there?", ORDER, "Hello?", ORDER, "Ordered.")
    client.say("buy")
    assert "Not sent" in gemini.results[0]["error"]
    client.say(" ")
    client.send({"event": {"event": "sys.no-input-default"}})
    assert len(api.requests) == 1
    api.handler = lambda request: {"orderId": 1}
    assert client.say("try again").texts == ["Ordered."]
    assert len(api.requests) == 2


def test_a_refused_connection_is_a_plain_failure(serve, gemini):
    gemini.will(ORDER, "The shop is closed.")
    serve(shop(f"http://127.0.0.1:{free_port()}")).say("buy")
    assert "unknown" not in gemini.results[0]["error"]


def test_an_idempotent_action_is_resent_under_the_same_key(serve, gemini, api):
    api.handler = lambda request: HANG_UP if len(api.requests) == 1 else {"orderId": 1}
    gemini.will(ORDER, "Ordered.")
    serve(with_order(api.url, effect="idempotent")).say("buy")
    assert gemini.results == [{"output": {"orderId": 1}}]
    first, second = (request.headers["Idempotency-Key"] for request in api.requests)
    assert first == second


@pytest.mark.parametrize("approved", [True, False])
def test_only_an_approved_call_runs(serve, gemini, api, approved):
    client = serve(with_order(api.url, approval=True))
    gemini.will(ORDER, "Noted.")
    pending = client.say("buy").tool_call
    assert (pending["tool"].rpartition("/")[2], pending["action"]) == ("approval", "approve")
    assert pending["inputParameters"] == {
        "tool": "Pets",
        "action": "placeOrder",
        "input": {"requestBody": {"petId": 7}},
    }
    for wrong in ({"approved": "yes"}, {}, {"approved": True, "input": {"requestBody": {"petId": 8}}}):
        assert client.answer(pending, wrong).status == 400
    assert not api.requests
    assert client.answer(pending, {"approved": approved}).texts == ["Noted."]
    assert [request.json for request in api.requests] == [{"petId": 7}] * approved


def test_a_second_request_is_refused_while_a_turn_holds_the_lease(client, serve, gemini, api, monkeypatch):
    monkeypatch.setattr("agent_runtime.turns.runner.LEASE_WAIT", 0.1)
    other = serve(shop(api.url))
    api.handler = lambda request: {"meanwhile": other.say("hello?").error["status"]}
    gemini.will(ORDER, "Ordered.")
    assert client.say("buy").texts == ["Ordered."]
    assert gemini.results == [{"output": {"meanwhile": "ABORTED"}}]


def test_a_turn_that_loses_a_race_before_any_effect_runs_again_on_the_winners_history(client, serve, gemini, api):
    other = serve(shop(api.url))
    with ThreadPoolExecutor() as threads:
        gemini.will(lambda body: threads.submit(other.say, "second").result() and "Lost.", "Won.", "After.")
        assert client.say("first").texts == ["After."]
    assert [content["parts"][0]["text"] for content in gemini.prompts[-1]["contents"]] == ["second", "Won.", "first"]


@pytest.mark.parametrize(("replies", "status"), [(DOWN, 503), ([failure(429)] * 4, 429), ([failure(403)], 400)])
def test_a_failing_model_gives_a_clear_error_and_leaves_the_session(client, gemini, replies, status):
    gemini.will(*replies, "Hi.")
    failed = client.say("lost")
    assert (failed.status, "model" in failed.error["message"]) == (status, True)
    assert client.say("hi").texts == ["Hi."]
    assert "lost" not in str(gemini.prompts[-1]["contents"])


@pytest.mark.parametrize("next_line", ["buy", "did it work?"])
def test_a_model_that_fails_after_an_effect_is_never_a_503_and_the_result_is_kept(client, gemini, api, next_line):
    api.handler = lambda request: {"orderId": 41}
    gemini.will(ORDER, *DOWN, "Order 41 is placed.")
    assert client.say("buy").status == 500
    assert client.say(next_line).texts == ["Order 41 is placed."]
    assert "'orderId': 41" in str(gemini.prompts[-1]["contents"])
    assert len(api.requests) == 1


def test_a_blocked_answer_is_a_polite_refusal(client, gemini):
    gemini.will(finish("SAFETY"), "Hi.")
    assert client.say("something vile").texts == ["Sorry, I can't help with that."]
    assert client.say("hello").texts == ["Hi."]


def test_a_looping_model_is_stopped(client, gemini):
    gemini.otherwise = call("searchPets")
    looped = client.say("go")
    assert (looped.status, "60 steps" in looped.error["message"], len(gemini.requests)) == (500, True, 30)
    gemini.otherwise = "Hi."
    assert client.say("hello").texts == ["Hi."]


def test_one_deadline_covers_tools_and_the_model(serve, gemini, api):
    released = threading.Event()
    api.handler = lambda request: released.wait(30) and HANG_UP
    gemini.will(ORDER)
    gemini.otherwise = "I cannot tell."
    late = serve(shop(api.url), agent_turn_timeout=3).say("buy")
    released.set()
    assert late.error["status"] == "DEADLINE_EXCEEDED"
    assert serve(shop(api.url)).say("buy").texts == ["I cannot tell."]
    assert "outcome is unknown" in gemini.results[0]["error"]
    assert len(api.requests) == 1


def test_firestore_being_down_is_a_503_before_anything_runs(serve, api, gemini, monkeypatch):
    monkeypatch.setenv("FIRESTORE_EMULATOR_HOST", f"127.0.0.1:{free_port()}")
    error = serve(shop(api.url), agent_store="firestore").say("buy").error
    assert (error["status"], "Firestore" in error["message"]) == ("UNAVAILABLE", True)
    assert not gemini.requests


def test_client_execution_pauses_an_openapi_call(client, gemini, api):
    gemini.will(ORDER, "Ordered.")
    pending = client.say("buy", playbookStateOverride={"playbookExecutionMode": "ALWAYS_CLIENT_EXECUTION"}).tool_call
    assert (pending["action"], pending["inputParameters"]) == ("placeOrder", {"requestBody": {"petId": 7}})
    assert client.answer(pending, {"orderId": 1}).texts == ["Ordered."]
    assert not api.requests


def test_an_unknown_execution_mode_does_not_run_the_call_here(client):
    refused = client.say("buy", playbookStateOverride={"playbookExecutionMode": "ALWAYS_CLIENT"})
    assert "playbookExecutionMode" in refused.error["message"]


def test_the_same_request_without_a_key_outwaits_a_slow_write(client, gemini, api, monkeypatch):
    monkeypatch.setattr("agent_runtime.turns.runner.LEASE_WAIT", 0)
    gemini.will(ORDER, "Ordered.")
    with ThreadPoolExecutor() as threads:
        api.handler = lambda request: {"twin waits": not wait([threads.submit(client.say, "buy")], 0.5).done}
        assert client.say("buy").texts == ["Ordered."]
    assert gemini.results == [{"output": {"twin waits": True}}]
    assert len(api.requests) == 1
