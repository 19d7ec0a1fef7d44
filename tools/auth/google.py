"""Google's tokens: the runtime's own, or those of a service account that it may act as."""

import asyncio
import time
from datetime import UTC
from functools import lru_cache
from typing import TYPE_CHECKING

import httpx

from agent_runtime.net.google import SCOPE
from agent_runtime.net.renewable import Renewable
from agent_runtime.toolbox import Services

from .secrets import Credential, NoCredential

if TYPE_CHECKING:
    from google.auth.credentials import Credentials


def is_google_api(url: httpx.URL) -> bool:
    return url.scheme == "https" and url.host.endswith(".googleapis.com")


def serverless_audience(url: httpx.URL) -> str | None:
    """The audience that Cloud Run or Cloud Functions asks of an ID token, if the URL is theirs."""
    if url.scheme == "https" and url.host.endswith(".run.app"):
        # Without the traffic tag of `tag---service-hash.run.app`.
        return f"https://{url.host.rpartition('---')[2]}"
    if url.scheme == "https" and url.host.endswith(".cloudfunctions.net"):
        return f"https://{url.host}/{url.path.split('/')[1]}"
    return None


@lru_cache(maxsize=1024)
def google_token(services: Services, account: str | None, audience: str | None) -> Renewable[Credential]:
    """An ID token if there is an audience, else an access token."""

    async def fetch() -> tuple[Credential, float]:
        return await asyncio.to_thread(_mint, await services.google.credentials(), account, audience)

    return Renewable(fetch)


def _mint(own: "Credentials", account: str | None, audience: str | None) -> tuple[Credential, float]:
    from google.auth import exceptions, impersonated_credentials
    from google.auth.transport.requests import Request
    from google.oauth2.id_token import fetch_id_token_credentials

    request = Request()
    try:
        credentials = impersonated_credentials.Credentials(own, account, [SCOPE]) if account else own
        if audience and isinstance(credentials, impersonated_credentials.Credentials):
            credentials = impersonated_credentials.IDTokenCredentials(credentials, audience, include_email=True)
        elif audience:
            credentials = fetch_id_token_credentials(audience, request)
        credentials.refresh(request)
    except exceptions.DefaultCredentialsError:
        raise NoCredential(
            "Only a service account has ID tokens. "
            "Run `gcloud auth application-default login --impersonate-service-account=EMAIL`."
        ) from None
    except (exceptions.GoogleAuthError, OSError) as error:
        raise NoCredential(f"Google gave no token for {account or 'the runtime'}: {error}") from None
    expiry = credentials.expiry.replace(tzinfo=UTC).timestamp() if credentials.expiry else 0
    return Credential(str(credentials.token)), expiry - time.time()
