"""Conditions on entities. The model chooses fields and operators from lists, and its values are only ever bound."""

import operator
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from fnmatch import fnmatchcase

from agent_runtime.ports import Json, JsonObject

from .fields import Fields, Refused, object_of

_COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NULL_TESTS = ("IS NULL", "IS NOT NULL")
VALUE = {"type": ["string", "number", "boolean"]}


@dataclass(frozen=True, slots=True)
class Condition:
    field: str
    operator: str
    values: Sequence[Json]
    sql_type: str

    @property
    def sql(self) -> str:
        # Not double quotes, which some dialects would read as text and compare as such.
        name = self.field if re.fullmatch(r"[A-Za-z_][\w.]*", self.field) else f"[{self.field.replace(']', ']]')}]"
        marks = ", ".join("?" * len(self.values))
        return f"{name} {self.operator} {f'({marks})' if self.operator == 'IN' else marks}".rstrip()

    def holds_for(self, row: JsonObject) -> bool:
        """As SQL would judge it, for the route that cannot bind values."""
        if (held := row.get(self.field)) is None or self.operator in _NULL_TESTS:
            return self.operator == ("IS NULL" if held is None else "IS NOT NULL")
        if self.operator == "LIKE":
            wildcards = {"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"}
            pattern = as_text(self.values[0]).casefold().translate(str.maketrans(wildcards))
            return fnmatchcase(as_text(held).casefold(), pattern)
        compare = _COMPARISONS.get(self.operator, operator.eq)
        return any(compare(*_comparable(held, value)) for value in self.values)


def _comparable(held: Json, value: Json) -> tuple[Json, Json]:
    if any(type(side) in (int, float) for side in (held, value)):
        with suppress(InvalidOperation):
            numbers = Decimal(str(held)), Decimal(str(value))
            if all(map(Decimal.is_finite, numbers)):
                return numbers
    return as_text(held), as_text(value)


def as_text(value: Json) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def field_choice(fields: Fields) -> JsonObject:
    return {"type": "string", "enum": list(fields)} if fields else {"type": "string"}


def conditions_schema(fields: Fields) -> JsonObject:
    properties = {
        "field": field_choice(fields),
        "operator": {"type": "string", "enum": [*_COMPARISONS, "LIKE", "IN", *_NULL_TESTS]},
        "value": VALUE,
        "values": {"type": "array", "items": VALUE, "maxItems": 100, "description": "For IN."},
    }
    items = object_of(properties, "field", "operator")
    return {"type": "array", "items": items, "maxItems": 20, "description": "All must hold."}


def read_conditions(given: Sequence[JsonObject], fields: Fields) -> list[Condition]:
    conditions = []
    for entry in given:
        name, test = entry["field"], entry["operator"]
        if name not in fields:
            raise Refused(f"There is no field {name!r}.")
        values = [*entry.get("values", ()), *([entry["value"]] if "value" in entry else ())]
        if test in _NULL_TESTS:
            values = []
        elif not values or (len(values) > 1 and test != "IN"):
            raise Refused(f"The condition on {name} needs {'`values`' if test == 'IN' else 'one `value`'}.")
        conditions.append(Condition(name, test, values, "VARCHAR" if test == "LIKE" else fields[name].sql_type))
    return conditions
