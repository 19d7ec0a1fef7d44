"""A parsed expression. Evaluating one never raises: a function that fails gives null."""

import logging
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from ...definition.flows.text import as_text
from ...ports import Json
from .functions import Function
from .scope import Path, Scope
from .values import as_datetime, as_number

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
log = logging.getLogger(__name__)


class Node(Protocol):
    def evaluate(self, scope: Scope) -> Json: ...


def holds(node: Node, scope: Scope) -> bool:
    value = node.evaluate(scope)
    return value is True or (isinstance(value, str) and value.lower() == "true")


@dataclass(frozen=True, slots=True)
class Constant:
    value: Json
    # As written, for comparing with a string: `007` is not "7".
    text: str

    def evaluate(self, scope: Scope) -> Json:
        return self.value


@dataclass(frozen=True, slots=True)
class Reference:
    path: Path

    def evaluate(self, scope: Scope) -> Json:
        return scope.read(self.path)


@dataclass(frozen=True, slots=True)
class Template:
    """Text with expressions in it. One that is a single expression keeps that value's type."""

    text: str
    parts: tuple[Node, ...]

    def evaluate(self, scope: Scope) -> Json:
        values = [part.evaluate(scope) for part in self.parts]
        return values[0] if len(values) == 1 else "".join(map(as_text, values))


@dataclass(frozen=True, slots=True)
class ListOf:
    items: tuple[Node, ...]

    def evaluate(self, scope: Scope) -> Json:
        return [item.evaluate(scope) for item in self.items]


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    function: Function
    arguments: tuple[Node, ...]

    def evaluate(self, scope: Scope) -> Json:
        try:
            return self.function(scope.turn, [argument.evaluate(scope) for argument in self.arguments])
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            # Not the message, which may quote a parameter.
            log.warning(
                "$sys.func.%s gave null, as it cannot take its arguments (%s).", self.name, type(error).__name__
            )
            return None


@dataclass(frozen=True, slots=True)
class Choice:
    condition: Node
    if_true: Node
    if_false: Node

    def evaluate(self, scope: Scope) -> Json:
        return (self.if_true if holds(self.condition, scope) else self.if_false).evaluate(scope)


@dataclass(frozen=True, slots=True)
class Negation:
    inner: Node

    def evaluate(self, scope: Scope) -> bool:
        return not holds(self.inner, scope)


@dataclass(frozen=True, slots=True)
class Junction:
    # `all` or `any`.
    combine: Callable[[Iterable[bool]], bool]
    terms: tuple[Node, ...]

    def evaluate(self, scope: Scope) -> bool:
        return self.combine(holds(term, scope) for term in self.terms)


@dataclass(frozen=True, slots=True)
class Comparison:
    left: Node
    operator: str
    right: Node

    def evaluate(self, scope: Scope) -> bool:
        left, right = self.left.evaluate(scope), self.right.evaluate(scope)
        if isinstance(left, str) and isinstance(self.right, Constant) and not isinstance(right, bool | None):
            right = self.right.text
        if self.operator == ":" and isinstance(left, list) and not isinstance(right, list | None):
            return any(_compare(item, "=", right) for item in left)
        return _compare(left, self.operator, right)


def _compare(left: Json, symbol: str, right: Json) -> bool:
    try:
        left, right = _alike(left, right)
        if symbol in _ORDERS:
            return bool(_ORDERS[symbol](left, right))
    except (ValueError, TypeError, ArithmeticError):
        return symbol == "!="
    if symbol == ":" and isinstance(left, str) and right is not None:
        return right in left
    return bool(left == right) != (symbol == "!=")


def _alike(left: Json, right: Json) -> tuple[Json, Json]:
    """The right side is cast to the left side's type."""
    if left is None or right is None:
        return left, right
    if isinstance(left, bool) or (isinstance(left, str) and isinstance(right, bool)):
        return as_text(left).lower(), as_text(right).lower()
    if isinstance(left, str):
        return left, as_text(right)
    if isinstance(left, int | float):
        return as_number(left), as_number(right)
    if isinstance(left, dict) and left.keys() & {"year", "hours"} and left != right:
        return as_datetime(left), as_datetime(right)
    return left, right
