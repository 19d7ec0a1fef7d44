"""`make bench`: the product beside its peers, in one run. Name contenders to run only those."""

import asyncio
import sys
import time
import uuid
from statistics import median

import uvloop

from .fakes import SLOW_MODEL_SECONDS
from .rig import PRODUCT, Rig

PEERS = ("adk", "langgraph", "pydantic_ai")
ROUNDS = 3
# Each measure, with the advantage over the best peer that is its goal. A negative goal marks "more is better".
MEASURES = {
    "CPU a tool turn, ms": 5,
    "Turns a second, 32 at once": -5,
    "Latency at turn 50, ms": 10,
    "Process start to first answer, ms": 2,
    "Memory, MB": 1,
    "Latency p50, ms": None,
    "Messages sent to the model at turn 50": None,
    "Firestore calls a turn": None,
    "Firestore calls a turn with a write": None,
    "p50 of 80 at once, 1,000 ms in the model": None,
}


async def for_seconds(seconds, server, callers):
    """Each caller takes turns in new sessions until the time is up. Returns their latencies."""
    connections = [await server.connect() for _ in range(callers)]
    latencies, end = [], time.perf_counter() + seconds

    async def keep_calling(caller, head_start):
        await asyncio.sleep(head_start)
        while time.perf_counter() < end:
            latencies.append(await caller.turn())
        caller.close()

    # Real callers do not arrive in lockstep.
    spread = 2 * SLOW_MODEL_SECONDS if callers > 32 else 0
    await asyncio.gather(*(keep_calling(caller, spread * at / callers) for at, caller in enumerate(connections)))
    return latencies


async def cold_start(rig, name):
    with rig.server(name) as server:
        await (await server.connect()).turn()
        return (time.perf_counter() - server.started) * 1000


async def measure(rig, name):
    rig.empty_store()
    cold = median([await cold_start(rig, name) for _ in range(3)])
    with rig.server(name) as server:
        await (await server.connect()).turn()
        await for_seconds(2, server, 4)
        cpu_before, latencies = server.cpu_seconds(), await for_seconds(4, server, 1)
        cpu = (server.cpu_seconds() - cpu_before) * 1000 / len(latencies)

        started = time.perf_counter()
        throughput = len(await for_seconds(5, server, 32)) / (time.perf_counter() - started)
        memory = server.megabytes()

        caller, late = await server.connect(), []
        for session in (uuid.uuid4().hex, uuid.uuid4().hex):
            late += [await caller.turn(session) for _ in range(52)][47:]
        messages = rig.counts()["messages"]

    with rig.server(name, FIRESTORE_EMULATOR_HOST=rig.addresses["counted_firestore"]) as server:
        caller, session, calls = await server.connect(), uuid.uuid4().hex, []
        for text in ("Hello, about pet 7.", "Tell me about pet 7.", "Delete pet 7."):
            await caller.turn(session, text)
            calls.append(rig.counts()["firestore"])

    with rig.server(name, AGENT_MODEL_URL=f"http://{rig.addresses['slow_model']}") as server:
        await (await server.connect()).turn()
        crowded = median(await for_seconds(6, server, 80))
    return cpu, throughput, median(late), cold, memory, median(latencies), messages, *calls[1:], crowded


def report(results):
    print(f"| Measure | {' | '.join(results)} | Against the best peer | Goal |")
    print("|---" * (len(results) + 3) + "|")
    for row, (title, goal) in enumerate(MEASURES.items()):
        values = {name: median(measured[row] for measured in rounds) for name, rounds in results.items()}
        peers, verdict = [value for name, value in values.items() if name != PRODUCT], " | "
        if goal and peers and PRODUCT in values:
            advantage = min(peers) / values[PRODUCT] if goal > 0 else values[PRODUCT] / max(peers)
            verdict = f"{advantage:.1f}x | {abs(goal)}x, {'met' if advantage >= abs(goal) else 'missed'}"
        cells = (
            f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.1f}" for value in values.values()
        )
        print(f"| {title} | {' | '.join(cells)} | {verdict} |")


async def main(names):
    results = {name: [] for name in names}
    with Rig() as rig:
        # Warms the emulator's JIT, and writes each contender's bytecode.
        with rig.server() as server:
            await for_seconds(40, server, 16)
        for name in names:
            await cold_start(rig, name)
        # Taking turns spreads the machine's drift over all of them.
        for number in range(1, ROUNDS + 1):
            for name in names:
                print(f"Round {number} of {ROUNDS}: {name}", file=sys.stderr)
                results[name].append(await measure(rig, name))
    report(results)


uvloop.run(main(sys.argv[1:] or (PRODUCT, *PEERS)))
