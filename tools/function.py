"""Function tools. The client runs them, so the session pauses for their result."""

from collections.abc import Sequence

from agent_runtime.definition.overlay import Strict
from agent_runtime.definition.problems import Report, Unusable
from agent_runtime.definition.tools import ToolDefinition
from agent_runtime.ports import Action, CallContext, Json, JsonObject, ToolResult
from agent_runtime.prompts.schemas import validator
from agent_runtime.toolbox import Services


class FunctionTool:
    def __init__(self, action: Action) -> None:
        self.actions: Sequence[Action] = [action]

    async def run(self, action: str, arguments: JsonObject, context: CallContext) -> ToolResult:
        return ToolResult(error="Only the client can run a function tool.")


def build(definition: ToolDefinition, services: Services, report: Report) -> FunctionTool:
    definition.options(Strict)
    schema = _tidy(definition.spec.get("inputSchema") or {})
    if not isinstance(schema, dict) or schema.setdefault("type", "object") != "object":
        raise Unusable("functionSpec.inputSchema must describe an object. Put the values under `properties`.")
    try:
        validator(schema)
    except ValueError as error:
        raise Unusable(f"functionSpec.inputSchema is not valid JSON Schema: {str(error).splitlines()[0]}") from None
    return FunctionTool(Action(definition.name, definition.description, schema, runs_on="client"))


def _tidy(schema: Json) -> Json:
    """Dialogflow also takes Gemini's upper-case types, and a `required` that is not a list."""
    if not isinstance(schema, dict):
        return schema
    tidy = {key: value for key, value in schema.items() if key != "required" or isinstance(value, list)}
    if isinstance(kind := tidy.get("type"), str):
        tidy["type"] = [kind.lower(), "null"] if tidy.get("nullable") else kind.lower()
    if isinstance(properties := tidy.get("properties"), dict):
        tidy["properties"] = {name: _tidy(inner) for name, inner in properties.items()}
    if "items" in tidy:
        tidy["items"] = _tidy(tidy["items"])
    return tidy
