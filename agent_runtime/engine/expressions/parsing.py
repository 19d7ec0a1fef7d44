"""Text from an agent's files to nodes. Each text is parsed once."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from ...definition.flows.templates import REFERENCE, split
from ...ports import Json
from .nodes import Call, Constant, Node, Reference, Template
from .scope import Path, Scope

if TYPE_CHECKING:
    from ...definition.flows.fulfilments import Written

_REFERENCE = re.compile(REFERENCE)
_STEP = re.compile(r"\[([0-9]+)\]|([\w-]+)")


class BadExpression(Exception):
    """The message quotes the expression and holds the fix."""


@cache
def condition(text: str) -> Node:
    """An empty one holds."""
    if text.strip().lower() in ("", "true"):
        return Constant(True, "true")
    return _parse(text, "condition")


@cache
def template(text: str) -> Template:
    parts = (_value(piece) if at % 2 else Constant(piece, piece) for at, piece in enumerate(split(text)) if piece)
    return Template(text, tuple(parts))


@cache
def target(text: str) -> Path:
    """Where a preset, a form or a generator puts its value. A bare name is a session parameter."""
    text = text.strip()
    if text and not text.startswith("$"):
        return "session", "params", text
    match template(text).parts:
        case [Reference(path)]:
            pass
        case [Call("NESTED_FIELD", _, [Reference(path) | Template(_, [Reference(path)]), *keys])] if all(
            isinstance(key, Constant) for key in keys
        ):
            path += tuple(key.text for key in keys if isinstance(key, Constant))
        case _:
            path = ("",)
    if path[0] not in ("session", "page", "flow", "request") or any(isinstance(step, int) for step in path):
        raise BadExpression(f"{text!r} cannot be set. Give a name, $session.params.NAME or $flow.NAME.")
    return path


def parse_written(written: "Written") -> None:
    """Raises BadExpression."""
    {"condition": condition, "value": template, "parameter": target}[written.role](written.text)


def parse_ahead(expressions: Iterable["Written"]) -> None:
    """So that no turn waits for the grammar. A bad one still fails only where it is used."""
    for written in expressions:
        with suppress(BadExpression):
            parse_written(written)


def render(value: Json, scope: Scope) -> Json:
    """A JSON value from the agent's files, with the expressions in its strings filled in."""
    if isinstance(value, str):
        return template(value).evaluate(scope) if "$" in value else value
    if isinstance(value, dict):
        return {key: render(item, scope) for key, item in value.items()}
    return [render(item, scope) for item in value] if isinstance(value, list) else value


def reference(text: str) -> Reference:
    return Reference(tuple(int(index) if index else name for index, name in _STEP.findall(text)))


@cache
def _value(text: str) -> Node:
    return reference(text) if _REFERENCE.fullmatch(text) else _parse(text, "value")


def _parse(text: str, start: str) -> Node:
    # Importing lark and building the grammar is slow, and most texts need neither.
    from .grammar import parse

    return parse(text, start)
