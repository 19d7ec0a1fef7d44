"""Edits an example's YAML as text. What did not change is not written again, so its comments and layout stay."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import yaml

from ...definition.problems import Unusable
from ...ports import Json, JsonObject
from .document import same
from .yaml_style import as_yaml

# Replaces the text from one offset to another.
_Splice = tuple[int, int, str]
_DASH = re.compile(r"^( *)-", re.MULTILINE)
_COMMENT_BESIDE_KEY = re.compile(r" *:( +[|>][-+0-9]*)?(?P<comment>[ \t]+#.*)")


@dataclass(slots=True)
class _Node:
    start: int
    end: int
    column: int
    # A scalar's text.
    value: str = ""
    # One entry to a line or more, so that each can be edited alone.
    is_block: bool = False
    # A list's items, or a mapping's keys and values in turn.
    children: list["_Node"] = field(default_factory=list)


def edited_yaml(text: str, before: JsonObject, after: JsonObject, origins: Sequence[int | None]) -> str:
    """`text` ends in a newline. `origins` gives, for each of the actions in `after`, its position in `before`."""
    if not before:
        return text.lstrip("\n") + as_yaml(after)
    root, editor = _outline(text), _Editor(text)
    if root.is_block:
        return editor.spliced(0, len(text), editor.mapping(root, before, after, origins))
    editor.check_no_comment_inside(root)
    return editor.spliced(0, len(text), [(root.start, root.end, as_yaml(after).removesuffix("\n"))])


def _outline(text: str) -> _Node:
    """Where each value is. The parser's events are used because an alias has no node of its own."""
    open_nodes = [_Node(0, 0, 0)]
    for event in yaml.parse(text, yaml.CBaseLoader):
        start, end, column = event.start_mark.index, event.end_mark.index, event.start_mark.column  # type: ignore[union-attr]
        if isinstance(event, yaml.NodeEvent):
            # A block of text takes in the line breaks after it.
            node = _Node(start, start + len(text[start:end].rstrip(" \n")), column)
            open_nodes[-1].children.append(node)
            if isinstance(event, yaml.ScalarEvent):
                node.value = event.value
            elif isinstance(event, yaml.CollectionStartEvent):
                node.is_block = not event.flow_style
                open_nodes.append(node)
        elif isinstance(event, yaml.CollectionEndEvent):
            node = open_nodes.pop()
            node.end = node.children[-1].end if node.is_block else end
            # An empty or very long key is written after a `?`, with its value on another line.
            node.is_block &= not any(text.endswith("? ", 0, child.start) for child in node.children)
    return open_nodes[0].children[0]


class _Editor:
    def __init__(self, text: str) -> None:
        self._text = text

    def spliced(self, start: int, stop: int, splices: Iterable[_Splice]) -> str:
        """That part of the text, with the splices made. They come in order."""
        pieces = []
        for first, last, new in splices:
            pieces += [self._text[start:first], new]
            start = last
        return "".join([*pieces, self._text[start:stop]])

    def mapping(
        self, node: _Node, before: JsonObject, after: JsonObject, origins: Sequence[int | None] | None = None
    ) -> Iterator[_Splice]:
        keys, values = node.children[::2], node.children[1::2]
        changed = {name: new for name, new in after.items() if name not in before or not same(before[name], new)}
        for key, value in zip(keys, values, strict=True):
            if key.value in before and key.value not in after:
                yield self._removal(key, value)
            if key.value not in changed:
                continue
            old, new = before[key.value], changed.pop(key.value)
            if _is_block_of(dict, value, old, new):
                yield from self.mapping(value, old, new)
            elif _is_block_of(list, value, old, new):
                yield self._items(key, value, old, new, origins if key.value == "actions" else None)
            else:
                yield self._replacement(key, value, new)
        if changed:
            end = self._next_line(node.end)
            yield end, end, _indented(as_yaml(changed), keys[0].column)

    def _items(
        self, key: _Node, node: _Node, before: list[Json], after: list[Json], origins: Sequence[int | None] | None
    ) -> _Splice:
        """Each item is cut out with the comments above it, so that they move or go with it."""
        dashes = [next(_DASH.finditer(self._text, previous.end)) for previous in (key, *node.children[:-1])]
        margin = len(dashes[0][1])
        # A comment that is indented further than the dash belongs to the item before.
        own_comments = re.compile(rf"( {{{margin + 1},}}#.*\n)*")
        ends = [next(own_comments.finditer(self._text, self._next_line(item.end))).end() for item in node.children]
        cuts = list(pairwise([self._next_line(key.end), *ends]))

        def written(origin: int | None, new: Json) -> str:
            fresh = _indented(as_yaml([new]), margin)
            if origin is None or origin >= len(before):
                return fresh
            item, old = node.children[origin], before[origin]
            if same(old, new):
                return self.spliced(*cuts[origin], [])
            if _is_block_of(dict, item, old, new):
                return self.spliced(*cuts[origin], self.mapping(item, old, new))
            return self.spliced(*cuts[origin], [self._over(dashes[origin].start(), item, fresh)])

        return cuts[0][0], ends[-1], "".join(map(written, origins or range(len(after)), after))

    def _replacement(self, key: _Node, value: _Node, new: Json) -> _Splice:
        written = _indented(as_yaml({key.value: new}), key.column).lstrip(" ")
        if value.end > self._next_line(key.end) and (beside := _COMMENT_BESIDE_KEY.match(self._text, key.end)):
            written = written.replace("\n", f"{beside['comment']}\n", 1)
        return self._over(key.start, value, written)

    def _over(self, start: int, old: _Node, written: str) -> _Splice:
        """A comment after the old value goes on the first line, where it cannot become part of a block of text."""
        self.check_no_comment_inside(old)
        end = self._next_line(old.end)
        return start, end, written.replace("\n", self._text[old.end : end], 1)

    def _removal(self, key: _Node, value: _Node) -> _Splice:
        line, end = key.start - key.column, self._next_line(value.end)
        shares_line_with_dash = self._text[line : key.start].strip()
        return (key.start, end, "\n") if shares_line_with_dash else (line, end, "")

    def check_no_comment_inside(self, node: _Node) -> None:
        """What is in brackets is written afresh, which would lose one."""
        if node.children and not node.is_block:
            edges = [node.start, *(edge for child in node.children for edge in (child.start, child.end)), node.end]
            if any("#" in self._text[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True)):
                raise Unusable("It would lose a comment between brackets. Move that out, or edit the file by hand.")
            for child in node.children:
                self.check_no_comment_inside(child)

    def _next_line(self, offset: int) -> int:
        return self._text.index("\n", offset) + 1


def _is_block_of(kind: type, node: _Node, old: Json, new: Json) -> bool:
    return node.is_block and isinstance(old, kind) and isinstance(new, kind) and bool(new)


def _indented(text: str, columns: int) -> str:
    return textwrap.indent(text, " " * columns, lambda line: line != "\n")
