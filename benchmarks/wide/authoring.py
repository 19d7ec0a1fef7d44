"""Measures through the command and the console. Each section yields a table's heading, then its rows."""

import json
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median

from tests.support.loopback import free_port

from . import agents
from .stage import DONE, Caller

COMMAND = Path(sys.executable).with_name("agent-runtime")


def _scenes(stage):
    """With sessions in SQLite, as on an author's machine."""
    for scene in (agents.sample(stage), *agents.real_agents(stage), agents.with_examples(stage, 1_000)):
        yield replace(scene, environment=scene.environment | {"AGENT_STORE": f"sqlite:{stage.folder}/sessions.db"})


def cli(stage):
    yield "Agent", "`check`, ms", "`chat`, one turn, ms", "`eval`, ms", "Examples and cases replayed"

    def run(scene, *arguments, typed=""):
        options = {"env": stage.environment(scene), "cwd": stage.folder, "capture_output": True, "text": True}
        started = time.perf_counter()
        printed = subprocess.run([COMMAND, *arguments], input=typed, check=False, **options).stdout
        return (time.perf_counter() - started) * 1000, printed

    for scene in _scenes(stage):
        checking, findings = run(scene, "check", "--json")
        with stage.model.following(turn := scene.turns[0]):
            chatting, said = run(scene, "chat", typed=f"{turn.query_input['text']['text']}\n")
        if DONE not in said:
            raise RuntimeError(f"{scene.name} said {said!r}")
        if not (examples := json.loads(findings)["examples"]):
            yield scene.name, checking, chatting, "", 0
            continue
        # The model only ever says DONE, so most replays fail, each after one call a turn.
        evaluating, report = run(scene, "eval", "--json")
        results = json.loads(report)["results"]
        if len(results) < examples or any(result.get("error") for result in results):
            raise RuntimeError(f"{scene.name} was not replayed in full: {[result.get('error') for result in results]}")
        yield scene.name, checking, chatting, evaluating, len(results)


def console(stage):
    yield "Agent", "Start to first view, ms", "Load the agent's view, ms", "A turn, ms", "List a tool's actions, ms"
    tools = {"google-apparel": "search-products", "A 1.8 MB OpenAPI document": "Api"}
    for scene in _scenes(stage):
        started = time.perf_counter()
        with _serving(stage, scene) as caller:
            views = [caller.ask("/console/api/agent", {}, '"playbooks"')]
            starting = (time.perf_counter() - started) * 1000
            views += [caller.ask("/console/api/agent", {}, '"playbooks"') for _ in range(10)]
            turns = [_console_turn(stage, caller, scene.turns[0]) for _ in range(11)]
            tool = {"tool": tools.get(scene.name, "Pets")}
            listings = [caller.ask("/console/api/actions", tool, '"name"') for _ in range(3)]
        yield scene.name, starting, median(views), median(turns), median(listings)


def _console_turn(stage, caller, turn):
    body = {"conversation": uuid.uuid4().hex, "query_input": turn.query_input, "params": {}}
    with stage.model.following(turn):
        return caller.ask("/console/api/turn", body, turn.expected)


@contextmanager
def _serving(stage, scene):
    port = free_port()
    command, environment = [COMMAND, "serve", "--port", str(port)], stage.environment(scene)
    with subprocess.Popen(command, env=environment, cwd=stage.folder, stdout=subprocess.DEVNULL) as process:
        try:
            yield Caller(port, stage.model)
        finally:
            process.kill()
