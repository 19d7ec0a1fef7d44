"""What a JSON Schema says of one value, with `$ref` and `allOf` worked out only as far as they are asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from ..ports import Json, JsonObject

_TIGHTEST = {
    **dict.fromkeys(("minimum", "minLength", "minItems", "minProperties"), max),
    **dict.fromkeys(("maximum", "maxLength", "maxItems", "maxProperties"), min),
}
_IMPLIED_TYPES = {"properties": "object", "additionalProperties": "object", "items": "array", "prefixItems": "array"}


@dataclass(slots=True)
class Outline:
    # Where parts disagree, the outermost one's.
    keywords: JsonObject = field(default_factory=dict)
    # Empty if any will do.
    types: list[str] = field(default_factory=list)
    properties: JsonObject = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    # The branches of each `anyOf` and `oneOf`.
    unions: list[list[Json]] = field(default_factory=list)
    references: list[str] = field(default_factory=list)
    parts: list[JsonObject] = field(default_factory=list)

    def add(self, part: JsonObject) -> None:
        self.parts.append(part)
        for keyword, value in ({"enum": [part["const"]], **part} if "const" in part else part).items():
            self._add(keyword, value)

    def _add(self, keyword: str, value: Any) -> None:
        known = self.keywords.get(keyword)
        match keyword, value:
            case "$ref", str():
                self.references.append(value)
            case "anyOf" | "oneOf", list():
                self.unions.append(value)
            case "required", list():
                self.required += [name for name in value if name not in self.required]
            case "type", str() | list():
                types = [value] if isinstance(value, str) else value
                self.types = [kind for kind in self.types if kind in types] or self.types or types
            case "properties", dict():
                for name, inner in value.items():
                    outer = self.properties.get(name, inner)
                    self.properties[name] = inner if outer is inner else {"allOf": [outer, inner]}
                self.keywords[keyword] = self.properties
            case _ if keyword not in self.keywords:
                self.keywords[keyword] = value
            case "items", dict():
                self.keywords[keyword] = {"allOf": [known, value]}
            case "enum", list() if isinstance(known, list):
                self.keywords[keyword] = [member for member in known if member in value]
            case _, int() | float() if keyword in _TIGHTEST and isinstance(known, int | float):
                self.keywords[keyword] = _TIGHTEST[keyword](known, value)


class Outlines:
    """The outlines of the schemas in one document."""

    def __init__(self, root: Json) -> None:
        self._root = root
        # By `id`. Each entry holds its schema, so that the id is not used again.
        self._outlines: dict[int, tuple[Json, Outline]] = {}
        self._referred: dict[str, Outline] = {}
        self._read_only: dict[str, bool] = {}
        self._choices: dict[int, list[Outline]] = {}
        self._members: dict[int, JsonObject] = {}
        self._inner: dict[tuple[int, str], Json] = {}

    def target(self, reference: str) -> Json:
        """None if the reference leads nowhere in the document."""
        if not reference.startswith("#/"):
            return self._root if reference == "#" else None
        node = self._root
        for step in reference[2:].split("/"):
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            if isinstance(node, list):
                node = {str(index): item for index, item in enumerate(node)}
            node = node.get(key) if isinstance(node, dict) else None
        return node

    def of(self, schema: Json) -> Outline:
        if (known := self._outlines.get(id(schema))) is not None:
            return known[1]
        if isinstance(schema, dict) and len(schema) == 1 and isinstance(reference := schema.get("$ref"), str):
            outline = self._referred.get(reference) or self._referred.setdefault(reference, self._worked_out(schema))
        else:
            outline = self._worked_out(schema)
        self._outlines[id(schema)] = schema, outline
        return outline

    def is_read_only(self, schema: Json) -> bool:
        """Asked of every field that a declaration so much as names, so it works out no outline."""
        if not isinstance(schema, dict):
            return False
        if "readOnly" in schema or not ("$ref" in schema or "allOf" in schema):
            return schema.get("readOnly") is True
        if "allOf" in schema or not isinstance(reference := schema["$ref"], str):
            return self._first_says_read_only(schema)
        if reference not in self._read_only:
            self._read_only[reference] = self._first_says_read_only(schema)
        return self._read_only[reference]

    def _first_says_read_only(self, schema: Json) -> bool:
        return next((part["readOnly"] for part in self._parts(schema) if "readOnly" in part), False) is True

    def _worked_out(self, schema: Json) -> Outline:
        outline = Outline()
        for part in self._parts(schema):
            outline.add(part)
        if not outline.types:
            outline.types = [kind for keyword, kind in _IMPLIED_TYPES.items() if keyword in outline.keywords][:1]
        return outline

    def _parts(self, schema: Json) -> Iterator[JsonObject]:
        """The schema, and all that it takes in by `$ref` and `allOf`."""
        waiting, seen = [schema], set()
        while waiting:
            part = waiting.pop()
            if isinstance(part, dict) and id(part) not in seen:
                seen.add(id(part))
                yield part
                if isinstance(part.get("allOf"), list):
                    waiting += reversed(part["allOf"])
                if isinstance(part.get("$ref"), str):
                    waiting.append(self.target(part["$ref"]))

    def choices(self, schema: Json) -> list[Outline]:
        """The schema's outline, then those of its branches at any depth."""
        if (found := self._choices.get(id(schema))) is None:
            found, seen = [self.of(schema)], {id(schema)}
            for outline in found:
                for branch in (branch for union in outline.unions for branch in union if id(branch) not in seen):
                    seen.add(id(branch))
                    found.append(self.of(branch))
            self._choices[id(schema)] = found
        return found

    def members(self, schema: Json) -> JsonObject:
        """The properties that an object may have, whichever branch it takes."""
        if (members := self._members.get(id(schema))) is None:
            own, *branches = self.choices(schema)
            variants: dict[str, list[Json]] = {}
            for branch in branches:
                for name, inner in branch.properties.items():
                    variants.setdefault(name, []).append(inner)
            either = {name: {"anyOf": inner} if inner[1:] else inner[0] for name, inner in variants.items()}
            members = self._members[id(schema)] = {**own.properties, **either, **own.properties}
        return members

    def inner(self, schema: Json, keyword: str) -> Json:
        """What `items` or `additionalProperties` is, whichever branch a value takes."""
        if (key := (id(schema), keyword)) not in self._inner:
            found = [each.keywords[keyword] for each in self.choices(schema) if keyword in each.keywords]
            self._inner[key] = {"anyOf": found} if found[1:] else found[0] if found else True
        return self._inner[key]
