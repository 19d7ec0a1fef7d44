"""Where a secret comes from: the setting itself, a session parameter, the environment or Secret Manager."""

import asyncio
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING, Protocol

from agent_runtime.definition.problems import Report, Unusable
from agent_runtime.net.renewable import Renewable
from agent_runtime.ports import CallContext
from agent_runtime.toolbox import Services

if TYPE_CHECKING:
    from google.auth.credentials import Credentials

FETCH_TIMEOUT = 10.0
# An alias such as `latest` moves, and a numbered version can be disabled.
_SECRET_LIFETIME = 360
_VERSION = re.compile(r"projects/[^/]+(?:/locations/(?P<region>[a-z0-9-]+))?/secrets/[^/]+/versions/[^/]+")
_ENVIRONMENT = re.compile(r"\$env\.(\w+)")
_SESSION_PARAMETER = re.compile(r"(?:Bearer )?\$session\.params\.([\w.-]+)", re.IGNORECASE)


class NoCredential(Exception):
    """A call cannot be signed, so it is not sent. The message holds no secret."""


@dataclass(frozen=True, eq=False)
class Credential:
    text: str = field(repr=False)
    # The secrets that it was made from, which a server could echo too.
    parts: tuple[str, ...] = field(default=(), repr=False)
    # Called when a server refuses it, so that the next call fetches another.
    discard: Callable[[], None] = lambda: None


class Source(Protocol):
    async def __call__(self, context: CallContext) -> Credential: ...


async def current(renewable: Renewable[Credential]) -> Credential:
    kept = await renewable.get()
    return Credential(kept.text, kept.parts, partial(renewable.discard, kept))


def is_per_session(setting: str) -> bool:
    return _SESSION_PARAMETER.fullmatch(setting.strip()) is not None


def secret_source(services: Services, report: Report, name: str, value: str = "", version: str = "") -> Source:
    """`name` is the setting's, for messages. A version beats a value, as in Dialogflow."""
    setting = (version or value).strip()
    if not setting:
        raise Unusable(
            f"{name} is empty, as exports leave secrets out. In the overlay, give the authentication a Secret "
            "Manager version, or $env.NAME to read an environment variable."
        )
    if parameter := _SESSION_PARAMETER.fullmatch(setting):
        return partial(_from_session, parameter[1])
    if variable := _ENVIRONMENT.fullmatch(setting):
        if not os.environ.get(variable[1]):
            report.warn(f"{name} reads the environment variable {variable[1]}, which is not set here.")
        return partial(_from_environment, variable[1])
    if _VERSION.fullmatch(setting):
        if os.environ.get(stand_in := services.agent.overlay.secrets.get(setting, "")):
            return partial(_from_environment, stand_in)
        return lambda context: current(_stored(services, setting))
    if version:
        raise Unusable(f"The secret version for {name} must look like projects/P/secrets/S/versions/V.")
    if re.search(r"\$(session\.params|env|request)\.", setting):
        raise Unusable(f"{name} must be a whole reference, $session.params.NAME or $env.NAME, with no other text.")
    return partial(_fixed, Credential(setting))


async def _fixed(credential: Credential, context: CallContext) -> Credential:
    return credential


async def _from_environment(variable: str, context: CallContext) -> Credential:
    if not (value := os.environ.get(variable, "").strip()):
        raise NoCredential(f"The environment variable {variable} is not set.")
    return Credential(value)


async def _from_session(reference: str, context: CallContext) -> Credential:
    secret = context.secrets.get(reference.lower())
    if secret is None or not (value := secret.get_secret_value().strip()):
        raise NoCredential(f"The session parameter {reference!r} is not set. The user may need to sign in.")
    return Credential(value)


@cache
def _stored(services: Services, version: str) -> Renewable[Credential]:
    async def fetch() -> tuple[Credential, float]:
        text = await asyncio.to_thread(_access, await services.google.credentials(), version)
        return Credential(text), _SECRET_LIFETIME

    return Renewable(fetch)


def _access(credentials: "Credentials", version: str) -> str:
    import google_crc32c
    from google.api_core.exceptions import GoogleAPIError
    from google.api_core.retry import Retry
    from google.auth.exceptions import GoogleAuthError
    from google.cloud.secretmanager_v1 import SecretManagerServiceClient

    region = match["region"] if (match := _VERSION.fullmatch(version)) else None
    options = {"api_endpoint": f"secretmanager.{region}.rep.googleapis.com"} if region else {}
    retry = Retry(lambda error: getattr(error, "code", None) in (429, 503), initial=0.2, timeout=FETCH_TIMEOUT / 2)
    try:
        with SecretManagerServiceClient(credentials=credentials, transport="rest", client_options=options) as client:
            payload = client.access_secret_version(name=version, retry=retry, timeout=FETCH_TIMEOUT).payload
    except (GoogleAPIError, GoogleAuthError, OSError) as error:
        raise NoCredential(f"The secret {version} cannot be read: {error}") from None
    if "data_crc32c" in payload and payload.data_crc32c != google_crc32c.value(payload.data):
        raise NoCredential(f"The secret {version} was damaged on its way here.")
    # `echo` and Windows editors add what is no part of the secret.
    if not (text := payload.data.decode("utf-8-sig", "replace").strip()):
        raise NoCredential(f"The secret {version} is empty.")
    return text
