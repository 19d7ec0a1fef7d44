"""What references read and presets write."""

from collections.abc import Mapping

import orjson

from ...definition.flows.text import as_text
from ...errors import FailedPrecondition
from ...ports import Json, JsonObject
from ...sessions.size import KIB, MAX_PARAMETER_BYTES, MAX_RESULT_NESTING, nested_deeper_than
from ..inputs import TextInput
from ..turn import Turn

# `$session.params.cart[0]` is ("session", "params", "cart", 0).
Path = tuple[str | int, ...]


class Scope:
    """The session and the request. `roots` adds others, such as `$playbook`."""

    def __init__(self, turn: Turn, roots: Mapping[str, Json] | None = None) -> None:
        self.turn, self._roots = turn, roots or {}

    def read(self, path: Path) -> Json:
        """Null for whatever is not set."""
        request = self.turn.request
        match path:
            case ("session", "params", *rest):
                return member(self.turn.session.parameters, rest)
            case ("request", *rest):
                return member(self._request(), rest)
            case (request.parameter_scope, "params", *rest):
                return member(request.parameters, rest)
        return member(self._roots, list(path))

    def write(self, path: Path, value: Json) -> None:
        """Null clears."""
        if isinstance(value, str | list | dict) and (
            len(orjson.dumps(value)) > MAX_PARAMETER_BYTES or nested_deeper_than(value, MAX_RESULT_NESTING - len(path))
        ):
            raise FailedPrecondition(
                f"The parameter {path[-1]!r} would be over {MAX_PARAMETER_BYTES // KIB} KiB, or nested too deeply."
            )
        store, rest = self._store(path)
        _put(store, rest, value)

    def last_agent_utterance(self) -> str:
        said = (message["text"]["text"] for message in reversed(self.turn.result.messages) if "text" in message)
        return as_text(next(said, None))

    def _store(self, path: Path) -> tuple[JsonObject, Path]:
        if path[0] == "request":
            return self.turn.result.request_values, path[1:]
        return self.turn.session.parameters, path[2 if path[1] == "params" else 1 :]

    def _request(self) -> JsonObject:
        request = self.turn.request
        _, project, _, location, _, agent = request.session.agent.split("/")
        return {
            "session-id": request.session.id,
            "project-id": project,
            "location-id": location,
            "agent-id": agent,
            "language": request.language or self.turn.language,
            "resolved-language": self.turn.language,
            "user-utterance": request.input.text if isinstance(request.input, TextInput) else None,
            "last-agent-utterance": self.last_agent_utterance(),
            "end-user-metadata": request.end_user_metadata,
            "payload": request.payload,
            **self.turn.result.request_values,
        }


def member(value: Json, path: list[str | int]) -> Json:
    """Names ignore letter case, and a name may itself hold dots."""
    if not path or value is None:
        return value
    step, *rest = path
    if isinstance(step, int):
        return member(value[step], rest) if isinstance(value, list) and step < len(value) else None
    if isinstance(value, Mapping):
        if (key := _key(value, step)) in value:
            return member(value[key], rest)
        if rest and isinstance(rest[0], str):
            return member(value, [f"{step}.{rest[0]}", *rest[1:]])
    return member(value, rest) if step in ("original", "resolved") and not rest else None


def _key(values: Mapping[str, Json], name: str) -> str:
    return name if name in values else next((key for key in values if key.lower() == name.lower()), name)


def _put(store: JsonObject, path: Path, value: Json) -> None:
    key = _key(store, str(path[0]))
    if path[1:]:
        # A copy, since another parameter may hold the same object.
        inner = dict(store[key]) if isinstance(store.get(key), dict) else {}
        _put(inner, path[1:], value)
        value = inner
    if value is None:
        store.pop(key, None)
    else:
        store[key] = value
