"""What a server works out before it listens is not worked out again during a turn."""

import asyncio

import pytest

from agent_runtime.engine.expressions import grammar
from agent_runtime.prompts import lexical, playbook
from tests.support.flows import agent, page, route


def too_late(*_):
    pytest.fail("worked out during a turn")


@pytest.fixture
def client(serve):
    examples = {
        f"playbooks/Shop/examples/{n}.json": {"actions": [{"user": f"order {n}"}, {"agent": f"Number {n}. " * 30}]}
        for n in range(100)
    }
    return serve({"agent.json": {"startPlaybook": "Shop"}, "playbooks/Shop/Shop.json": {"goal": "Sell."}} | examples)


def test_examples_that_were_not_indexed_ahead_are_indexed_off_the_event_loop(client, gemini, monkeypatch):
    index = lexical.LexicalIndex

    def off_the_loop(texts):
        with pytest.raises(RuntimeError, match="no running event loop"):
            asyncio.get_running_loop()
        return index(texts)

    monkeypatch.setattr(lexical, "LexicalIndex", off_the_loop)
    gemini.will("Here.")
    assert client.say("order 97").texts == ["Here."]
    assert "Number 97." in str(gemini.prompts[0])


def test_examples_are_indexed_ahead(client, gemini, monkeypatch):
    client.runtime.prepare()
    monkeypatch.setattr(playbook, "shot", too_late)
    monkeypatch.setattr(lexical, "LexicalIndex", too_late)
    gemini.will("Here.")
    assert client.say("order 97").texts == ["Here."]
    assert "Number 97." in str(gemini.prompts[0])
    assert "Number 96." not in str(gemini.prompts[0])


def test_expressions_are_parsed_ahead_and_a_bad_one_stops_nothing_else(serve, monkeypatch):
    start = page(route("$sys.func.ADD(40, 2) ahead", event="go"), route("$sys.func.NO_SUCH(1)", event="other"))
    client = serve(agent(start))
    client.runtime.prepare()
    monkeypatch.setattr(grammar, "parse", too_late)
    assert client.send({"event": {"event": "go"}}).texts == ["42 ahead"]
