"""Recognises a request that has been sent before."""

import time
from dataclasses import dataclass, replace
from hashlib import blake2b

import orjson

from ..engine import batch
from ..engine.inputs import ToolAnswer, TurnRequest
from ..errors import Aborted, InvalidArgument
from ..sessions.results import TurnResult
from ..sessions.state import OpenTurn, Receipt, Session, decode_result

RECEIPTS_KEPT = 4
KEYS_KEPT = 1_000


@dataclass(frozen=True, slots=True)
class Identity:
    """Digests of a request's content and of its Idempotency-Key."""

    fingerprint: str
    key: str | None

    @classmethod
    def of(cls, request: TurnRequest) -> "Identity":
        """Secrets are already split off, so a refreshed token does not make it another request."""
        key = request.idempotency_key
        # Headers may hold credentials, and are as likely to be refreshed.
        content = replace(request, webhook_headers={}) if request.webhook_headers else request
        return cls(_digest(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)), _digest(key.encode()) if key else None)

    def matches(self, earlier: Receipt | OpenTurn) -> bool:
        if self.key is not None and self.key == earlier.key and self.fingerprint != earlier.fingerprint:
            raise InvalidArgument("Idempotency-Key: this key was already used with another request.")
        return (self.fingerprint, self.key) == (earlier.fingerprint, earlier.key)


@dataclass(frozen=True, slots=True)
class Arrival:
    """When a request came (seconds since the epoch), and how many turns the session had when it first looked."""

    time: float
    turns: int

    def precedes(self, receipt: Receipt) -> bool:
        return receipt.number > self.turns or receipt.closed_at > self.time


def _digest(content: bytes) -> str:
    return blake2b(content, digest_size=10).hexdigest()


def replay(session: Session, request: TurnRequest, identity: Identity, arrival: Arrival) -> TurnResult | None:
    """The result that this request has already had, if any. Identical text without a key is a new turn."""
    if session.open_turn and identity.matches(session.open_turn):
        return None
    for receipt in reversed(session.receipts):
        if identity.matches(receipt) and (
            identity.key is not None
            # Its twin finished while this request was under way.
            or arrival.precedes(receipt)
            or (isinstance(request.input, ToolAnswer) and not _is_awaited(request.input, session))
        ):
            if receipt.result is None:
                raise _too_late()
            return decode_result(receipt.result)
    if identity.key in session.spent_keys:
        raise _too_late()
    return None


def _is_awaited(answer: ToolAnswer, session: Session) -> bool:
    call = batch.waiting_call(session)
    return call is not None and batch.answers(answer, call)


def _too_late() -> Aborted:
    return Aborted("The session has already taken this request and has moved on, so it was not run again.")


def keep_receipt(session: Session, identity: Identity, result: TurnResult | None) -> None:
    """Close the turn. It has no result if it was given up."""
    text = orjson.dumps(result).decode() if result else None
    receipt = Receipt(session.turns + 1, time.time(), identity.fingerprint, identity.key, text)
    session.receipts = [*session.receipts[1 - RECEIPTS_KEPT :], receipt]
    if identity.key is not None:
        session.spent_keys = [*session.spent_keys[1 - KEYS_KEPT :], identity.key]
    session.open_turn = None
