"""A runtime that can reach nothing but the model: its tools answer from a recording, and its sessions are in memory."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...bootstrap import build_runtime
from ...definition.actions import ToolUse
from ...definition.agent import Agent
from ...definition.problems import Report
from ...definition.tools import ToolDefinition
from ...ports import Action, CallContext, Discovering, JsonObject, Stored, Tool, ToolResult
from ...toolbox import Services, ToolKind
from ...turns.runner import Runtime
from ..examples.rehearsal import Called
from ..workbench import Workbench
from .scores import take_match


class Offline:
    def __init__(self, bench: Workbench, agent: Agent, known_calls: Iterable[ToolUse]) -> None:
        """`known_calls` describe the tools that would have to ask their service what actions they have."""
        self._kinds, self._known_calls = bench.kinds, list(known_calls)
        # What the tools answer from, by session id. Each entry is used once.
        self.recordings: dict[str, list[Called]] = {}
        self.runtime: Runtime = build_runtime(
            bench.settings, self._kind, agent=agent, model=bench.runtime.model, store=_MemoryStore()
        )

    def _kind(self, name: str) -> ToolKind | None:
        if (real := self._kinds(name)) is None:
            return None

        def build(definition: ToolDefinition, services: Services, report: Report) -> Tool:
            tool = real(definition, services, report)
            actions = tool.actions
            if isinstance(tool, Discovering) and not actions:
                actions = _actions_seen(definition, self._known_calls)
            return _RecordedTool(self, definition.key, [replace(action, runs_on="server") for action in actions])

        return build


def _actions_seen(definition: ToolDefinition, calls: list[ToolUse]) -> list[Action]:
    inputs: dict[str, JsonObject] = {name: {} for name in definition.overlay.actions}
    for call in calls:
        if call.tool == definition.name:
            inputs.setdefault(call.action, {}).update({name: {} for name in call.input})
    return [Action(name, definition.description, {"type": "object", "properties": own}) for name, own in inputs.items()]


class _RecordedTool:
    """Holds no reference to the real tool."""

    def __init__(self, offline: Offline, key: str, actions: Sequence[Action]) -> None:
        self._offline, self._key, self.actions = offline, key, actions

    async def run(self, action: str, arguments: JsonObject, context: CallContext) -> ToolResult:
        match = take_match(ToolUse(self._key, action, arguments), self._offline.recordings[context.session_id])
        if isinstance(match, ToolUse):
            return ToolResult(match.output, match.error, match.status)
        return ToolResult(error="The recording holds no answer to this call.")


class _MemoryStore:
    """Each replay has a session of its own and takes one turn at a time, so no save can conflict."""

    def __init__(self) -> None:
        self._sessions: dict[str, Stored] = {}

    async def load(self, name: str) -> Stored:
        return self._sessions.get(name, Stored())

    async def save(self, name: str, data: bytes, version: object, expires_at: float) -> object:
        self._sessions[name] = Stored(data, object())
        return self._sessions[name].version
