"""Measures through the function. Each section yields a table's heading, then its rows."""

import asyncio
import gc
import re
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from os.path import commonprefix
from statistics import mean, median
from threading import Event

import orjson

from . import agents, scenes
from .stage import Caller

WARM_SECONDS = 1.0
COLD_STARTS = 7
MEMORY_TURNS, MEMORY_READINGS, MEMORY_CALLERS = 20_000, 5, 20
BYTES_PER_TOKEN = 4


def features(stage):
    return _timed(stage, scenes.conversations(stage))


def auth(stage):
    return _timed(stage, scenes.authentication(stage))


def sizes(stage):
    return _timed(stage, scenes.sizes(stage))


def _timed(stage, timed_scenes):
    yield "", "CPU a turn, ms", "Latency, ms", "Slowest first turn, ms", "Longest stall, ms"
    for scene in timed_scenes:
        with stage.function(scene) as (server, caller):
            with _health_checks(Caller(caller.port, stage.model)) as waits:
                first = caller.converse(scene.turns)
            cpu_before, end, runs = server.cpu_seconds(), time.monotonic() + WARM_SECONDS, []
            while time.monotonic() < end:
                runs.append(caller.converse(scene.turns))
            cpu = (server.cpu_seconds() - cpu_before) * 1000 / sum(map(len, runs))
            yield scene.name, cpu, median(map(mean, runs)), max(first), max(waits)


@contextmanager
def _health_checks(caller):
    """The milliseconds that each takes. The event loop has nothing else to do for one."""
    waits, over = [], Event()

    def keep_checking():
        while not waits or not over.wait(0.002):
            waits.append(caller.ask("/health"))

    caller.ask("/health")
    # This process's own collections would be counted as the function's stalls.
    gc.disable()
    with ThreadPoolExecutor() as pool:
        checking = pool.submit(keep_checking)
        try:
            yield waits
        finally:
            over.set()
            gc.enable()
        checking.result()


def cold(stage):
    yield "Agent", "Process start to first answer, ms", "Over the sample, ms", "Memory, MB"
    cold_scenes = [agents.sample(stage), *agents.real_agents(stage), agents.with_examples(stage, 1_000)]

    def start(scene):
        with stage.function(scene) as (server, caller):
            caller.converse(scene.turns[:1])
            return (time.perf_counter() - server.started) * 1000, server.megabytes()

    # Taking turns spreads the machine's drift over all of them.
    rounds = [list(map(start, cold_scenes)) for _ in range(COLD_STARTS)]
    medians = [list(map(median, zip(*starts, strict=True))) for starts in zip(*rounds, strict=True)]
    for scene, (took, megabytes) in zip(cold_scenes, medians, strict=True):
        yield scene.name, took, round(took - medians[0][0]), megabytes


def memory(stage):
    yield "Tool turns, each in a new session", "Memory, MB"

    async def take_turns(server):
        caller = await server.connect()
        for _ in range(MEMORY_TURNS // MEMORY_READINGS // MEMORY_CALLERS):
            await caller.turn()
        caller.close()

    async def crowd(server):
        await asyncio.gather(*(take_turns(server) for _ in range(MEMORY_CALLERS)))

    with stage.server() as server:
        for reading in range(1, MEMORY_READINGS + 1):
            asyncio.run(crowd(server))
            yield reading * MEMORY_TURNS // MEMORY_READINGS, f"{server.megabytes():.1f}"


def cost(stage):
    yield (
        *("Agent", "Model calls a turn", "Prompt tokens a turn", "Examples", "Declarations"),
        *("Repeats the previous prompt", "Repeats any earlier one"),
    )
    for scene in (agents.sample(stage), *agents.real_agents(stage)[:1], agents.with_examples(stage, 1_000)):
        prompts, session = [], uuid.uuid4().hex
        with stage.function(scene) as (_, caller):
            for turn in scene.turns:
                caller.take(turn, session)
                prompts += [request.body for request in stage.model.requests]
        size, turns = sum(map(len, prompts)), len(scene.turns)
        examples = sum(len(shot) for prompt in prompts for shot in re.findall(rb"<example>.*?</example>", prompt))
        declarations = sum(len(orjson.dumps(orjson.loads(prompt)["tools"])) for prompt in prompts)
        shared = [[_shared(old, new) for old in prompts[:at]] for at, new in enumerate(prompts) if at]
        repeated = sum(lengths[-1] for lengths in shared), sum(map(max, shared))
        shares = examples / size, declarations / size, *(part / (size - len(prompts[0])) for part in repeated)
        yield scene.name, len(prompts) / turns, size / BYTES_PER_TOKEN / turns, *(f"{share:.0%}" for share in shares)


def _shared(old, new):
    return len(commonprefix([old, new]))  # noqa: RUF071 - these are not paths
