import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from agent_runtime.authoring.workbench import Workbench
from agent_runtime.settings import Settings
from tests.support.agents import shop, write_agent
from tools import find_kind

COMMAND = str(Path(sys.executable).with_name("agent-runtime"))
BUY = """\
# Shows a whole sale.
displayName: Buy  # as the list shows it
reviewedBy: {team: sales}
actions:
  # The customer opens.
  - user: Any cheap pets?
  # Search first,
  # always.
  - tool: Pets
    action: searchPets
    input: {limit: 2}  # keep it small
    output: [{id: 7, name: Rex}]
    note: not ours

  # Name the pet.
  - agent: We have Rex.
# Still open.
conversationState: PENDING
"""


@pytest.fixture
def files(api):
    """A shop whose playbook can also invoke a task, with one example."""
    files = shop(api.url, secretParameters=["pin"], tools={"Pets": {"actions": {"placeOrder": {"approval": True}}}})
    files["playbooks/Shop/Shop.json"]["referencedPlaybooks"] = ["Payment"]
    return files | {
        "playbooks/Shop/examples/buy.yaml": BUY,
        "playbooks/Payment.yaml": {
            "goal": "Take payment.",
            "inputParameterDefinitions": [{"name": "amount", "type": "number"}],
            "outputParameterDefinitions": [{"name": "receipt", "type": "string"}],
        },
    }


@pytest.fixture
def flow_with_payloads(tmp_path):
    """Its own payloads have the key under which the runtime sends files."""
    messages = [{"payload": {"files": files}} for files in (3, [None], [{"name": "terms.pdf"}])]
    handler = {"event": "hi", "triggerFulfillment": {"messages": messages}}
    return write_agent(tmp_path, {"agent.json": {"startFlow": "F"}, "flows/F/F.json": {"eventHandlers": [handler]}})


@pytest.fixture
def folder(tmp_path, files):
    return write_agent(tmp_path, files)


@pytest.fixture
def environment(gemini, tmp_path):
    return {"AGENT_MODEL": "vertex", "AGENT_MODEL_URL": gemini.url, "AGENT_STORE": f"sqlite:{tmp_path}/sessions.db"}


@pytest.fixture
def bench_for(environment):
    settings = {name.lower(): value for name, value in environment.items()}
    return lambda path: Workbench(Settings.load(agent_path=path, **settings), find_kind)


@pytest.fixture
def run(tmp_path, environment):
    def run_command(*words, typed="", **variables):
        command, variables = [COMMAND, *map(str, words)], os.environ | environment | variables
        return subprocess.run(
            command, input=typed, capture_output=True, errors="surrogateescape", cwd=tmp_path, env=variables
        )

    return run_command


@pytest.fixture
def console(tmp_path, environment, cleanup):
    """Runs `agent-runtime serve`, and returns its URL."""

    def start(path):
        command = [COMMAND, "serve", str(path), "--port", "0"]
        server = subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, cwd=tmp_path, env=os.environ | environment
        )
        cleanup.callback(server.communicate)
        cleanup.callback(server.terminate)
        return re.search(r"http://127.0.0.1:\d+", server.stdout.readline())[0]

    return start


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium: install Debian's `chromium` package")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    flags = ["gpu", "quic", "background-networking", "component-update", "sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[f"--disable-{flag}" for flag in flags])


@pytest.fixture
def visit(browser, console):
    """Opens a view of an agent's console. A script error or a breach of the page's policy fails the test."""
    page, faults = browser.new_page(viewport={"width": 1400, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))

    def open_view(path, view=""):
        page.goto(f"{console(path)}/#/{view}")
        return page

    yield open_view
    page.close()
    assert not faults
