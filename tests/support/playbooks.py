"""Playbooks and examples for tests, and what a model says to move between them."""

from .agents import shop
from .gemini import call


def typed(name, kind="STRING"):
    return {"name": name, "typeSchema": {"inlineSchema": {"type": kind}}}


def playbook(name, goal, *, inputs=(), outputs=(), **fields):
    document = {"displayName": name, "goal": goal, **fields}
    document |= {"inputParameterDefinitions": list(inputs), "outputParameterDefinitions": list(outputs)}
    return {f"playbooks/{name}/{name}.json": document}


def example(name, /, *actions, of="Shop", **fields):
    return {f"playbooks/{of}/examples/{name}.json": {"displayName": name, "actions": actions, **fields}}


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


def invoke(name, summary="Over to you.", **parameters):
    return call(f"invoke_{name}", summary=summary, parameters=parameters)


def done(state="OK", summary="Done.", **parameters):
    return call("finish_playbook", state=state, summary=summary, parameters=parameters)


def stack(response):
    return [name.rpartition("/")[2] for name in response.result["generativeInfo"]["currentPlaybooks"]]


def sent(gemini):
    """All that the model was last sent, as text."""
    return gemini.requests[-1].body.decode()


def chosen(response):
    """The examples in the turn's first prompt. Needs the full view."""
    calls = [action for block in response.result["traceBlocks"] for action in block["actions"] if "llmCall" in action]
    return [found["exampleDisplayName"] for found in calls[0]["llmCall"].get("retrievedExamples", ())]
