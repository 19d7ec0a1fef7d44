"""A value that is fetched once for all who wait for it, and kept until it is about to expire."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

T = TypeVar("T")
# Seconds before its expiry at which a value is renewed; for a short-lived one, half of its life.
_MARGIN = 60


class Renewable(Generic[T]):
    def __init__(self, fetch: Callable[[], Awaitable[tuple[T, float]]]) -> None:
        """`fetch` gives the value and its lifetime in seconds. A failure is not kept."""
        self._fetch = fetch
        self._value: T | None = None
        self._renew_at = 0.0
        self._fetching: asyncio.Task[T] | None = None

    async def get(self) -> T:
        if self._value is not None and time.time() < self._renew_at:
            return self._value
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._renew())
            # Marks a failure as seen, in case everyone has stopped waiting.
            self._fetching.add_done_callback(lambda task: task.cancelled() or task.exception())
        # One caller's deadline must not cancel the fetch for the others.
        return await asyncio.shield(self._fetching)

    def discard(self, refused: T) -> None:
        """Forget a value that a server refused, unless it has been replaced already."""
        if self._value is refused:
            self._value = None

    async def _renew(self) -> T:
        value, lifetime = await self._fetch()
        self._value, self._renew_at = value, time.time() + max(lifetime - _MARGIN, lifetime / 2)
        return value
