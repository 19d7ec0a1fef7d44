"""An OpenAPI document, as operations. One description serves both the declaration and the request."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from agent_runtime.definition.documents import parse_json, parse_yaml
from agent_runtime.definition.problems import Report, Unusable
from agent_runtime.ports import Action, Effect, Json, JsonObject

BODY = "requestBody"
_METHODS = ("get", "head", "post", "put", "patch", "delete")


@dataclass(frozen=True, slots=True)
class Operation:
    action: Action
    method: str
    path: str
    # Parameter name -> "path", "query" or "header".
    locations: dict[str, str]


class Document:
    def __init__(self, text: bytes) -> None:
        is_json = text.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
        self._root = parse_json(text) if is_json else parse_yaml(text, unique_keys=False)
        if not isinstance(self._root, dict) or not isinstance(self._root.get("paths"), dict):
            raise Unusable("The schema is not an OpenAPI document with `paths`.")

    @property
    def server(self) -> str:
        return str((self._root.get("servers") or [{}])[0].get("url", ""))

    def operations(self, report: Report) -> Iterator[Operation]:
        for path, item in self._root["paths"].items():
            for method in _METHODS:
                if method in (item or ()):
                    with report.catching():
                        yield self._operation(method, path, item)

    def _operation(self, method: str, path: str, item: JsonObject) -> Operation:
        given = item[method]
        properties, required, locations = {}, [], {}
        for parameter in map(self._followed, [*item.get("parameters", ()), *given.get("parameters", ())]):
            name = parameter["name"]
            properties[name] = {
                "description": parameter.get("description", ""),
                **self._schema(parameter.get("schema")),
            }
            locations[name] = parameter["in"]
            if parameter.get("required") or parameter["in"] == "path":
                required.append(name)
        body = self._followed(given.get(BODY) or {})
        if method not in ("get", "head") and (media := body.get("content", {}).get("application/json")):
            properties[BODY] = self._schema(media.get("schema"))
            if body.get("required"):
                required.append(BODY)
        action = Action(
            given.get("operationId") or re.sub(r"\W+", "_", f"{method} {path}").strip("_"),
            given.get("description") or given.get("summary") or "",
            {"type": "object", "properties": properties, "required": required, "additionalProperties": False},
            Effect.READ if method in ("get", "head") else Effect.WRITE,
            runs_on="server_or_client",
        )
        return Operation(action, method.upper(), path, locations)

    def _followed(self, node: Json) -> Json:
        if "$ref" not in node:
            return node
        target = self._root
        for key in node["$ref"].removeprefix("#/").split("/"):
            if not isinstance(target, dict) or key not in target:
                raise Unusable(f"The reference {node['$ref']!r} leads nowhere in the document.")
            target = target[key]
        return target

    def _schema(self, node: Json, inside: tuple[str, ...] = ()) -> JsonObject:
        if not isinstance(node, dict) or node.get("$ref") in inside:
            return {}
        if "$ref" in node:
            return self._schema(self._followed(node), (*inside, node["$ref"]))
        schema = {key: node[key] for key in ("type", "description", "enum", "minimum", "maximum") if key in node}
        if "properties" in node:
            schema["properties"] = {name: self._schema(inner, inside) for name, inner in node["properties"].items()}
        if isinstance(node.get("required"), list):
            schema["required"] = [name for name in node["required"] if name in schema.get("properties", ())]
        if "items" in node:
            schema["items"] = self._schema(node["items"], inside)
        return schema
