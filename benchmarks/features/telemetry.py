"""CPU time to report one turn: `python benchmarks/features/telemetry.py`."""

import os
import statistics
import time
from contextlib import redirect_stdout
from pathlib import Path

from agent_runtime.api.telemetry import Telemetry
from agent_runtime.definition.actions import ToolUse
from agent_runtime.engine.inputs import SessionName, TextInput, TurnRequest
from agent_runtime.ports import Usage
from agent_runtime.sessions.results import TurnResult
from agent_runtime.sessions.trace import ModelCall, Place, Traced
from agent_runtime.settings import Settings

TURNS, ROUNDS = 2_000, 9
HEADERS = {"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}


def microseconds(steps: int) -> float:
    telemetry, now = Telemetry("Shop", Settings.load(google_cloud_project="shop")), time.time()
    request = TurnRequest(SessionName("projects/p/locations/l/agents/a", "s"), TextInput("Any dogs?"))
    actions = (ModelCall("gemini", Usage(1000, 50)), ToolUse("Pets", "searchPets", {}, status=200))
    trace = [Traced(Place("playbook", "1", "Shop"), actions[step % 2], now, now + 0.5) for step in range(steps)]
    result, rounds = TurnResult("id", trace=trace), []
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        for _ in range(ROUNDS):
            started = time.process_time()
            for _ in range(TURNS):
                telemetry.report(request, HEADERS, now, result)
            rounds.append((time.process_time() - started) / TURNS * 1e6)
    return statistics.median(rounds)


if __name__ == "__main__":
    for count in (3, 30):
        print(f"{count} steps: {microseconds(count):.0f} µs")
