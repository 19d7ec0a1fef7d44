"""Code Interpreter: the model writes Python, and a sandbox runs it."""

from agent_runtime.definition.overlay import Strict
from agent_runtime.definition.problems import Report, Unusable
from agent_runtime.definition.tools import ToolDefinition
from agent_runtime.toolbox import Services

from .embedded import EmbeddedSandbox
from .tool import CodeInterpreter


class _Options(Strict):
    # Or the name of the reasoning engine that holds Vertex's sandboxes.
    sandbox: str = "embedded"
    url: str | None = None


def build(definition: ToolDefinition, services: Services, report: Report) -> CodeInterpreter:
    options = definition.options(_Options)
    if options.sandbox != "embedded":
        from .managed import ManagedSandbox

        return CodeInterpreter(services, ManagedSandbox(services.google, options.sandbox, options.url))
    if options.url:
        raise Unusable("url applies only to Vertex's sandbox. Remove it, or name a reasoning engine as `sandbox`.")
    return CodeInterpreter(services, EmbeddedSandbox())
