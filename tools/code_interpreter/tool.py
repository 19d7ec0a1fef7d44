"""Write the code, run it, and repair it once."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress

from agent_runtime.errors import ApiError
from agent_runtime.ports import Action, CallContext, Effect, JsonObject, ToolResult
from agent_runtime.toolbox import Services

from ..writing import write
from .sandbox import (
    MAX_FILE_BYTES,
    MAX_FILES,
    MAX_OUTPUT_BYTES,
    TOO_MANY_FILES,
    TOO_MUCH_OUTPUT,
    Run,
    Sandbox,
    SandboxUnavailable,
)

_ERROR_CHARACTERS = 2000
_ACTION = Action(
    "generate_and_execute",
    "Writes and runs Python, for calculations, equations, data analysis, text processing and charts. "
    "The files that it makes are sent to the user for you.",
    {
        "type": "object",
        "required": ["query"],
        "properties": {
            "query": {
                "type": "string",
                "minLength": 1,
                "description": "The task in plain words, with all the data that it needs. The tool sees nothing else.",
            }
        },
    },
    Effect.READ,
)
_INSTRUCTIONS = """\
Write one complete Python program that does the task, and give it as `code`.
Put the task's data in the program, since it has no input files, no stdin and no network.
Print the result, briefly. Files written to the current directory are sent to the user.
"""
_REPAIR = "{task}\n\nThis program failed:\n{code}\n\nIts error:\n{error}\n\nWrite the whole program again, corrected."


class CodeInterpreter:
    actions: Sequence[Action] = (_ACTION,)

    def __init__(self, services: Services, sandbox: Sandbox) -> None:
        self._services, self._sandbox = services, sandbox

    async def run(self, action: str, arguments: JsonObject, context: CallContext) -> ToolResult:
        task = arguments["query"]
        try:
            code, run = await self._attempt(task, context)
        except (ApiError, SandboxUnavailable) as error:
            return ToolResult(error=f"No code was run. {error}")
        if run.error:
            with suppress(ApiError, SandboxUnavailable):
                code, run = await self._attempt(_REPAIR.format(task=task, code=code, error=run.error), context)
        output = {
            "generated_code": code,
            "execution_result": run.printed.rstrip(),
            "execution_error": run.error,
            "output_files": [{"name": file.name, "mime_type": file.mime_type} for file in run.files],
        }
        return ToolResult(output, files=run.files)

    async def _attempt(self, task: str, context: CallContext) -> tuple[str, Run]:
        code = await write(self._services, context, "code", _INSTRUCTIONS + self._sandbox.guide, task)
        if fenced := re.fullmatch(r"```\w*\n(.*?)\s*```", code, re.DOTALL):
            code = fenced[1]
        if not code:
            return code, Run(error="The program is empty.")
        return code, _within_limits(await self._sandbox.run(_printing_last_value(code), context.deadline))


def _printing_last_value(code: str) -> str:
    """As in a notebook. Printing it keeps a huge value inside the sandbox, under the limit on output."""
    try:
        last = ast.parse(code).body[-1]
    except (SyntaxError, ValueError, RecursionError, MemoryError, IndexError):
        # The sandbox says what is wrong, and may know newer syntax.
        return f"{code}\nNone"
    if not isinstance(last, ast.Expr):
        return code
    lines = code.encode().splitlines(keepends=True)
    start = sum(map(len, lines[: last.lineno - 1])) + last.col_offset
    named = code.encode()[:start] + b"_ = " + code.encode()[start:]
    return f"{named.decode()}\nif _ is not None: print(_)"


def _within_limits(run: Run) -> Run:
    error = run.error
    if len(run.printed.encode()) > MAX_OUTPUT_BYTES:
        error = error or TOO_MUCH_OUTPUT
    if len(run.files) > MAX_FILES or sum(len(file.content) for file in run.files) > MAX_FILE_BYTES:
        error = error or TOO_MANY_FILES
    if len(error) > _ERROR_CHARACTERS:
        error = f"{error[: _ERROR_CHARACTERS // 2]}\n[…]\n{error[-_ERROR_CHARACTERS // 2 :]}"
    return Run(run.printed[:_ERROR_CHARACTERS], error) if error else run
