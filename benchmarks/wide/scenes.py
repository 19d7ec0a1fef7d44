"""One short conversation for each feature."""

import base64
import json
from dataclasses import replace

from tests.kinds import agents as kinds
from tests.kinds import test_code_interpreter, test_connector, test_vertex_search
from tests.support import flows
from tests.support.cloud import CALLER, server_tls
from tests.support.discovery import FakeGoogle
from tests.support.loopback import Loopback
from tests.support.openapi import agent_with, document

from .. import workload
from ..fakes import PET
from . import agents
from .agents import PET_TURN
from .stage import DONE, Scene, Turn, call, text

VERSION = "projects/p/secrets/key/versions/latest"
SERVICE = "projects/p/locations/l/namespaces/n/services/s"


def conversations(stage):
    pets, sample = workload.agent_files(stage.api), agents.sample(stage)
    yield Scene("A reply, no tool", pets, [Turn(text("Hello"))])
    yield Scene("OpenAPI read", pets, [PET_TURN])
    yield Scene("OpenAPI write", pets, [replace(PET_TURN, script=(call("delete_pet", pet_id=7), DONE))])
    streamed = replace(PET_TURN, verb="serverStreamingDetectIntent", expected='"FINAL"')
    yield Scene("OpenAPI read, streamed in 12 pieces", pets, [streamed])
    yield Scene("Nested playbook: enter, return", sample.agent, sample.turns[1:3])
    yield Scene("Function tool: pause, resume", sample.agent, sample.turns[4:6])
    yield from _flows(stage)
    yield Scene("Data store, local documents", sample.agent, sample.turns[3:4])
    yield from _google_tools(stage)


def _flows(stage):
    total = "You owe $sys.func.MULTIPLY($session.params.n, 3) euros."
    order = flows.page(
        flows.route(total, when=f"{flows.FINAL} AND $session.params.n > 0"),
        form=[flows.asks("n", "@sys.number", "How many?")],
    )
    start = flows.page(flows.route(intent="buy", to="Order"), flows.route(DONE, intent="ask", webhook="Hook", tag="t"))
    hook = stage.enter_context(Loopback(lambda request: {"sessionInfo": {"parameters": {"pet": "Rex"}}}))
    files = {"webhooks/Hook.json": {"genericWebService": {"uri": hook.url}}}
    agent = flows.agent(start, intents=["buy", "ask"], Order=order, files=files)
    turns = [Turn(text("I would like some"), (flows.understood("buy"),), "How many?"), Turn(text("4"), (), "owe 12 ")]
    yield Scene("Flow: an intent, then a form and a condition", agent, turns)
    yield Scene("Flow with a webhook", agent, [Turn(text("ask"), (), "Rex")])


def _google_tools(stage):
    def using(name, agent, function, arguments, *writes, told):
        return Scene(name, agent, [Turn(text("Go on."), (call(function, **arguments), *writes, DONE), told=told)])

    search = stage.enter_context(FakeGoogle(["discoveryengine.v1"], test_vertex_search.search))
    agent = test_vertex_search.agent(search.url, "faq")
    answer = test_vertex_search.ANSWER
    yield using("Data store, Vertex AI Search", agent, "Docs", {"query": "returns"}, answer, told="14 days")

    agent = test_connector.agent(stage.enter_context(test_connector.Crm()).url)
    yield using("Connector", agent, "get_Account", {"id": 1}, told="Ana")

    task = "generate_and_execute", {"query": "Add up 1 to 100."}, json.dumps({"code": "print(sum(range(101)))"})
    yield using("Code interpreter, embedded", kinds.agent_with("code-interpreter", None, {}), *task, told="5050")
    sandbox = stage.enter_context(FakeGoogle(["aiplatform.v1beta1"], _sandbox))
    agent = test_code_interpreter.agent(sandbox=test_code_interpreter.ENGINE, url=sandbox.url)
    yield using("Code interpreter, Vertex AI", agent, *task, told="5050")


def _sandbox(request):
    name = f"{test_code_interpreter.ENGINE}/sandboxEnvironments/1"
    match request.name.rpartition(".")[2]:
        case "execute":
            return {"outputs": [test_code_interpreter.chunk({"msg_out": "5050"})]}
        case "get" if "/operations/" not in request.path:
            return {"name": name, "state": "STATE_RUNNING"}
    return {"name": f"{name}/operations/1", "done": True, "response": {"name": name}}


def authentication(stage):
    authority, identity = stage.authority, stage.authority.issue_cert("agent.test")
    authority.cert_pem.write_to_path(bundle := stage.folder / "authority.pem")
    trusted = dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), str(bundle))
    own_authority = {"tlsConfig": {"caCerts": [{"cert": base64.b64encode(authority.cert_pem.bytes()).decode()}]}}
    turn = Turn(text("Go on."), (call("act"), DONE), told="Rex")

    def signed(name, config, header="authorization", **params):
        stage.cloud.other = lambda request: PET if request.headers[header] else {}
        agent = agent_with(document("https://shop.a.run.app"), {"authentication": config})
        return Scene(name, agent, [replace(turn, params=params)], trusted)

    yield signed("None, over TLS", {}, "host")
    yield signed("API key", {"apiKeyConfig": {"keyName": "k", "requestLocation": "HEADER", "apiKey": "the-key"}}, "k")
    yield signed("Basic", {"basicAuthConfig": {"username": "me", "password": "the-password"}})
    from_session = {"bearerTokenConfig": {"token": "$session.params.token"}}
    yield signed("Bearer token from the session", from_session, parameters={"token": "the-users-token"})
    stage.cloud.secrets[VERSION] = "the-stored-token"
    yield signed("Bearer token from Secret Manager", {"bearerTokenConfig": {"secretVersionForToken": VERSION}})
    issuer = stage.enter_context(Loopback(lambda request: {"access_token": "the-issued-token", "expires_in": 3600}))
    client = {"oauthGrantType": "CLIENT_CREDENTIAL", "clientId": "me", "clientSecret": "the-secret"}
    yield signed("OAuth client credentials", {"oauthConfig": client | {"tokenEndpoint": issuer.url}})
    yield signed("Google ID token", {"serviceAgentAuthConfig": {}})
    yield signed("Impersonated service account", {"serviceAccountAuthConfig": {"serviceAccount": CALLER}})

    mutual = stage.enter_context(Loopback(lambda request: PET, server_tls(authority, "127.0.0.1", clients=authority)))
    stage.cloud.secrets[VERSION] = identity.private_key_pem.bytes().decode()
    certificate = {"sslCertificate": identity.cert_chain_pems[0].bytes().decode(), "privateKey": VERSION}
    agent = agent_with(document(mutual.url), own_authority, agent={"clientCertificateSettings": certificate})
    yield Scene("Mutual TLS", agent, [turn], trusted)

    private = stage.enter_context(Loopback(lambda request: PET, server_tls(authority, "shop.internal.test")))
    stage.cloud.services[SERVICE] = [private.server_port]
    spec = own_authority | {"serviceDirectoryConfig": {"service": SERVICE}}
    yield Scene("Service Directory", agent_with(document("https://shop.internal.test"), spec), [turn], trusted)


def sizes(stage):
    yield from (agents.with_examples(stage, count) for count in (100, 1_000))
    yield from (agents.with_tools(stage, count) for count in (1, 10))
    yield from (agents.with_pages(stage, count) for count in (20, 200))
    for count in (20, 200):
        yield Scene(f"A session of {count} turns", workload.agent_files(stage.api), [PET_TURN] * count)
    yield from agents.real_agents(stage)
