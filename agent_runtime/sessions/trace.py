"""What happened in a turn, in order."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from ..definition.actions import ConversationAction
from ..ports import Usage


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


TraceAction = ConversationAction | ModelCall


@dataclass(frozen=True, slots=True)
class Traced:
    place: Place
    action: Annotated[TraceAction, Field(discriminator="kind")]
    # Seconds since the epoch.
    started: float
    ended: float
