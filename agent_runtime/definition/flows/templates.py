"""Finds the references and function calls in a text. Only text from the agent's files is ever searched."""

import re
from collections.abc import Iterator
from functools import cache

from ...ports import Json

_NAME = r"[A-Za-z0-9_]+(?:-+[A-Za-z0-9_]+)*"
REFERENCE = rf"\$(?:flow|request|playbook|last-action|next-action|{_NAME}\.params)\.{_NAME}(?:\.{_NAME}|\[[0-9]+\])*"
FUNCTION = r"\$sys\.func\.[A-Za-z_]+"
STRING = r""""(?:[^"\\]|\\[\s\S])*"|'(?:[^'\\]|\\[\s\S])*'"""

_EXPRESSION = re.compile(rf"(?P<call>{FUNCTION}\s*\()|{REFERENCE}")
_PARENTHESIS = re.compile(rf"{STRING}|[()]")


@cache
def split(text: str) -> tuple[str, ...]:
    """Plain text and expressions in turn. It starts and ends with plain text, which may be empty."""
    pieces, position = [], 0
    while found := _EXPRESSION.search(text, position):
        end = _end_of_call(text, found.end()) if found["call"] else found.end()
        pieces += [text[position : found.start()], text[found.start() : end]]
        position = end
    return (*pieces, text[position:])


def _end_of_call(text: str, position: int) -> int:
    depth = 1
    for found in _PARENTHESIS.finditer(text, position):
        if (depth := depth + (found[0] == "(") - (found[0] == ")")) == 0:
            return found.end()
    return len(text)


def expressions_in(value: Json) -> Iterator[str]:
    """Those of every string in a JSON value."""
    if isinstance(value, str):
        yield from split(value)[1::2]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from expressions_in(item)
