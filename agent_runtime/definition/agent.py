"""The whole agent, immutable."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ..ports import JsonObject, ModelSettings
from .files import AgentFiles
from .flows.outline import Flow
from .generative import BannedPhrases
from .overlay import Overlay
from .playbooks import Playbook
from .problems import Problem
from .shapes import Index
from .tools import ToolDefinition

if TYPE_CHECKING:
    from .flows.design import FlowDesign


@dataclass(frozen=True, slots=True)
class Agent:
    name: str
    # The default comes first.
    languages: tuple[str, ...]
    time_zone: str
    start: tuple[Literal["playbook", "flow"], str]
    playbooks: Index[Playbook]
    tools: Index[ToolDefinition]
    webhooks: Index[ToolDefinition]
    flows: Index[Flow]
    # Read once: at the start if the agent uses a flow, else only when asked for.
    flow_design: Callable[[], "FlowDesign"]
    # Both are by language.
    model_settings: Mapping[str, ModelSettings]
    banned_phrases: Mapping[str, BannedPhrases]
    # In lower case.
    secret_parameters: frozenset[str]
    # The same as they are named: `user.token` where only that member of `user` is a credential.
    secret_paths: frozenset[str]
    # The agent's own file, for the parts that only one kind of tool reads.
    document: JsonObject
    files: AgentFiles
    overlay: Overlay
    overlay_file: str
    # Where the overlay's relative paths lead.
    overlay_files: AgentFiles
    problems: tuple[Problem, ...]

    def resolve_language(self, code: str) -> str:
        """The agent's language that serves this code: `en-US` is served by `en`."""
        code = code.lower().replace("_", "-")
        if code in self.languages:
            return code
        root = code.partition("-")[0]
        return next((known for known in self.languages if known.partition("-")[0] == root), self.languages[0])
