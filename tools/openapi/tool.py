"""Builds the tool from its document, and runs an operation."""

import logging
import uuid
from dataclasses import dataclass, replace

from pydantic import Field, ValidationError

from agent_runtime.definition.problems import Report, Unusable, explain
from agent_runtime.definition.shapes import Text
from agent_runtime.definition.tools import ToolDefinition
from agent_runtime.ports import Action, CallContext, Effect, JsonObject, ToolResult
from agent_runtime.prompts.schemas import BINDING, BadArguments
from agent_runtime.toolbox import Services

from ..auth import Access, Endpoint
from ..auth.signing import checked_url
from .document import Document, Entry
from .inputs import Inputs, can_resolve, session_parameter
from .operation import TEMPLATE, Operation
from .request import build_request

# Gemini's limit for one request.
MAX_FUNCTIONS = 512
_MANY_FUNCTIONS = 40
_SAFE_METHODS = ("GET", "HEAD")
log = logging.getLogger(__name__)


class _Options(Access):
    server_variables: dict[str, Text] = Field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Runnable:
    operation: Operation
    inputs: Inputs
    server: str
    endpoint: Endpoint


class OpenApiTool:
    def __init__(self, name: str, actions: list[Action], runnable: dict[str, _Runnable]) -> None:
        self._name, self.actions, self._runnable = name, actions, runnable

    async def run(self, action: str, arguments: JsonObject, context: CallContext) -> ToolResult:
        if (ready := self._runnable.get(action)) is None:
            log.error("%s of %r was called but cannot run. `agent-runtime check` says why.", action, self._name)
            return ToolResult(error=f"The tool {self._name!r} is not set up and cannot be used.")
        try:
            request = build_request(ready.operation, ready.server, ready.inputs.sent(arguments, context))
        except BadArguments as error:
            return ToolResult(error=str(error))
        if ready.operation.needs_idempotency_key:
            request.headers["idempotency-key"] = context.idempotency_key or str(uuid.uuid4())
        outcome = await ready.endpoint.call(request, context)
        # A pooled connection can die while the instance is idle.
        if outcome.failure == "dropped" and request.method in _SAFE_METHODS and context.idempotency_key is None:
            return await ready.endpoint.call(request, context)
        return outcome


def build(definition: ToolDefinition, services: Services, report: Report) -> OpenApiTool:
    return _Builder(definition, services, report).tool()


class _Builder:
    def __init__(self, definition: ToolDefinition, services: Services, report: Report) -> None:
        self._definition, self._services, self._report = definition, services, report
        self._options = definition.options(_Options).over(definition.spec)
        self._document = Document(self._text(), report)
        # By server. None if it cannot be called; its actions are still declared, since a client may run them.
        self._endpoints: dict[str, Endpoint | None] = {}

    def tool(self) -> OpenApiTool:
        overlay, signed = self._definition.overlay, self._options.signed_places
        actions, runnable, offered = [], {}, []
        for entry in self._document.entries():
            effect = Effect.READ if entry.method in _SAFE_METHODS else Effect.WRITE
            action = Action(entry.name, entry.description, {"type": "object"}, effect, runs_on="server_or_client")
            if overlay.only_listed_actions and entry.name not in overlay.actions:
                # The toolbox needs only its name.
                actions.append(action)
                continue
            try:
                operation = self._document.operation(entry, signed)
            except (Unusable, RecursionError) as error:
                reason = error if isinstance(error, Unusable) else "Its schema is nested too deeply."
                self._report.error(f"{entry} cannot run. {reason}")
                actions += [replace(action, runs_on="server")] if entry.name in overlay.actions else []
                continue
            inputs = Inputs(operation)
            actions.append(replace(action, input_schema=operation.input_schema, bind=inputs.shown))
            offered.append(entry)
            self._check_bindings(entry, operation)
            server = self._options.url or self._document.server(entry, self._options.server_variables)
            if endpoint := self._endpoint(server):
                runnable[entry.name] = _Runnable(operation, inputs, server, endpoint)
        self._check_whole(offered)
        return OpenApiTool(self._definition.name, actions, runnable)

    def _text(self) -> bytes:
        if text := str(self._definition.spec.get("textSchema") or ""):
            return text.encode()
        files, folder = self._services.agent.files, self._definition.folder
        if (file := files.find(folder, "schema")) is None:
            raise Unusable(f"The OpenAPI document is missing. Save it as {folder}/schema.yaml.")
        return files.read(file)

    def _endpoint(self, server: str) -> Endpoint | None:
        if server not in self._endpoints:
            self._endpoints[server] = None
            setting = f"tools.{self._definition.name}"
            try:
                if not server:
                    raise Unusable(f"The document has no server URL. Set {setting}.url in the overlay.")
                if unset := TEMPLATE.search(server):
                    raise Unusable(
                        f"The server's {unset[0]} has no value. Set {setting}.serverVariables in the overlay."
                    )
                checked_url(server, f"The document's server, or {setting}.url in the overlay,")
                access = self._options.model_copy(update={"url": server})
                self._endpoints[server] = Endpoint(self._services, self._report, access)
            except (Unusable, ValidationError) as error:
                self._report.error(explain(error))
        return self._endpoints[server]

    def _check_bindings(self, entry: Entry, operation: Operation) -> None:
        for binding in operation.bindings:
            if not can_resolve(binding):
                self._report.warn(f"{entry}: {binding} never has a value. Bind a parameter or $request.payload.NAME.")
        for argument, parameter in operation.parameters.items():
            binding = operation.input_schema["properties"][argument].get(BINDING)
            name = binding and parameter.name.lower() == "authorization" and session_parameter(binding)
            if name and name.partition(".")[0] not in self._services.agent.secret_parameters:
                self._report.warn(f"{binding!r} holds a credential. List it under secretParameters in the overlay.")

    def _check_whole(self, offered: list[Entry]) -> None:
        setting = f"tools.{self._definition.name}"
        if not offered:
            self._report.error("The tool has no operation that can run.")
        narrow = f"List those that the agent needs under {setting}.actions in the overlay."
        if len(offered) > MAX_FUNCTIONS:
            self._report.error(f"The tool has {len(offered):,} operations, and Gemini takes {MAX_FUNCTIONS}. {narrow}")
        elif len(offered) > _MANY_FUNCTIONS:
            self._report.warn(f"Every model call will describe the tool's {len(offered)} operations. {narrow}")
        unsigned = self._options.authentication is None and not self._options.secret_headers
        if unsigned and any(map(self._document.needs_credentials, offered)):
            self._report.warn(f"The document asks for credentials. Set {setting}.authentication in the overlay.")
