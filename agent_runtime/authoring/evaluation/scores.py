"""What a replay is scored on, and how what happened is compared with what was recorded."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, get_args

import orjson

from ...definition.actions import AgentUtterance, ConversationAction, EventRaised, Handover, ToolUse, UserUtterance
from ...ports import Json, JsonObject
from ..examples.rehearsal import Called

Aspect = Literal["tools", "arguments", "transitions", "state"]
ASPECTS: tuple[Aspect, ...] = get_args(Aspect)
Verdict = Literal["passed", "failed", "skipped"]
_LONGEST_VALUE = 200


@dataclass(frozen=True, slots=True)
class Check:
    aspect: Aspect
    # Where it was made, such as "turn 2 (I'll take it)".
    where: str
    passed: bool
    expected: str
    actual: str


@dataclass(frozen=True, slots=True)
class Exchange:
    """One turn, line by line: as recorded, and as replayed."""

    heard: str
    recorded: list[str]
    replayed: list[str]


@dataclass(slots=True)
class Outcome:
    name: str
    file: str
    # The example's playbook, or "Test cases".
    group: str
    checks: list[Check] = field(default_factory=list)
    exchanges: list[Exchange] = field(default_factory=list)
    # Why it could not be replayed to its end.
    error: str | None = None
    seconds: float = 0.0

    @property
    def verdict(self) -> Verdict:
        """One that records nothing to compare is skipped, rather than passed."""
        if self.error or self.differences:
            return "failed"
        return "passed" if self.checks else "skipped"

    @property
    def differences(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    def expect(self, aspect: Aspect, where: str, expected: str, actual: str) -> None:
        self.checks.append(Check(aspect, where, expected == actual, expected, actual))

    def expect_values(self, aspect: Aspect, where: str, expected: JsonObject, actual: JsonObject) -> None:
        differing = list(differences(expected, actual))
        sides = ("; ".join(f"{row[0]} = {_shown(row[side])}" for row in differing) for side in (1, 2))
        self.checks.append(Check(aspect, where, not differing, *sides))


def label(call: Called) -> str:
    if isinstance(call, ToolUse):
        return call.action if call.action == call.tool else f"{call.tool}.{call.action}"
    return f"{'transition to' if call.transition else 'invoke'} {call.name}"


def labels(calls: Iterable[Called], nothing: str) -> str:
    return ", ".join(map(label, calls)) or nothing


def arguments_of(call: Called) -> JsonObject:
    """Exports wrap some tools' arguments in `requestBody`, which is how they are called or not by the tool's kind."""
    if isinstance(call, Handover):
        return call.inputs
    return (
        body
        if list(call.input) == ["requestBody"] and isinstance(body := call.input["requestBody"], dict)
        else call.input
    )


def take_match(call: Called, recorded: list[Called]) -> Called | None:
    """Take the recorded call of the same action whose arguments are nearest."""
    same = [candidate for candidate in recorded if label(candidate) == label(call)]
    if not same:
        return None
    best = min(same, key=lambda candidate: len(list(differences(arguments_of(candidate), arguments_of(call)))))
    recorded.remove(best)
    return best


def differences(expected: Json, actual: Json, path: str = "") -> Iterator[tuple[str, Json, Json]]:
    """Letter case, spacing and `7` against `"7"` make no difference, and empty is the same as absent."""
    if isinstance(expected, str) and expected.startswith(("$session.", "$request.", "${")):
        return
    if isinstance(expected, dict) and isinstance(actual, dict | None):
        actual = actual or {}
        for key in expected | actual:
            yield from differences(expected.get(key), actual.get(key), f"{path}.{key}" if path else key)
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for position, (one, other) in enumerate(zip(expected, actual, strict=True)):
            yield from differences(one, other, f"{path}[{position}]")
    elif _normal(expected) != _normal(actual):
        yield path, expected, actual


def _normal(value: Json) -> str:
    if value in (None, [], {}):
        return ""
    return " ".join((value if isinstance(value, str) else orjson.dumps(value).decode()).casefold().split())


def _shown(value: Json) -> str:
    text = "nothing" if value is None else orjson.dumps(value).decode()
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def line(action: ConversationAction) -> str:
    match action:
        case UserUtterance(text) | AgentUtterance(text):
            return text
        case EventRaised(event):
            return f"event {event}"
        case ToolUse() | Handover():
            return f"{label(action)}({_shown(arguments) if (arguments := arguments_of(action)) else ''})"


def turn_name(number: int, heard: str) -> str:
    return f"turn {number} ({heard if len(heard) <= 60 else heard[:60] + '…'})" if heard else f"turn {number}"
