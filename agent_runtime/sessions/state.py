"""A session as plain data, and its stored form. Any state is a valid place to resume."""

import re
from dataclasses import dataclass, field
from functools import cache

import orjson
from pydantic import TypeAdapter, ValidationError

from ..errors import FailedPrecondition
from ..ports import Json, JsonObject
from .calls import PendingCall
from .frames import Frame
from .results import TurnResult

# Raise it with any change to what is stored, so that older code refuses a session rather than drop part of it.
FORMAT = 1
DEFAULT_TTL = 30 * 60.0
_FORMAT_FIELD = re.compile(rb'\{\s*"format":\s*(\d+)')


@dataclass(slots=True)
class OpenTurn:
    """A turn that has saved a checkpoint and has not finished."""

    fingerprint: str
    key: str | None
    # Until then (seconds since the epoch), no other request may touch the session.
    lease_until: float
    result: TurnResult


@dataclass(slots=True)
class Receipt:
    # Counts the session's turns.
    number: int
    closed_at: float
    fingerprint: str
    key: str | None
    # A TurnResult's JSON, read only for a replay. None if the turn was given up, or its result had no room.
    result: str | None


@dataclass(slots=True)
class Doubt:
    """An action whose last outcome is unknown. It is refused until the user has had a reply and spoken again."""

    tool: str
    action: str
    tag: str = ""
    replied: bool = False

    def concerns(self, call: PendingCall) -> bool:
        return (self.tool, self.action, self.tag) == (call.tool, call.action, call.tag)


@dataclass(slots=True)
class Session:
    format: int = FORMAT
    frames: list[Frame] = field(default_factory=list)
    # Names keep the letter case that they were first given; `parameter` and `set_parameter` ignore it.
    parameters: JsonObject = field(default_factory=dict)
    # Secret parameters by lower-case name. `parameters` holds a placeholder for each.
    sealed: dict[str, str] = field(default_factory=dict)
    ttl: float = DEFAULT_TTL
    doubts: list[Doubt] = field(default_factory=list)
    open_turn: OpenTurn | None = None
    receipts: list[Receipt] = field(default_factory=list)
    # Digests of idempotency keys, kept for longer than their receipts.
    spent_keys: list[str] = field(default_factory=list)
    # Of the latest saves, so that a writer whose acknowledgement was lost can tell that it landed.
    write_ids: list[str] = field(default_factory=list)

    @property
    def turns(self) -> int:
        return self.receipts[-1].number if self.receipts else 0

    def end(self) -> None:
        """Forget the conversation, but not which requests have been answered."""
        self.frames, self.parameters, self.sealed, self.doubts = [], {}, {}, []

    def parameter(self, name: str) -> Json:
        return self.parameters.get(self._stored_name(name))

    def set_parameter(self, name: str, value: Json) -> None:
        """None deletes."""
        self.set_parameters({name: value})

    def set_parameters(self, values: JsonObject) -> None:
        stored_names = {known.lower(): known for known in self.parameters}
        for name, value in values.items():
            stored_name = stored_names.setdefault(name.lower(), name)
            if value is None:
                self.parameters.pop(stored_name, None)
            else:
                self.parameters[stored_name] = value

    def _stored_name(self, name: str) -> str:
        if name in self.parameters:
            return name
        lowered = name.lower()
        return next((known for known in self.parameters if known.lower() == lowered), name)


@cache
def _session_reader() -> TypeAdapter[Session]:
    return TypeAdapter(Session)


@cache
def _result_reader() -> TypeAdapter[TurnResult]:
    return TypeAdapter(TurnResult)


def encode(session: Session) -> bytes:
    return orjson.dumps(session)


def decode(data: bytes) -> Session:
    """A session that cannot be read is refused, and so is never overwritten."""
    if (found := _FORMAT_FIELD.match(data)) and int(found[1]) > FORMAT:
        raise FailedPrecondition(
            f"A newer release stored this session (format {int(found[1])}; this one reads {FORMAT}). "
            "Send the request to that release, or use a new session id."
        )
    try:
        return _session_reader().validate_json(data)
    except ValidationError:
        raise FailedPrecondition("The stored session is damaged. Use a new session id.") from None


def decode_result(text: str) -> TurnResult:
    return _result_reader().validate_json(text)
