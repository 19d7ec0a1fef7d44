"""One sample call of an API, and the OpenAPI operation that its shape implies."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote, urlsplit

from genson import SchemaBuilder  # type: ignore[import-untyped]

from ...errors import InvalidArgument
from ...ports import Json, JsonObject
from ...prompts.schemas import BODY, legal_name

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_PLACEHOLDER = re.compile(r"\{([^{}/]+)\}")
_IDENTIFIER = re.compile(r"\d+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_CREDENTIAL = re.compile(r"(api_?|subscription_?)?key|(access_?|api_?|auth_?)?token|(client_?)?secret|password|sig")


@dataclass(frozen=True, slots=True)
class Sample:
    url: str
    method: str = "GET"
    # The query's parameters for GET and DELETE, and otherwise the body. A field named in the path goes there.
    input: Json = None
    output: Json = None
    description: str = ""


class Call:
    """A sample, taken apart."""

    def __init__(self, sample: Sample) -> None:
        try:
            url = urlsplit(sample.url.strip())
        except ValueError:
            url = urlsplit("")
        self.method = sample.method.strip().upper()
        if url.scheme not in ("http", "https") or not url.hostname:
            raise InvalidArgument("The URL must start with https:// or http:// and name a host.")
        if self.method not in METHODS:
            raise InvalidArgument(f"The method must be one of {', '.join(METHODS)}.")
        has_body = self.method not in ("GET", "DELETE")
        if not has_body and not isinstance(sample.input, dict | None):
            raise InvalidArgument(f"The sample input of a {self.method} must be a JSON object of its parameters.")

        self.server = f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
        fields = dict(sample.input) if isinstance(sample.input, dict) else {}
        self.in_path: JsonObject = {}
        self.path = self._template(url.path or "/", fields)
        self.in_query: JsonObject = {
            name: _typed(values[0]) if len(values) == 1 else list(map(_typed, values))
            for name, values in parse_qs(url.query, keep_blank_values=True).items()
        } | ({} if has_body else fields)
        # They belong in the tool's authentication, where the model never sees them.
        self.credentials = [name for name in self.in_query if _CREDENTIAL.fullmatch(name.lower().replace("-", "_"))]
        for name in self.credentials:
            del self.in_query[name]
        self.body = (fields or None if isinstance(sample.input, dict) else sample.input) if has_body else None
        self.output = sample.output

    @property
    def arguments(self) -> JsonObject:
        """The sample as the action's input."""
        return self.in_path | self.in_query | ({} if self.body is None else {BODY: self.body})

    def operation(self) -> JsonObject:
        """Types only: no value of a sample goes into the document."""
        operation: JsonObject = {}
        if parameters := [
            {"name": name, "in": place, "required": place == "path", "schema": _schema_of(value)}
            for place, values in (("path", self.in_path), ("query", self.in_query))
            for name, value in values.items()
        ]:
            operation["parameters"] = parameters
        if self.body is not None:
            operation[BODY] = {"required": True, **_as_json(self.body)}
        response = {"description": "Success.", **({} if self.output is None else _as_json(self.output))}
        return operation | {"responses": {"200": response}}

    def _template(self, path: str, fields: JsonObject) -> str:
        """`/pets/7` becomes `/pets/{petId}`. Fields that the path takes are moved out of `fields`."""
        segments: list[str] = []
        for segment in map(unquote, path.split("/")):
            named = [name for name, value in fields.items() if isinstance(value, str | int) and str(value) == segment]
            if placeholders := _PLACEHOLDER.findall(segment):
                self.in_path |= {name: fields.pop(name, name) for name in placeholders}
                segments.append(segment)
            elif segment and (named or _IDENTIFIER.fullmatch(segment)):
                name = named[0] if named else legal_name(re.sub(r"\W|s$", "", segments[-1]) + "Id", self.in_path)
                self.in_path[name] = fields.pop(name, _typed(segment))
                segments.append(f"{{{name}}}")
            else:
                segments.append(segment)
        return "/".join(segments)


def _typed(text: str) -> Json:
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?[0-9]+\.[0-9]+", text) else {"true": True, "false": False}.get(text, text)


def _as_json(value: Json) -> JsonObject:
    return {"content": {"application/json": {"schema": _schema_of(value)}}}


def _schema_of(value: Json) -> JsonObject:
    builder = SchemaBuilder(schema_uri=None)
    builder.add_object(value)
    return _in_openapi_dialect(builder.to_schema())


def _in_openapi_dialect(schema: JsonObject) -> JsonObject:
    """OpenAPI 3.0 has one `type` and `nullable`. One sample cannot show what is required."""
    choices = schema.get("anyOf", [schema])
    kinds = [kind for choice in choices for kind in _listed(choice.get("type", []))]
    definite = [kind for kind in kinds if kind != "null"]
    if len(definite) != 1:
        return {}
    converted: JsonObject = {"type": definite[0], **({"nullable": True} if "null" in kinds else {})}
    own = next(choice for choice in choices if definite[0] in _listed(choice["type"]))
    if definite == ["array"]:
        converted["items"] = _in_openapi_dialect(own.get("items", {}))
    if "properties" in own:
        converted["properties"] = {name: _in_openapi_dialect(inner) for name, inner in own["properties"].items()}
    return converted


def _listed(kinds: str | list[str]) -> list[str]:
    return [kinds] if isinstance(kinds, str) else kinds
