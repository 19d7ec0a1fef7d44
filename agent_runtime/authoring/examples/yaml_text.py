"""Edits an example's YAML so that its comments and layout stay.

ruamel hangs a comment on the value before it, so moving or deleting an action would take the next one's comment along.
Each action is therefore cut out as text, with the comment above it, and is edited on its own.
"""

import io
import re
import textwrap
from collections.abc import Sequence

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq, TaggedScalar
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from ...ports import Json, JsonObject

_SLOT = "agent-runtime-actions-slot"
_SHORT_ENOUGH_FOR_A_LINE = 80


def edited_yaml(text: str, before: JsonObject, after: JsonObject, origins: Sequence[int | None]) -> str:
    """`origins` gives, for each of the actions in `after`, its position in `before`."""
    rest, blocks = _cut_out_actions(text)
    header = _yaml().load(rest) or CommentedMap()
    _patch(header, before | {"actions": None}, after | {"actions": None})
    if not after["actions"] or not blocks or rest == text:
        header["actions"] = [_SLOT] if after["actions"] else []
    actions = [
        _dump([_styled(action, block=True)])
        if origin is None
        else _edited_block(blocks[origin], before["actions"][origin], action)
        for origin, action in zip(origins, after["actions"], strict=True)
    ]
    header.fa.set_block_style()
    return _dump(header, indent=True).replace(f"  - {_SLOT}\n", textwrap.indent("".join(actions), "  "))


def _cut_out_actions(text: str) -> tuple[str, list[str]]:
    """The document with a slot in place of its actions, and each action as a list of one."""
    document = _yaml().load(text)
    actions = document.get("actions") if document else None
    if not actions or actions.fa.flow_style():
        return text, [_dump([action]) for action in actions or ()]
    lines = text.splitlines(keepends=True)
    dashes = [
        next(at for at in range(actions.lc.item(position)[0], -1, -1) if re.match(r"\s*-(\s|$)", lines[at]))
        for position in range(len(actions))
    ]
    margin = lines[dashes[0]].index("-")
    later_keys = (line for key in document if (line := document.lc.key(key)[0]) > dashes[-1])
    end = _with_comments_above(lines, next(later_keys, len(lines)), 0)
    starts = [_with_comments_above(lines, dash, margin) for dash in dashes]
    blocks = [
        re.sub(rf"(?m)^ {{0,{margin}}}", "", "".join(lines[start:stop]))
        for start, stop in zip(starts, [*starts[1:], end], strict=True)
    ]
    return "".join([*lines[: starts[0]], f"  - {_SLOT}\n", *lines[end:]]), blocks


def _with_comments_above(lines: list[str], line: int, margin: int) -> int:
    """A `#` that is indented further belongs to the action before, or is part of its text."""
    while re.match(rf" {{0,{margin}}}#|\s*$", lines[line - 1]):
        line -= 1
    return line


def _edited_block(block: str, before: Json, after: JsonObject) -> str:
    if before == after:
        return block
    items = _yaml().load(block)
    _patch(items[0], before, after)
    return _dump(items)


def _patch(node: Json, before: Json, after: Json) -> None:
    """Make a mapping or a list hold `after`, touching only what differs from `before`."""
    if isinstance(after, list):
        del node[len(after) :]
        node.extend(map(_styled, after[len(before) :]))
        pairs = list(zip(range(len(after)), before, after, strict=False))
    else:
        # To the loader every key is text, while ruamel reads `200:` as a number.
        keys = {str(key): key for key in node}
        for name in before.keys() - after.keys():
            del node[keys[name]]
        for position, name in enumerate(after):
            if name not in before:
                node.insert(position, name, _styled(after[name]))
        pairs = [(keys.get(name, name), before[name], after[name]) for name in after if name in before]
    for key, old, new in pairs:
        if repr(old) == repr(new):
            continue
        if type(old) is type(new) and isinstance(new, dict | list) and old and new:
            _patch(node[key], old, new)
        else:
            node[key] = _styled(new)


def _styled(value: Json, *, block: bool = False) -> Json:
    """As a person would write it: short data on one line, and text of several lines as a block."""
    if isinstance(value, str) and "\n" in value:
        plain = value == value.strip() and value.replace("\n", "").isprintable() and " \n" not in value
        return LiteralScalarString(value) if plain and block else DoubleQuotedScalarString(value)
    if isinstance(value, int) and abs(value) >= 10**18:
        # The loader takes so long a number for text, unless it is tagged.
        return TaggedScalar(str(value), style='"', tag="tag:yaml.org,2002:int")
    if not isinstance(value, dict | list):
        return value
    block = block or len(repr(value)) > _SHORT_ENOUGH_FOR_A_LINE
    inner = {
        key: _styled(item, block=block and isinstance(item, str))
        for key, item in (value.items() if isinstance(value, dict) else enumerate(value))
    }
    node = CommentedMap(inner) if isinstance(value, dict) else CommentedSeq(inner.values())
    if not block:
        node.fa.set_flow_style()
    return node


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 10_000
    return yaml


def _dump(node: Json, *, indent: bool = False) -> str:
    yaml, text = _yaml(), io.StringIO()
    if indent:
        yaml.indent(sequence=4, offset=2)
    yaml.dump(node, text)
    return text.getvalue()
