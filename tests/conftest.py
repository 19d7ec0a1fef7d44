import asyncio
import inspect
import os
from contextlib import ExitStack

import pytest

from tests.support.metadata import MetadataServer

# Before anything imports google-auth, which would otherwise look for the cloud's metadata address.
METADATA = MetadataServer()
for name in list(os.environ):
    if name.startswith(("AGENT_", "GOOGLE_", "GCLOUD_", "FIRESTORE_", "OTEL_")) or name in (
        "K_SERVICE",
        "NO_GCE_CHECK",
        "PORT",
    ):
        del os.environ[name]
os.environ |= {
    "GCE_METADATA_HOST": METADATA.address,
    "GCE_METADATA_IP": METADATA.address,
    "CLOUDSDK_CONFIG": os.devnull,
}

from tests.support.agents import write_agent  # noqa: E402
from tests.support.clients import FunctionProcess, serving  # noqa: E402
from tests.support.emulator import firestore_emulator  # noqa: E402
from tests.support.gemini import FakeGemini  # noqa: E402
from tests.support.loopback import Loopback  # noqa: E402


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, everything that a test needs must be there."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"No test may skip in CI. {report.longrepr}"
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs `async def` tests."""
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    asyncio.run(
        pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters})
    )
    return True


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def metadata():
    METADATA.requests.clear()
    return METADATA


@pytest.fixture
def gemini():
    with FakeGemini() as fake:
        yield fake
    fake.assert_clean()


@pytest.fixture
def api():
    """A tool's server. Set `api.handler`, and read `api.requests`."""
    with Loopback(lambda request: {"ok": True}) as server:
        yield server


@pytest.fixture(scope="session")
def emulator():
    with firestore_emulator() as address:
        yield address


@pytest.fixture
def serve(tmp_path, gemini, cleanup):
    """Serves an agent (a path, or its files) in this process. Calling it again is another instance, or a redeploy."""

    def start(agent, **settings):
        path = write_agent(tmp_path, agent) if isinstance(agent, dict) else agent
        defaults = {
            "agent_model": "vertex",
            "agent_model_url": gemini.url,
            "agent_store": f"sqlite:{tmp_path}/sessions.db",
        }
        return cleanup.enter_context(serving(agent_path=path, **defaults | settings))

    return start


@pytest.fixture
def function(tmp_path, gemini, cleanup):
    """Like `serve`, but the real function in a process of its own, with settings as environment variables."""

    def start(agent, **environment):
        path = write_agent(tmp_path, agent) if isinstance(agent, dict) else agent
        defaults = {
            "AGENT_MODEL": "vertex",
            "AGENT_MODEL_URL": gemini.url,
            "AGENT_STORE": f"sqlite:{tmp_path}/sessions.db",
        }
        return cleanup.enter_context(FunctionProcess({"AGENT_PATH": str(path)} | defaults | environment))

    return start
