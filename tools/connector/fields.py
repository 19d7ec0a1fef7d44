"""The fields of an entity or an action, from the connection's own description."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from agent_runtime.definition.problems import suggestion
from agent_runtime.ports import Json, JsonObject

_JSON_TYPES = {
    **dict.fromkeys(("INT", "INTEGER", "SMALLINT", "TINYINT"), "integer"),
    **dict.fromkeys(("DOUBLE", "FLOAT", "REAL", "DECIMAL", "NUMERIC", "LONG", "BIGINT"), "number"),
    **dict.fromkeys(("BOOLEAN", "BIT"), "boolean"),
    "STRUCT": "object",
    "ARRAY": "array",
}
_KNOWN_TYPES = {*_JSON_TYPES.values(), "string", "null"}


class Refused(Exception):
    """Nothing was sent. The message tells the model what to change."""


@dataclass(frozen=True, slots=True)
class Field:
    schema: JsonObject
    sql_type: str = "VARCHAR"
    is_key: bool = False
    required: bool = False
    read_only: bool = False


Fields = Mapping[str, Field]


def read_fields(listed: Sequence[JsonObject], schema: JsonObject) -> Fields:
    """A connection describes fields as a list, as a JSON Schema, or both ways."""
    by_name, properties = {field["name"]: field for field in listed}, schema.get("properties", {})
    fields = {}
    for name in by_name | properties:
        field = by_name.get(name, {})
        described = properties.get(name) or field.get("jsonSchema") or {}
        sql_type = field.get("dataType") or described.get("jdbcType") or "VARCHAR"
        kind = _JSON_TYPES.get(sql_type, "string")
        plain = {"type": [kind, "null"] if field.get("nullable") else kind} if "dataType" in field else {}
        if description := field.get("description") or (sql_type.startswith(("DATE", "TIME")) and f"A SQL {sql_type}."):
            plain["description"] = description
        fields[name] = Field(
            plain | _standard(described),
            sql_type,
            is_key=bool(field.get("key")),
            required=name in schema.get("required", ()),
            read_only=bool(described.get("readOnly")),
        )
    return fields


def _standard(schema: JsonObject) -> JsonObject:
    """Without the keywords that are the connector's own, or that lead outside the field."""
    kept = {key: schema[key] for key in ("description", "enum", "format", "maxLength", "required") if schema.get(key)}
    given = schema.get("type", ())
    if kinds := [kind for kind in ([given] if isinstance(given, str) else given) if kind in _KNOWN_TYPES]:
        kept["type"] = kinds[0] if len(kinds) == 1 else kinds
    if "properties" in schema:
        kept["properties"] = {name: _standard(inner) for name, inner in schema["properties"].items()}
    if "items" in schema:
        kept["items"] = _standard(schema["items"])
    return kept


def chosen(fields: Fields, names: Sequence[str]) -> Fields:
    """Those that `inputFields` or `outputFields` names, or all if it names none."""
    if unknown := [name for name in names if name not in fields]:
        raise Refused(f"The tool names the field {unknown[0]!r}, which is not there.{suggestion(unknown[0], fields)}")
    return {name: fields[name] for name in names} or fields


def object_of(properties: JsonObject, *required: str) -> JsonObject:
    # An argument that went unread could be a condition, so none may be unknown.
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def narrowed(row: Json, names: Sequence[str]) -> Json:
    if not names:
        return row
    if isinstance(row, list):
        return [narrowed(item, names) for item in row]
    return {name: row[name] for name in names if name in row} if isinstance(row, dict) else {}
