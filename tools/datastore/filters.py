"""Vertex AI Search's filter syntax, as queries on the local index."""

import math
import re
from collections.abc import Container, Mapping
from functools import lru_cache

from lark import Lark, Token, Tree, UnexpectedInput
from tantivy import FieldType, Occur, Query, Schema

from agent_runtime.definition.problems import suggestion

from .metadata import Kind, column, field_name, quantity, text_term
from .search import SearchFailed

MAX_DEPTH = 20
_PARSER = Lark(
    r"""
    ?either: both ("OR" both)*
    ?both: term ("AND" term)*
    ?term: "(" either ")"
        | ("NOT" | "-") term -> negated
        | FIELD ":" "ANY" "(" value ("," value)* ")" -> one_of
        | FIELD ":" "IN" "(" BOUND "," BOUND ")" -> within
        | FIELD COMPARISON value -> compared
    ?value: STRING | NUMBER | BOOLEAN
    FIELD: /[^\W\d][\w.]*/
    COMPARISON: "<=" | ">=" | "!=" | "<" | ">" | "="
    BOUND: "*" | NUMBER /[ei]/?
    BOOLEAN: "true" | "false"
    STRING: /"(\\.|[^"\\])*"/
    %import common.SIGNED_NUMBER -> NUMBER
    %ignore /\s+/
    """,
    start="either",
    parser="lalr",
)
_EXAMPLE = 'category: ANY("a", "b") AND NOT price: IN(*, 100.0e) AND day >= "2024-04-16"'


class Filters:
    def __init__(self, schema: Schema, fields: Mapping[str, str], columns: Container[str]) -> None:
        """`fields` holds each field's name, and a value of it that is unclear as a number or a date."""
        self._schema, self._fields, self._columns = schema, fields, columns
        self.query = lru_cache(maxsize=256)(self._compile)

    def _compile(self, expression: str) -> Query:
        try:
            return self._query(_PARSER.parse(expression), MAX_DEPTH)
        except UnexpectedInput as error:
            raise SearchFailed(
                f"The filter is not valid at character {error.column}. Write it as: {_EXAMPLE}"
            ) from None

    def _query(self, tree: Tree[Token], depth: int) -> Query:
        if not depth:
            raise SearchFailed(f"The filter is nested more than {MAX_DEPTH} deep.")
        parts = [self._query(child, depth - 1) for child in tree.children if isinstance(child, Tree)]
        if tree.data == "negated":
            return _negated(parts[0])
        if parts:
            return Query.boolean_query([(Occur.Must if tree.data == "both" else Occur.Should, part) for part in parts])
        written, *values = map(str, tree.children)
        if (name := field_name(written)) not in self._fields:
            hint = suggestion(name, self._fields) or f" The fields are: {', '.join(list(self._fields)[:30]) or 'none'}."
            raise SearchFailed(f"The filter is not valid: no document has the field {written!r}.{hint}")
        if tree.data == "one_of":
            return self._one_of(name, *values)
        return self._within(name, *values) if tree.data == "within" else self._compared(name, *values)

    def _one_of(self, name: str, *tokens: str) -> Query:
        query = Query.term_set_query(self._schema, "fields", [text_term(name, _unquoted(token)) for token in tokens])
        # Digits in quotes, or too many for a float, are an id: "007" is not "7".
        quantities = [
            given
            for token in tokens
            if (given := quantity(_unquoted(token)))
            and (given[0] == "date" or (not token.startswith('"') and abs(given[1]) < 2**53))
        ]
        return query.or_should_match(*(self._range(name, kind, at, at, True, True) for kind, at in quantities))

    def _within(self, name: str, low: str, high: str) -> Query:
        """A lower bound is inclusive and an upper one exclusive, unless `e` or `i` follows it."""
        lowest = -math.inf if low == "*" else float(low.rstrip("ei"))
        highest = math.inf if high == "*" else float(high.rstrip("ei"))
        self._check_comparable(name, "number")
        return self._range(name, "number", lowest, highest, not low.endswith("e"), high.endswith("i"))

    def _compared(self, name: str, operator: str, token: str) -> Query:
        if operator in ("=", "!="):
            equal = self._one_of(name, token)
            return equal if operator == "=" else _negated(equal)
        if (given := quantity(_unquoted(token))) is None:
            raise SearchFailed(f'The filter is not valid: {operator} takes a number, or a date such as "2024-04-16".')
        kind, bound = given
        self._check_comparable(name, kind)
        low, high = (bound, math.inf) if ">" in operator else (-math.inf, bound)
        return self._range(name, kind, low, high, "=" in operator, "=" in operator)

    def _check_comparable(self, name: str, kind: Kind) -> None:
        if unclear := self._fields[name]:
            raise SearchFailed(
                f"The field {name!r} cannot be compared, since a document gives it as {unclear!r}. "
                "The documents must write numbers as 1234.5 and dates as 2024-04-16."
            )
        if column(name, kind) not in self._columns:
            raise SearchFailed(f"The filter is not valid: no document has a {kind} as its {name!r}.")

    def _range(self, name: str, kind: Kind, low: float, high: float, with_low: bool, with_high: bool) -> Query:
        if column(name, kind) not in self._columns:
            return Query.empty_query()
        return Query.range_query(self._schema, column(name, kind), FieldType.Float, low, high, with_low, with_high)


def _negated(query: Query) -> Query:
    return Query.boolean_query([(Occur.Must, Query.all_query()), (Occur.MustNot, query)])


def _unquoted(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if token.startswith('"') else token
