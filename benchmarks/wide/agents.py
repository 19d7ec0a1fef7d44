"""The sample, other people's agents, and agents of a given size."""

import random
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from agent_runtime.definition.actions import ToolUse
from agent_runtime.definition.loader import load_agent
from agent_runtime.prompts.schemas import legal_name
from agent_runtime.sample import AGENT_PATH, api
from tests.support.agents import REAL_DATA, write_agent
from tests.support.flows import loopback_overlay, understood
from tests.support.loopback import Loopback
from tests.support.openapi import agent_with

from .. import workload
from ..features import flows
from .stage import DONE, Scene, Turn, call, text

PET_TURN = Turn(text(workload.QUESTION), (call("get_pet", pet_id=7), DONE), told="Rex")
# The user's line, and the playbook whose first recorded tool call serves it.
_SHOPPING = {
    "Show me some t-shirts": "Show Products",
    "What is the first one made of?": "Product Details",
    "What do the reviews say about it?": "Reviews",
    "Do you have anything similar?": "Similar Products",
    "Where is my last order?": "Order Status",
}


def sample(stage):
    port = stage.enter_context(api.running(0))
    files = {str(file.relative_to(AGENT_PATH)): file.read_bytes() for file in AGENT_PATH.rglob("*") if file.is_file()}
    files["runtime.yaml"] = files["runtime.yaml"].replace(b":%d/" % api.DEFAULT_PORT, b":%d/" % port)
    suits = call("finish_playbook", state="OK", summary="A dog suits a house.", parameters={"species": "dog"})
    located = {"tool": "get_location", "action": "get_location", "outputParameters": {"city": "Porto"}}
    turns = [
        Turn(text("Which dogs are for sale?"), (call("searchPets", species="dog"), DONE), told="Bella"),
        Turn(text("I cannot decide."), (call("invoke_Advice", summary="The customer cannot decide."), DONE)),
        Turn(text("In a house."), (suits, DONE), told="dog"),
        Turn(text("When are you open?"), (call("FAQ", query="opening hours"), DONE), told="snippets"),
        Turn(text("Do you deliver to me?"), (call("get_location"),), expected='"toolCall"'),
        Turn({"toolCallResult": located}, told="Porto"),
    ]
    return Scene("The sample", write_agent(stage.folder, files), turns)


def real_agents(stage):
    if REAL_DATA.is_dir():
        return [apparel(stage), twilio(stage)]
    print("Set REAL_AGENT_DATA to a folder with agents/ and openapi/ to measure real exports too.", file=sys.stderr)
    return []


def apparel(stage):
    """Its tools are on loopback, and answer as its examples recorded."""
    path, outputs, turns, finish = REAL_DATA / "agents" / "google-apparel", [], [], ()
    agent, tools = load_agent(path), stage.enter_context(Loopback(lambda request: outputs[_turn_of(request)]))
    for line, name in _SHOPPING.items():
        actions = (action for example in agent.playbooks[name].examples for action in example.actions)
        use = next(action for action in actions if isinstance(action, ToolUse))
        invoke = call(legal_name(f"invoke_{name}", ()), summary=line)
        turns.append(Turn(text(line), (*finish, invoke, call(legal_name(use.action, ()), **use.input), DONE)))
        outputs.append(use.output)
        finish = (call("finish_playbook", state="OK", summary="Shown. The user has asked for something else."),)

    def _turn_of(_):
        return max(at for at, line in enumerate(_SHOPPING) if line.encode() in stage.model.requests[-1].body)

    return Scene("google-apparel", path, turns, {"AGENT_OVERLAY": str(loopback_overlay(stage.folder, path, tools.url))})


def twilio(stage):
    schema = (REAL_DATA / "openapi" / "twilio-api-v2010.json").read_bytes()
    files = agent_with(schema, tool={"url": stage.api, "authentication": "none"})
    turn = Turn(text("Show my account."), (call("FetchAccount", Sid=f"AC{'0' * 32}"), DONE), told="Rex")
    return Scene("A 1.8 MB OpenAPI document", write_agent(stage.folder, files), [turn])


def with_examples(stage, count):
    """Their words are drawn from the Python documentation's, so that some are common and most are rare."""
    from pydoc_data.topics import topics

    chance, files = random.Random(0), workload.agent_files(stage.api)  # noqa: S311
    words = [word for word in " ".join(topics.values()).split() if word.isalpha()]

    def line():
        return " ".join(chance.choices(words, k=12))

    for number in range(count):
        use = {"tool": "Pets", "action": "get_pet", "input": {"pet_id": number}, "output": {"name": line()}}
        actions = [{"user": line()}, use, {"agent": line()}, {"user": line()}, {"agent": line()}]
        files[f"playbooks/Shop/examples/{number}.json"] = {"actions": actions}
    turns = [replace(PET_TURN, query_input=text(line())) for _ in range(5)]
    return Scene(f"{count:,} examples", write_agent(stage.folder, files), turns)


def with_tools(stage, count):
    """Each has ten actions."""
    files = workload.agent_files(stage.api)
    for number in range(1, count):
        schema = workload.openapi(stage.api)
        for operation in (operation for path in schema["paths"].values() for operation in path.values()):
            operation["operationId"] += f"_{number}"
        files |= {f"tools/T{number}/T{number}.json": {"openApiSpec": {}}, f"tools/T{number}/schema.yaml": schema}
        files["playbooks/Shop/Shop.json"]["referencedTools"].append(f"T{number}")
    return Scene(f"{10 * count} actions", files, [PET_TURN])


def with_pages(stage, count):
    flows.write_agent(path := Path(tempfile.mkdtemp(dir=stage.folder)), count)
    turns = [Turn(text("The ninth, please."), (understood("i9"),), '"p9"'), Turn(text("thing 7"), (), '"p10"')]
    return Scene(f"A flow of {count} pages and intents", path, turns)
