"""What happened in a turn, in order."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from ..definition.actions import ConversationAction
from ..definition.shapes import State
from ..ports import JsonObject, Usage


@dataclass(frozen=True, slots=True)
class Place:
    """A playbook or a flow."""

    kind: Literal["playbook", "flow"]
    id: str
    name: str


@dataclass(frozen=True, slots=True)
class ModelCall:
    model: str
    usage: Usage
    # Display names.
    examples: tuple[str, ...] = ()
    kind: Literal["model"] = "model"


@dataclass(frozen=True, slots=True)
class Started:
    """The place begins, with these inputs."""

    summary: str = ""
    parameters: JsonObject = field(default_factory=dict)
    kind: Literal["started"] = "started"


@dataclass(frozen=True, slots=True)
class Ended:
    """The place is over, with these outputs."""

    state: State
    summary: str = ""
    parameters: JsonObject = field(default_factory=dict)
    kind: Literal["ended"] = "ended"


# The caller records a Handover twice: as it hands over, without a state, and with the outcome as it resumes.
TraceAction = ConversationAction | ModelCall | Started | Ended


@dataclass(frozen=True, slots=True)
class Traced:
    place: Place
    action: Annotated[TraceAction, Field(discriminator="kind")]
    # Seconds since the epoch.
    started: float
    ended: float
