import pytest

from agent_runtime.definition.actions import AgentUtterance, Handover, UserUtterance
from agent_runtime.engine.inputs import SessionName, TextInput, TurnRequest
from agent_runtime.sessions.invocations import invocations
from tests.support.clients import AGENT
from tests.support.gemini import call
from tests.support.playbooks import done, invoke, nested, playbook, sent, stack, typed


@pytest.fixture
def client(serve, api):
    return serve(nested(api.url))


@pytest.fixture
def routines(serve):
    return serve(
        {
            "agent.json": {"startPlaybook": "Greet"},
            **playbook("Greet", "Then ${PLAYBOOK: Pay}.", outputs=[typed("name")], playbookType="ROUTINE"),
            **playbook(
                "Pay",
                "Or back to ${PLAYBOOK: Greet}.",
                inputs=[typed("Name"), typed("due", "NUMBER")],
                outputs=[typed("paid", "BOOLEAN")],
                playbookType="ROUTINE",
            ),
        }
    )


def test_the_stack_survives_a_pause_at_depth_on_another_instance(serve, gemini, api):
    gemini.will(invoke("Order", pet=7), invoke("Address"), call("locate"))
    paused = serve(nested(api.url)).say("Rex please")
    assert stack(paused) == ["Shop", "Order", "Address"]
    gemini.will(done(city="Oslo"), done(summary="Ordered.", **{"order-id": "A1"}), "On its way.")
    response = serve(nested(api.url)).answer(paused.tool_call, {"city": "Oslo"})
    assert (response.texts, stack(response)) == (["On its way."], ["Shop"])
    assert gemini.results == [{"output": {"state": "OK", "summary": "Ordered.", "parameters": {"order-id": "A1"}}}]
    assert "parameters" not in response.result


def test_a_task_sees_its_own_turns_its_summary_and_what_it_is_passed(client, gemini):
    gemini.will(invoke("Order", "Wants Rex.", pet="7"), "Your name?")
    client.say("private words", parameters={"tier": "gold-tier", "other": "unrelated"})
    opening = gemini.prompts[-1]["contents"][0]["parts"][0]["text"]
    assert "Wants Rex." in opening
    assert '{"pet":7}' in opening
    assert not any(text in sent(gemini) for text in ("private words", "gold-tier", "unrelated"))
    gemini.will(done("CANCELLED", "Changed their mind."), "Anything else?")
    assert client.say("never mind").texts == ["Anything else?"]
    assert gemini.results[0]["output"]["state"] == "CANCELLED"
    assert "never mind" not in sent(gemini)


def test_the_model_is_offered_typed_controls(client, gemini):
    gemini.will("Hello.")
    client.say("hi")
    assert list(gemini.functions) == ["invoke_Order", "finish_playbook"]
    declared = gemini.functions["invoke_Order"]
    assert "Take an order with Address and Pets." in declared["description"]
    assert declared["parametersJsonSchema"]["properties"]["parameters"]["properties"]["pet"] == {"type": "number"}
    assert "Order (`invoke_Order`)" in gemini.system


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (invoke("Order", pet="Rex"), "parameters.pet"),
        (invoke("Order", colour="red"), "Declared: pet, tier"),
        (call("invoke_Order", pet=7), "under `parameters`"),
        (call("invoke_Order", parameters=[7]), "an object"),
        (done("PENDING"), "state"),
        (invoke("Address"), "no function"),
    ],
)
def test_a_wrong_control_call_goes_back_to_the_model(client, gemini, mistake, named):
    gemini.will(mistake, "Sorry.")
    assert stack(client.say("hi")) == ["Shop"]
    assert named in gemini.results[0]["error"]


@pytest.mark.parametrize("version", ["v3", "v3beta1"])
@pytest.mark.parametrize("state", ["FAILED", "ESCALATED"])
def test_failing_or_escalating_ends_the_session_from_any_depth(client, gemini, state, version):
    gemini.will(invoke("Order"), ["Goodbye.", done(state)], "Hello.")
    response = client.say("first words", version=version, view="BASIC")
    assert (response.texts, response.messages("endInteraction")) == (["Goodbye."], [{}])
    assert response.result["diagnosticInfo"]["endState"] == state
    assert stack(client.say("again")) == ["Shop"]
    assert "first words" not in sent(gemini)


def test_routines_pass_parameters_through_the_session(routines, gemini):
    gemini.will(call("transition_to_Pay", summary="Met Ada.", parameters={"name": "Ada"}), "That is 12.")
    response = routines.say("I am Ada", parameters={"due": "12"})
    assert (stack(response), response.result["parameters"]) == (["Pay"], {"due": "12", "name": "Ada"})
    assert '{"Name":"Ada","due":12}' in gemini.prompts[-1]["contents"][0]["parts"][0]["text"]
    gemini.will(done(paid=True))
    response = routines.say("paid")
    assert response.result["parameters"]["paid"] is True
    assert response.messages("endInteraction") == [{}]


def test_parallel_calls_run_tools_then_invocations_then_the_ending(client, gemini, api):
    ending = [done(summary="All done."), invoke("Address"), invoke("Address"), call("searchPets")]
    gemini.will(invoke("Order"), ending, done(), done(), "Finished.")
    assert client.say("hi").texts == ["Finished."]
    assert (len(api.requests), gemini.results[0]["output"]["summary"]) == (1, "All done.")


def test_a_playbook_does_not_finish_beside_a_call_that_failed(client, gemini):
    gemini.will(invoke("Order"), [call("getPet"), done()], "Which pet?")
    assert stack(client.say("hi")) == ["Shop", "Order"]
    assert "Not done" in gemini.results[1]["error"]


def test_a_cycle_is_refused_and_a_model_that_insists_is_stopped(client, gemini):
    gemini.will(invoke("Order"), invoke("Address"), *[invoke("Order")] * 3, "Which city?")
    response = client.say("hi")
    assert "Order is waiting for you" in gemini.results[0]["error"]
    assert response.texts == ["Sorry, something went wrong. Please try again."]
    assert client.say("well?").texts == ["Which city?"]


def test_runaway_handovers_end_in_a_reply(client, routines, gemini):
    def hand_over(body):
        names = [declared["name"] for declared in body["tools"][0]["functionDeclarations"]]
        return done() if "placeOrder" in names else call(names[0])

    gemini.otherwise = hand_over
    for session, agent in enumerate((client, routines)):
        assert agent.say("hi", session=session).texts == ["Sorry, something went wrong. Please try again."]
    assert len(gemini.requests) == 23 + 13


def test_current_playbook_starts_there_with_inputs_from_the_session(client, gemini):
    gemini.will("Hello.", "Ordering.")
    client.say("earlier words")
    response = client.say("order", currentPlaybook=f"{AGENT}/playbooks/Order", parameters={"pet": 7.0})
    assert stack(response) == ["Order"]
    assert '{"pet":7}' in gemini.system
    assert "earlier words" not in sent(gemini)


def test_a_redeploy_that_removes_the_callee_returns_to_the_caller(serve, client, gemini, api):
    gemini.will(invoke("Order"), "Your name?", "That is gone.")
    client.say("hi")
    smaller = {"agent.json": {"startPlaybook": "Shop"}, **playbook("Shop", "Chat.")}
    assert serve(smaller).say("Ada").texts == ["That is gone."]
    assert "Order is no longer available." in sent(gemini)


def test_a_tool_named_like_a_control_keeps_a_name_of_its_own(serve, gemini):
    tool = {"displayName": "finish_playbook", "functionSpec": {}}
    gemini.will(call("finish_playbook_finish_playbook"))
    agent = {"agent.json": {}, "tools/f/f.json": tool, **playbook("Shop", "${TOOL: finish_playbook}")}
    assert serve(agent).say("hi").tool_call["action"] == "finish_playbook"


def test_a_conversation_is_regrouped_by_invocation(client, gemini):
    gemini.will(invoke("Order", "Wants Rex.", pet=7), "Your name?", done(**{"order-id": "A1"}), "Thanks.")
    requests = [TurnRequest(SessionName(AGENT, "s"), TextInput(line)) for line in ("Rex", "Ada")]
    results = [client.http.portal.call(client.runtime.take_turn, request) for request in requests]
    shop, order = invocations(traced for result in results for traced in result.trace)
    handover = Handover("playbook", "Order", False, "Wants Rex.", {"pet": 7}, "Done.", {"order-id": "A1"}, "OK")
    assert (shop.state, shop.actions) == ("PENDING", [UserUtterance("Rex"), handover, AgentUtterance("Thanks.")])
    assert (order.state, order.actions) == ("OK", [AgentUtterance("Your name?"), UserUtterance("Ada")])
    assert (order.input_summary, order.inputs, order.outputs) == ("Wants Rex.", {"pet": 7}, {"order-id": "A1"})


@pytest.mark.parametrize(("kind", "function"), [("TASK", "invoke_Rate"), ("ROUTINE", "transition_to_Rate")])
def test_a_task_invokes_a_flow_and_a_routine_transitions_to_it(serve, gemini, kind, function):
    thanks = {"messages": [{"text": {"text": ["Thanks for $session.params.stars stars."]}}]}
    flow = {
        "displayName": "Rate",
        "inputParameterDefinitions": [typed("stars", "NUMBER")],
        "transitionRoutes": [{"condition": "true", "triggerFulfillment": thanks, "targetPage": "End Flow"}],
    }
    agent = {"agent.json": {}, "flows/Rate/Rate.json": flow, **playbook("Shop", "${FLOW: Rate}", playbookType=kind)}
    gemini.will(call(function, parameters={"stars": "4"}))
    gemini.otherwise = "Anything else?"
    response = serve(agent).say("four stars", view="FULL")
    assert response.texts == ["Thanks for 4 stars.", "Anything else?"][: 2 if kind == "TASK" else 1]
    assert bool(response.messages("endInteraction")) == (kind == "ROUTINE")
    assert response.result["traceBlocks"][1]["flowTraceMetadata"]["displayName"] == "Rate"
