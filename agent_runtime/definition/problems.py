"""What is wrong with an agent, file by file."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Literal

from pydantic import ValidationError

Severity = Literal["error", "warning"]
_PLAINER = {
    "model_type": "Input should be an object",
    "extra_forbidden": "Not a known key here. Check its spelling and its place, in this file or the overlay",
}


@dataclass(frozen=True, slots=True)
class Problem:
    """An error is something in use that cannot run. A warning is anything else that the author should know."""

    severity: Severity
    file: str
    message: str


class Unusable(Exception):
    """A part of the agent cannot run. The message holds the fix."""


@dataclass(frozen=True, slots=True)
class Report:
    """Collects problems about one file. Those of a part that nothing uses are only warnings."""

    problems: list[Problem] = field(default_factory=list)
    file: str = ""
    in_use: bool = True

    def about(self, file: str, *, in_use: bool = True) -> "Report":
        return Report(self.problems, file, in_use)

    def warn(self, message: str) -> None:
        self.problems.append(Problem("warning", self.file, message))

    def error(self, message: str) -> None:
        self.problems.append(Problem("error" if self.in_use else "warning", self.file, message))

    def unknown_keys(self, document: Mapping[str, object], known: Iterable[str]) -> None:
        known = set(known)
        for key in sorted(document.keys() - known):
            self.warn(f"The field {key!r} is not known and has no effect.{suggestion(key, known)}")

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Report a broken part, and go on with the next."""
        try:
            yield
        except (Unusable, ValidationError) as error:
            self.error(explain(error))


def explain(error: Exception) -> str:
    """Names each field at fault. It never quotes a value, which may be a secret."""
    if not isinstance(error, ValidationError):
        return str(error)
    faults = []
    for fault in error.errors()[:5]:
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
        message = _PLAINER.get(fault["type"], fault["msg"])
        faults.append(": ".join(filter(None, (path, message.removeprefix("Value error, ")))))
    return "; ".join(faults)


def suggestion(name: str, known: Iterable[str]) -> str:
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""
