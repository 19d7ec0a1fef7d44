"""Sends an operation's request, and turns the reply into a result."""

from collections.abc import Sequence
from urllib.parse import quote

import httpx
import orjson

from agent_runtime.definition.overlay import Strict
from agent_runtime.definition.problems import Report, Unusable
from agent_runtime.definition.tools import ToolDefinition
from agent_runtime.net.http import Http
from agent_runtime.ports import Action, CallContext, Json, JsonObject, ToolResult
from agent_runtime.toolbox import Services

from .document import BODY, Document, Operation


class _Options(Strict):
    url: str = ""


class OpenApiTool:
    def __init__(self, http: Http, server: str, operations: list[Operation]) -> None:
        self._http, self._server = http, server.rstrip("/")
        self._operations = {operation.action.name: operation for operation in operations}
        self.actions: Sequence[Action] = [operation.action for operation in operations]

    async def run(self, action: str, arguments: JsonObject, context: CallContext) -> ToolResult:
        operation = self._operations[action]
        path, query, headers = operation.path, {}, {}
        for name, value in arguments.items():
            match operation.locations.get(name):
                case "path":
                    if _text(value) in ("", ".", ".."):
                        return ToolResult(error=f"{name} cannot be {_text(value)!r}.")
                    path = path.replace(f"{{{name}}}", quote(_text(value), safe=""))
                case "query":
                    query[name] = value
                case "header":
                    headers[name] = _text(value)
        request = httpx.Request(
            operation.method, self._server + path, params=query or None, headers=headers, json=arguments.get(BODY)
        )
        try:
            reply = await self._http.send(request, context.deadline)
        except httpx.ConnectError:
            return ToolResult(error="The tool's server cannot be reached.")
        except httpx.TransportError:
            return ToolResult(error="The tool's server did not answer.", outcome_unknown=True)
        if not reply.ok:
            return ToolResult(error=f"HTTP {reply.status}: {reply.text[:1000]}", status=reply.status)
        try:
            return ToolResult(orjson.loads(reply.body), status=reply.status)
        except orjson.JSONDecodeError:
            return ToolResult(reply.text, status=reply.status)


def _text(value: Json) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def build(definition: ToolDefinition, services: Services, report: Report) -> OpenApiTool:
    files, text = services.agent.files, str(definition.spec.get("textSchema", "")).encode()
    if not text:
        if (file := files.find(definition.folder, "schema")) is None:
            raise Unusable(f"The OpenAPI document is missing. Save it as {definition.folder}/schema.yaml.")
        text = files.read(file)
    if definition.spec.get("authentication"):
        raise Unusable("Tools with authentication do not run.")
    document = Document(text)
    server = definition.options(_Options).url or document.server
    if not server.startswith(("http://", "https://")):
        raise Unusable(f"The document has no server URL. Set tools.{definition.name}.url in the overlay.")
    return OpenApiTool(services.http, server, list(document.operations(report)))
