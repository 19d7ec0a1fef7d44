"""Runs one server on a core of its own, with the emulator, the fakes and the load on the others."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psutil

from tests.support.agents import ROOT, write_agent
from tests.support.emulator import firestore_emulator
from tests.support.loopback import free_port
from tests.support.metadata import PROJECT, MetadataServer

from . import workload

PRODUCT = "agent-runtime"
CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


class Rig(ExitStack):
    def __enter__(self):
        super().__enter__()
        if len(CORES) > 1:
            os.sched_setaffinity(0, CORES[1:])
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.emulator = self.enter_context(firestore_emulator())
        metadata = self.enter_context(MetadataServer())
        command = [sys.executable, "-m", "benchmarks.fakes", self.emulator]
        fakes = self.enter_context(subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE))
        self.callback(fakes.kill)
        self.addresses = {name: f"127.0.0.1:{port}" for name, port in json.loads(fakes.stdout.readline()).items()}
        self.api = f"http://{self.addresses['api']}"
        ours = ("AGENT_", "GOOGLE_", "OTEL_", "PYTHONDONTWRITEBYTECODE")
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)} | {
            "GCE_METADATA_HOST": metadata.address,
            "GCE_METADATA_IP": metadata.address,
            "CLOUDSDK_CONFIG": os.devnull,
            "GOOGLE_CLOUD_PROJECT": PROJECT,
            "FIRESTORE_EMULATOR_HOST": self.emulator,
            "OTEL_SDK_DISABLED": "true",
            "LANGSMITH_TRACING": "false",
            "API_URL": self.api,
            "AGENT_MODEL_URL": f"http://{self.addresses['model']}",
            "AGENT_MODEL": "vertex",
            "AGENT_STORE": "firestore",
            "AGENT_PATH": str(write_agent(self.folder, workload.agent_files(self.api))),
        }
        return self

    def empty_store(self):
        """The emulator slows as it fills, which would count against whoever runs later."""
        documents = f"http://{self.emulator}/emulator/v1/projects/{PROJECT}/databases/(default)/documents"
        httpx.delete(documents, trust_env=False, timeout=120).raise_for_status()

    def counts(self):
        """What the fakes have seen since the last call."""
        return httpx.get(f"{self.api}/counts", trust_env=False).json()

    @contextmanager
    def server(self, name=PRODUCT, **environment):
        port = free_port()
        if name == PRODUCT:
            command = [sys.executable, "-m", "functions_framework", "--asgi", "--target", "handle_request"]
        else:
            command = [peer_python(name), "-m", f"benchmarks.peers.{name}"]
        started = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=ROOT,
            env=self._environment | {"HOST": "127.0.0.1", "PORT": str(port)} | environment,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=(lambda: os.sched_setaffinity(0, CORES[:1])) if CORES else None,  # noqa: PLW1509
        )
        try:
            yield Server(process, port, started)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def peer_python(name):
    """Installs the peer on first use."""
    environment, uv = ROOT / ".venv" / "peers" / name, Path(sys.executable).with_name("uv")
    python, pins = environment / "bin" / "python", Path(__file__).parent / "peers" / f"{name}.txt"
    installed = environment / "pins.txt"
    if not installed.exists() or installed.read_text() != pins.read_text():
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", sys.executable, environment], check=True)
        subprocess.run(
            [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python, "-r", pins], check=True
        )
        installed.write_text(pins.read_text())
    return python


class Server:
    def __init__(self, process, port, started):
        self._process, self._port, self.started = process, port, started

    def _family(self):
        parent = psutil.Process(self._process.pid)
        return [parent, *parent.children(recursive=True)]

    def cpu_seconds(self):
        return sum(sum(member.cpu_times()[:2]) for member in self._family())

    def megabytes(self):
        """Proportional set size, so that pages shared by a server and its worker count once."""
        sizes = (member.memory_full_info() for member in self._family())
        return sum(getattr(size, "pss", size.rss) for size in sizes) / 2**20

    async def connect(self):
        while self._process.poll() is None:
            try:
                return Caller(*await asyncio.open_connection("127.0.0.1", self._port))
            except OSError:
                await asyncio.sleep(0.002)
        raise RuntimeError("The server did not start.")


class Caller:
    """One keep-alive connection, with as little work of its own as can be."""

    def __init__(self, reader, writer):
        self._reader, self._writer = reader, writer

    async def send(self, session, query_input, **params):
        body = json.dumps(
            {"queryInput": {"languageCode": "en", **query_input}} | ({"queryParams": params} if params else {})
        )
        path = f"/v3/projects/p/locations/global/agents/a/sessions/{session}:detectIntent"
        head = f"POST {path} HTTP/1.1\r\nhost: bench\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
        self._writer.write(f"{head}\r\n\r\n{body}".encode())
        headers = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        content = await self._reader.readexactly(int(headers.partition(b"content-length:")[2].split()[0]))
        if not headers.startswith(b"http/1.1 200"):
            raise RuntimeError(f"The server answered {content[:500]}")
        return json.loads(content)["queryResult"]

    async def turn(self, session=None, text=workload.QUESTION):
        """Takes one tool turn, checks the reply, and returns the milliseconds that it took."""
        started = time.perf_counter()
        result = await self.send(session or uuid.uuid4().hex, {"text": {"text": text}})
        if result["responseMessages"] != [{"text": {"text": [workload.REPLY]}}]:
            raise RuntimeError(f"Wrong reply: {result}")
        return (time.perf_counter() - started) * 1000

    def close(self):
        self._writer.close()
