"""CPU time of the local data store, on generated documents.

python -m benchmarks.features.documents [COUNT...]
"""

import asyncio
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from agent_runtime.authoring.indexes import save_indexes
from agent_runtime.bootstrap import build_services
from agent_runtime.ports import CallContext
from agent_runtime.settings import Settings
from agent_runtime.toolbox import Services, Toolbox
from tools import find_kind

AGENT = {
    "agent.yaml": "startPlaybook: Help",
    "playbooks/Help.yaml": "goal: Answer with ${TOOL:FAQ}.",
    "tools/FAQ.yaml": "dataStoreSpec: {}",
    "runtime.yaml": "tools: {FAQ: {documents: faq}}",
}
QUERIES = 300
chance = random.Random(1)  # noqa: S311 - seeded test data
VOCABULARY = ["".join(chance.choices("bcdfghklmnprstaeiou", k=7)) for _ in range(30_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))


def words(count: int) -> str:
    return " ".join(chance.choices(VOCABULARY, cum_weights=ZIPF, k=count))


def write_agent(root: Path, count: int) -> None:
    documents = {}
    for number in range(count):
        fields = f"team: t{number % 20}\nprice: {number}"
        documents[f"faq/{number // 500}/{number}.md"] = f"---\n{fields}\n---\n# {words(5)}\n{words(150)}"
    for name, text in (AGENT | documents).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


async def search(toolbox: Toolbox, condition: str = "") -> float:
    arguments, started = {"query": words(6), "filter": condition}, time.process_time()
    result = await toolbox.run("FAQ", "FAQ", arguments, CallContext("", "", "en", time.monotonic() + 600))
    assert result.error is None, result.error
    return (time.process_time() - started) * 1000


async def measure(services: Services, count: int, cache: Path) -> None:
    started = time.process_time()
    list(save_indexes(services, find_kind))
    print(f"{count:,} documents\n  indexing: {time.process_time() - started:.1f} s")
    shutil.rmtree(cache)
    toolbox = Toolbox(find_kind, services)
    print(f"  a new instance's first search: {await search(toolbox):.0f} ms")
    for label, condition in (("search", ""), ("search with a filter", 'NOT team: ANY("t1") AND price >= {}')):
        times = sorted([await search(toolbox, condition.format(number)) for number in range(QUERIES)])
        print(f"  {label}: median {statistics.median(times):.1f} ms, 99th percentile {times[-QUERIES // 100]:.1f} ms")


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or ["10000"]):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"
            write_agent(agent := Path(folder, "agent"), size)
            settings = Settings.load(agent_path=agent, agent_model="vertex")
            asyncio.run(measure(build_services(settings), size, Path(folder, "cache")))
