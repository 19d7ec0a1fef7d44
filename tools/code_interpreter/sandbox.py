"""The seam between Code Interpreter and what runs its code."""

import mimetypes
from collections.abc import Sequence
from dataclasses import dataclass
from posixpath import basename
from typing import Protocol

from agent_runtime.ports import File

MAX_OUTPUT_BYTES = 20_000
MAX_FILES = 10
MAX_FILE_BYTES = 4 * 2**20
TOO_MUCH_OUTPUT = f"The code printed over {MAX_OUTPUT_BYTES:,} bytes. Print a summary, and write the rest to a file."
TOO_MANY_FILES = f"The code may write {MAX_FILES} files, of {MAX_FILE_BYTES >> 20} MiB in all."
OUT_OF_TIME = "TimeoutError: the code did not finish in time."


@dataclass(frozen=True, slots=True)
class Run:
    printed: str = ""
    error: str = ""
    files: Sequence[File] = ()


class SandboxUnavailable(Exception):
    """No fault of the code's, so no repair would help."""


class Sandbox(Protocol):
    @property
    def guide(self) -> str:
        """Tells the model what its code can use."""

    async def run(self, code: str, deadline: float) -> Run:
        """Run the code in a sandbox that nothing else has used or will. Raises SandboxUnavailable."""


def output_file(name: str, content: bytes, mime_type: str | None = None) -> File:
    """Code chose the name and a client may save under it, so it is no path."""
    plain = "".join(character if character.isalnum() or character in " ._-" else "_" for character in basename(name))
    plain = plain.lstrip(". -")[-100:] or "file"
    return File(plain, mime_type or mimetypes.guess_type(plain)[0] or "application/octet-stream", content)
