"""Each kind of authentication, against servers that refuse wrong credentials."""

import asyncio
import base64
import json
import logging
import ssl
import time
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from types import SimpleNamespace
from urllib.parse import parse_qs, quote, unquote_plus

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from agent_runtime.authoring.check import check
from agent_runtime.bootstrap import build_runtime
from agent_runtime.net import renewable
from agent_runtime.ports import CallContext
from agent_runtime.settings import Settings
from tests.support.agents import write_agent
from tests.support.cloud import CALLER, CALLER_TOKEN, Cloud, claims, server_tls
from tests.support.gemini import call
from tests.support.loopback import Answer, Loopback, free_port
from tests.support.metadata import ACCESS_TOKEN
from tests.support.openapi import STRING, act, agent_with, document, parameter, problems, thing
from tools import find_kind

KEY = "marker+key/0=&x"
VERSION = "projects/p/secrets/key/versions/latest"
REGIONAL = "projects/p/locations/europe-west1/secrets/key/versions/3"
SERVICE = "projects/p/locations/l/namespaces/n/services/s"
FROM_SESSION = {"bearerTokenConfig": {"token": "$session.params.token"}}
PUBLIC, PRIVATE, CLIENTS = trustme.CA(), trustme.CA(), trustme.CA()


@pytest.fixture
def cloud(monkeypatch, tmp_path):
    """Every HTTPS request by name, but for *.internal.test, goes here. PUBLIC stands in for the system's CAs."""
    PUBLIC.cert_pem.write_to_path(bundle := tmp_path / "public.pem")
    with Cloud(PUBLIC) as fake:
        for name, value in (("https_proxy", fake.url), ("no_proxy", "127.0.0.1,localhost,.internal.test")):
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
            monkeypatch.setenv(name, str(bundle))
        yield fake


def only(accepts):
    return lambda request: {"ok": True} if accepts(request) else Answer({"error": "who are you?"}, 401)


def bearer(token):
    return only(lambda request: request.headers["authorization"] == f"Bearer {token}")


def signed(url, authentication, *parameters, method="post", **overlay):
    return agent_with(document(url, *parameters, method=method), {"authentication": authentication}, **overlay)


def worked(result):
    return "error" not in result and "True" in str(result)


def basic(request):
    scheme, _, pair = request.headers.get("authorization", "").partition(" ")
    return base64.b64decode(pair).decode() if scheme == "Basic" else None


def trusting(authority):
    der = ssl.PEM_cert_to_DER_cert(authority.cert_pem.bytes().decode())
    return {"tlsConfig": {"caCerts": [{"displayName": "own", "cert": base64.b64encode(der).decode()}]}}


def test_a_public_server_is_trusted_by_the_system_s_authorities(serve, gemini, cloud):
    assert worked(act(serve(agent_with(document("https://api.shop.test"))), gemini))
    assert cloud.asked("api")[0].headers["authorization"] is None


STATIC = {
    "header": (
        lambda v: {"apiKeyConfig": {"keyName": "X-Key", "requestLocation": "HEADER", "apiKey": v}},
        lambda r: r.headers["x-key"] == KEY,
    ),
    "query": (
        lambda v: {"apiKeyConfig": {"keyName": "key", "requestLocation": 2, "apiKey": v}},
        lambda r: r.query["key"] == [KEY],
    ),
    "bearer": (lambda v: {"bearerTokenConfig": {"token": v}}, lambda r: r.headers["authorization"] == f"Bearer {KEY}"),
    "basic": (lambda v: {"basicAuthConfig": {"username": "me", "password": v}}, lambda r: basic(r) == f"me:{KEY}"),
}


@pytest.mark.parametrize("kind", STATIC)
@pytest.mark.parametrize("source", [KEY, "$env.SHOP_KEY", "$session.params.Key", VERSION])
def test_a_credential_from_each_source_signs_the_call_and_appears_nowhere(
    serve, gemini, api, cloud, monkeypatch, tmp_path, caplog, capfd, kind, source
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("SHOP_KEY", KEY)
    cloud.secrets[VERSION] = f"{KEY}\r\n"
    authentication, accepts = STATIC[kind]

    def echo(request):
        assert accepts(request)
        echoed = {
            "sent": dict(request.headers),
            "url": request.target,
            KEY: [json.dumps(KEY), quote(quote(KEY)).lower()],
        }
        return Answer(echoed, (200, 500)[len(api.requests) - 1])

    api.handler = echo
    client = serve(signed(api.url, authentication(source)))
    gemini.will(call("act"), call("act"), "Done.")
    response = client.say("go", parameters={"key": KEY} if "session" in source else {}, view="FULL")
    assert "HTTP 500" in gemini.results[0]["error"]
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("sessions.db*"))
    everything = str([response.text, gemini.prompts, caplog.text, capfd.readouterr(), stored])
    assert "marker" not in everything
    assert not any(base64.b64encode(text.encode()).decode()[:12] in everything for text in (KEY, f"me:{KEY}"))
    assert "marker" not in repr(client.runtime.agent)


def test_a_wrong_static_key_is_not_sent_twice(serve, gemini, api):
    api.handler = bearer("right")
    assert "HTTP 401" in act(serve(signed(api.url, {"bearerTokenConfig": {"token": "wrong"}})), gemini)["error"]
    assert len(api.requests) == 1


def test_a_key_in_the_query_stays_out_of_a_failure_to_connect(serve, gemini, caplog):
    client = serve(signed(f"http://127.0.0.1:{free_port()}", STATIC["query"][0](KEY)))
    error = act(client, gemini)["error"]
    assert "cannot be reached" in error
    assert "marker" not in error + caplog.text


def test_the_model_neither_sees_nor_replaces_a_key(serve, gemini, api):
    api.handler = only(STATIC["query"][1])
    parameters = parameter("key", required=True), parameter("more", schema={"type": "object"})
    assert worked(act(serve(signed(api.url, STATIC["query"][0](KEY), *parameters)), gemini, {"key": "mine"}))
    assert list(gemini.functions["act"]["parametersJsonSchema"]["properties"]) == ["more"]


def test_each_session_signs_with_its_own_token(serve, gemini, api):
    client = serve(signed(api.url, FROM_SESSION))
    act(client, gemini, session="ann", parameters={"token": "token-of-ann"})
    act(client, gemini, session="bob", parameters={"token": "Bearer token-of-bob"})
    act(client, gemini, session="ann")
    assert "'token' is not set" in act(client, gemini, session="eve")["error"]
    assert "line break" in act(client, gemini, session="eve", parameters={"token": "a\r\nX-Admin: 1"})["error"]
    assert [sent.headers["authorization"][-3:] for sent in api.requests] == ["ann", "bob", "ann"]


def test_the_overlay_replaces_the_export_s_authentication_and_adds_secret_headers(serve, gemini, api):
    api.handler = only(lambda r: (r.headers["authorization"], r.headers["x-user"]) == (None, "user-token"))
    overlay = {"authentication": "none", "secretHeaders": {"X-User": "$session.params.auth.token"}}
    client = serve(signed(api.url, {"bearerTokenConfig": {}}, tool=overlay))
    assert worked(act(client, gemini, parameters={"auth": {"token": "user-token"}}))


@pytest.mark.parametrize("version", [VERSION, REGIONAL])
def test_a_secret_is_kept_and_a_rotation_needs_no_redeploy(serve, gemini, api, cloud, version):
    client = serve(signed(api.url, {"bearerTokenConfig": {"token": "beaten", "secretVersionForToken": version}}))
    for token in ("first-token", "first-token", "second-token", "second-token"):
        cloud.secrets[version], api.handler = token, bearer(token)
        assert worked(act(client, gemini))
    assert (len(cloud.asked("secretmanager")), len(api.requests)) == (2, 5)
    assert api.requests[2].headers["idempotency-key"] == api.requests[3].headers["idempotency-key"]


def test_a_secret_that_cannot_be_read_fails_the_call_and_not_the_next(serve, gemini, api, cloud):
    client = serve(signed(api.url, {"bearerTokenConfig": {"secretVersionForToken": VERSION}}))
    assert "secretmanager.versions.access" in act(client, gemini)["error"]
    assert not api.requests
    cloud.secrets[VERSION] = "granted"
    assert worked(act(client, gemini))


def test_an_environment_variable_stands_in_for_a_secret_version(serve, gemini, api, cloud, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", KEY)
    api.handler = bearer(KEY)
    files = signed(api.url, {"bearerTokenConfig": {"secretVersionForToken": VERSION}}, secrets={VERSION: "SHOP_KEY"})
    assert worked(act(serve(files), gemini))
    assert not cloud.requests


class Issuer(Loopback):
    """An OAuth server that takes the client's secret in one way only, and honours only its newest token."""

    def __init__(self, way="basic", lifetime=3600):
        super().__init__(self._answer)
        self.way, self.lifetime, self.secret, self.issued = way, lifetime, KEY, 0

    def config(self, **secret):
        given = {"oauthGrantType": "CLIENT_CREDENTIAL", "clientId": "my app", "scopes": ["read", "write"]}
        return {"oauthConfig": given | {"tokenEndpoint": f"{self.url}/token"} | (secret or {"clientSecret": KEY})}

    def guard(self, request):
        return bearer(f"issued-token-{self.issued}")(request)

    def _answer(self, request):
        form = {name: value for name, [value] in parse_qs(request.body.decode()).items()}
        shown = {
            "basic": [unquote_plus(part) for part in (basic(request) or "").split(":") if part],
            "form": [form.pop(name) for name in ("client_id", "client_secret") if name in form],
        }
        if shown.pop(self.way) != ["my app", self.secret] or any(shown.values()):
            return Answer({"error": "invalid_client", "got": request.body.decode()}, 401)
        assert form == {"grant_type": "client_credentials", "scope": "read write"}
        self.issued += 1
        return {"access_token": f"issued-token-{self.issued}", "token_type": "bearer", "expires_in": self.lifetime}


@pytest.mark.parametrize(("way", "lifetime", "asked"), [("basic", 3600, 2), ("form", "3600", 3), ("basic", None, 2)])
def test_oauth_keeps_its_token_and_renews_it_after_a_401(serve, gemini, api, cleanup, way, lifetime, asked):
    issuer = cleanup.enter_context(Issuer(way, lifetime))
    client, api.handler = serve(signed(api.url, issuer.config())), issuer.guard
    assert worked(act(client, gemini))
    assert worked(act(client, gemini))
    issuer.issued += 1
    assert worked(act(client, gemini))
    assert (len(issuer.requests), len(api.requests)) == (asked, 4)

    api.handler = lambda request: Answer(
        {"refused": [sent.headers["authorization"] for sent in api.requests[-2:]]}, 401
    )
    assert "issued-token" not in act(client, gemini)["error"]
    assert len(api.requests) == 6


def test_oauth_follows_a_rotated_client_secret_and_never_shows_it(serve, gemini, api, cloud, cleanup):
    issuer = cleanup.enter_context(Issuer())
    client, api.handler = serve(signed(api.url, issuer.config(secretVersionForClientSecret=VERSION))), issuer.guard
    cloud.secrets[VERSION] = "marker/wrong"
    error = act(client, gemini)["error"]
    assert "invalid_client" in error
    assert "marker" not in error
    cloud.secrets[VERSION] = KEY
    assert worked(act(client, gemini))


async def test_a_token_is_fetched_once_for_many_calls_and_again_near_its_expiry(
    api, cloud, cleanup, tmp_path, monkeypatch
):
    issuer = cleanup.enter_context(Issuer())
    cloud.secrets[VERSION], api.handler = KEY, issuer.guard
    path = write_agent(tmp_path, signed(api.url, issuer.config(secretVersionForClientSecret=VERSION)))
    settings = Settings.load(agent_path=path, agent_model="vertex", agent_store=f"sqlite:{tmp_path}/sessions.db")
    toolbox, now = build_runtime(settings, find_kind).toolbox, time.time()

    async def fetches_after(seconds):
        monkeypatch.setattr(renewable, "time", SimpleNamespace(time=lambda: now + seconds))
        context = CallContext("", "", "en", time.monotonic() + 30)
        results = await asyncio.gather(*(toolbox.run("Api", "act", {}, context) for _ in range(20)))
        assert [result.error for result in results] == [None] * 20
        return len(issuer.requests)

    assert [await fetches_after(seconds) for seconds in (0, 3500, 3570)] == [1, 1, 2]
    issuer.issued += 1
    assert await fetches_after(3570) == 3
    assert len(cloud.asked("secretmanager")) == 2


@pytest.mark.parametrize(
    ("url", "overlay", "audience"),
    [
        ("https://shop-abc-ew.a.run.app/v1", {}, "https://shop-abc-ew.a.run.app"),
        ("https://canary---shop-abc-ew.a.run.app", {}, "https://shop-abc-ew.a.run.app"),
        ("https://europe-west1-p.cloudfunctions.net/shop/v1", {}, "https://europe-west1-p.cloudfunctions.net/shop"),
        ("https://europe-west1-p.cloudfunctions.net", {}, "https://europe-west1-p.cloudfunctions.net/things"),
        ("https://api.shop.test/v1", {}, "https://api.shop.test/v1"),
        ("https://api.shop.test/v1", {"audience": "client-id"}, "client-id"),
    ],
)
def test_an_id_token_has_the_audience_that_its_server_asks(serve, gemini, cloud, metadata, url, overlay, audience):
    cloud.other = only(lambda request: claims(request)["aud"] == audience)
    client = serve(signed(url, {"serviceAgentAuthConfig": {}}, tool=overlay))
    assert worked(act(client, gemini))
    assert worked(act(client, gemini))
    assert sum(sent.path.endswith("/identity") for sent in metadata.requests) == 1


@pytest.mark.parametrize(
    ("url", "overlay", "on_cloud_run", "is_signed"),
    [
        ("https://shop.a.run.app", {}, True, True),
        ("https://shop.a.run.app", {}, False, False),
        ("https://shop.a.run.app", {"authentication": "none"}, True, False),
        ("https://api.shop.test", {}, True, False),
    ],
)
async def test_on_cloud_run_a_serverless_url_gets_an_id_token_unasked(
    cloud, tmp_path, url, overlay, on_cloud_run, is_signed
):
    path = write_agent(tmp_path, signed(url, {}, tool=overlay))
    settings = Settings.load(agent_path=path, agent_model="vertex", k_service="agent" if on_cloud_run else None)
    await check(settings, find_kind).toolbox.run("Api", "act", {}, CallContext("", "", "en", time.monotonic() + 30))
    assert ("authorization" in cloud.requests[0].headers) == is_signed


@pytest.mark.parametrize(
    ("authentication", "token"),
    [
        ({"serviceAgentAuthConfig": {"serviceAgentAuth": "ACCESS_TOKEN"}}, ACCESS_TOKEN),
        ({"serviceAccountAuthConfig": {"serviceAccount": CALLER}}, CALLER_TOKEN),
    ],
)
def test_an_access_token_goes_only_to_google_apis(serve, gemini, cloud, tmp_path, authentication, token):
    cloud.other = bearer(token)
    assert worked(act(serve(signed("https://integrations.googleapis.com", authentication)), gemini))

    elsewhere = signed("https://shop.a.run.app", authentication)
    cloud.other = only(lambda request: claims(request)["aud"] == "https://shop.a.run.app")
    assert worked(act(serve(elsewhere), gemini))
    assert cloud.asked("shop")[0].headers["authorization"].endswith("caller00") == (token == CALLER_TOKEN)
    assert "gets an ID token instead" in problems(tmp_path, elsewhere)[0]


@pytest.mark.parametrize("url", ["https://integrations.googleapis.com", "https://shop.a.run.app"])
def test_a_refused_impersonation_sends_nothing(serve, gemini, cloud, url):
    client = serve(signed(url, {"serviceAccountAuthConfig": {"serviceAccount": "other@p.iam.gserviceaccount.com"}}))
    assert "iam.serviceAccounts.getAccessToken" in act(client, gemini)["error"]
    assert cloud.requests == cloud.asked("iamcredentials")


def test_a_custom_authority_replaces_the_system_s(serve, gemini, cloud, cleanup):
    own = cleanup.enter_context(Loopback(lambda request: {"ok": True}, server_tls(PRIVATE, "127.0.0.1")))
    assert "certificate" in act(serve(agent_with(document(own.url))), gemini)["error"]
    assert (
        "certificate" in act(serve(agent_with(document("https://api.shop.test"), trusting(PRIVATE))), gemini)["error"]
    )
    assert not own.requests + cloud.requests
    assert worked(act(serve(agent_with(document(own.url), trusting(PRIVATE))), gemini))


@pytest.mark.parametrize("is_authority", [False, True])
def test_a_self_signed_certificate_works_or_check_says_why_not(serve, gemini, cleanup, tmp_path, is_authority):
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=Shop"),
        datetime.now(UTC),
    )
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "server.pem").write_bytes(certificate + pem)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem")
    own = cleanup.enter_context(Loopback(lambda request: {"ok": True}, tls))
    files = agent_with(document(own.url), {"tlsConfig": {"caCerts": [{"cert": certificate.decode()}]}})
    act(serve(files), gemini)
    assert bool(own.requests) != is_authority
    assert ("CA:FALSE" in str(problems(tmp_path, files))) == is_authority


def test_mutual_tls(serve, gemini, cloud, cleanup):
    own = cleanup.enter_context(
        Loopback(lambda request: {"ok": True}, server_tls(PRIVATE, "127.0.0.1", clients=CLIENTS))
    )

    def result(identity, key_of=None, passphrase="open sesame"):
        key = serialization.load_pem_private_key((key_of or identity).private_key_pem.bytes(), None)
        locked = serialization.BestAvailableEncryption(b"open sesame")
        pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, locked)
        cloud.secrets |= {VERSION: pem.decode(), REGIONAL: passphrase}
        certificate = identity.cert_chain_pems[0].bytes().decode()
        settings = {"sslCertificate": certificate, "privateKey": VERSION, "passphrase": REGIONAL}
        files = agent_with(document(own.url), trusting(PRIVATE), agent={"clientCertificateSettings": settings})
        return act(serve(files), gemini)

    known, stranger = CLIENTS.issue_cert("agent.test"), PUBLIC.issue_cert("agent.test")
    assert "error" in act(serve(agent_with(document(own.url), trusting(PRIVATE))), gemini)
    assert "error" in result(stranger)
    assert "passphrase is wrong" in result(known, passphrase="guess")["error"]
    assert "does not belong" in result(known, key_of=stranger)["error"]
    assert not own.requests
    assert worked(result(known))


@pytest.mark.parametrize("host", ["orders.internal.test", "orders.internal.test:8443"])
def test_service_directory_gives_the_address_and_the_url_the_name(serve, gemini, cloud, cleanup, host):
    names, tls = [], server_tls(PRIVATE, "orders.internal.test")
    tls.sni_callback = lambda socket, name, context: names.append(name)
    own = cleanup.enter_context(Loopback(lambda request: {"ok": True}, tls))
    impostor = cleanup.enter_context(Loopback(lambda request: {}, server_tls(PRIVATE, "other.internal.test")))
    client = serve(
        agent_with(document(f"https://{host}"), trusting(PRIVATE) | {"serviceDirectoryConfig": {"service": SERVICE}})
    )
    for ports, fault in (([], "has no endpoints"), ([impostor.server_port], "certificate")):
        cloud.services[SERVICE] = ports
        assert fault in act(client, gemini)["error"]
    cloud.services[SERVICE] = [own.server_port]
    assert worked(act(client, gemini))
    assert worked(act(client, gemini))
    assert (names, own.requests[0].headers["host"]) == (["orders.internal.test"], host)
    assert len(cloud.asked("servicedirectory")) == 3


def bound_order(url, **overlay):
    fields = {name: STRING | {"x-agent-input-parameter": name} for name in ("user", "pin")}
    schema = document(url, parameter("n", schema={"default": 1}), body=thing(["pin"], item=STRING, **fields))
    return agent_with(schema, {"authentication": FROM_SESSION}, overlay, secretParameters=["pin"])


SECRETS = {"token": "marker-token", "pin": "marker-pin", "user": "ann"}
SHOWN = {"n": 1, "requestBody": {"item": "tea", "user": "ann"}}


def test_the_client_runs_a_call_that_holds_no_credential(serve, gemini, api):
    client = serve(bound_order(api.url))
    gemini.will(call("act", requestBody={"item": "tea", "user": "bob", "pin": "0000"}), "Ordered.")
    mode = {"playbookStateOverride": {"playbookExecutionMode": "ALWAYS_CLIENT_EXECUTION"}}
    paused = client.say("go", parameters=SECRETS, view="FULL", **mode)
    assert (paused.tool_call["action"], paused.tool_call["inputParameters"]) == ("act", SHOWN)
    assert "marker" not in paused.text
    assert client.answer(paused.tool_call, {"order": 7}, **mode).texts == ["Ordered."]
    assert not api.requests


def test_an_approved_call_runs_as_shown_with_its_secrets(serve, gemini, api):
    client, api.handler = serve(bound_order(api.url, actions={"act": {"approval": True}})), bearer("marker-token")
    gemini.will(call("act", requestBody={"item": "tea"}), "Ordered.")
    paused = client.say("go", parameters=SECRETS)
    assert paused.tool_call["inputParameters"]["input"] == SHOWN
    client.answer(paused.tool_call, {"approved": True}, parameters={"user": "bob"})
    assert worked(gemini.results[0])
    assert api.requests[0].json == {"item": "tea", "user": "ann", "pin": "marker-pin"}


@pytest.mark.parametrize(
    ("overlay", "said"),
    [
        ({"authentication": {"apiKeyConfig": {"keyName": "k"}}}, "error: apiKeyConfig.apiKey is empty"),
        ({"authentication": {"bearerTokenConfig": {"tokn": KEY}}}, "bearerTokenConfig.tokn: Not a known key"),
        ({"authentication": {"bearerTokenConfig": {"secretVersionForToken": KEY}}}, "must look like projects/P"),
        (
            {"authentication": {"bearerTokenConfig": {"token": "$env.UNSET_KEY"}}},
            "warning: bearerTokenConfig.token reads",
        ),
        ({"authentication": {"bearerTokenConfig": {"token": f"{KEY} $env.X"}}}, "must be a whole reference"),
        ({"authentication": {"bearerTokenConfig": {"token": KEY}, "serviceAgentAuthConfig": {}}}, "Keep one kind"),
        ({"authentication": KEY}, "authentication: Input should be an object"),
        ({"url": "http://shop.test", "authentication": FROM_SESSION}, "warning: Credentials would reach shop.test"),
        ({"url": "http://me:marker@127.0.0.1:9"}, "holds a user name or password"),
        ({"tlsConfig": {"caCerts": [{"cert": KEY}]}}, "A CA certificate cannot be read"),
    ],
)
def test_check_names_a_wrong_setting_and_never_its_value(tmp_path, overlay, said):
    [found] = problems(tmp_path, agent_with(document("http://127.0.0.1:9"), tool=overlay))
    assert said in found
    assert "marker" not in found


def test_an_unknown_field_in_an_export_is_only_a_warning(tmp_path):
    files = signed("http://127.0.0.1:9", {"bearerTokenConfig": {"token": KEY, "unpublished": True}})
    assert problems(tmp_path, files) == ["warning: The field 'unpublished' is not known and has no effect."]
