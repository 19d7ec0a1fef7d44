"""Sessions in Firestore: one document each, with the state in one bytes field.

This uses the client library's channel and messages without its document layer, which costs a third more CPU and
retries on its own, where only the turn knows whether a save may be repeated.
"""

import hashlib
import time
from urllib.parse import quote

import grpc
from google.cloud.firestore_v1.services.firestore.transports import FirestoreGrpcAsyncIOTransport
from google.cloud.firestore_v1.types import CommitRequest, CommitResponse, Document, GetDocumentRequest

from ..errors import FailedPrecondition, Unavailable
from ..net.google import GoogleIdentity
from ..ports import Conflict, Stored
from ..settings import Settings

HOST = "firestore.googleapis.com:443"
COLLECTION = "agent_runtime_sessions"
TIMEOUT = 10.0
_Code = grpc.StatusCode
_LOST_RACE = (_Code.ALREADY_EXISTS, _Code.FAILED_PRECONDITION, _Code.ABORTED)
_MISCONFIGURED = (_Code.PERMISSION_DENIED, _Code.UNAUTHENTICATED, _Code.NOT_FOUND, _Code.FAILED_PRECONDITION)
_Get, _Document, _Commit, _Committed = (
    kind.pb() for kind in (GetDocumentRequest, Document, CommitRequest, CommitResponse)
)


class _Connection:
    def __init__(self, channel: grpc.aio.Channel, project: str, database: str) -> None:
        service = "/google.firestore.v1.Firestore"
        self.get = channel.unary_unary(f"{service}/GetDocument", _Get.SerializeToString, _Document.FromString)
        self.commit = channel.unary_unary(f"{service}/Commit", _Commit.SerializeToString, _Committed.FromString)
        self.database = f"projects/{project}/databases/{database}"

    def routed(self, field: str, resource: str) -> tuple[tuple[str, str], ...]:
        """The headers by which Google finds the database."""
        return ("google-cloud-resource-prefix", self.database), ("x-goog-request-params", f"{field}={quote(resource)}")

    def path(self, session: str) -> str:
        return f"{self.database}/documents/{COLLECTION}/{hashlib.sha256(session.encode()).hexdigest()}"


class FirestoreStore:
    def __init__(self, settings: Settings, google: GoogleIdentity) -> None:
        self._settings, self._google = settings, google
        # Made on first use, because gRPC does not survive the server's fork.
        self._connection: _Connection | None = None

    async def load(self, name: str) -> Stored:
        firestore = self._connection or await self._connect()
        path = firestore.path(name)
        try:
            found = await firestore.get(_Get(name=path), timeout=TIMEOUT, metadata=firestore.routed("name", path))
        except grpc.aio.AioRpcError as error:
            if error.code() is _Code.NOT_FOUND and "does not exist for project" not in (error.details() or ""):
                return Stored()
            raise _failure(error) from None
        # Firestore's TTL may take a day to delete an expired document.
        live = found.fields["expires_at"].timestamp_value.seconds > time.time()
        return Stored(found.fields["state"].bytes_value if live else None, found.update_time.ToNanoseconds())

    async def save(self, name: str, data: bytes, version: object, expires_at: float) -> object:
        firestore = self._connection or await self._connect()
        request = _Commit(database=firestore.database)
        write = request.writes.add()
        write.update.name = firestore.path(name)
        write.update.fields["state"].bytes_value = data
        write.update.fields["expires_at"].timestamp_value.seconds = round(expires_at)
        if version is None:
            write.current_document.exists = False
        else:
            write.current_document.update_time.FromNanoseconds(version)
        try:
            committed = await firestore.commit(
                request, timeout=TIMEOUT, metadata=firestore.routed("database", firestore.database)
            )
        except grpc.aio.AioRpcError as error:
            if error.code() in _LOST_RACE or (error.code() is _Code.NOT_FOUND and version is not None):
                raise Conflict from None
            raise _failure(error) from None
        return committed.write_results[0].update_time.ToNanoseconds()

    async def _connect(self) -> _Connection:
        settings = self._settings
        if settings.firestore_emulator_host:
            project, channel = (
                settings.google_cloud_project or "emulator",
                grpc.aio.insecure_channel(settings.firestore_emulator_host),
            )
        else:
            project, credentials = await self._google.project(), await self._google.credentials()
            channel = FirestoreGrpcAsyncIOTransport.create_channel(
                HOST, credentials, options=[("grpc.keepalive_time_ms", 30_000)]
            )
        self._connection = self._connection or _Connection(channel, project, settings.agent_firestore_database)
        return self._connection


def _failure(error: grpc.aio.AioRpcError) -> Exception:
    if error.code() in _MISCONFIGURED:
        return FailedPrecondition(
            f"Firestore refused the runtime ({error.code().name}). Check that the database AGENT_FIRESTORE_DATABASE "
            f"exists and that the function's account has roles/datastore.user. It said: {error.details()}"
        )
    return Unavailable(f"Firestore is unavailable ({error.code().name}).")
