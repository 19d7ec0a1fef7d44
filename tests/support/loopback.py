"""A real HTTP server on 127.0.0.1 that records what it is sent."""

import json
import socket
import sys
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


@dataclass
class Received:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return parse_qs(urlsplit(self.target).query, keep_blank_values=True)

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Answer:
    """`body` is JSON data, bytes, or a generator of bytes that are sent as they come."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG_UP = object()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = Received(self.command, self.path, self.headers, body)
        self.server.requests.append(request)
        answer = self.server.handler(request)
        if answer is HANG_UP:
            self.close_connection = True
            return
        answer = answer if isinstance(answer, Answer) else Answer(answer)
        streamed = hasattr(answer.body, "__next__")
        content = answer.body if streamed or isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        framing = {"connection": "close"} if streamed else {"content-length": str(len(content))}
        self.send_response(answer.status)
        for name, value in ({"content-type": "application/json"} | framing | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            for chunk in content if streamed else [content]:
                self.wfile.write(chunk)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = respond  # noqa: N815

    def log_message(self, *_):
        pass


class Loopback(ThreadingHTTPServer):
    """`handler` takes a Received and returns JSON data, an Answer or HANG_UP. `tls` is a server's SSLContext."""

    request_queue_size = 256

    def __init__(self, handler, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.handler, self.requests = handler, []
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
