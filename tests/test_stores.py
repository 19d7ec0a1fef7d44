"""One contract, for every store."""

import asyncio
import time
import uuid
from functools import partial

import grpc
import pytest
import trustme
from google.api_core.gapic_v1.routing_header import to_routing_header
from google.cloud.firestore_v1.services.firestore.transports import FirestoreGrpcAsyncIOTransport as Transport

from agent_runtime.errors import FailedPrecondition, Unavailable
from agent_runtime.net.google import GoogleIdentity
from agent_runtime.ports import Conflict, Stored
from agent_runtime.sessions.firestore import FirestoreStore
from agent_runtime.sessions.sqlite import SqliteStore
from agent_runtime.settings import Settings
from tests.support.loopback import free_port
from tests.support.metadata import ACCESS_TOKEN, PROJECT

LATER = time.time() + 86_400


@pytest.fixture(params=["sqlite", "firestore"])
def open_store(request, tmp_path, monkeypatch):
    if request.param == "sqlite":
        return lambda: SqliteStore(tmp_path / "new folder" / "sessions.db")
    monkeypatch.setenv("FIRESTORE_EMULATOR_HOST", request.getfixturevalue("emulator"))
    return lambda: FirestoreStore(Settings.load(), GoogleIdentity(None))


@pytest.fixture
def name():
    return f"projects/p/sessions/../__{uuid.uuid4()}__ é"


async def test_what_one_instance_saves_another_loads(open_store, name):
    assert await open_store().load(name) == Stored()
    data = bytes(range(256)) * 3000
    await open_store().save(name, data, None, LATER)
    assert (await open_store().load(name)).data == data


async def test_a_save_needs_the_current_version(open_store, name):
    store = open_store()
    first = await store.save(name, b"1", None, LATER)
    await store.save(name, b"2", first, LATER)
    for stale in (None, first):
        with pytest.raises(Conflict):
            await store.save(name, b"lost", stale, LATER)
    loaded = await store.load(name)
    assert loaded.data == b"2"
    await store.save(name, b"3", loaded.version, LATER)


async def test_one_of_many_racing_saves_wins(open_store, name):
    version = await open_store().save(name, b"0", None, LATER)
    saves = [open_store().save(name, b"racer %d" % number, version, LATER) for number in range(6)]
    outcomes = await asyncio.gather(*saves, return_exceptions=True)
    [winner] = [number for number, outcome in enumerate(outcomes) if not isinstance(outcome, Conflict)]
    assert (await open_store().load(name)).data == b"racer %d" % winner


async def test_an_expired_session_is_gone_and_its_name_is_free(open_store, name):
    store = open_store()
    await store.save(name, b"old", None, time.time() - 1)
    expired = await store.load(name)
    assert expired.data is None
    await store.save(name, b"new", expired.version, LATER)
    assert (await store.load(name)).data == b"new"


async def test_a_store_that_cannot_be_reached_says_so(tmp_path, monkeypatch, name):
    monkeypatch.setenv("FIRESTORE_EMULATOR_HOST", f"127.0.0.1:{free_port()}")
    (tmp_path / "file").write_text("not a database" * 100)
    for store in (SqliteStore(tmp_path / "file"), FirestoreStore(Settings.load(), GoogleIdentity(None))):
        with pytest.raises(Unavailable):
            await store.load(name)
        with pytest.raises(Unavailable):
            await store.save(name, b"", None, LATER)


async def test_without_the_emulator_firestore_is_called_over_tls_as_googles_client_would(monkeypatch):
    authority, heard = trustme.CA(), []

    async def refuse(request, context):
        heard.append(dict(context.invocation_metadata()))
        await context.abort(grpc.StatusCode.PERMISSION_DENIED, "Missing or insufficient permissions.")

    server, identity = grpc.aio.server(), authority.issue_cert("127.0.0.1")
    methods = dict.fromkeys(("GetDocument", "Commit"), grpc.unary_unary_rpc_method_handler(refuse))
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("google.firestore.v1.Firestore", methods)])
    pair = (identity.private_key_pem.bytes(), identity.cert_chain_pems[0].bytes())
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
    await server.start()
    monkeypatch.setattr("agent_runtime.sessions.firestore.HOST", f"127.0.0.1:{port}")
    trusting = partial(
        Transport.create_channel, ssl_credentials=grpc.ssl_channel_credentials(authority.cert_pem.bytes())
    )
    monkeypatch.setattr(Transport, "create_channel", trusting)
    store = FirestoreStore(Settings.load(agent_firestore_database="shop"), GoogleIdentity(None))
    try:
        for attempt in (store.load("s"), store.save("s", b"", None, LATER)):
            with pytest.raises(FailedPrecondition, match=r"roles/datastore\.user"):
                await attempt
    finally:
        await server.stop(None)
    database = f"projects/{PROJECT}/databases/shop"
    assert {(sent["authorization"], sent["google-cloud-resource-prefix"]) for sent in heard} == {
        (f"Bearer {ACCESS_TOKEN}", database)
    }
    assert heard[1]["x-goog-request-params"] == to_routing_header([("database", database)])
