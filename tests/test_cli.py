"""The command, run as a person runs it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.agents import ROOT, shop, write_agent
from tests.support.gemini import call
from tests.support.loopback import free_port

COMMAND = str(Path(sys.executable).with_name("agent-runtime"))


@pytest.fixture
def environment(gemini):
    return os.environ | {"AGENT_MODEL": "vertex", "AGENT_MODEL_URL": gemini.url}


@pytest.fixture
def run(tmp_path, environment):
    return lambda *words, typed="": subprocess.run(
        [COMMAND, *map(str, words)], input=typed, capture_output=True, text=True, cwd=tmp_path, env=environment
    )


@pytest.fixture
def sample(run, tmp_path):
    assert run("init").returncode == 0
    overlay = tmp_path / "agent/runtime.yaml"
    overlay.write_text(overlay.read_text().replace("8081", str(free_port())))


def test_the_sample_passes_check_and_is_not_overwritten(run, sample):
    checked = run("check", "--json")
    assert checked.returncode == 0
    assert json.loads(checked.stdout).items() >= {"tools": 3, "actions": 5, "flows": 0, "problems": []}.items()
    again = run("init")
    assert (again.returncode, "already exists" in again.stderr) == (1, True)


@pytest.mark.parametrize(("tool", "severity", "status"), [("Pets", "error", 1), ("Unused", "warning", 0)])
def test_check_fails_only_for_what_is_in_use(run, tmp_path, tool, severity, status):
    files = shop("http://127.0.0.1:9") | {f"tools/{tool}/{tool}.json": {"displayName": tool, "openApiSpec": {}}}
    files.pop(f"tools/{tool}/schema.yaml", None)
    agent = write_agent(tmp_path, files)
    checked = run("check", agent)
    assert checked.returncode == status
    assert re.search(rf"{severity} tools/{tool}/{tool}.json: .*tools/{tool}/schema.yaml", checked.stdout)


def test_chat_asks_for_a_functions_result(run, sample, gemini):
    gemini.will(call("searchPets", species="cat"), "Miso [bold]\x1b[2J.", call("get_location"), "We deliver to Oslo.")
    chat = run("chat", typed='cats?\ndeliver?\nOslo\n{"city": "Oslo"}\n')
    assert chat.returncode == 0
    assert '"name": "Miso"' in chat.stdout
    assert "Miso [bold]\ufffd[2J." in chat.stdout
    assert "not a JSON object" in chat.stderr
    assert "We deliver to Oslo." in chat.stdout
    assert gemini.results == [{"output": {"city": "Oslo"}}]


def test_serve_starts_the_samples_api_too(sample, gemini, tmp_path, environment):
    gemini.will(call("placeOrder", requestBody={"petId": 3, "customer": "Sam"}), "Ordered.")
    server = subprocess.Popen(
        [COMMAND, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True, cwd=tmp_path, env=environment
    )
    try:
        url = re.search(r"http://127.0.0.1:\d+", server.stdout.readline())[0]
        response = httpx.post(url, json={"session": "s", "text": "Miso, please"}, timeout=60, trust_env=False)
    finally:
        server.terminate()
        server.communicate()
    assert response.json()["queryResult"]["responseMessages"] == [{"text": {"text": ["Ordered."]}}]
    assert gemini.results == [{"output": {"orderId": 1001, "pet": "Miso", "total": 120}}]


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ({"AGENT_MODEL": "gpt"}, "Use vertex"),
        ({"AGENT_MODEL": "openai:x"}, "AGENT_MODEL_URL"),
        ({"AGENT_STORE": "sqlite:x", "K_SERVICE": "f"}, "Unset AGENT_STORE"),
        ({"AGENT_PATH": "nowhere"}, "There is no agent at nowhere"),
    ],
)
def test_the_function_does_not_start_with_a_bad_setting(setting, said):
    started = subprocess.run(
        [sys.executable, "main.py"], capture_output=True, text=True, cwd=ROOT, env=os.environ | setting
    )
    assert started.returncode == 1
    assert said in started.stderr
    assert "Traceback" not in started.stderr


def test_an_argument_in_another_encoding_is_named(run, sample):
    chat = run("chat", "--set", os.fsdecode("name=José".encode("latin-1")), typed="hi\n")
    assert (chat.returncode, chat.stderr.split(".")[0]) == (1, "An argument is not UTF-8")


def test_tool_takes_the_model_that_a_tool_asks(run, sample):
    tried = run("tool", "FAQ", "--input", '{"query": "pay"}', "--model", "openai")
    assert (tried.returncode, "AGENT_MODEL is 'openai'" in tried.stderr) == (1, True)
