"""An OpenAPI document, as operations."""

import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from agent_runtime.definition.documents import parse_json, parse_yaml
from agent_runtime.definition.problems import Report, Unusable
from agent_runtime.ports import Json, JsonObject
from agent_runtime.prompts.outlines import Outlines
from agent_runtime.prompts.schemas import BINDING, BODY

from ..auth.signing import HEADER_NAME
from .conversion import Converter, mapped, target
from .operation import TEMPLATE, Body, Operation, Parameter
from .routes import Routes

_METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace")
# The first is the default.
_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
# They frame or route the request, so no argument may set them.
_OWN_HEADERS = frozenset(
    {"host", "content-type", "content-length", "transfer-encoding", "connection", "upgrade", "te", "accept-encoding"}
)
# In order of preference.
_BODY_KINDS = {
    "json": re.compile(r"application/json|\*/\*|application/\*|.*[/+]json"),
    "form": re.compile(r"application/x-www-form-urlencoded"),
    "multipart": re.compile(r"multipart/form-data"),
    "text": re.compile(r"(?!multipart/).+/.+"),
}
_NOT_THE_MODELS = {"readOnly": True}
_NOT_RECEIVED = "which the runtime does not receive. Point them at a server of your own, or remove them."


@dataclass(frozen=True, slots=True)
class Entry:
    """An operation as the document has it."""

    name: str
    method: str
    path: str
    item: JsonObject
    given: JsonObject

    @property
    def description(self) -> str:
        texts = (str(self.given.get(key) or "").strip() for key in ("summary", "description"))
        summary, description = texts
        return description if summary in description else f"{summary}\n{description}".strip()

    def __str__(self) -> str:
        return f"{self.name} ({self.method} {self.path})"


class Document:
    def __init__(self, text: bytes, report: Report) -> None:
        is_json = text.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
        self._root = parse_json(text) if is_json else parse_yaml(text, unique_keys=False)
        if not isinstance(self._root, dict) or not isinstance(self._root.get("paths"), dict):
            raise Unusable("The schema is not an OpenAPI document with `paths`.")
        if "swagger" in self._root:
            raise Unusable("The schema is Swagger 2.0. Convert it to OpenAPI 3.")
        self._report, self._outlines = report, Outlines(self._root)
        self._converter = Converter(self._outlines, report)
        self._found = list(self._operations())
        self._routes = Routes((method, path) for method, path, *_ in self._found)
        if self._root.get("webhooks"):
            report.warn(f"The document has webhooks, {_NOT_RECEIVED}")

    def entries(self) -> list[Entry]:
        own_ids = {str(given.get("operationId") or "").strip() for *_, given in self._found}
        entries: dict[str, Entry] = {}
        for method, path, item, given in self._found:
            own = str(given.get("operationId") or "").strip()
            name = base = own or re.sub(r"\W+", "_", f"{method.lower()} {path}").strip("_")
            number = 1
            while name in entries or (name != own and name in own_ids):
                number += 1
                name = f"{base}_{number}"
            if own and name != own:
                self._report.warn(f"The operationId {own!r} is used twice, so {method} {path} is called {name!r}.")
            entries[name] = Entry(name, method, path, item, given)
        return list(entries.values())

    def _operations(self) -> Iterator[tuple[str, str, JsonObject, JsonObject]]:
        for path, listed in self._root["paths"].items():
            try:
                item = {} if path.startswith("x-") else self._followed(listed or {}, "It")
                for key, given in item.items():
                    if key.lower() in _METHODS:
                        yield key.upper(), path, item, self._followed(given or {}, f"Its {key}")
            except Unusable as error:
                self._report.error(f"The path {path} cannot run. {error}")

    def server(self, entry: Entry, variables: Mapping[str, str]) -> str:
        """The first that has a host. Empty if none does."""
        for server in _listed(entry.given.get("servers") or entry.item.get("servers") or self._root.get("servers")):
            given = mapped(server) or {"url": server}
            defaults = {name: mapped(each).get("default") for name, each in mapped(given.get("variables")).items()}
            url = str(given.get("url")).strip()
            for name, value in {**defaults, **variables}.items():
                url = url if value is None else url.replace(f"{{{name}}}", str(value))
            if url.lower().startswith(("http://", "https://")):
                return url
        return ""

    def needs_credentials(self, entry: Entry) -> bool:
        ways = _listed(entry.given.get("security", self._root.get("security")))
        return bool(ways) and all(ways)

    def operation(self, entry: Entry, signed: Container[tuple[str, str]]) -> Operation:
        """`signed` holds the location and name of each parameter that authentication sets. Raises Unusable."""
        path, _, query = entry.path.partition("#")[0].strip().partition("?")
        declared = self._declared(entry, path, query)
        properties: JsonObject = {}
        parameters, required, needs_key = {}, [], False
        for (location, name), given in declared.items():
            argument = str(given["name"])
            while argument in properties or argument == BODY:
                argument += f"_{location}"
            parameter, schema = self._parameter(location, given)
            is_key = (location, name) == ("header", "idempotency-key") and BINDING not in schema
            needs_key |= is_key
            if is_key or (location, name) in signed or (location == "header" and name in _OWN_HEADERS):
                properties[argument] = _NOT_THE_MODELS
                continue
            parameters[argument], properties[argument] = parameter, schema
            if given.get("required") is True or location == "path":
                required.append(argument)

        body, given = None, self._followed(entry.given.get(BODY) or {}, "Its requestBody")
        if content := mapped(given.get("content")):
            body, schema = self._body(content)
            properties[BODY] = _described(schema, given)
            if entry.method in ("GET", "HEAD"):
                self._report.warn(f"{entry} has a body, which many servers refuse or ignore with {entry.method}.")
            if given.get("required") is True:
                required.append(BODY)
        schema, bindings = self._converter.whole(
            {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
        )
        fixed = tuple(pair for pair in query.split("&") if pair and not TEMPLATE.search(pair))
        if entry.given.get("callbacks"):
            self._report.warn(f"{entry} has callbacks, {_NOT_RECEIVED}")
        path = f"/{path.removeprefix('/')}"
        leads_elsewhere = partial(self._routes.leads_elsewhere, entry.method, path)
        return Operation(entry.method, path, fixed, parameters, body, schema, bindings, needs_key, leads_elsewhere)

    def _declared(self, entry: Entry, path: str, query: str) -> dict[tuple[str, str], JsonObject]:
        """By location and name, with those that only the path names."""
        in_path = TEMPLATE.findall(path)
        declared = {("path", name): {"name": name, "schema": {"type": "string"}} for name in in_path}
        for listed in (*_listed(entry.item.get("parameters")), *_listed(entry.given.get("parameters"))):
            given = self._followed(listed, "A parameter")
            location, name = str(given.get("in")).lower(), str(given.get("name") or "")
            if not name or location not in _STYLES:
                raise Unusable(f"The parameter {name!r} needs a `name`, and `in` as path, query, header or cookie.")
            if location in ("header", "cookie") and not HEADER_NAME.fullmatch(name):
                raise Unusable(f"{name!r} cannot be the name of a {location}.")
            declared[location, name.lower() if location == "header" else name] = given
        # Some authors write `/search?q={term}`.
        for key, name in re.findall(r"([^&=]+)=\{([^{}]+)\}", query):
            given = (
                declared.pop(("query", name), {}) or declared.get(("path", name)) or {"name": name, "required": True}
            )
            declared["query", key] = {**given, "x-sent-as": key}
        for name in [name for location, name in declared if location == "path" and name not in in_path]:
            del declared["path", name]
            if f"{{{name}}}" not in query:
                self._report.warn(f"{entry} has no {{{name}}} in its path, so that parameter is left out.")
        return declared

    def _parameter(self, location: str, given: JsonObject) -> tuple[Parameter, JsonObject]:
        name, schema, style = str(given.get("x-sent-as", given["name"])), given.get("schema"), given.get("style")
        if style and style not in _STYLES[location]:
            raise Unusable(f"The {location} parameter {name!r} needs a style of {' or '.join(_STYLES[location])}.")
        style = style or _STYLES[location][0]
        if content := mapped(given.get("content")):
            media_type, media = next(iter(content.items()))
            schema, style = mapped(media).get("schema"), "json" if "json" in media_type else style
        # Without a schema, a type may sit on the parameter itself, as in Swagger.
        schema = schema or {"type": "string"} | {key: given[key] for key in ("type", "items", "enum") if key in given}
        explode = given.get("explode", style == "form") is True
        return Parameter(name, location, style, explode, given.get("allowReserved") is True), _described(schema, given)

    def _body(self, content: JsonObject) -> tuple[Body, Json]:
        by_type = {media_type.partition(";")[0].strip().lower(): media_type for media_type in content}
        for kind, pattern in _BODY_KINDS.items():
            if bare := min(filter(pattern.fullmatch, by_type), key=lambda name: name != "application/json", default=""):
                media = mapped(content[by_type[bare]])
                schema = media.get("schema") or {"type": "object"}
                if kind == "text" and self._outlines.of(schema).types != ["string"]:
                    fields = ", ".join(self._outlines.members(schema))
                    schema = {"type": "string", "description": f"The body, as {bare}. {fields and 'Fields: '}{fields}"}
                elif kind in ("form", "multipart") and "object" not in (self._outlines.of(schema).types or ["object"]):
                    continue
                media_type = by_type[bare] if "*" not in bare else {"json": "application/json"}.get(kind, "text/plain")
                return Body(media_type, kind, mapped(media.get("encoding"))), schema
        raise Unusable(f"Its body ({', '.join(content)}) cannot be built. Offer JSON, text, or a form with fields.")

    def _followed(self, node: Json, what: str) -> JsonObject:
        seen = set()
        while isinstance(node, dict) and isinstance(reference := node.get("$ref"), str):
            if reference in seen:
                raise Unusable(f"The reference {reference!r} leads back to itself.")
            seen.add(reference)
            found = target(self._outlines, reference)
            node = found | {key: node[key] for key in node.keys() - {"$ref"}} if isinstance(found, dict) else found
        if not isinstance(node, dict):
            raise Unusable(f"{what} must be an object.")
        return node


def _described(schema: Json, holder: JsonObject) -> JsonObject:
    """The schema, with what its parameter or body says of it."""
    own = mapped(schema)
    texts = dict.fromkeys(text for each in (holder, own) if isinstance(text := each.get("description"), str) and text)
    return own | ({"description": " ".join(texts)} if texts else {}) | {k: holder[k] for k in holder.keys() & {BINDING}}


def _listed(node: Json) -> list[Any]:
    return node if isinstance(node, list) else [node] if node else []
