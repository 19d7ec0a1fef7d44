"""Secret parameters that a flow collects or a webhook sets."""

import pytest

from tests.support.flows import FINAL, agent, asks, page, route, says, understood
from tests.support.playbooks import playbook
from tests.support.stored import stored_session
from tests.test_webhooks import go, hook

PIN = "918273"


def asking_for_a_pin(url, onward, *before, said="Thanks."):
    files = hook(url) | playbook("Help", "Help.")
    files["runtime.yaml"]["secretParameters"] = ["pin"]
    form = [*before, asks("pin", "@sys.number-sequence", "PIN?")]
    ask = page(route(said, when=FINAL, webhook="Hook", **onward), form=form)
    return agent(
        page(route(event="go", to="Ask")), Ask=ask, Next=page(entry=says("Next.", webhook="Hook")), files=files
    )


@pytest.mark.parametrize("onward", [{"to": "Next"}, {"playbook": "Help"}])
@pytest.mark.parametrize("known_before", [{}, {"pin": PIN}])
def test_a_typed_pin_fills_the_form_and_leaves_no_copy(serve, gemini, api, tmp_path, onward, known_before):
    api.handler, gemini.otherwise = lambda request: {}, "Fine."
    client = serve(asking_for_a_pin(api.url, onward))
    assert go(client).texts == ["PIN?"]
    response = client.say(PIN, parameters=known_before)
    assert response.texts[0] == "Thanks."
    assert PIN not in str([stored_session(tmp_path), gemini.prompts, response.result["generativeInfo"]])


@pytest.mark.parametrize("onward", [{"to": "Next"}, {"playbook": "Help"}])
@pytest.mark.parametrize("asked", [True, False])
def test_the_users_own_spelling_of_a_pin_goes_no_further(serve, gemini, api, tmp_path, onward, asked):
    api.handler, gemini.otherwise = lambda request: {}, "Fine."
    before = [] if asked else [asks("who", "@sys.person", "Who?")]
    client = serve(asking_for_a_pin(api.url, onward, *before, said="Heard $request.user-utterance."))
    go(client)
    if not asked:
        gemini.will(understood(who={"name": "Ada"}, pin=PIN))
    response = client.say("91 82 73" if asked else "Ada, and 91 82 73")
    assert response.texts[0] == "Heard [redacted]."
    later_prompts, sent = gemini.prompts[0 if asked else 1 :], [request.json for request in api.requests]
    assert "91 82" not in str([stored_session(tmp_path), later_prompts, sent, response.result["generativeInfo"]])


def test_a_pin_reads_as_redacted_in_the_turn_that_collects_it(serve, api, tmp_path):
    presets = {"copy": "x$page.params.pin", "pin": None}
    client = serve(asking_for_a_pin(api.url, {"presets": presets, "to": "End Session"}))
    go(client)
    assert client.say(PIN).result["parameters"] == {"copy": "x[redacted]"}
    assert PIN not in str([stored_session(tmp_path), api.requests[0].json])


def test_a_member_that_a_webhook_sends_back_unchanged_is_kept(serve, api):
    headers = {"Authorization": "Bearer $session.params.auth.access", "X-Refresh-Token": "$session.params.auth.refresh"}
    client = serve(agent(page(route("Fine.", event="go", webhook="Hook")), files=hook(api.url, requestHeaders=headers)))
    api.handler = lambda request: {
        "sessionInfo": {"parameters": {"auth": {"access": "access-2", "refresh": "refresh-1"}}}
    }
    go(client, parameters={"auth": {"access": "access-1", "refresh": "refresh-1"}})
    go(client)
    assert [api.requests[-1].headers[name] for name in headers] == ["Bearer access-2", "refresh-1"]
