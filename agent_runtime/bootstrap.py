"""The one place that wires the parts together. Each back end is imported only if the settings choose it."""

import logging
from pathlib import Path

from .api.requests import DetectIntentRequest
from .api.routes import Api
from .api.telemetry import log_as_json
from .definition.agent import Agent
from .definition.loader import load_agent
from .errors import SetupError
from .net.google import GoogleIdentity
from .net.http import Http, prepared
from .ports import Model, Ranker, SessionStore
from .sessions.state import Session, decode, encode
from .settings import Settings
from .toolbox import Services, Toolbox, ToolKinds
from .turns.runner import Runtime
from .turns.vault import Vault

log = logging.getLogger(__name__)


def build_function(kinds: ToolKinds) -> Api:
    """The deployed function. A bad setting or agent ends the process, with the fix as its last words."""
    log_as_json()
    try:
        runtime = build_runtime(Settings.load(), kinds)
        api = Api(runtime)
        runtime.prepare()
        _do_first_uses()
        prepare_model(runtime.model)
    except SetupError as error:
        raise SystemExit(f"agent-runtime cannot start. {error}") from None
    for problem in (*runtime.agent.problems, *runtime.toolbox.report.problems):
        if problem.severity == "error":
            log.warning("%s: %s", problem.file, problem.message)
    return api


def _do_first_uses() -> None:
    """Each builds or imports something on first use, which would otherwise stall the event loop."""
    DetectIntentRequest.model_rebuild()
    decode(encode(Session()))
    prepared("GET", "http://localhost", [], b"")


def build_runtime(
    settings: Settings,
    kinds: ToolKinds,
    *,
    agent: Agent | None = None,
    model: Model | None = None,
    store: SessionStore | None = None,
) -> Runtime:
    """A part that is given replaces the one that the settings name."""
    services = build_services(settings, agent=agent, model=model)
    store = store or _store(settings, services.google)
    vault = _vault(settings, services.agent)
    return Runtime(services.agent, Toolbox(kinds, services), services.model, store, vault, settings, _ranker(services))


def build_services(settings: Settings, *, agent: Agent | None = None, model: Model | None = None) -> Services:
    http, google = Http(), GoogleIdentity(settings.google_cloud_project)
    agent = agent or load_agent(settings.agent_path, settings.agent_overlay)
    return Services(agent, settings, http, google, model or _model(settings, http, google))


def prepare_model(model: Model) -> None:
    """Fetch the embedded model before serving, so that no turn waits for the download."""
    if fetch := getattr(model, "fetch", None):
        fetch()


def _model(settings: Settings, http: Http, google: GoogleIdentity) -> Model:
    match settings.model:
        case "vertex", name:
            from .models.vertex import VertexModel

            return VertexModel(http, google, settings.google_cloud_location, settings.agent_model_url, name)
        case "openai", name:
            from .models.openai import OpenAiModel

            return OpenAiModel(http, settings.agent_model_url or "", name, settings.agent_model_key)
        case _, file:
            from .models.local import LocalModel

            return LocalModel(http, Path(file).expanduser() if file else None)


def _ranker(services: Services) -> Ranker | None:
    if not (name := services.agent.overlay.example_embeddings):
        return None
    from .models.embeddings import VertexRanker

    settings = services.settings
    origin = settings.agent_model_url if settings.model[0] == "vertex" else None
    return VertexRanker(services.google, settings.google_cloud_location, origin, name)


def _store(settings: Settings, google: GoogleIdentity) -> SessionStore:
    kind, path = settings.store
    if kind == "firestore":
        from .sessions.firestore import FirestoreStore

        return FirestoreStore(settings, google)
    from .sessions.sqlite import SqliteStore

    return SqliteStore(Path(path).expanduser())


def _vault(settings: Settings, agent: Agent) -> Vault:
    if not agent.secret_parameters:
        return Vault()
    from .sessions.sealing import Sealer, generated_key

    kind, path = settings.store
    if settings.agent_session_key:
        keys = settings.agent_session_key.get_secret_value().split(",")
    elif kind == "sqlite":
        keys = [generated_key(Path(f"{path}.key").expanduser())]
    else:
        raise SetupError("This agent has secret parameters. Set AGENT_SESSION_KEY to random text, to seal them with.")
    return Vault(agent.secret_paths, Sealer(keys))
