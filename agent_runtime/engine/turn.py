"""All that the engine reads and writes during one turn."""

import time
from dataclasses import dataclass
from datetime import datetime

from ..definition.actions import AgentUtterance
from ..sessions.frames import Frame
from ..sessions.results import TurnResult
from ..sessions.state import Session
from ..sessions.trace import Place, TraceAction, Traced
from .inputs import TurnRequest


@dataclass(slots=True)
class Turn:
    """Only `session` and `result` are stored at a checkpoint, so they must hold all that resuming needs."""

    request: TurnRequest
    session: Session
    result: TurnResult
    # In the request's time zone, else the agent's.
    now: datetime
    # The agent's language that serves the request's.
    language: str

    @property
    def frame(self) -> Frame:
        return self.session.frames[-1]

    def say(self, text: str) -> None:
        self.result.messages.append({"text": {"text": [text]}})
        self.record(AgentUtterance(text))

    def record(self, action: TraceAction, started: float | None = None) -> None:
        """Add to the trace, under the frame on top."""
        ended = time.time()
        self.result.trace.append(Traced(place_of(self.frame), action, started or ended, ended))


def place_of(frame: Frame) -> Place:
    return Place(frame.kind, frame.id, frame.name)
