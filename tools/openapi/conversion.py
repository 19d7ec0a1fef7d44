"""The schemas of OpenAPI 3.0 and 3.1, as people write them, to JSON Schema that a validator is sure to take."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import orjson

from agent_runtime.definition.problems import Report, Unusable
from agent_runtime.definition.shapes import restore_integers
from agent_runtime.ports import Json, JsonObject
from agent_runtime.prompts.declarations import as_text
from agent_runtime.prompts.outlines import Outlines
from agent_runtime.prompts.schemas import BINDING, legal_name, validator

# The required properties that the model may leave out, since the runtime can fill them.
FILLED = "x-filled"
SESSION_ID = "@dialogflow/sessionId"

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "object": (dict,),
    "array": (list,),
    "null": (type(None),),
}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_NUMERIC = frozenset({*_BOUNDS, *_COUNTS, "multipleOf"})
_ONE_SCHEMA = ("items", "additionalProperties", "propertyNames", "contains")
_BRANCHES = ("allOf", "anyOf", "oneOf")
_CONDITIONS = ("not", "if", "then", "else")


@dataclass(slots=True)
class Uses:
    """What a schema needs from the rest of the document."""

    references: list[str] = field(default_factory=list)
    bindings: list[str] = field(default_factory=list)


class Converter:
    """Converts each component once, however many operations use it."""

    def __init__(self, outlines: Outlines, report: Report) -> None:
        self._outlines, self._report = outlines, report
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()
        self._components: dict[str, tuple[Json, Uses]] = {}

    def whole(self, schema: JsonObject) -> tuple[JsonObject, list[str]]:
        """The schema with every component that it needs under `$defs`, and the bindings in them all."""
        uses, definitions = Uses(), {}
        converted = self._convert(schema, uses, {})
        for reference in uses.references:
            if (name := self._names[reference]) not in definitions:
                definitions[name], further = self._component(reference)
                uses.references += further.references
                uses.bindings += further.bindings
        return converted | ({"$defs": definitions} if definitions else {}), uses.bindings

    def _component(self, reference: str) -> tuple[Json, Uses]:
        if reference not in self._components:
            uses = Uses()
            self._components[reference] = self._convert(target(self._outlines, reference), uses, {}), uses
        return self._components[reference]

    def _convert(self, given: Json, uses: Uses, around: JsonObject) -> JsonObject:
        """`around` holds the properties of the schema that this one is a branch of."""
        if not isinstance(given, dict):
            return {}
        if given.get("$ref") == SESSION_ID:
            uses.bindings.append(SESSION_ID)
            return {"readOnly": True, BINDING: SESSION_ID}
        schema = self._keywords(given)
        if isinstance(binding := given.get(BINDING), str) and binding.strip():
            uses.bindings.append(binding.strip())
            hint = "Leave this out unless an error asks for it: the session fills it."
            schema |= {BINDING: binding.strip(), "description": f"{schema.get('description', '')} {hint}".strip()}
        for keyword in ("properties", "patternProperties"):
            if isinstance(given.get(keyword), dict):
                names = (name for name in given[keyword] if keyword == "properties" or self._is_pattern(name))
                schema[keyword] = {name: self._convert(given[keyword][name], uses, {}) for name in names}
        for keyword in _ONE_SCHEMA:
            if isinstance(inner := given.get(keyword), dict | bool):
                schema[keyword] = inner if isinstance(inner, bool) else self._convert(inner, uses, {})
        if isinstance(listed := given.get("prefixItems", given.get("items")), list) and listed:
            schema["prefixItems"] = [self._convert(inner, uses, {}) for inner in listed]
        for keyword in _CONDITIONS:
            if isinstance(given.get(keyword), dict):
                schema[keyword] = self._convert(given[keyword], uses, {})
        if not given.keys().isdisjoint(("$ref", "required", *_BRANCHES)):
            self._compose(given, schema, uses, around)
        return _or_null(schema) if given.get("nullable") is True else schema

    def _compose(self, given: JsonObject, schema: JsonObject, uses: Uses, around: JsonObject) -> None:
        properties = self._outlines.of(given).properties | around
        if isinstance(given.get("required"), list):
            names = dict.fromkeys(map(as_text, given["required"]))
            # A name that no property has is a slip, which no model could satisfy.
            names = {name: None for name in names if name in properties or not self._outlines.members(given)}
            if filled := [name for name in names if self._is_filled(properties.get(name))]:
                schema[FILLED] = filled
            schema["required"] = [name for name in names if name not in filled]
        for keyword in _BRANCHES:
            if isinstance(branches := given.get(keyword), list) and branches:
                converted = [self._convert(_tagged(branch, given), uses, properties) for branch in branches]
                # Shapes in a `oneOf` so often overlap that no value would fit exactly one. The server can judge.
                overlaps = (
                    keyword == "oneOf" and "anyOf" not in schema and any(b.keys() - {"required"} for b in converted)
                )
                schema["anyOf" if overlaps else keyword] = converted
        if isinstance(reference := given.get("$ref"), str):
            self._refer(reference, schema, uses, around)

    def _refer(self, reference: str, schema: JsonObject, uses: Uses, around: JsonObject) -> None:
        component = self._outlines.of(target(self._outlines, reference))
        needs = [name for name in map(as_text, component.required) if around and name in around]
        if not component.unions and any(
            self._is_filled(around[name]) and not self._is_filled(component.properties.get(name)) for name in needs
        ):
            # A sibling fills what the component requires, so this use needs a copy of its own.
            schema.setdefault("allOf", []).append(self._convert(target(self._outlines, reference), uses, around))
            return
        if reference not in self._names:
            self._names[reference] = legal_name(reference.rpartition("/")[2], self._taken)
            self._taken.add(self._names[reference])
        uses.references.append(reference)
        schema["$ref"] = f"#/$defs/{self._names[reference]}"

    def _is_filled(self, schema: Json, depth: int = 0) -> bool:
        outline = self._outlines.of(schema)
        if self._is_bound(schema) or outline.keywords.get("readOnly") is True:
            return True
        if outline.keywords.get("default") is not None:
            return any("default" in self._keywords(part) for part in outline.parts)
        # An object that is there to hold bound values.
        return (
            depth < 3
            and self._holds_binding(schema, depth)
            and all(self._is_filled(outline.properties.get(as_text(name)), depth + 1) for name in outline.required)
        )

    def _is_bound(self, schema: Json) -> bool:
        outline = self._outlines.of(schema)
        return BINDING in outline.keywords or SESSION_ID in outline.references

    def _holds_binding(self, schema: Json, depth: int) -> bool:
        inner = self._outlines.of(schema).properties.values()
        return any(map(self._is_bound, inner)) or (depth < 1 and any(self._holds_binding(s, depth + 1) for s in inner))

    def _keywords(self, given: JsonObject) -> JsonObject:
        """Those that hold no schema."""
        schema: JsonObject = {}
        named = given.get("type")
        named = [str(kind).lower() for kind in (named if isinstance(named, list) else [named] if named else [])]
        if types := [kind for kind in dict.fromkeys(named) if kind in _TYPES]:
            schema["type"] = types if types[1:] else types[0]
        for keyword, written in given.items():
            value = fitted(written, ["number"]) if keyword in _NUMERIC else written
            if keyword in ("description", "format") and isinstance(value, str):
                schema[keyword] = value.strip()
            elif keyword in ("readOnly", "uniqueItems") and value is True:
                schema[keyword] = True
            elif keyword in _NUMERIC and type(value) in (int, float) and abs(value) < 2**63:
                is_count = type(value) is int and value >= 0
                if keyword in _BOUNDS or (is_count if keyword in _COUNTS else value > 0):
                    schema[keyword] = value
            elif keyword == "pattern" and isinstance(value, str) and self._is_pattern(value):
                schema[keyword] = value
        for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
            if given.get(exclusive) is True and bound in schema:
                schema[exclusive] = schema.pop(bound)
        members = [given["const"]] if "const" in given else given.get("enum")
        if isinstance(members, list) and members:
            if types == ["array"] and not isinstance(members[0], list):
                self._report.warn(f"The enum {as_text(members)[:80]} is not checked. Move it under `items`.")
            else:
                schema["enum"] = [fitted(member, types) for member in members]
        if given.get("default") is not None:
            default = fitted(given["default"], types)
            if _fits(default, types) and default in schema.get("enum", [default]):
                schema["default"] = default
            else:
                self._report.warn(f"The default {as_text(default)[:80]!r} does not fit its schema and is not sent.")
        return schema

    def _is_pattern(self, pattern: str) -> bool:
        if not _compiles(pattern):
            self._report.warn(f"The pattern {pattern[:80]!r} is not a regular expression and is not checked.")
        return _compiles(pattern)


def target(outlines: Outlines, reference: str) -> Json:
    if not reference.startswith("#"):
        raise Unusable(f"The reference {reference!r} leads outside the document. Copy what it names into `components`.")
    if (found := outlines.target(reference)) is None:
        raise Unusable(f"The reference {reference!r} leads nowhere in the document.")
    return found


def mapped(node: Json) -> JsonObject:
    return node if isinstance(node, dict) else {}


def fitted(value: Json, types: list[str]) -> Json:
    """The value as one of the types, where nothing is lost: 7.0 as 7, 7 as "7", "7" as 7. Else it stays as it is."""
    value = float(value) if type(value) is int and 2**64 <= abs(value) < 1e308 else restore_integers(value)
    if value is None or _fits(value, types):
        return value
    if "string" in types and not isinstance(value, dict | list):
        return as_text(value)
    if isinstance(value, str):
        with suppress(orjson.JSONDecodeError):
            parsed = restore_integers(orjson.loads(value.lower() if value in ("True", "False") else value))
            return parsed if _fits(parsed, types) else value
    return value


def _fits(value: Json, types: list[str]) -> bool:
    return not types or any(type(value) in _TYPES[kind] for kind in types)


@cache
def _compiles(pattern: str) -> bool:
    try:
        validator({"pattern": pattern})
    except ValueError:
        return False
    return True


def _tagged(branch: Any, union: JsonObject) -> Json:
    """A branch, with the value of the discriminator that selects it."""
    match branch, union.get("discriminator"):
        case {"$ref": str(reference)}, {"propertyName": str(name)} if "allOf" not in union:
            component = reference.rpartition("/")[2]
            mapping = mapped(union["discriminator"].get("mapping"))
            tags = [tag for tag, selected in mapping.items() if selected in (reference, component)]
            tag = {"enum": tags} if tags else {"description": f"Says that this is a {component}."}
            return {"allOf": [branch], "properties": {name: tag}, "required": [name]}
    return branch


def _or_null(schema: JsonObject) -> JsonObject:
    if not schema.keys().isdisjoint(("$ref", *_BRANCHES)):
        outer = {key: schema.pop(key) for key in ("description", "default", "readOnly", BINDING) if key in schema}
        return {**outer, "anyOf": [schema, {"type": "null"}]}
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"].append(None)
    if isinstance(schema.get("type"), str) and schema["type"] != "null":
        schema["type"] = [schema["type"], "null"]
    return schema
