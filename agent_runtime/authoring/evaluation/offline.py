"""A runtime that can reach nothing but the model: its tools answer from a recording, and its sessions are in memory."""

from collections.abc import Sequence
from dataclasses import replace

from ...bootstrap import build_runtime
from ...definition.actions import ToolUse
from ...definition.agent import Agent
from ...definition.problems import Report
from ...definition.tools import ToolDefinition
from ...ports import Action, CallContext, JsonObject, Stored, Tool, ToolResult
from ...toolbox import Services, ToolKind
from ...turns.runner import Runtime
from ..examples.rehearsal import Called
from ..workbench import Workbench
from .scores import take_match


class Offline:
    def __init__(self, bench: Workbench, agent: Agent) -> None:
        self._kinds = bench.kinds
        # Embeddings are another service, so examples are ranked by their words.
        agent = replace(agent, overlay=agent.overlay.model_copy(update={"example_embeddings": ""}))
        # What the tools answer from, by session id. Each entry is used once.
        self.recordings: dict[str, list[Called]] = {}
        self.runtime: Runtime = build_runtime(
            bench.settings, self._kind, agent=agent, model=bench.runtime.model, store=_MemoryStore()
        )

    def _kind(self, name: str) -> ToolKind | None:
        if (real := self._kinds(name)) is None:
            return None

        def build(definition: ToolDefinition, services: Services, report: Report) -> Tool:
            actions = real(definition, services, report).actions
            return _RecordedTool(self, definition.key, [replace(action, runs_on="server") for action in actions])

        return build


class _RecordedTool:
    """Offers the real tool's actions, but never runs them, nor lets it ask its service about them."""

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
