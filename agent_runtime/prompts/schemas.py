"""An action's input schema on its way to the model, and the model's arguments on their way back."""

import re
from collections.abc import Container
from functools import cached_property

import jsonschema_rs

from ..definition.shapes import restore_integers
from ..ports import Json, JsonObject

_KEYWORDS = frozenset(
    {"type", "description", "enum", "format", "required", "minimum", "maximum", "minItems", "maxItems", "default"}
)


class BadArguments(Exception):
    """Goes back to the model, so that it can correct the call."""


def legal_name(name: str, taken: Container[str]) -> str:
    """A function or parameter name that every model accepts, and that is not in `taken`."""
    base = re.sub(r"[^A-Za-z0-9_]+", "_", name.strip())
    base = (base if re.match(r"[A-Za-z_]", base) else f"_{base}")[:64]
    candidate, number = base, 1
    while candidate in taken:
        number += 1
        candidate = f"{base[:58]}_{number}"
    return candidate


class Signature:
    def __init__(self, schema: JsonObject) -> None:
        self._schema = schema
        self._real_names: dict[str, str] = {}
        for name in schema.get("properties", ()):
            self._real_names[legal_name(name, self._real_names)] = name
        self._aliases = {name: alias for alias, name in self._real_names.items()}

    def declared(self) -> JsonObject:
        """The schema as the model is given it."""
        schema: JsonObject = _plain(self._schema) | {"type": "object"}
        schema["properties"] = self.as_called(schema.get("properties", {}))
        if "required" in schema:
            schema["required"] = [self._aliases[name] for name in schema["required"]]
        return schema

    def as_called(self, arguments: JsonObject) -> JsonObject:
        """Real arguments as the model would write them."""
        return {self._aliases.get(name, name): value for name, value in arguments.items()}

    def read(self, called: JsonObject) -> JsonObject:
        """The model's arguments under their real names. Raises BadArguments."""
        arguments = {self._real_names.get(name, name): restore_integers(value) for name, value in called.items()}
        faults = [
            f"{'.'.join(map(str, error.instance_path)) or 'arguments'}: {error.message[:300]}"
            for error in self._validator.iter_errors(arguments)
        ]
        if faults:
            raise BadArguments(f"Invalid arguments, so nothing was done. {'; '.join(faults[:5])}")
        return arguments

    @cached_property
    def _validator(self) -> jsonschema_rs.Draft202012Validator:
        return validator(self._schema)


def validator(schema: JsonObject) -> jsonschema_rs.Draft202012Validator:
    return jsonschema_rs.Draft202012Validator(schema, retriever=_refuse_remote_reference)


def _refuse_remote_reference(uri: str) -> Json:
    raise ValueError(f"{uri} is outside the agent")


def _plain(schema: Json) -> JsonObject:
    """Only the keywords that models understand. The full schema still judges the arguments."""
    if not isinstance(schema, dict):
        return {}
    plain = {keyword: value for keyword, value in schema.items() if keyword in _KEYWORDS}
    if "properties" in schema:
        plain["properties"] = {name: _plain(inner) for name, inner in schema["properties"].items()}
    if "required" in plain:
        plain["required"] = [name for name in plain["required"] if name in plain.get("properties", ())]
    if "items" in schema or schema.get("type") == "array":
        plain["items"] = _plain(schema.get("items"))
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        plain["anyOf"] = [_plain(choice) for choice in choices]
    return plain
