from tests.support.agents import shop
from tests.support.gemini import call


def typed(name, kind="STRING"):
    return {"name": name, "typeSchema": {"inlineSchema": {"type": kind}}}


def playbook(name, goal, *, inputs=(), outputs=(), **fields):
    document = {"displayName": name, "goal": goal, **fields}
    document |= {"inputParameterDefinitions": list(inputs), "outputParameterDefinitions": list(outputs)}
    return {f"playbooks/{name}/{name}.json": document}


def nested(url, **overlay):
    """Shop invokes Order, which invokes Address."""
    return {
        **shop(url, **overlay),
        **playbook("Shop", "Sell pets with ${PLAYBOOK: Order}."),
        **playbook(
            "Order",
            "Take an order with ${PLAYBOOK: Address} and ${TOOL: Pets}.",
            inputs=[typed("pet", "NUMBER"), typed("tier")],
            outputs=[typed("order-id")],
        ),
        **playbook("Address", "Use ${TOOL: locate}, or ${PLAYBOOK: Order}.", outputs=[typed("city")]),
    }


def done(state="OK", summary="Done.", **parameters):
    return call("finish_playbook", state=state, summary=summary, parameters=parameters)


def stack(response):
    return [name.rpartition("/")[2] for name in response.result["generativeInfo"]["currentPlaybooks"]]


def test_the_stack_survives_a_pause_at_depth_on_another_instance(serve, gemini, api):
    gemini.will(
        call("invoke_Order", summary="Wants Rex.", parameters={"pet": 7}),
        call("invoke_Address", summary="Needs delivery."),
        call("locate"),
    )
    paused = serve(nested(api.url)).say("Rex please")
    assert stack(paused) == ["Shop", "Order", "Address"]
    gemini.will(done(city="Oslo"), done(summary="Ordered.", **{"order-id": "A1"}), "On its way.")
    response = serve(nested(api.url)).answer(paused.tool_call, {"city": "Oslo"})
    assert (response.texts, stack(response)) == (["On its way."], ["Shop"])
    assert gemini.results == [{"output": {"state": "OK", "summary": "Ordered.", "parameters": {"order-id": "A1"}}}]
    assert "parameters" not in response.result
