"""Outbound HTTP: httpx builds a tool's request, and one long-lived pyqwest pool sends it.

There is no httpx client, whose cookie jar, redirects and URL logging would each leak, and no httpx transport, which
doubles the CPU of a call.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import httpx
import pyqwest

MAX_REPLY_BYTES = 4 * 2**20
# The failures after which a request surely has not arrived.
NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol, httpx.LocalProtocolError)


@dataclass(slots=True)
class Reply:
    status: int
    headers: pyqwest.Headers
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def cut(self) -> bool:
        return len(self.body) > MAX_REPLY_BYTES

    @property
    def text(self) -> str:
        headers = {b"content-type": self.headers.get("content-type", "").encode()}
        text = httpx.Response(self.status, headers=headers, content=self.body).text
        # Some charsets decode to half a surrogate pair, which no session could store.
        return text.encode(errors="replace").decode()


class Http:
    def __init__(self, **tls: Any) -> None:
        """`tls` holds options of `pyqwest.HTTPTransport`: CAs, a client certificate, DNS overrides."""
        self._options = {"tls_include_system_certs": True, "connect_timeout": 10, **tls}

    @cached_property
    def _pool(self) -> pyqwest.HTTPTransport:
        # Made on first use, because the server forks after it imports the function.
        return pyqwest.HTTPTransport(
            follow_redirects=False, enable_otel=False, use_system_dns=True, pool_max_idle_per_host=256, **self._options
        )

    async def send(
        self, request: httpx.Request | pyqwest.Request, deadline: float, on_chunk: Callable[[bytes], None] | None = None
    ) -> Reply:
        """Read the reply up to just past MAX_REPLY_BYTES. `on_chunk` gets a successful one's body as it comes.

        Raises an `httpx.TransportError`. Unless it is one of NOT_SENT, the request may have arrived.
        """
        outgoing, response = _outgoing(request) if isinstance(request, httpx.Request) else request, None
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                response = await self._pool.execute(outgoing)
                reply, body = Reply(response.status, response.headers, b""), bytearray()
                length = reply.headers.get("content-length")
                async for chunk in response.content:
                    body += chunk
                    if on_chunk and reply.ok:
                        on_chunk(bytes(chunk))
                    # Stopping at the stated length saves waking up once more, only to learn of the end.
                    if len(body) > MAX_REPLY_BYTES or str(len(body)) == length:
                        break
        except ConnectionError as error:
            raise (httpx.ConnectError if response is None else httpx.ReadError)(str(error)) from None
        except TimeoutError:
            raise httpx.ReadTimeout("no answer in time") from None
        except (pyqwest.ReadError, pyqwest.WriteError, pyqwest.RemoteProtocolError) as error:
            raise httpx.ReadError(str(error)) from None
        reply.body = bytes(body)
        return reply


def _outgoing(request: httpx.Request) -> pyqwest.Request:
    url = request.url
    if url.scheme not in ("http", "https"):
        raise httpx.UnsupportedProtocol("the URL must start with http:// or https://")
    # The pool writes the URL's own host, and HTTP/2 servers may refuse it twice.
    headers = [pair for pair in request.headers.multi_items() if pair != ("host", url.netloc.decode())]
    return prepared(request.method, str(url), headers, request.read())


def prepared(method: str, url: str, headers: list[tuple[str, str]], body: bytes) -> pyqwest.Request:
    """For a request that needs no encoding. It is far less work than an `httpx.Request`."""
    if all(value.isascii() for _, value in headers):
        # The error's message quotes the header, which may be a secret.
        with suppress(ValueError):
            return pyqwest.Request(method, url, pyqwest.Headers(headers), body)
    raise httpx.LocalProtocolError("a header holds a line break or is not ASCII")
