"""The rig, with a model that follows a script and a caller that checks each reply."""

import http.client
import json
import os
import sys
import time
import uuid
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import orjson
import trustme

from tests.support.agents import write_agent
from tests.support.cloud import Cloud
from tests.support.loopback import Answer, Loopback, free_port

from ..fakes import PET
from ..rig import Rig

DONE = "Done. Is there anything else that I can help you with today?"


def call(function, /, **arguments):
    return {"functionCall": {"name": function, "args": arguments}}


def text(words):
    return {"text": {"text": words}}


@dataclass
class Turn:
    """`script` is the model's answers in order. `expected` is in the response, and `told` in a tool's result."""

    query_input: dict
    script: tuple = (DONE,)
    expected: str = DONE
    told: str = ""
    params: dict = field(default_factory=dict)
    verb: str = "detectIntent"


@dataclass
class Scene:
    """`agent` is a folder, or the files to write into one."""

    name: str
    agent: Path | dict
    turns: list[Turn]
    environment: dict = field(default_factory=dict)


class ScriptedModel(Loopback):
    """Says DONE once its script has run out."""

    def __init__(self):
        super().__init__(self._answer)
        self.script = deque()

    def _answer(self, request):
        part = self.script.popleft() if self.script else DONE
        part = part(request.json) if callable(part) else part
        if "stream" not in request.path:
            return _candidate(part, finishReason="STOP")
        *first, last = [f"{word} " for word in part.split()] if isinstance(part, str) else [part]
        events = [*map(_candidate, first), _candidate(last, finishReason="STOP")]
        body = b"".join(b"data: %b\r\n\r\n" % orjson.dumps(event) for event in events)
        return Answer(body, headers={"content-type": "text/event-stream"})

    @contextmanager
    def following(self, turn):
        """Fails unless the turn uses up its script, and its tools all work."""
        self.requests.clear()
        self.script = deque(turn.script)
        yield
        results = [
            part["functionResponse"]["response"]
            for request in self.requests
            for part in orjson.loads(request.body)["contents"][-1]["parts"]
            if "functionResponse" in part
        ]
        failed = any("error" in result for result in results)
        if failed or len(self.requests) != len(turn.script) or turn.told not in str(results):
            raise RuntimeError(f"{turn} went wrong. In {len(self.requests)} calls the model was told {results}")


def _candidate(part, **more):
    parts = [{"text": part} if isinstance(part, str) else part]
    return {"candidates": [{"content": {"role": "model", "parts": parts}, **more}]}


class Stage(Rig):
    def __enter__(self):
        super().__enter__()
        # The fakes are threads of this process, and must not keep the caller waiting.
        sys.setswitchinterval(0.0002)
        self.model, self.authority = self.enter_context(ScriptedModel()), trustme.CA()
        self.cloud = self.enter_context(Cloud(self.authority))
        self.cloud.other = lambda request: PET
        proxy = {"https_proxy": self.cloud.url, "no_proxy": "127.0.0.1,.internal.test"}
        self._ours = {
            **proxy,
            **{name.upper(): value for name, value in proxy.items()},
            "AGENT_MODEL_URL": self.model.url,
            "AGENT_SESSION_KEY": os.urandom(24).hex(),
            "XDG_CACHE_HOME": str(self.folder / "cache"),
        }
        return self

    def environment(self, scene):
        path = scene.agent if isinstance(scene.agent, Path) else write_agent(self.folder, scene.agent)
        return self._environment | self._ours | {"AGENT_PATH": str(path)} | scene.environment

    @contextmanager
    def function(self, scene):
        """The server, and a caller that has just connected to it."""
        port = free_port()
        with self.server(**self.environment(scene) | {"PORT": str(port)}) as server:
            yield server, Caller(port, self.model)


class Caller:
    def __init__(self, port, model):
        self.port, self._model = port, model
        self._connection, give_up_at = http.client.HTTPConnection("127.0.0.1", port), time.monotonic() + 60
        while self._connection.sock is None:
            try:
                self._connection.connect()
            except ConnectionRefusedError:
                if time.monotonic() > give_up_at:
                    raise
                time.sleep(0.002)

    def ask(self, path, body=None, expected=""):
        """Returns the milliseconds that it took."""
        content, started = None if body is None else json.dumps(body).encode(), time.perf_counter()
        self._connection.request("POST" if content else "GET", path, content, {"content-type": "application/json"})
        response = self._connection.getresponse()
        answer, took = response.read().decode(), time.perf_counter() - started
        if response.status != 200 or expected not in answer:
            raise RuntimeError(f"{path} answered without {expected!r}: {answer[:1000]}")
        return took * 1000

    def take(self, turn, session):
        body = {"queryInput": {"languageCode": "en", **turn.query_input}, "queryParams": turn.params}
        path = f"/v3/projects/p/locations/global/agents/a/sessions/{session}:{turn.verb}"
        with self._model.following(turn):
            return self.ask(path, body, turn.expected)

    def converse(self, turns):
        """The milliseconds of each turn, in a new session."""
        session = uuid.uuid4().hex
        return [self.take(turn, session) for turn in turns]
