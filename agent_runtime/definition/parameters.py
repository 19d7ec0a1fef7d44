"""The typed inputs and outputs of a playbook or flow."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

from pydantic import Field, FiniteFloat, TypeAdapter, ValidationError

from ..ports import Json, JsonObject
from .shapes import Shape, Text

_TYPES = {1: "string", 2: "number", 3: "boolean", 5: "object", 6: "array", "list": "array"}
# Longer runs of digits are identifiers, which JSON numbers cannot carry.
_Integer = Annotated[int, Field(gt=-(2**63), lt=2**63)]
_PYTHON_TYPES: dict[str, Any] = {
    "string": Text,
    "number": _Integer | Annotated[FiniteFloat, Field(gt=-(2**63), lt=2**63)],
    "integer": _Integer,
    "boolean": bool,
    "array": list,
}


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    description: str
    schema: JsonObject

    def declared(self) -> JsonObject:
        return self.schema | ({"description": self.description} if self.description else {})

    def converted(self, value: Json) -> Json:
        """The value as the declared type, or as it is if it cannot be one."""
        try:
            typed = _typed(value, self.schema)
        except ValidationError:
            return value
        return value if typed is None else typed


class ParameterDefinition(Shape):
    name: Text
    description: Text = ""
    type: str | int | None = None
    type_schema: JsonObject = Field(default_factory=dict)

    def parameter(self) -> Parameter:
        return Parameter(self.name, self.description, _schema(self.type_schema or {"type": self.type}))


def read_parameters(definitions: list[JsonObject] | None) -> tuple[Parameter, ...]:
    return tuple(ParameterDefinition.model_validate(given).parameter() for given in definitions or ())


def _schema(type_schema: Json) -> JsonObject:
    inline = type_schema.get("inlineSchema", type_schema) if isinstance(type_schema, dict) else type_schema
    inline = inline if isinstance(inline, dict) else {"type": inline}
    declared = inline.get("type")
    declared = declared if isinstance(declared, int) else str(declared).lower()
    name = _TYPES.get(declared, declared)
    if name == "array":
        return {"type": "array", "items": _schema(inline.get("items") or {})}
    return {"type": name} if name in (*_TYPES.values(), "integer") else {}


def read_values(parameters: Iterable[Parameter], given: JsonObject) -> JsonObject:
    """The values under their declared names and of their declared types. Null means unset. Raises ValueError."""
    declared = {parameter.name.lower(): parameter for parameter in parameters}
    values = {}
    for name, value in given.items():
        if (parameter := declared.get(name.lower())) is None:
            known = ", ".join(parameter.name for parameter in declared.values()) or "none"
            raise ValueError(f"parameters.{name}: not declared. Declared: {known}.")
        try:
            if (typed := _typed(value, parameter.schema)) is not None:
                values[parameter.name] = typed
        except ValidationError as error:
            raise ValueError(f"parameters.{name}: {error.errors()[0]['msg']}.") from None
    return values


def _typed(value: Json, schema: JsonObject) -> Json:
    kind = schema.get("type")
    # Dialogflow's console has no object type, so agents declare a string or an array and pass objects in it.
    if kind is None or (kind, type(value)) in (("string", dict), ("string", list), ("array", dict)):
        return value
    if value is None or (value == "" and kind != "string"):
        return None
    typed = _reader(kind).validate_python(value)
    return [_typed(item, schema["items"]) for item in typed] if kind == "array" else typed


@cache
def _reader(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(_PYTHON_TYPES.get(kind, dict))
