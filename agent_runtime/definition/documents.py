"""JSON and YAML text to plain JSON values, within limits."""

import json
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Hashable
from typing import Any, ClassVar

import orjson
import yaml

from ..ports import Json
from .problems import Unusable

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000
_LONG_NUMBER = re.compile(rb"[0-9]{19}")


class _Loader(yaml.CSafeLoader):
    """YAML 1.2's scalars, so that a user's `no`, `12:30`, `007` and `2027-01-02` stay text. Keys are always text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        self.flatten_mapping(node)
        return {str(key.value): self.construct_object(value, deep) for key, value in node.value}


class _StrictLoader(_Loader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        for key, count in Counter(str(key.value) for key, _ in node.value).items():
            if count > 1:
                raise Unusable(f"The key {key!r} appears twice after line {node.start_mark.line + 1}. Keep one.")
        return super().construct_mapping(node, deep)


for _tag, _pattern, _first in (
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", list("tTfF")),
    ("int", r"-?(0|[1-9][0-9]{0,17})", list("-0123456789")),
    ("float", r"-?(0|[1-9][0-9]*)(\.[0-9]+([eE][-+]?[0-9]+)?|[eE][-+][0-9]+)", list("-0123456789")),
    ("merge", r"<<", ["<"]),
):
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), _first)
for _tag in ("timestamp", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: str(node.value))


def read_json(content: bytes) -> Json:
    """An integer past 64 bits, such as a SIM's number, stays text, as a float would lose digits. Raises ValueError."""
    if _LONG_NUMBER.search(content):
        exact = json.loads(content, parse_int=lambda digits: int(digits) if abs(float(digits)) < 2**63 else digits)
        return orjson.loads(json.dumps(exact))
    return orjson.loads(content.removeprefix(BOM_UTF8))


def parse_json(content: bytes) -> Json:
    try:
        return read_json(content.decode(json.detect_encoding(content)).encode())
    except RecursionError:
        raise Unusable("The file is nested too deeply.") from None
    except ValueError as error:
        raise Unusable(f"The file is not valid JSON: {error}.") from None


def parse_yaml(content: bytes, *, unique_keys: bool = True) -> Json:
    try:
        _check_limits(content)
        return yaml.load(content, _StrictLoader if unique_keys else _Loader)  # noqa: S506 - both are safe loaders
    except yaml.reader.ReaderError as error:
        raise Unusable(f"The file is not readable text at byte {error.position}. Save it as UTF-8.") from None
    except (yaml.YAMLError, ValueError) as error:
        reason = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise Unusable(f"The file is not valid YAML: {reason}.{_likely_cause(content, error)}") from None


def _likely_cause(content: bytes, error: Exception) -> str:
    line = getattr(getattr(error, "problem_mark", None), "line", 0)
    nearby = b"".join(content.splitlines()[max(line - 1, 0) : line + 1])
    if b": @" in nearby or b"- @" in nearby:
        return " Put quotes around a value that starts with @."
    causes = {b"\t": "tab", "\N{NO-BREAK SPACE}".encode(): "no-break space"}
    return next(
        (f" Replace the {name} there with plain spaces." for found, name in causes.items() if found in nearby), ""
    )


def _check_limits(content: bytes) -> None:
    """Count on the event stream, before anything is built: libyaml's composer recurses without a bound."""
    sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    values = aliased = 0
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value) // 64
            values, sizes[event.anchor] = values + size, size
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            # An alias inside its own anchor is endless.
            values, sizes[event.anchor] = values + 1, MAX_ALIASED_VALUES + 1
            if len(open_collections) > MAX_DEPTH:
                raise Unusable(f"The file is nested more than {MAX_DEPTH} levels deep.")
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            sizes[anchor] = values - before
        elif isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor, 0)
            values, aliased = values + size, aliased + size
            if aliased > MAX_ALIASED_VALUES:
                raise Unusable(f"The file's aliases expand to more than {MAX_ALIASED_VALUES:,} values.")
