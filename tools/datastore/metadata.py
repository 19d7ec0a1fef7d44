"""A document's fields, as a filter sees them: each value as text, and as a number or a date if it is one."""

import re
import unicodedata
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal

from agent_runtime.ports import Json

Kind = Literal["number", "date"]

# A comma before exactly three digits may separate thousands, so it is not taken for a decimal comma.
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*|,(?!\d{3}$)\d+)?|\.\d+)([eE][-+]?\d{1,3})?")
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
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


def column(name: str, kind: Kind) -> str:
    """The index's own name for a field's numbers or dates."""
    return f"{kind}_{name.encode().hex()}"


def text_term(name: str, value: str) -> str:
    # Spreadsheets write TRUE.
    value = value.lower() if value.lower() in ("true", "false") else value
    return f"{name} {unicodedata.normalize('NFKC', value)}"


class Survey:
    """Learns, value by value, which fields there are and whether they can be compared."""

    def __init__(self) -> None:
        self.columns: set[str] = set()
        self._unreadable: dict[str, str] = {}
        self._with_point: dict[str, str] = {}
        self._with_comma: set[str] = set()

    def measure(self, name: str, value: str) -> tuple[str, float] | None:
        """The value's column and its amount, if it is a number or a date."""
        self._unreadable.setdefault(name, "")
        if (measured := quantity(value)) is None:
            if not self._unreadable[name] and any(map(str.isdigit, value)):
                self._unreadable[name] = value[:40]
            return None
        if "," in value:
            self._with_comma.add(name)
        elif _MAY_BE_THOUSANDS.fullmatch(value):
            self._with_point.setdefault(name, value)
        self.columns.add(own := column(name, measured[0]))
        return own, measured[1]

    @property
    def fields(self) -> dict[str, str]:
        """Each field's name, and a value of it that is unclear: 01/02/2024, or 1.200 beside 12,5."""
        return self._unreadable | {name: value for name, value in self._with_point.items() if name in self._with_comma}


def quantity(value: str) -> tuple[Kind, float] | None:
    if _NUMBER.fullmatch(value := unicodedata.normalize("NFKC", value)):
        # Adding zero turns -0 into 0.
        return "number", float(value.replace(",", ".")) + 0.0
    if not _DATE.match(value):
        return None
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        return None
    return "date", moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
