"""The runtime's own Google identity, looked up only when something needs it."""

import asyncio
from typing import TYPE_CHECKING

from ..errors import FailedPrecondition, Unavailable

if TYPE_CHECKING:
    from google.auth.credentials import Credentials

SCOPE = "https://www.googleapis.com/auth/cloud-platform"


class GoogleIdentity:
    def __init__(self, project: str | None) -> None:
        self._project = project
        self._credentials: Credentials | None = None
        self._lock = asyncio.Lock()

    async def credentials(self) -> "Credentials":
        """Application default credentials, holding a token that is not about to expire."""
        if self._credentials is None or not self._credentials.valid:
            async with self._lock:
                if self._credentials is None or not self._credentials.valid:
                    self._credentials = await asyncio.to_thread(self._refreshed)
        return self._credentials

    async def headers(self) -> dict[str, str]:
        """What signs a request to a Google API."""
        headers: dict[str, str] = {}
        (await self.credentials()).apply(headers)
        return headers

    async def project(self) -> str:
        if self._project is None:
            await self.credentials()
        if self._project is None:
            raise FailedPrecondition("No Google Cloud project was found. Set GOOGLE_CLOUD_PROJECT.")
        return self._project

    def _refreshed(self) -> "Credentials":
        import google.auth
        from google.auth import exceptions
        from google.auth.transport.requests import Request

        try:
            credentials = self._credentials
            if credentials is None:
                credentials, project = google.auth.default(scopes=[SCOPE])
                self._project = self._project or project
            credentials.refresh(Request())
        except exceptions.DefaultCredentialsError:
            raise FailedPrecondition(
                "No Google credentials were found. Run `gcloud auth application-default login`."
            ) from None
        except exceptions.GoogleAuthError as error:
            raise Unavailable(f"Google credentials could not be refreshed: {error}") from None
        return credentials
