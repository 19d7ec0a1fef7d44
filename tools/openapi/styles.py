"""OpenAPI's styles: how a value is written into a path, a query, a header or a cookie."""

from collections.abc import Callable, Iterator
from functools import partial
from urllib.parse import quote

import orjson

from agent_runtime.ports import Json
from agent_runtime.prompts.declarations import as_text

from .operation import Parameter

escape = partial(quote, safe="")
# What `allowReserved` lets through, less the characters that would end the value.
_escape_little = partial(quote, safe=":/?@!$'()*,")
_DELIMITERS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}


def pairs(parameter: Parameter, value: Json) -> list[tuple[str, str]]:
    """For a query, a form or cookies. Each name is plain, and each value is escaped."""
    name, encode = parameter.name, _escape_little if parameter.allow_reserved else escape
    if parameter.style == "json":
        return [(name, encode(orjson.dumps(value).decode()))]
    if parameter.style == "deepObject":
        return [(key, encode(text)) for key, text in _bracketed(name, value)]
    if parameter.explode and isinstance(value, dict):
        members = ((key, item) for key, member in value.items() for item in items(member))
        return [(key, encode(as_text(item))) for key, item in members]
    if parameter.explode:
        return [(name, encode(as_text(item))) for item in items(value)]
    return [(name, _DELIMITERS.get(parameter.style, ",").join(_texts(value, False, encode)))]


def text(parameter: Parameter, value: Json) -> str:
    """For a path, where it is escaped, or a header."""
    encode = escape if parameter.location == "path" else str
    if parameter.style == "json":
        return encode(orjson.dumps(value).decode())
    texts = _texts(value, parameter.explode, encode)
    match parameter.style, parameter.explode:
        case "label", explode:
            return "." + ("." if explode else ",").join(texts)
        case "matrix", True:
            prefix = "" if isinstance(value, dict) else f"{escape(parameter.name)}="
            return "".join(f";{prefix}{each}" for each in texts)
        case "matrix", False:
            return f";{escape(parameter.name)}={','.join(texts)}"
    return ",".join(texts)


def joined(named: list[tuple[str, str]]) -> list[str]:
    return [f"{escape(name)}={value}" for name, value in named]


def items(value: Json) -> list[Json]:
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]


def _texts(value: Json, explode: bool, encode: Callable[[str], str]) -> list[str]:
    if not isinstance(value, dict):
        return [encode(as_text(item)) for item in items(value)]
    members = [(encode(key), encode(as_text(item))) for key, item in value.items() if item is not None]
    return ["=".join(member) for member in members] if explode else [each for member in members for each in member]


def _bracketed(name: str, value: Json) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name}[{key}]", member)
    elif value is not None:
        yield name, as_text(value)
