"""Secret parameters: split off at the edge, sealed in the session, and opened only to sign a call."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import SecretStr

from ..engine.inputs import ToolAnswer, TurnRequest
from ..engine.turn import Turn
from ..ports import Json, JsonObject
from ..scrubbing import REDACTED, Scrubber, named_values

if TYPE_CHECKING:
    from ..sessions.sealing import Sealer


class Vault:
    """Without a sealer the agent has no secret parameters, and every method does nothing."""

    def __init__(self, paths: frozenset[str] = frozenset(), sealer: "Sealer | None" = None) -> None:
        self._names, self._sealer = {path.partition(".")[0] for path in paths}, sealer
        self._paths = paths

    def split(self, request: TurnRequest) -> tuple[TurnRequest, JsonObject]:
        """The request without its secret parameters, and those parameters."""
        secret = {name: value for name, value in request.parameters.items() if self._is_secret(name)}
        if not secret:
            return request, {}
        return replace(request, parameters=self.public(request.parameters)), secret

    def admit(self, turn: Turn, secrets: JsonObject) -> None:
        """Seal the request's secret parameters, and take every known secret out of the rest of it."""
        if self._sealer is None:
            return
        request, session = turn.request, turn.session
        # A redeploy may have made a stored parameter secret.
        if self._seal(turn):
            self._erase(turn)
        self._reseal(turn)
        session.set_parameters({name: value for name, value in secrets.items() if value != REDACTED})
        self._seal(turn)
        scrub = self.scrubber(turn)
        # A form may be asking for the secret again. The turn erases it once the flow has heard it.
        for_a_form = session.frames and turn.frame.kind == "flow" and not isinstance(request.input, ToolAnswer)
        given = request.input if for_a_form else scrub(request.input)
        turn.request = replace(request, input=given, parameters=scrub(request.parameters))

    def _seal(self, turn: Turn) -> bool:
        """Seal each secret parameter that the session holds in the clear. True if there was one."""
        if self._sealer is None:
            return False
        session = turn.session
        held = {name: value for name, value in session.parameters.items() if self._is_secret(name)}
        session.sealed = {name.lower(): sealed for name in held if (sealed := session.sealed.get(name.lower()))}
        exposed = {name: value for name, value in held.items() if value != REDACTED}
        for name, value in exposed.items():
            place = str(turn.request.session), name.lower()
            old = self._sealer.open(*place, sealed) if (sealed := session.sealed.get(name.lower())) else None
            session.sealed[name.lower()] = self._sealer.seal(*place, _unmasked(value, old))
            session.parameters[name] = REDACTED
        return bool(exposed)

    def seal_and_erase(self, turn: Turn) -> bool:
        """For a secret that a flow has heard or been given, which leaves copies. True if there was one."""
        if self._sealer is None:
            return False
        heard = turn.request.input
        if found := (self._seal(turn) or self.scrubber(turn)(heard) != heard):
            self._erase(turn)
        return found

    def _erase(self, turn: Turn) -> None:
        scrub, session = self.scrubber(turn), turn.session
        session.frames, session.parameters = scrub(session.frames), scrub(session.parameters)
        turn.result, turn.request = scrub(turn.result), replace(turn.request, input=scrub(turn.request.input))
        for receipt in session.receipts:
            if scrub(receipt.result) != receipt.result:
                receipt.result = None

    def _reseal(self, turn: Turn) -> None:
        """Move the session's secrets to the newest key, so that older keys can go after one session lifetime."""
        if self._sealer is None or not self._sealer.rotating:
            return
        session, sealed = str(turn.request.session), turn.session.sealed
        for name in sealed:
            if (value := self._sealer.open(session, name, sealed[name])) is not None:
                sealed[name] = self._sealer.seal(session, name, value)

    def open(self, turn: Turn) -> dict[str, SecretStr]:
        """By lower-case name. A member of an object is `name.member`."""
        if self._sealer is None:
            return {}
        session = str(turn.request.session)
        values = ((name, self._sealer.open(session, name, sealed)) for name, sealed in turn.session.sealed.items())
        return {path: SecretStr(text) for name, value in values for path, text in leaves(name, value)}

    def scrubber(self, turn: Turn) -> Scrubber:
        return Scrubber(named_values(self.open(turn), self._paths))

    def public(self, parameters: JsonObject) -> JsonObject:
        return {name: value for name, value in parameters.items() if not self._is_secret(name)}

    def _is_secret(self, name: str) -> bool:
        return name.lower().partition(".")[0] in self._names


def _unmasked(value: Json, old: Json) -> Json:
    """A webhook's reply is scrubbed before it is applied, so a member that it sent back unchanged is a mask."""
    if isinstance(value, dict) and isinstance(old, dict):
        return {key: _unmasked(member, old.get(key)) for key, member in value.items()}
    return old if value == REDACTED else value


def leaves(path: str, value: Json) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(f"{path}.{key}".lower(), member)
    elif value is not None:
        yield path, str(value)
