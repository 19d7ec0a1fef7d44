"""One session's record in the store: conditional saves whose outcome is known even if the answer is lost."""

import asyncio
import secrets
import time
from collections.abc import Awaitable
from typing import TypeVar

from ..errors import Unavailable
from ..ports import Conflict, SessionStore, Stored
from ..sessions.size import fitted
from ..sessions.state import Session, decode

ATTEMPTS = 3
_WRITE_IDS_KEPT = 16

T = TypeVar("T")


class Record:
    def __init__(self, store: SessionStore, name: str) -> None:
        self._store, self._name = store, name
        self._version: object = None

    async def load(self, deadline: float) -> Session:
        stored = await self._read(deadline)
        self._version = stored.version
        return decode(stored.data) if stored.data else Session()

    async def save(self, session: Session, deadline: float, *, reserve: int = 0) -> None:
        """Raises Conflict if another request saved first, and Unavailable if the outcome cannot be learnt."""
        write_id = secrets.token_urlsafe(9)
        session.write_ids = [*session.write_ids[1 - _WRITE_IDS_KEPT :], write_id]
        data = fitted(session, reserve=reserve)
        expires_at = time.time() + session.ttl
        if session.open_turn:
            # However short its TTL, a session must not vanish under a turn that has acted.
            expires_at = max(expires_at, session.open_turn.lease_until + session.ttl)
        in_doubt = False
        for _ in range(ATTEMPTS):
            try:
                self._version = await _before(deadline, self._store.save(self._name, data, self._version, expires_at))
                return
            except Unavailable:
                in_doubt = True
            except Conflict:
                pass
            # Even a conflict may be with this very save, if something on the way sent it twice.
            stored = await self._read(deadline)
            write_ids = decode(stored.data).write_ids if stored.data else []
            if write_id in write_ids:
                # If another request has saved since, the version stays stale, and our next save will conflict.
                self._version = stored.version if write_ids[-1] == write_id else self._version
                return
            if stored.version != self._version:
                raise Conflict
        raise Unavailable("The session store does not take writes.") if in_doubt else Conflict

    async def _read(self, deadline: float) -> Stored:
        for attempt in range(1, ATTEMPTS):
            try:
                return await _before(deadline, self._store.load(self._name))
            except Unavailable:
                await asyncio.sleep(min(0.05 * attempt, deadline - time.monotonic()))
        return await _before(deadline, self._store.load(self._name))


async def _before(deadline: float, call: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(deadline - time.monotonic()):
            return await call
    except TimeoutError:
        raise Unavailable("The session store did not answer before the turn's deadline.") from None
