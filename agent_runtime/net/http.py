"""Outbound HTTP: httpx's requests and responses over one long-lived connection pool.

The transport is used without httpx's client, whose cookie jar, redirects and URL logging would each leak.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any

import httpx
import pyqwest
from pyqwest.httpx import AsyncPyqwestTransport

MAX_REPLY_BYTES = 4 * 2**20
# The failures after which a request surely has not arrived.
NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol, httpx.LocalProtocolError)


class Http:
    def __init__(self, **tls: Any) -> None:
        """`tls` holds options of `pyqwest.HTTPTransport`: CAs, a client certificate, DNS overrides."""
        self._options = {"tls_include_system_certs": True, "connect_timeout": 10, **tls}

    @cached_property
    def _transport(self) -> httpx.AsyncBaseTransport:
        # Made on first use, because the server forks after it imports the function.
        pool = pyqwest.HTTPTransport(
            follow_redirects=False, enable_otel=False, use_system_dns=True, pool_max_idle_per_host=256, **self._options
        )
        return AsyncPyqwestTransport(pool)

    @asynccontextmanager
    async def stream(self, request: httpx.Request, deadline: float) -> AsyncIterator[httpx.Response]:
        """Raises an `httpx.TransportError`. Unless it is one of NOT_SENT, the request may have arrived."""
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                try:
                    response = await self._transport.handle_async_request(request)
                except ValueError:
                    # Its message quotes the header, which may be a secret.
                    raise httpx.LocalProtocolError("a header holds a line break or is not ASCII") from None
                try:
                    yield response
                finally:
                    await response.aclose()
        except TimeoutError:
            raise httpx.ReadTimeout("no answer in time") from None
        except httpx.DecodingError:
            raise httpx.ReadError("the reply does not match its Content-Encoding") from None

    async def send(self, request: httpx.Request, deadline: float) -> "Reply":
        """Read the reply, but no further than just past MAX_REPLY_BYTES."""
        async with self.stream(request, deadline) as response:
            return await Reply.read(response)


class Reply:
    __slots__ = ("body", "headers", "status")

    def __init__(self, status: int, headers: httpx.Headers, body: bytes) -> None:
        self.status, self.headers, self.body = status, headers, body

    @classmethod
    async def read(cls, response: httpx.Response) -> "Reply":
        chunks, size = [], 0
        # The pool has already decompressed the body.
        async for chunk in response.aiter_raw():
            chunks.append(chunk)
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                break
        return cls(response.status_code, response.headers, b"".join(chunks))

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def cut(self) -> bool:
        return len(self.body) > MAX_REPLY_BYTES

    @property
    def text(self) -> str:
        headers = {"content-type": self.headers.get("content-type", "")}
        return httpx.Response(self.status, headers=headers, content=self.body).text
