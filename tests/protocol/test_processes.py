"""Real instances on the Firestore emulator."""

import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.agents import shop
from tests.support.gemini import call

ORDER = call("placeOrder", requestBody={"petId": 7})


@pytest.fixture
def instance(function, emulator, api):
    return lambda **more: function(shop(api.url), AGENT_STORE="firestore", FIRESTORE_EMULATOR_HOST=emulator, **more)


def test_two_instances_racing_on_one_session_place_one_order(instance, gemini, api):
    session, both_have_loaded = str(uuid.uuid4()), threading.Barrier(2, timeout=60)

    def order_together(body):
        both_have_loaded.wait()
        return ORDER

    gemini.will(order_together, order_together, "Ordered.")
    with ThreadPoolExecutor() as threads:
        first, second = threads.map(lambda server: server.say("buy 7", session=session), [instance(), instance()])
    assert len(api.requests) == 1
    assert first.texts == second.texts == ["Ordered."]
    assert first.json["responseId"] == second.json["responseId"]


def test_a_kill_during_a_post_is_not_followed_by_another_post(instance, gemini, api):
    session, doomed, survivor = str(uuid.uuid4()), instance(AGENT_TURN_TIMEOUT="8"), instance()
    api.handler = lambda request: doomed.kill() or {"orderId": 1}
    gemini.will(ORDER, ORDER, "I cannot tell whether that went through.")
    with pytest.raises(httpx.TransportError):
        doomed.say("buy 7", session=session)
    while (resent := survivor.say("buy 7", session=session)).status == 409:
        time.sleep(0.2)
    assert resent.texts == ["I cannot tell whether that went through."]
    assert "outcome is unknown" in str(gemini.prompts[1]["contents"][-1])
    assert "Not sent" in gemini.results[0]["error"]
    assert len(api.requests) == 1
