"""How often the model in AGENT_MODEL takes car-rental's flow where Dialogflow took it.

python -m benchmarks.features.understanding
"""

import io
import json
import sys
import tempfile
import time
from contextlib import redirect_stdout
from statistics import median

from tests.support.agents import REAL_DATA
from tests.support.clients import serving
from tests.support.flows import loopback_overlay, page_of


def typed_turns(agent):
    """Each distinct line on each page: the page, the input, the parameters before it, and the page after."""
    turns = {}
    for file in sorted(agent.glob("testCases/*.json")):
        page, parameters = "Start Page", {}
        for turn in json.loads(file.read_bytes())["testCaseConversationTurns"]:
            given, recorded = turn["userInput"]["input"], turn["virtualAgentOutput"]
            reached = recorded["currentPage"]["name"]
            if reached == "Payment":
                # As in tests/test_real_flows.py: car-rental's recordings are older than its flow from here on.
                break
            if "text" in given:
                turns.setdefault((page, given["text"]["text"]), (page, given, parameters, reached))
            page, parameters = reached, recorded.get("sessionParameters", {})
    return turns.values()


def measure(agent, client):
    flow, right, seconds = client.runtime.agent.start[1], 0, []
    pages = {json.loads(file.read_bytes())["displayName"] for file in agent.glob("flows/*/pages/*.json")}
    for number, (page, given, parameters, reached) in enumerate(typed_turns(agent)):
        where, started = f"flows/{flow}/pages/{page if page in pages else 'START_PAGE'}", time.monotonic()
        response = client.send(
            given, session=f"s{number}", view="FULL", currentPage=where, parameters=parameters, disableWebhook=True
        )
        if '"llmCall"' in response.text:
            seconds.append(time.monotonic() - started)
            right += page_of(response) == reached
            print(f"{given['text']['text']!r} on {page}: {page_of(response)}, recorded {reached}", file=sys.stderr)
    return f"{right} of {len(seconds)} turns with a model call reach the recorded page. Median {median(seconds):.0f} s."


def main(agent):
    # The turns' log lines go to stdout.
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        overlay = loopback_overlay(folder, agent, "http://127.0.0.1:9")
        with serving(agent_path=agent, agent_overlay=overlay, agent_store=f"sqlite:{folder}/sessions.db") as client:
            return measure(agent, client)


print(main(REAL_DATA / "agents" / "car-rental"))
