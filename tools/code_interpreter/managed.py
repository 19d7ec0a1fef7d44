"""Vertex AI's managed sandbox. One is created for each run and deleted after it, so none is ever shared."""

import asyncio
import logging
import re
import time
from typing import Any

import orjson

from agent_runtime.definition.problems import Unusable
from agent_runtime.net.google import GoogleIdentity
from agent_runtime.ports import JsonObject
from agent_runtime.startup import quick_start

from ..google_api import checked_origin
from .sandbox import OUT_OF_TIME, Run, SandboxUnavailable, output_file

_ENGINE = re.compile(r"projects/([\w.:-]+)/locations/([a-z0-9-]+)/reasoningEngines/[\w-]+", re.ASCII)
# Google deletes it then, should this instance die first.
_LIFETIME = "600s"
_DELETE_SECONDS = 2.0
_SPEC: JsonObject = {"code_execution_environment": {}}
log = logging.getLogger(__name__)


class ManagedSandbox:
    guide = """\
It has numpy, pandas, matplotlib, scipy, sympy and scikit-learn, and cannot install more.
Save a chart with plt.savefig("chart.png"). Write nothing to stderr: that counts as failing."""

    def __init__(self, google: GoogleIdentity, engine: str, url: str | None) -> None:
        if not (named := _ENGINE.fullmatch(engine)):
            raise Unusable("sandbox must be `embedded` or projects/P/locations/L/reasoningEngines/ID.")
        self._google, self._engine, self._origin = google, engine, checked_origin(url)
        self._project, self._location = named.groups()
        self._client: Any = None

    async def run(self, code: str, deadline: float) -> Run:
        name = None
        if deadline - time.monotonic() <= _DELETE_SECONDS:
            raise SandboxUnavailable("No time is left for Vertex's sandbox. Raise the tool's timeout.")
        try:
            async with asyncio.timeout(deadline - time.monotonic() - _DELETE_SECONDS):
                sandboxes = await self._sandboxes()
                config = {"display_name": "agent-runtime", "ttl": _LIFETIME}
                name = (await sandboxes.create(name=self._engine, spec=_SPEC, config=config)).response.name
                return _read((await sandboxes.execute_code(name=name, input_data={"code": code})).outputs or ())
        except TimeoutError:
            if name:
                return Run(error=OUT_OF_TIME)
            raise SandboxUnavailable("Vertex's sandbox did not start in time.") from None
        except Exception as error:  # The library raises its own errors, its transport's, and ValueError.
            log.warning("Vertex's sandbox failed: %s", error)
            raise SandboxUnavailable(f"Vertex's sandbox failed: {str(error)[:500]}") from None
        finally:
            if name:
                await self._delete(name)

    async def _sandboxes(self) -> Any:
        if self._client is None:
            self._client = await asyncio.to_thread(self._connect, await self._google.credentials())
        return self._client.aio.sandboxes

    # Collecting garbage during so large an import would stop the event loop too.
    @quick_start()
    def _connect(self, credentials: Any) -> Any:
        import agentplatform  # type: ignore[import-untyped]

        # Only a 429 is sent again: after any other failure, a sandbox may have been made or the code run.
        options: Any = {
            "base_url": self._origin,
            "retry_options": {"attempts": 3, "initial_delay": 0.2, "jitter": 0.1, "http_status_codes": [429]},
        }
        client = agentplatform.Client(
            project=self._project, location=self._location, credentials=credentials, http_options=options
        )
        # This imports the rest of the library, which must not happen on the event loop.
        _ = client.aio.sandboxes
        return client

    async def _delete(self, name: str) -> None:
        try:
            await asyncio.wait_for(self._client.aio.sandboxes.delete(name=name), _DELETE_SECONDS)
        except Exception as error:
            log.warning("The sandbox %s was not deleted, and is left to expire: %r", name, error)


def _read(chunks: Any) -> Run:
    streams, files = {}, []
    for chunk in chunks:
        if name := ((chunk.metadata and chunk.metadata.attributes) or {}).get("file_name"):
            files.append(output_file(name.decode(errors="replace"), chunk.data or b"", chunk.mime_type))
        elif chunk.mime_type == "application/json":
            streams = orjson.loads(chunk.data)
    printed, stderr = streams.get("msg_out") or "", streams.get("msg_err") or ""
    # The reply does not tell a failure from a warning, and pandas warns freely.
    only_warns = "Warning: " in stderr and not re.search(r"Traceback|^\w*(Error|Exception)\b", stderr, re.MULTILINE)
    return Run(printed, "" if only_warns else stderr.strip(), files)
