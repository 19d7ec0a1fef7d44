"""The default sandbox: Monty, an interpreter with no access to the host, in a new process for each run."""

import asyncio
import tempfile
import time
from importlib import import_module
from itertools import islice
from pathlib import Path

from agent_runtime.ports import File

from .sandbox import (
    MAX_FILE_BYTES,
    MAX_FILES,
    MAX_OUTPUT_BYTES,
    OUT_OF_TIME,
    TOO_MANY_FILES,
    TOO_MUCH_OUTPUT,
    Run,
    SandboxUnavailable,
    output_file,
)

MAX_SECONDS = 5.0
MAX_MEMORY_BYTES = 64 * 2**20
MAX_RUNNING = 2
_CHART_SUFFIX = ".chart.json"
# A chart leaves the sandbox as a description in a file, so the limit on files bounds it too.
_PRELUDE = """
def chart(kind, series, labels=(), title="", x_title="", y_title=""):
    import decimal, json, os
    if not isinstance(series, dict) or any(isinstance(one, (int, float, decimal.Decimal)) for one in series.values()):
        series = {"": series}
    keys = list({key: 0 for values in series.values() if isinstance(values, dict) for key in values})
    described = dict(kind=kind, title=title or "", x_title=x_title or "", y_title=y_title or "")
    described["labels"] = [str(label) for label in keys or labels or ()]
    described["series"] = {
        str(name): [values.get(key) for key in keys] if isinstance(values, dict) else list(values)
        for name, values in series.items()
    }
    number = 1 + len([name for name in os.listdir(".") if name.endswith(".chart.json")])
    with open(f"chart-{number}.chart.json", "w") as file:
        file.write(json.dumps(described, default=float))
"""


class EmbeddedSandbox:
    guide = f"""\
The interpreter runs a subset of Python, for at most {MAX_SECONDS:.0f} seconds.
Its only modules are math, statistics, decimal, random, json, csv, re, datetime, collections, itertools, functools, \
bisect, dataclasses, base64, hashlib and unicodedata.
There is no numpy, pandas, sympy, matplotlib, io, string or fractions, and no yield, del, super() or @property.
Nor is there sys.exit, OrderedDict, statistics.linear_regression, print(file=), a function as re.sub's replacement, \
or a subclass of a built-in. A generator expression is built whole, so use a for loop over millions of items.
Solve equations by formula or numerically. Give csv.reader a list of lines.
To draw, call the built-in chart(kind, series, labels=[], title="", x_title="", y_title=""):
chart("bar", {{"Sales": [3, 5]}}, labels=["May", "June"], title="Sales")
The kinds bar, stacked_bar, horizontal_bar, line and pie take one number for each label. scatter and curve take \
(x, y) pairs and no labels: chart("curve", {{"y = 2x": [(0, 0), (1, 2)]}})"""

    def __init__(self) -> None:
        self._running = asyncio.Semaphore(MAX_RUNNING)

    async def run(self, code: str, deadline: float) -> Run:
        try:
            async with asyncio.timeout(deadline - time.monotonic()), self._running:
                with tempfile.TemporaryDirectory(prefix="agent-runtime-") as folder:
                    run = await _execute(code, folder)
                    return run if run.error else await asyncio.to_thread(_with_files, run, Path(folder))
        except TimeoutError:
            return Run(error=OUT_OF_TIME)
        except OSError as error:
            raise SandboxUnavailable(f"The sandbox cannot start: {error}") from None


async def _execute(code: str, folder: str) -> Run:
    await asyncio.to_thread(import_module, "pydantic_monty")
    import pydantic_monty as monty

    printed = monty.CollectString(MAX_OUTPUT_BYTES)
    limits = monty.ResourceLimits(
        max_feed_duration_secs=MAX_SECONDS, max_memory=MAX_MEMORY_BYTES, max_suspensions=20_000
    )
    mount = monty.MountDir(host_path=folder, virtual_path="/files", mode="read-write", write_bytes_limit=MAX_FILE_BYTES)
    try:
        with mount:
            async with (
                # The limit in `limits` leaves out the time that file operations take.
                asyncio.timeout(MAX_SECONDS + 2),
                monty.AsyncMonty(min_processes=0, max_processes=1) as pool,
                pool.checkout(limits=limits, os_policy={"sleep": "zero"}) as session,
            ):
                await session.feed_run(_PRELUDE)
                await session.feed_run(code, print_callback=printed, mount=mount, cwd="/files")
    except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
        flooded = isinstance(error.exception(), MemoryError) and str(MAX_OUTPUT_BYTES) in str(error).split()
        return Run(printed.output, TOO_MUCH_OUTPUT if flooded else error.display())
    except monty.MontyError as error:
        return Run(printed.output, f"The sandbox stopped the code: {error}")
    return Run(printed.output)


def _with_files(run: Run, folder: Path) -> Run:
    paths = sorted(islice((path for path in folder.rglob("*") if path.is_file()), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        return Run(run.printed, TOO_MANY_FILES)
    try:
        return Run(run.printed, files=[_file(path, folder) for path in paths])
    except ValueError as error:
        return Run(run.printed, f"ValueError in chart(): {error}")


def _file(path: Path, folder: Path) -> File:
    name = "_".join(path.relative_to(folder).parts)
    if not name.endswith(_CHART_SUFFIX):
        return output_file(name, path.read_bytes())
    from .charts import draw

    return output_file(f"{name.removesuffix(_CHART_SUFFIX)}.svg", draw(path.read_bytes()), "image/svg+xml")
