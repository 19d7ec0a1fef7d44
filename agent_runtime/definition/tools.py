"""Tools and webhooks as the agent's files describe them. Each kind of tool reads its own `spec`."""

from dataclasses import dataclass, field
from typing import TypeVar

from ..ports import JsonObject
from .files import AgentFiles
from .names import CODE_INTERPRETER_ID, Source
from .overlay import Strict, ToolOverlay

Options = TypeVar("Options", bound=Strict)

# Dialogflow's built-in tool has no folder in an export.
CODE_INTERPRETER = Source(
    CODE_INTERPRETER_ID, "code-interpreter", "", "", {"codeInterpreterSpec": {}, "description": "Writes and runs code."}
)
_KINDS = {"openApi": "openapi", "dataStore": "datastore", "codeInterpreter": "code_interpreter"}


@dataclass(frozen=True, slots=True)
class ToolDefinition:
    id: str
    name: str
    file: str
    folder: str
    # "function" for `functionSpec`, and so on; empty if the file has no spec.
    kind: str
    description: str = ""
    spec: JsonObject = field(default_factory=dict, repr=False)
    overlay: ToolOverlay = field(default_factory=ToolOverlay, repr=False)
    in_use: bool = True
    # Why it cannot run.
    fault: str | None = None

    @property
    def key(self) -> str:
        """Unique among tools and webhooks, which may share a display name."""
        return f"webhooks/{self.name}" if self.kind == "webhook" else self.name

    def options(self, shape: type[Options]) -> Options:
        """The overlay's keys that belong to this kind of tool."""
        return shape.model_validate(self.overlay.extra)


def read_tool(source: Source, files: AgentFiles, overlay: ToolOverlay, *, in_use: bool) -> ToolDefinition:
    specs = {key.removesuffix("Spec"): spec for key, spec in source.document.items() if key.endswith("Spec")}
    # `{}` means unset, unless it is all there is.
    specs = {key: spec for key, spec in specs.items() if spec} or specs
    if not specs and source.folder and any("/schema." in path.lower() for path in files.documents(source.folder)):
        specs = {"openApi": {}}
    kind, spec = next(iter(specs.items()), ("", None))
    fault = source.fault
    if not fault and (len(specs) != 1 or not isinstance(spec or {}, dict)):
        fault = "Give the tool one of openApiSpec, functionSpec, dataStoreSpec or connectorSpec, as an object."
    if misplaced := source.document.keys() & {"authentication", "endUserAuthConfig", "end_user_auth_config"}:
        fault = fault or f"{min(misplaced)} belongs inside {kind}Spec. Indent it, or move it to the overlay."
    return ToolDefinition(
        source.id,
        source.name,
        source.file,
        source.folder,
        kind=_KINDS.get(kind, kind),
        description=str(source.document.get("description") or ""),
        spec=spec if isinstance(spec, dict) else {},
        overlay=overlay,
        in_use=in_use,
        fault=fault,
    )


def read_webhook(source: Source, overlay: ToolOverlay, *, in_use: bool) -> ToolDefinition:
    return ToolDefinition(
        source.id,
        source.name,
        source.file,
        source.folder,
        kind="webhook",
        spec=source.document,
        overlay=overlay,
        in_use=in_use,
        fault=source.fault,
    )
