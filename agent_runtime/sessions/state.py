"""A session as plain data, and its stored form. Any state is a valid place to resume."""

from dataclasses import dataclass, field
from functools import cache

import orjson
from pydantic import TypeAdapter

from ..ports import Json, JsonObject
from .frames import Frame

FORMAT = 1
DEFAULT_TTL = 30 * 60.0


@dataclass(slots=True)
class Session:
    format: int = FORMAT
    frames: list[Frame] = field(default_factory=list)
    # Names keep the letter case that they were first given; `parameter` and `set_parameter` ignore it.
    parameters: JsonObject = field(default_factory=dict)
    ttl: float = DEFAULT_TTL

    def parameter(self, name: str) -> Json:
        return self.parameters.get(self._stored_name(name))

    def set_parameter(self, name: str, value: Json) -> None:
        """None deletes."""
        if value is None:
            self.parameters.pop(self._stored_name(name), None)
        else:
            self.parameters[self._stored_name(name)] = value

    def _stored_name(self, name: str) -> str:
        if name in self.parameters:
            return name
        lowered = name.lower()
        return next((known for known in self.parameters if known.lower() == lowered), name)


@cache
def _reader() -> TypeAdapter[Session]:
    return TypeAdapter(Session)


def encode(session: Session) -> bytes:
    return orjson.dumps(session)


def decode(data: bytes) -> Session:
    return _reader().validate_json(data)
