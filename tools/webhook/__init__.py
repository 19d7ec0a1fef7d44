"""Webhooks, standard and flexible. Flows call them; no model does."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from pydantic import ValidationError

from agent_runtime.definition.problems import Report, Unusable, explain
from agent_runtime.definition.tools import ToolDefinition
from agent_runtime.ports import Action, CallContext, JsonObject, Tool, ToolResult
from agent_runtime.toolbox import Services


class _Unused:
    """Costs nothing at the start. Only a request that jumps into an unused flow can reach it."""

    def __init__(self, name: str, build: Callable[[], Tool]) -> None:
        self.actions: Sequence[Action] = [Action(name, "", {"type": "object"})]
        self._build = cache(build)

    async def run(self, action: str, arguments: JsonObject, context: CallContext) -> ToolResult:
        try:
            tool = self._build()
        except (Unusable, ValidationError) as error:
            return ToolResult(error=explain(error))
        return await tool.run(action, arguments, context)


def build(definition: ToolDefinition, services: Services, report: Report) -> Tool:
    if definition.in_use:
        return _build(definition, services, report)
    report.warn("No flow in use calls this webhook, so its settings were not checked.")
    return _Unused(definition.name, partial(_build, definition, services, report))


def _build(definition: ToolDefinition, services: Services, report: Report) -> Tool:
    from .tool import WebhookTool

    return WebhookTool(definition, services, report)
