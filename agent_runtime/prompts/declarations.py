"""A schema as a model is given it: no references, every node typed, few keywords, legal names and a bounded size."""

import re
from collections.abc import Container, Iterable
from contextlib import suppress
from typing import NamedTuple

import orjson

from ..ports import Json, JsonObject
from .outlines import Outline, Outlines

# Past this many nodes, the deepest objects give only the names of their optional fields.
MAX_NODES = 400
# Each level takes two of the 32 that Gemini allows.
_MAX_NESTING = 13
# The arguments and the body's fields are declared whatever their number, within reason.
_LEAST_DEPTH, _MOST_NODES = 2, 10 * MAX_NODES
_LEGAL = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_NUMERIC = ("format", "minimum", "maximum")
_KEYWORDS = {
    "string": ("format", "pattern", "minLength", "maxLength"),
    "integer": _NUMERIC,
    "number": _NUMERIC,
    "array": ("minItems", "maxItems"),
}
# Models refuse these keywords, but can read them.
_IN_WORDS = {
    "exclusiveMinimum": "More than {}.",
    "exclusiveMaximum": "Less than {}.",
    "multipleOf": "A multiple of {}.",
    "uniqueItems": "No item twice.",
}
_NOT_FOR_BRANCHES = ("description", "default", "allOf")
_ANYTHING: JsonObject = {
    "anyOf": [
        *({"type": kind} for kind in ("string", "number", "boolean", "object")),
        {"type": "array", "items": {"type": "string"}},
    ]
}


def legal_name(name: str, taken: Container[str]) -> str:
    """A function or parameter name that every model accepts, and that is not in `taken`."""
    base = re.sub(r"[^A-Za-z0-9_]+", "_", name.strip())
    base = (base if re.match(r"[A-Za-z_]", base) else f"_{base}")[:64]
    candidate, number = base, 1
    while candidate in taken:
        number += 1
        candidate = f"{base[:58]}_{number}"
    return candidate


def aliases(names: JsonObject) -> dict[str, str]:
    """For each name that is not legal, one that is."""
    found, taken = {}, set(names)
    for name in names:
        if not _LEGAL.fullmatch(name):
            found[name] = legal_name(name, taken)
            taken.add(found[name])
    return found


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def declare(schema: JsonObject, outlines: Outlines) -> JsonObject:
    """The deepest draft that is not too large."""
    draft = _Draft(outlines, _LEAST_DEPTH)
    declared = draft.root(schema)
    with suppress(_TooLarge):
        while draft.left_out and draft.nodes + draft.left_out <= MAX_NODES:
            draft = _Draft(outlines, draft.depth + 1)
            declared = draft.root(schema)
    return declared


class _TooLarge(Exception):
    pass


class _Place(NamedTuple):
    objects: int = 0
    nesting: int = 0
    # The shapes around this one. To meet one again is recursion.
    inside: tuple[object, ...] = ()
    # The branches of a union share their aliases.
    aliases: dict[str, str] | None = None


class _Draft:
    """One attempt at a declaration, down to `depth` levels of objects."""

    def __init__(self, outlines: Outlines, depth: int) -> None:
        self._outlines, self.depth = outlines, depth
        # `left_out` counts the fields that the next level would add.
        self.nodes = self.left_out = 0

    def root(self, schema: JsonObject) -> JsonObject:
        declared = self._object(schema, _Place())
        return {"type": "object", "properties": {}, **declared}

    def _node(self, schema: Json, place: _Place) -> JsonObject:
        self.nodes += 1
        if self.nodes > MAX_NODES and self.depth > _LEAST_DEPTH:
            raise _TooLarge
        outline = self._outlines.of(schema)
        keywords = outline.keywords
        shape = (*outline.references, *outline.properties) if outline.references else None
        recurs = shape is not None and shape in place.inside
        within = _Place(place.objects, place.nesting + 1, (*place.inside, shape), place.aliases)
        is_cut = recurs or place.nesting >= _MAX_NESTING - 1 or self.nodes > _MOST_NODES

        if members := keywords.get("enum"):
            declared = _enum(members)
        elif outline.unions and not outline.properties:
            declared = _ANYTHING if is_cut else self._union(schema, outline, within)
        else:
            declared = _either([self._typed(kind, schema, within, is_cut) for kind in outline.types])
        notes = [_IN_WORDS[key].format(v) for key, v in keywords.items() if key in _IN_WORDS and v is not False]
        own = str(keywords.get("description") or "")
        declared = _described(declared, own, *notes, "Shaped like the one that it is in." if recurs else "")
        if isinstance(default := keywords.get("default"), str | int | float):
            declared["default"] = as_text(default) if "enum" in declared else default
        return declared

    def _union(self, schema: Json, outline: Outline, place: _Place) -> JsonObject:
        place = place._replace(aliases=place.aliases or aliases(self._outlines.members(schema)))
        if outline.unions[1:] and self._outlines.members(schema):
            return self._typed("object", schema, place, is_cut=False)
        shared = {key: value for key, value in outline.keywords.items() if key not in _NOT_FOR_BRANCHES}
        shared |= {key: value for key, value in (("required", outline.required), ("type", outline.types)) if value}
        branches = ({"allOf": [branch, shared]} if shared else branch for branch in outline.unions[0])
        return _either([self._node(branch, place) for branch in branches])

    def _typed(self, kind: str, schema: Json, place: _Place, is_cut: bool) -> JsonObject:
        outline = self._outlines.of(schema)
        keywords = outline.keywords
        declared = {"type": kind} | {key: keywords[key] for key in _KEYWORDS.get(kind, ()) if key in keywords}
        if kind == "array":
            items = {"anyOf": keywords["prefixItems"]} if "prefixItems" in keywords else keywords.get("items")
            declared["items"] = _ANYTHING if is_cut else self._node(items, place._replace(aliases=None))
        elif kind == "object" and is_cut:
            names = (f"{name} (required)" if name in outline.required else name for name in self._shown(schema))
            declared = _described(declared, _listed("Fields", names))
        elif kind == "object":
            declared |= self._object(schema, place)
        return declared

    def _object(self, schema: Json, place: _Place) -> JsonObject:
        outline, members = self._outlines.of(schema), self._shown(schema)
        names = place.aliases or aliases(self._outlines.members(schema))
        within = _Place(place.objects + 1, place.nesting, place.inside)
        declared: JsonObject = {}
        if place.objects >= self.depth:
            optional = [name for name in members if name not in outline.required]
            self.left_out += len(optional)
            declared = _described({}, _listed("Optional fields", optional))
            members = {name: inner for name, inner in members.items() if name in outline.required}
        if members:
            declared["properties"] = {
                names.get(name, name): self._node(inner, within) for name, inner in members.items()
            }
        if required := [names.get(name, name) for name in outline.required if name in members]:
            declared["required"] = required
        groups = (" with ".join(self._outlines.of(branch).required) for union in outline.unions for branch in union)
        notes = [_listed("Give one of", dict.fromkeys(filter(None, groups)))]
        if (values := outline.keywords.get("additionalProperties")) and isinstance(values, dict):
            notes.append(f"Any keys, each with a value like {as_text(self._node(values, within))}.")
        return _described(declared, *notes)

    def _shown(self, schema: Json) -> JsonObject:
        members = self._outlines.members(schema).items()
        return {name: inner for name, inner in members if not is_hidden(self._outlines, inner)}


def is_hidden(outlines: Outlines, schema: Json) -> bool:
    """Whether a property is not the model's to give."""
    return schema is False or outlines.is_read_only(schema)


def _enum(members: list[Json]) -> JsonObject:
    """Gemini takes only strings. The real values are restored from them."""
    values = [member for member in members if member is not None]
    declared: JsonObject = {"nullable": True} if None in members else {}
    if not values:
        return {"type": "null"}
    if all(isinstance(value, bool) for value in values):
        return _described({"type": "boolean", **declared}, "" if values[1:] else f"Always {as_text(values[0])}.")
    return {"type": "string", "enum": list(dict.fromkeys(map(as_text, values))), **declared}


def _either(choices: list[JsonObject]) -> JsonObject:
    if len(choices) == 1:
        return choices[0]
    flat = [inner for choice in choices for inner in (choice["anyOf"] if choice.keys() == {"anyOf"} else [choice])]
    distinct = list({orjson.dumps(choice): choice for choice in flat if choice.get("type") != "null"}.values())
    if not distinct:
        return {"type": "null"} if flat else _ANYTHING
    declared = {"anyOf": distinct} if distinct[1:] else distinct[0]
    return {**declared, "nullable": True} if any(choice.get("type") == "null" for choice in flat) else declared


def _listed(label: str, names: Iterable[str]) -> str:
    return f"{label}: {listed}." if (listed := ", ".join(names)) else ""


def _described(declared: JsonObject, *sentences: str) -> JsonObject:
    """A copy, with the sentences ahead of the description that it has."""
    text = " ".join(dict.fromkeys(filter(None, (*sentences, declared.get("description")))))
    return {**declared, "description": text} if text else dict(declared)
