"""Rows of CSV and JSON files, as plain objects."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from agent_runtime.definition.documents import read_json
from agent_runtime.definition.files import MAX_FILE_BYTES
from agent_runtime.definition.problems import Unusable
from agent_runtime.ports import Json, JsonObject

_DELIMITERS = ",;\t|"
_SAMPLED_ROWS = 50
# Longer than "Price in EUR incl. tax.", or with the full stop of a script that has no abbreviations.
_SENTENCE = re.compile(r"^(?:\S+ ){5}.*[.!]$|。$", re.DOTALL)
csv.field_size_limit(MAX_FILE_BYTES)


def table_rows(text: str) -> Iterator[JsonObject]:
    """Rows by column name. Empty rows, and titles above the header, are passed over."""
    if text[:4].lower() == "sep=":
        text = text[text.find("\n") :]
    delimiter = max(_DELIMITERS, key=lambda candidate: _fit(text, candidate))
    rows = list(_rows(text, delimiter, strict=True))
    if not rows:
        return
    start = _header_position([cells for _, cells in rows[:_SAMPLED_ROWS]])
    header = rows[start][1]
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise Unusable(f"Two columns are named {repeated[0]!r}. The first row must name each column once.")
    if sentence := next(filter(_SENTENCE.search, header), None):
        raise Unusable(f"{sentence[:60]!r} is no name for a column. Add a first row such as: question,answer")
    for line, cells in rows[start + 1 :]:
        if any(cells[len(header) :]):
            raise Unusable(f"Line {line} has more cells than the header. Put quotes around text with {delimiter!r}.")
        if cells != header:
            yield {header[at] or f"column {at + 1}": cell for at, cell in enumerate(cells) if cell}


def _rows(text: str, delimiter: str, *, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    lines, start = text.split("\n") if strict else [], 1
    for row in reader:
        if strict and any("\n" in cell for cell in row):
            _check_quotes(lines[start - 1 : reader.line_num], delimiter, start)
        if any(cells := [cell.strip() for cell in row]):
            yield start, cells
        start = reader.line_num + 1


def _check_quotes(lines: list[str], delimiter: str, start: int) -> None:
    """A quote that is left open runs on to the next one, and so joins rows."""
    try:
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise Unusable(f"A quote that opens on line {start} is not closed at the end of its cell.") from None


def _header_position(rows: list[list[str]]) -> int:
    """A title fills fewer cells than nearly every row below it."""
    # Pandas leaves its index column unnamed.
    filled = [len(cells) if all(cells[1:]) and cells[2:] else sum(map(bool, cells)) for cells in rows]
    usual = sorted(filled)[len(filled) // 2]
    return next(at for at, count in enumerate(filled) if count >= usual or count > max(1, usual / 2 + 0.5))


def _fit(text: str, delimiter: str) -> tuple[int, int]:
    """How well a delimiter explains the file. `csv.Sniffer` is misled by prose, which is full of commas."""
    rows = [cells for _, cells in islice(_rows(text, delimiter), _SAMPLED_ROWS)]
    if not rows or (width := len(rows[start := _header_position(rows)])) < 2:
        return 0, 0
    return sum(len(cells) == width for cells in rows[start:]), width


def json_lines(text: str) -> Iterator[JsonObject]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield _record(_parse(line, f"Line {number}"), f"Line {number}")


def json_file(text: str) -> JsonObject | list[JsonObject]:
    if isinstance(parsed := _parse(text, "The file"), list):
        return [_record(item, f"Item {number}") for number, item in enumerate(parsed, 1)]
    return _record(parsed, "The file")


def unwrapped(whole: JsonObject) -> tuple[JsonObject, list[JsonObject]]:
    """An object's other fields, and the objects in its lists."""
    outer, items = {}, []
    for name, value in whole.items():
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            items += [_record(item, f"An item of {name}") for item in value]
        else:
            outer[name] = value
    return outer, items


def _parse(text: str, where: str) -> Json:
    try:
        return read_json(text.encode())
    except (ValueError, RecursionError) as error:
        raise Unusable(f"{where} is not JSON: {error}.".replace(": line 1 column", " at column")) from None


def _record(item: Json, where: str) -> JsonObject:
    """Vertex AI Search's import format keeps a document's fields one level down."""
    if not isinstance(item, dict):
        raise Unusable(f"{where} must be an object.")
    for key in ("structData", "struct_data", "jsonData", "json_data", "metadata"):
        inner = item.get(key)
        if key.startswith("json") and isinstance(inner, str):
            inner = _parse(inner, f"{where}'s {key}")
        if isinstance(inner, dict):
            # A filter may name a field of `metadata` either way.
            item = {name: value for name, value in item.items() if name != key or key == "metadata"} | inner
    return dict(item)
