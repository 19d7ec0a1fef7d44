"""A playbook's handlers: lifecycle stages and events, conditions, responses and forced actions."""

import pytest

from tests.support.agents import shop
from tests.support.flows import flow, page, route
from tests.support.gemini import call
from tests.support.playbooks import done, invoke, playbook, sent, typed


def on(trigger, *messages, when="", **override):
    kind, key = ("lifecycleHandler", "lifecycleStage") if trigger.startswith("p") else ("eventHandler", "event")
    return {
        kind: {key: trigger, "condition": when, "fulfillment": {"messages": messages, "nextActionOverride": override}}
    }


def get_pet(pet="7"):
    return {"tool": "Pets", "action": "getPet", "inputActionParameters": {"petId": pet}}


@pytest.fixture
def handling(serve, api):
    def start(*handlers, files=None):
        goal = "Sell with ${TOOL: Pets} and ${TOOL: locate}."
        return serve(shop(api.url) | playbook("Shop", goal, handlers=handlers) | (files or {}))

    return start


def test_a_start_handler_forces_a_tool_call_once_and_the_model_sees_it(handling, gemini, api):
    client = handling(on("playbook-start", toolUse=get_pet("$session.params.pet")))
    api.handler = lambda request: {"name": "Rex"}
    gemini.will("Rex is here.", "Bye.")
    assert client.say("hi", parameters={"pet": "p9"}).texts == ["Rex is here."]
    assert "Rex" in sent(gemini)
    client.say("bye")
    assert [request.path for request in api.requests] == ["/pets/p9"]


def test_an_event_is_answered_without_the_model_if_its_condition_holds(handling, gemini):
    client = handling(
        on("the user came back", "Welcome, $session.params.name.", when="$session.params.name != null"),
        on("the user came back", {"payload": {"chips": ["Dogs"]}}),
    )
    back = {"event": {"event": "the user came back"}}
    gemini.will("Hello.")
    assert client.send(back).texts == ["Hello."]
    named = client.send(back, parameters={"name": "Ada"})
    assert (named.texts, named.messages("payload")) == (["Welcome, Ada."], [{"chips": ["Dogs"]}])
    gemini.will("Sure.")
    client.say("dogs")
    assert "Welcome, Ada." in sent(gemini)


def test_no_input_handlers_count(handling):
    client = handling(on("sys.no-input-default", "Hello?"), on("sys.no-input-2", "Bye.", playbookCompletion={}))
    assert client.say("").texts == ["Hello?"]
    ended = client.say("")
    assert ended.texts == ["Bye."]
    assert ended.messages("endInteraction")


def test_a_handler_reads_the_last_action_before_the_model_is_asked(handling, gemini, api):
    when = "$last-action.name = getPet AND $last-action.status = SUCCESS AND $last-action.output.sold = true"
    client = handling(
        on("pre-action-selection", "$last-action.input.petId: $last-action.output.200.name is sold.", when=when)
    )
    api.handler = lambda request: {"name": "Rex", "sold": request.path.endswith("2")}
    gemini.will([call("getPet", petId="1"), call("getPet", petId="2")], call("getPet", petId="1"), "Free.")
    assert client.say("these two").texts == ["2: Rex is sold."]
    assert client.say("the first").texts == ["Free."]


def test_a_handler_that_always_forces_an_action_does_not_loop(handling, gemini, api):
    gemini.will(call("searchPets"), "Done.")
    assert handling(on("pre-action-selection", toolUse=get_pet())).say("hi").texts == ["Done."]
    assert [request.path for request in api.requests] == ["/pets/7", "/pets", "/pets/7"]


def test_a_response_before_an_action_leaves_it_to_run(handling, gemini):
    gemini.will(call("searchPets"), "Two dogs.")
    assert handling(on("pre-action-execution", "Running $next-action.name.")).say("hi").texts == [
        "Running searchPets.",
        "Two dogs.",
    ]
    assert gemini.results


def test_a_forced_action_runs_ahead_of_the_chosen_one_across_a_pause(handling, gemini, api):
    handler = on("pre-action-execution", when="$next-action.name = placeOrder", toolUse={"tool": "locate"})
    gemini.will(call("placeOrder", requestBody={"petId": 1}), "Ordered.")
    paused = handling(handler).say("buy")
    assert not api.requests
    assert handling(handler).answer(paused.tool_call, {"city": "Oslo"}).texts == ["Ordered."]
    assert [request.path for request in api.requests] == ["/orders"]


def test_ending_the_playbook_stops_the_chosen_action(handling, gemini, api):
    when = "$next-action.input.requestBody.petId > 100"
    client = handling(on("pre-action-execution", "One moment.", when=when, playbookCompletion={"state": "ESCALATED"}))
    gemini.will(call("placeOrder", requestBody={"petId": 101}))
    assert client.say("buy").result["diagnosticInfo"]["endState"] == "ESCALATED"
    assert not api.requests


def test_handlers_force_a_playbook_and_a_flow(handling, gemini):
    greet = on("playbook-start", "Pet $playbook.input.pet.", flowInvocation={"flow": "Card"})
    files = playbook("Order", "Order.", inputs=[typed("pet", "NUMBER")], handlers=[greet])
    files |= flow("Card", page(route("A card.", to="End Flow")))
    given = {"playbook": "Order", "playbookInput": {"actionParameters": {"pet": "$request.payload.pet"}}}
    client = handling(on("buy", playbookInvocation=given), files=files)
    gemini.will(done(), "Thanks.", invoke("Order", pet=4), "Which day?")
    assert client.send({"event": {"event": "buy"}}, payload={"pet": 3}).texts == ["Pet 3.", "A card.", "Thanks."]
    assert client.say("another").texts == ["Pet 4.", "A card.", "Which day?"]


def test_a_broken_handler_fails_only_when_it_fires(handling, gemini):
    client = handling(on("bad", toolUse={"tool": "Pest"}))
    gemini.will("Hello.")
    assert client.say("hi").texts == ["Hello."]
    assert "Did you mean 'Pets'" in client.send({"event": {"event": "bad"}}).error["message"]


def test_a_resend_does_not_step_over_a_handler_that_cannot_run(handling, gemini):
    child = playbook("Child", "Help.", handlers=[on("playbook-start", "Stop.", when="$sys.func.NO_SUCH(1)")])
    parent = playbook("Shop", "Sell with ${TOOL: Pets} and ${PLAYBOOK: Child}.")
    client = handling(files=parent | child)
    gemini.will(call("placeOrder", requestBody={"petId": 7}), invoke("Child"))
    for _ in range(2):
        assert "A conditional action cannot run" in client.say("hi").error["message"]
