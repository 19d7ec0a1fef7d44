"""Chooses what to replay, and replays it."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from pydantic import ValidationError

from ...definition.agent import Agent
from ...definition.examples import Example
from ...definition.problems import Unusable, explain
from ...definition.shapes import Index
from ...engine.playbooks import Playbooks
from ...errors import ApiError, NotFound
from ..examples.editing import examples_folder
from ..examples.rehearsal import Rehearsal
from ..workbench import Workbench
from .examples import replay_example
from .offline import Offline
from .scores import Outcome
from .test_cases import case_files, case_name, replay_case

TEST_CASES = "Test cases"
AT_ONCE = 4


@dataclass(frozen=True, slots=True)
class _Job:
    outcome: Outcome
    replay: Callable[[Outcome], Awaitable[None]]


class Evaluation:
    def __init__(self, bench: Workbench, only: str = "", *, with_examples: bool = True) -> None:
        """`only` keeps those whose name, playbook or file holds that text."""
        self._bench = bench
        self._agent = bench.agent if with_examples else _without_examples(bench.agent)
        self._jobs = [job for job in self._all_jobs(bench.agent) if _matches(job.outcome, only)]
        if not self._jobs:
            raise NotFound(
                f"No example or test case matches {only!r}." if only else "The agent has no examples or test cases."
            )

    def __len__(self) -> int:
        return len(self._jobs)

    async def outcomes(self) -> AsyncIterator[Outcome]:
        """In order. The embedded model answers one prompt at a time, and other models several."""
        slots = asyncio.Semaphore(1 if self._bench.settings.model[0] == "local" else AT_ONCE)
        running = [asyncio.create_task(_run(job, slots)) for job in self._jobs]
        try:
            for task in running:
                yield self._bench.without_secrets(await task)
        finally:
            for task in running:
                task.cancel()

    def _all_jobs(self, agent: Agent) -> Iterator[_Job]:
        examples = [(playbook, example) for playbook in agent.playbooks.values() for example in playbook.examples]
        offline = Offline(self._bench, self._agent)
        offered = offline.runtime.toolbox.actions
        driver = Playbooks(self._agent, offered)

        async def replay(playbook: str, example: Example, outcome: Outcome) -> None:
            rehearsal = Rehearsal(self._bench, driver, self._agent.playbooks[playbook], example)
            await replay_example(rehearsal, example, offered, outcome)

        for playbook, example in examples:
            yield _Job(Outcome(example.name, example.file, playbook.name), partial(replay, playbook.name, example))
        loaded = {example.file for _, example in examples}
        for playbook in agent.playbooks.values():
            for file in agent.files.documents(examples_folder(agent, playbook)):
                if file not in loaded:
                    yield _Job(Outcome(case_name(agent, file), file, playbook.name), _unreadable)
        for file in case_files(agent):
            yield _Job(Outcome(case_name(agent, file), file, TEST_CASES), partial(replay_case, offline))


def _without_examples(agent: Agent) -> Agent:
    return replace(agent, playbooks=Index(replace(playbook, examples=()) for playbook in agent.playbooks.values()))


async def _unreadable(outcome: Outcome) -> None:
    raise Unusable("The example does not load. `agent-runtime check` says why.")


def _matches(outcome: Outcome, text: str) -> bool:
    return any(text.casefold() in part.casefold() for part in (outcome.name, outcome.group, outcome.file))


async def _run(job: _Job, slots: asyncio.Semaphore) -> Outcome:
    async with slots:
        started = time.monotonic()
        try:
            await job.replay(job.outcome)
        except (ApiError, Unusable, ValidationError) as error:
            job.outcome.error = explain(error)
        job.outcome.seconds = time.monotonic() - started
    return job.outcome
