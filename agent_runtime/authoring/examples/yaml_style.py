"""YAML as a person would write it: short data on one line, and text of several lines as a block."""

import re
import sys

import yaml

from ...ports import Json

_SHORT_ENOUGH_FOR_A_LINE = 80
_TAG = "tag:yaml.org,2002:"
# The loader reads numbers of more kinds than PyYAML would put in quotes.
_LIKE_A_NUMBER = re.compile(r"-?[0-9][-+.0-9eE]*")


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def as_yaml(value: Json) -> str:
    return str(yaml.serialize(_node(value, block=True), Dumper=_Dumper, allow_unicode=True, width=sys.maxsize))


def _node(value: Json, *, block: bool = False) -> yaml.Node:
    if isinstance(value, str):
        return yaml.ScalarNode(f"{_TAG}str", value, style=_style(value))
    if isinstance(value, int) and abs(value) >= 10**18:
        # The loader takes so long a number for text. Quotes make PyYAML write its tag.
        return yaml.ScalarNode(f"{_TAG}int", str(value), style='"')
    if not isinstance(value, dict | list):
        return yaml.representer.SafeRepresenter().represent_data(value)
    flow = not block and len(repr(value)) <= _SHORT_ENOUGH_FOR_A_LINE
    if isinstance(value, list):
        items = [_node(item, block=block and isinstance(item, dict)) for item in value]
        return yaml.SequenceNode(f"{_TAG}seq", items, flow_style=flow)
    pairs = [(_node(key), _node(item, block=block and key == "actions")) for key, item in value.items()]
    return yaml.MappingNode(f"{_TAG}map", pairs, flow_style=flow)


def _style(text: str) -> str | None:
    if not text.replace("\n", "").isprintable() or _LIKE_A_NUMBER.fullmatch(text):
        return '"'
    if "\n" in text:
        return "|" if text == text.strip() else '"'
    return None
