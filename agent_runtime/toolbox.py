"""The agent's tools, built from their definitions, with the overlay applied."""

import asyncio
import logging
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import ValidationError

from .definition.agent import Agent
from .definition.problems import Report, Unusable, explain, suggestion
from .definition.tools import ToolDefinition
from .errors import ApiError, SetupError
from .net.google import GoogleIdentity
from .net.http import Http
from .ports import Action, CallContext, Discovering, Effect, JsonObject, Model, Tool, ToolResult
from .settings import Settings

DEFAULT_TIMEOUT = 30.0
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Services:
    """What a kind of tool is built from. One instance serves all of an agent's tools, so it can key a cache."""

    agent: Agent
    settings: Settings
    http: Http
    google: GoogleIdentity
    model: Model


# Builds a tool without touching the network. It reports what the author should know, or raises Unusable.
ToolKind = Callable[[ToolDefinition, Services, Report], Tool]
# Looks a kind up by name, importing it only then.
ToolKinds = Callable[[str], ToolKind | None]


class Toolbox:
    def __init__(self, kinds: ToolKinds, services: Services) -> None:
        agent = services.agent
        self._overlay_file = agent.overlay_file
        self._definitions = {tool.key: tool for tool in (*agent.tools.values(), *agent.webhooks.values())}
        self.report = Report()
        self._tools = {key: self._build(tool, kinds, services) for key, tool in self._definitions.items()}
        self._undiscovered = {
            key: tool
            for key, tool in self._tools.items()
            if isinstance(tool, Discovering) and self._definitions[key].in_use
        }
        self._discovery = asyncio.Lock()
        # By the tool's key, then the action's name. Discovery replaces the mapping; nothing changes it.
        self.actions: Mapping[str, Mapping[str, Action]] = {key: self._offered(key) for key in self._tools}
        for key in self._tools:
            self._check_overlay(key)

    async def discover(self) -> None:
        """Let the tools that must ask their service for their actions do so."""
        if not self._undiscovered:
            return
        async with self._discovery:
            waiting = dict(self._undiscovered)
            outcomes = await asyncio.gather(*(tool.discover() for tool in waiting.values()))
            if found := [key for key, done in zip(waiting, outcomes, strict=True) if done]:
                self._undiscovered = {key: tool for key, tool in waiting.items() if key not in found}
                self.actions = {**self.actions, **{key: self._offered(key) for key in found}}

    async def run(self, tool: str, action: str, arguments: JsonObject, context: CallContext) -> ToolResult:
        timeout = self._definitions[tool].overlay.timeout or DEFAULT_TIMEOUT
        context = replace(context, deadline=min(context.deadline, time.monotonic() + timeout))
        try:
            # A moment after the deadline, so that a tool that keeps to it can say what happened.
            async with asyncio.timeout(context.deadline - time.monotonic() + 0.5):
                return await self._tools[tool].run(action, arguments, context)
        except ApiError as error:
            # Such as missing Google credentials, found before anything was sent.
            return ToolResult(error=str(error))
        except TimeoutError:
            return ToolResult(error="The tool did not answer in time.", outcome_unknown=True)
        except Exception as error:
            # The request may have gone out, so the turn must go on to record that. The message may quote a secret.
            where = "".join(traceback.format_tb(error.__traceback__))
            log.error("The tool %r failed with %s.\n%s", tool, type(error).__name__, where)
            return ToolResult(error="The tool failed inside the runtime.", outcome_unknown=True)

    def _build(self, definition: ToolDefinition, kinds: ToolKinds, services: Services) -> Tool:
        report = self.report.about(definition.file or self._overlay_file, in_use=definition.in_use)
        try:
            if definition.fault:
                raise Unusable(definition.fault)
            if (kind := kinds(definition.kind)) is None:
                raise Unusable(
                    f"{definition.name!r} is a {definition.kind} tool, which does not run. Use an OpenAPI tool."
                )
            return kind(definition, services, report)
        except (Unusable, ValidationError) as error:
            report.error(explain(error))
            return _BrokenTool(definition)

    def _offered(self, key: str) -> dict[str, Action]:
        overlay, tool = self._definitions[key].overlay, self._tools[key]
        offered = {}
        for action in tool.actions:
            if given := overlay.actions.get(action.name):
                effect = given.effect or action.effect
                offered[action.name] = replace(action, effect=effect, needs_approval=given.approval)
            elif not overlay.only_listed_actions or isinstance(tool, _BrokenTool):
                offered[action.name] = action
        return offered

    def _check_overlay(self, key: str) -> None:
        tool = self._tools[key]
        if isinstance(tool, _BrokenTool) or not (known := [action.name for action in tool.actions]):
            return
        for name in self._definitions[key].overlay.actions.keys() - known:
            # Fatal, as the action that was meant would run without its approval.
            hint = suggestion(name, known) or " Remove its entry."
            raise SetupError(f"{self._overlay_file}: {key!r} has no action {name!r}.{hint}")


class _BrokenTool:
    """Stands in for a tool that cannot run, so that the agent fails only where it is used."""

    def __init__(self, definition: ToolDefinition) -> None:
        self._name = definition.name
        self.actions: Sequence[Action] = [Action(self._name, definition.description, {"type": "object"}, Effect.READ)]

    async def run(self, action: str, arguments: JsonObject, context: CallContext) -> ToolResult:
        log.error("The tool %r was called but cannot run. `agent-runtime check` says why.", self._name)
        return ToolResult(error=f"The tool {self._name!r} is not set up and cannot be used.")
