"""No write is sent twice, no acknowledged turn is lost, no session sticks, and Gemini takes every history."""

import asyncio
import os
from collections import Counter

import pytest

from agent_runtime.definition.loader import load_agent
from agent_runtime.turns.attempt import Attempt
from tests.protocol.simulation import AGENT, Clock, Schedule, Simulation
from tests.support.agents import write_agent

SEEDS = range(int(os.environ.get("SIMULATION_SEEDS", "1000")))


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    agent, clock = load_agent(write_agent(tmp_path, AGENT)), Clock()

    def run(schedule):
        simulation, clock.now = Simulation(agent, schedule), Clock.now
        with monkeypatch.context() as patch, asyncio.Runner(loop_factory=clock.loop) as runner:
            patch.setattr("time.time", clock)
            patch.setattr("time.monotonic", clock)
            runner.run(simulation.play())
        return simulation

    return run


def stormy(seed):
    return Schedule(seed, fault_rate=(0.01, 0.03, 0.08)[seed % 3], races=seed % 5 > 0)


def test_random_faults_races_and_resends(simulate):
    events = Counter()
    for seed in SEEDS:
        simulation = simulate(stormy(seed))
        assert not list(simulation.violations()), f"seed {seed}"
        events += simulation.world.events + Counter(action for action, *_ in simulation.world.sent)
    for exercised in (
        "crash",
        "stall",
        "acknowledgement lost",
        "save lands late",
        "tool times out",
        "ABORTED",
        "refund",
    ):
        assert events[exercised] > len(SEEDS) / 50


@pytest.mark.parametrize("seed", range(4))
def test_a_crash_before_and_after_every_store_write_and_tool_send(simulate, seed):
    for opportunity in range(simulate(Schedule(seed)).world.opportunities):
        assert not list(simulate(Schedule(seed, crash_at=opportunity)).violations()), f"at {opportunity}"


def test_the_simulation_notices_when_the_checkpoint_is_taken_out(simulate, monkeypatch):
    monkeypatch.setattr(Attempt, "_checkpoint", lambda self, release=False: asyncio.sleep(0))
    assert any("times" in found for seed in range(20) for found in simulate(stormy(seed)).violations())
