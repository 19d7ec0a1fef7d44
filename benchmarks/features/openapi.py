"""CPU time to load an OpenAPI document, to declare its operations, and to prepare one call.

python -m benchmarks.features.openapi DOCUMENT...
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

from agent_runtime.definition.problems import Report
from agent_runtime.ports import CallContext
from agent_runtime.prompts.schemas import Signature
from tools.openapi.document import Document
from tools.openapi.inputs import Inputs
from tools.openapi.operation import Operation
from tools.openapi.request import build_request

ORDER = b"""
paths:
  /shops/{shop}/orders:
    post:
      parameters: [{name: notify, in: query, schema: {type: boolean, default: true}}]
      requestBody:
        content:
          application/json:
            schema:
              properties:
                user: {type: string, x-agent-input-parameter: user}
                lines: {type: array, items: {properties: {sku: {type: string}, count: {type: integer}}}}
"""


def milliseconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The best of five."""
    times = []
    for _ in range(5):
        started = time.process_time()
        for _ in range(repeats):
            work()
        times.append((time.process_time() - started) * 1000 / repeats)
    return min(times)


def load(content: bytes) -> list[Operation]:
    document = Document(content, Report())
    return [document.operation(entry, ()) for entry in document.entries()]


def time_document(path: Path) -> None:
    content = path.read_bytes()
    operations = load(content)
    loading = milliseconds(lambda: load(content))
    declaring = milliseconds(lambda: [Signature(operation.input_schema).declared() for operation in operations])
    size = f"{len(content) / 1000:,.0f} kB, {len(operations)} operations"
    print(f"{path.name} ({size}): load {loading:.1f} ms, declare {declaring:.1f} ms")


def time_call(lines: int) -> None:
    [operation] = load(ORDER)
    signature, inputs = Signature(operation.input_schema), Inputs(operation)
    context = CallContext("", "s", "en", 0, {"user": "ann"})
    called = {"shop": "north", "requestBody": {"lines": [{"sku": "B7", "count": 2.0}] * lines}}
    cost = milliseconds(
        lambda: build_request(operation, "http://127.0.0.1", inputs.sent(signature.read(called), context)), 200
    )
    print(f"An order of {lines} lines: validate, fill and build the request {cost:.2f} ms")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        time_document(Path(argument))
    time_call(2)
    time_call(20)
