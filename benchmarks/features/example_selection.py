"""How fast and how well examples are chosen. Give it the folder or zip of an agent that has examples.

python -m benchmarks.features.example_selection AGENT
"""

import random
import statistics
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from agent_runtime.bootstrap import build_services
from agent_runtime.definition.actions import UserUtterance
from agent_runtime.definition.examples import Example
from agent_runtime.ports import Message
from agent_runtime.prompts.budget import tokens
from agent_runtime.prompts.catalog import Catalog
from agent_runtime.prompts.playbook import DEFAULT_DYNAMIC_TOKENS, DEFAULT_INPUT_TOKENS
from agent_runtime.prompts.selection import Selector
from agent_runtime.prompts.shots import shot
from agent_runtime.settings import Settings
from agent_runtime.toolbox import Toolbox
from tools import find_kind


def choose(selector: Selector, ranking: Sequence[int]) -> list[int]:
    return selector.choose(ranking, "en", DEFAULT_INPUT_TOKENS, DEFAULT_DYNAMIC_TOKENS)


def user_lines(example: Example) -> list[tuple[int, str]]:
    return [(at, said.text) for at, said in enumerate(example.actions) if isinstance(said, UserUtterance) and said.text]


def quality(examples: list[Example], sizes: list[int]) -> None:
    """All examples form one pool. Each is asked for by its last user line, unless that line opens it."""
    cases = [
        (own, *lines[-1]) for own, example in enumerate(examples) if (lines := user_lines(example)) and lines[-1][0]
    ]
    chance, whole = random.Random(0), Selector(examples, sizes, ("en",))  # noqa: S311
    rankings: dict[str, list[tuple[int, list[int]]]] = {"by the line": [], "line held out": [], "at random": []}
    for own, at, line in cases:
        actions = examples[own].actions
        without = [
            *examples[:own],
            replace(examples[own], actions=actions[:at] + actions[at + 1 :]),
            *examples[own + 1 :],
        ]
        rankings["by the line"].append((own, whole.rank([Message("user", line)])))
        rankings["line held out"].append((own, Selector(without, sizes, ("en",)).rank([Message("user", line)])))
        rankings["at random"] += [(own, chance.sample(range(len(examples)), len(examples))) for _ in range(500)]
    print(f"{len(cases)} lines, among {len(examples)} examples")
    for name, found in rankings.items():
        first = statistics.mean(ranking[:1] == [own] for own, ranking in found)
        chosen = statistics.mean(own in choose(whole, ranking) for own, ranking in found)
        print(f"  {name:14} ranked first {first:4.0%}   in the prompt {chosen:4.0%}")


def speed(examples: list[Example], sizes: list[int], count: int) -> None:
    """Each example is a random draw of the agent's real actions, and each query is four of its real lines."""
    chance = random.Random(0)  # noqa: S311
    actions = [action for example in examples for action in example.actions]
    many = [replace(chance.choice(examples), actions=tuple(chance.sample(actions, 8))) for _ in range(count)]
    lines = [Message("user", action.text) for action in actions if action.kind in ("user", "agent")]
    selector, started = Selector(many, chance.choices(sizes, k=count), ("en",)), time.process_time()
    selector.rank([])
    indexing, times = time.process_time() - started, []
    for _ in range(500):
        history, started = chance.sample(lines, 4), time.process_time()
        choose(selector, selector.rank(history))
        times.append(1000 * (time.process_time() - started))
    median, slow = statistics.median(times), statistics.quantiles(times, n=100)[-1]
    print(f"{count:6,} examples: {median:.2f} ms of CPU a turn, {slow:.2f} at p99; {indexing * 1000:.0f} ms to index")


def main() -> None:
    services = build_services(Settings.load(agent_path=Path(sys.argv[1]), agent_model="vertex"))
    agent, actions = services.agent, Toolbox(find_kind, services).actions
    examples, sizes = [], []
    for playbook in agent.playbooks.values():
        catalog = Catalog(playbook, agent, actions)
        examples += [replace(example, strategy="DEFAULT") for example in playbook.examples]
        sizes += [tokens(shot(example, catalog).text) for example in playbook.examples]
    quality(examples, sizes)
    for count in (100, 1_000, 10_000):
        speed(examples, sizes, count)


if __name__ == "__main__":
    main()
