"""Talks to the runtime through its front door."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
from google.auth.credentials import AnonymousCredentials
from google.cloud import dialogflowcx_v3, dialogflowcx_v3beta1
from starlette.routing import request_response
from starlette.testclient import TestClient

from agent_runtime.api.routes import Api
from agent_runtime.bootstrap import build_runtime
from agent_runtime.settings import Settings
from tools import find_kind

from .agents import ROOT
from .loopback import free_port

AGENT = "projects/p/locations/global/agents/a"
VERSIONS = {"v3": dialogflowcx_v3, "v3beta1": dialogflowcx_v3beta1}


def sessions_client(cx, server):
    options = {"api_endpoint": f"http://{server.address}"}
    return cx.SessionsClient(transport="rest", credentials=AnonymousCredentials(), client_options=options)


class Response:
    """A successful one has been read by Google's own types."""

    def __init__(self, response, version):
        self.status, self.text, self.json = response.status_code, response.text, response.json()
        self.error = self.json.get("error")
        if self.status == 200:
            VERSIONS[version].DetectIntentResponse.from_json(self.text)

    @property
    def result(self):
        assert self.status == 200, self.text
        return self.json["queryResult"]

    def messages(self, kind):
        return [message[kind] for message in self.result.get("responseMessages", ()) if kind in message]

    @property
    def texts(self):
        return [line for text in self.messages("text") for line in text["text"]]

    @property
    def tool_call(self):
        [tool_call] = self.messages("toolCall")
        return tool_call


class Client:
    """Keyword arguments that the methods do not name become `queryParams`."""

    def __init__(self, http):
        self.http = http

    def send(self, query_input, *, session="s1", version="v3beta1", key=None, view=None, **params):
        body = {"queryInput": {"languageCode": "en", **query_input}, "queryParams": params}
        body |= {"responseView": f"DETECT_INTENT_RESPONSE_VIEW_{view}"} if view else {}
        headers = {"Idempotency-Key": key} if key else {}
        return Response(
            self.http.post(f"/{version}/{AGENT}/sessions/{session}:detectIntent", json=body, headers=headers), version
        )

    def say(self, text, **options):
        return self.send({"text": {"text": text}}, **options)

    def answer(self, tool_call, output=None, *, error=None, **options):
        outcome = {"error": {"message": error}} if error else {"outputParameters": output or {}}
        return self.send(
            {"toolCallResult": {"tool": tool_call["tool"], "action": tool_call["action"], **outcome}}, **options
        )


@contextmanager
def serving(**settings):
    runtime = build_runtime(Settings.load(**settings), find_kind)
    handle = request_response(Api(runtime).handle)

    async def app(scope, receive, send):
        if scope["type"] == "http":
            return await handle(scope, receive, send)
        for stage in ("startup", "shutdown"):
            await receive()
            await send({"type": f"lifespan.{stage}.complete"})
        return None

    with TestClient(app) as http:
        client = Client(http)
        client.runtime = runtime
        yield client


class FunctionProcess(Client):
    """The function, started as it is when deployed."""

    def __init__(self, environment, *, python=sys.executable, cwd=ROOT):
        self.address = f"127.0.0.1:{(port := free_port())}"
        command = [python, "-m", "functions_framework", "--asgi", "--target", "handle_request"]
        self.process = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            cwd=cwd,
            env=os.environ | environment,
            start_new_session=True,
        )
        super().__init__(httpx.Client(base_url=f"http://{self.address}", timeout=120, trust_env=False))

    def __enter__(self):
        while self.process.poll() is None:
            with suppress(httpx.TransportError):
                self.http.get("/")
                return self
            time.sleep(0.05)
        raise RuntimeError("The function did not start.")

    def __exit__(self, *_):
        self.kill()
        self.http.close()

    def kill(self):
        """`kill -9`, the server's worker included."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
