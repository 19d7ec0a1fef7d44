"""A document's fields as index terms. Numbers and dates are written so that their terms sort as they do."""

import re
import struct
import unicodedata
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal

from agent_runtime.ports import Json

Kind = Literal["text", "number", "date"]

# A comma before exactly three digits may separate thousands, so it is not taken for a decimal comma.
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*|,(?!\d{3}$)\d+)?|\.\d+)([eE][-+]?\d{1,3})?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@lru_cache(maxsize=4096)
def field_name(name: str) -> str:
    """The column `Product Line` is `product_line` in a filter."""
    return re.sub(r"[^\w.]+", "_", unicodedata.normalize("NFC", name).casefold()).strip("_")


def flatten(value: Json, path: str = "") -> Iterator[tuple[str, Json]]:
    """Each plain value, with its dotted path."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from flatten(inner, f"{path}.{name}" if path else str(name))
    elif isinstance(value, list):
        for inner in value:
            yield from flatten(inner, path)
    elif value is not None and value != "":
        yield path, value


def prefix(name: str, kind: Kind) -> str:
    """Only letters and digits, so that a range of terms can be written in tantivy's query language."""
    return f"{name.encode().hex()}x{kind}"


def text_term(name: str, value: str) -> str:
    # Spreadsheets write TRUE.
    value = value.lower() if value.lower() in ("true", "false") else value
    return prefix(name, "text") + unicodedata.normalize("NFC", value)


def ordered(value: str) -> tuple[Kind, str] | None:
    """What kind of quantity this is, if any, and its sortable form."""
    if _NUMBER.fullmatch(value):
        return "number", _sortable(float(value.replace(",", ".")))
    if not _DATE.match(value):
        return None
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        return None
    return "date", _sortable(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())


def _sortable(number: float) -> str:
    bits = int.from_bytes(struct.pack(">d", number + 0.0))
    return f"{bits ^ (2**64 - 1 if bits >> 63 else 2**63):016x}"
