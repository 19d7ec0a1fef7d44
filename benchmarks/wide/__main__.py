"""`python -m benchmarks.wide [SECTION...]` prints one Markdown table a section."""

import sys

from . import agents
from .authoring import cli, console
from .function import auth, cold, cost, features, memory, sizes
from .stage import Stage

# Memory comes first, since its turns warm the emulator's JIT for the rest.
SECTIONS = {section.__name__: section for section in (memory, features, auth, sizes, cold, cli, console, cost)}


def cell(value):
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if isinstance(value, int) or value >= 20 else f"{value:.1f}"


def main(names):
    if unknown := set(names) - SECTIONS.keys():
        sys.exit(f"There is no section {min(unknown)!r}. Choose from {', '.join(SECTIONS)}.")
    with Stage() as stage:
        # Writes the bytecode.
        with stage.function(sample := agents.sample(stage)) as (_, caller):
            caller.converse(sample.turns)
        for name in names:
            print(f"\n## {name}\n")
            for number, row in enumerate(SECTIONS[name](stage)):
                print(f"| {' | '.join(map(cell, row))} |", flush=True)
                if number == 0:
                    print("|---" * len(row) + "|")


main(sys.argv[1:] or SECTIONS)
