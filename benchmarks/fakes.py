"""The model and the pet API, cheap enough not to be the bottleneck, and a proxy that counts Firestore calls.

`python -m benchmarks.fakes EMULATOR_ADDRESS` prints its ports as JSON. GET /counts gives the counters and resets them.
"""

import asyncio
import sys
from collections import Counter
from contextlib import suppress

import httptools
import orjson
import uvloop

from .workload import REPLY

SLOW_MODEL_SECONDS = 0.5
PET = {
    "id": 7,
    "name": "Rex",
    "species": "dog",
    "age": 3,
    "status": "available",
    "price": 249.5,
    "tags": ["friendly", "vaccinated", "house-trained"],
    "description": "A calm three-year-old retriever who is good with children and other dogs.",
}
counts = Counter()


def model(body):
    """Calls get_pet, then replies, but only if the tool's result has reached it."""
    request = orjson.loads(body)
    last = request["contents"][-1]["parts"][-1]
    counts["model"] += 1
    counts["messages"] = len(request["contents"])
    if result := last.get("functionResponse") or last.get("function_response"):
        part = {"text": REPLY if b"Rex" in orjson.dumps(result) else "The tool's result is missing."}
    else:
        name = "delete_pet" if "Delete" in last["text"] else "get_pet"
        part = {"functionCall": {"name": name, "args": {"pet_id": 7}}}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 900, "candidatesTokenCount": 20, "totalTokenCount": 920},
    }


def pets(body):
    counts["tool"] += 1
    return PET


class JsonServer(asyncio.Protocol):
    def __init__(self, answer, delay=0):
        self._answer, self._delay, self._url, self._body = answer, delay, b"", b""
        self._parser = httptools.HttpRequestParser(self)

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_url(self, url):
        self._url += url

    def on_body(self, body):
        self._body += body

    def on_message_complete(self):
        content = orjson.dumps(counts if self._url == b"/counts" else self._answer(self._body))
        if self._url == b"/counts":
            counts.clear()
        self._url = self._body = b""
        head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n" % len(content)
        asyncio.get_running_loop().call_later(self._delay, self._send, head + content)

    def _send(self, data):
        if not self._transport.is_closing():
            self._transport.write(data)


async def counting_proxy(emulator, reader, writer):
    """Each call is one HTTP/2 HEADERS frame from the client."""
    host, port = emulator.split(":")
    upstream_reader, upstream_writer = await asyncio.open_connection(host, int(port))

    async def requests():
        upstream_writer.write(await reader.readexactly(len(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")))
        while True:
            head = await reader.readexactly(9)
            counts["firestore"] += head[3] == 1
            upstream_writer.write(head + await reader.readexactly(int.from_bytes(head[:3], "big")))

    async def replies():
        while data := await upstream_reader.read(2**16):
            writer.write(data)

    replying = asyncio.create_task(replies())
    with suppress(EOFError, ConnectionError):
        await requests()
    replying.cancel()
    upstream_writer.close()


async def main(emulator):
    loop, local = asyncio.get_running_loop(), {"host": "127.0.0.1", "port": 0, "backlog": 1024}
    servers = {
        "model": await loop.create_server(lambda: JsonServer(model), **local),
        "slow_model": await loop.create_server(lambda: JsonServer(model, SLOW_MODEL_SECONDS), **local),
        "api": await loop.create_server(lambda: JsonServer(pets), **local),
        "counted_firestore": await asyncio.start_server(lambda *ends: counting_proxy(emulator, *ends), **local),
    }
    print(
        orjson.dumps({name: server.sockets[0].getsockname()[1] for name, server in servers.items()}).decode(),
        flush=True,
    )
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1]))
