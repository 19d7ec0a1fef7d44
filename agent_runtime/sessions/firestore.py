"""Sessions in Firestore: one document each, with the state in one bytes field."""

import hashlib
import time
from datetime import UTC, datetime

from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials, Credentials
from google.cloud.firestore_v1 import AsyncClient, AsyncDocumentReference

from ..errors import FailedPrecondition, Unavailable
from ..net.google import GoogleIdentity
from ..ports import Conflict, Stored
from ..settings import Settings

COLLECTION = "agent_runtime_sessions"
TIMEOUT = 10.0
_LOST_RACE = (exceptions.AlreadyExists, exceptions.NotFound, exceptions.FailedPrecondition, exceptions.Aborted)
_MISCONFIGURED = (exceptions.PermissionDenied, exceptions.Unauthenticated, exceptions.NotFound)


class FirestoreStore:
    """The client's own retries are off: only the turn knows whether a save may be repeated."""

    def __init__(self, settings: Settings, google: GoogleIdentity) -> None:
        self._settings, self._google = settings, google
        self._client: AsyncClient | None = None

    async def load(self, name: str) -> Stored:
        document = await self._document(name)
        try:
            snapshot = await document.get(retry=None, timeout=TIMEOUT)
        except exceptions.GoogleAPICallError as error:
            raise _failure(error) from None
        if not snapshot.exists:
            return Stored()
        # Firestore's TTL may take a day to delete an expired document.
        live = snapshot.get("expires_at").timestamp() > time.time()
        return Stored(snapshot.get("state") if live else None, snapshot.update_time)

    async def save(self, name: str, data: bytes, version: object, expires_at: float) -> object:
        document = await self._document(name)
        fields = {"state": data, "expires_at": datetime.fromtimestamp(expires_at, UTC)}
        try:
            if version is None:
                written = await document.create(fields, retry=None, timeout=TIMEOUT)
            else:
                unchanged = AsyncClient.write_option(last_update_time=version)
                written = await document.update(fields, unchanged, retry=None, timeout=TIMEOUT)
        except _LOST_RACE:
            raise Conflict from None
        except exceptions.GoogleAPICallError as error:
            raise _failure(error) from None
        return written.update_time

    async def _document(self, name: str) -> AsyncDocumentReference:
        # Made on first use, because gRPC does not survive the server's fork.
        if self._client is None:
            credentials: Credentials
            if self._settings.firestore_emulator_host:
                project, credentials = self._settings.google_cloud_project or "emulator", AnonymousCredentials()
            else:
                project, credentials = await self._google.project(), await self._google.credentials()
            self._client = self._client or AsyncClient(project, credentials, self._settings.agent_firestore_database)
        return self._client.document(COLLECTION, hashlib.sha256(name.encode()).hexdigest())


def _failure(error: exceptions.GoogleAPICallError) -> Exception:
    if isinstance(error, _MISCONFIGURED):
        return FailedPrecondition(
            f"Firestore refused the runtime: {error.message} Check that the database AGENT_FIRESTORE_DATABASE "
            "exists and that the function's account has roles/datastore.user."
        )
    return Unavailable(f"Firestore is unavailable ({type(error).__name__}).")
