"""What an agent needs on Google Cloud, as values for the Terraform module's variables."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from pydantic.alias_generators import to_camel

from ..definition.agent import Agent
from ..definition.documents import parse_yaml
from ..definition.problems import Unusable
from ..definition.tools import ToolDefinition
from ..ports import Json, JsonObject

_PLACE = r"projects/[^/]+/locations/[^/]+"
# A setting whose whole value fits a pattern needs that variable to hold the pattern's group.
_NAMED = {
    "secrets": re.compile(r"(projects/[^/]+(?:/locations/[^/]+)?/secrets/[^/]+)/versions/[^/]+"),
    "secret_environment": re.compile(r"\$env\.(\w+)"),
    "data_stores": re.compile(rf"({_PLACE}/(?:collections/[^/]+/)?(?:dataStores|engines)/[^/]+)"),
    "connections": re.compile(rf"({_PLACE}/connections/[^/]+)"),
    "service_directory_services": re.compile(rf"({_PLACE}/namespaces/[^/]+/services/[^/]+)"),
}
_CLOUD_RUN = (
    re.compile(r"https://(?:[\w-]+---)?(?P<service>[\w-]+)-(?P<project>\d+)\.(?P<region>[a-z]+-[a-z]+\d+)\.run\.app\b"),
    re.compile(r"https://(?:[\w-]+---)?(?P<service>[\w-]+)-\w+-\w+\.a\.run\.app\b"),
    re.compile(r"https://(?P<region>[a-z]+-[a-z]+\d+)-(?P<project>[\w-]+)\.cloudfunctions\.net/(?P<service>[\w-]+)"),
)
_WEBHOOK_CREDENTIALS = ("oauthConfig", "password", "secretVersionForUsernamePassword", "serviceAccountAuthConfig")
_HEADERS = ("requestHeaders", "secretHeaders", "secretVersionsForRequestHeaders")
# An overlay's key, and the exported keys that it makes idle, besides its namesake.
_REPLACES = {
    "authentication": _WEBHOOK_CREDENTIALS,
    "secretHeaders": ("secretVersionsForRequestHeaders",),
    "connection": ("name",),
    "dataStores": ("dataStoreConnections",),
    "documents": ("dataStoreConnections",),
}
_METHODS = ("get", "head", "post", "put", "patch", "delete", "options")
# These describe the tool to the model, and may quote anything.
_PROSE = ("description", "inputSchema", "outputSchema", "requestBody", "textSchema")


def terraform_variables(agent: Agent) -> JsonObject:
    """Only the variables that need a value. What the agent's files do not tell is in capitals."""
    needed: defaultdict[str, set[str]] = defaultdict(set)
    certificate = agent.overlay.client_certificate_settings
    needs = list(_named(agent.document.get("clientCertificateSettings") if certificate is None else certificate))
    for tool in (*agent.tools.values(), *agent.webhooks.values()):
        if tool.in_use:
            needs += _tool_needs(agent, tool)
    for variable, value in needs:
        needed[variable].add(value)

    variables: JsonObject = {variable: sorted(values) for variable, values in sorted(needed.items())}
    if names := variables.get("secret_environment"):
        variables["secret_environment"] = dict.fromkeys(names, "projects/PROJECT/secrets/SECRET/versions/1")
    if "service_directory_services" in variables:
        variables["vpc"] = {"network": "NETWORK", "subnetwork": "SUBNETWORK"}
    if "vertex_sandbox" in variables:
        variables["vertex_sandbox"] = True
    if agent.overlay.example_embeddings:
        variables["vertex_embeddings"] = True
    return variables


def _tool_needs(agent: Agent, tool: ToolDefinition) -> Iterator[tuple[str, str]]:
    settings = _settings(tool)
    for variable, value in _named(settings):
        yield variable, value
        if variable == "connections" and "endUserAuthConfig" in settings:
            yield "end_user_connections", value
    if tool.kind == "code_interpreter" and "/reasoningEngines/" in str(settings.get("sandbox")):
        yield "vertex_sandbox", ""
    if tool.kind in ("openapi", "webhook") and _sends_own_id_token(settings):
        for url in _urls(agent, tool, settings):
            if found := next(filter(None, (pattern.match(url) for pattern in _CLOUD_RUN)), None):
                parts = {"project": "PROJECT", "region": "REGION"} | found.groupdict()
                service = parts["service"].lower().replace("_", "-")
                yield (
                    "cloud_run_services",
                    f"projects/{parts['project']}/locations/{parts['region']}/services/{service}",
                )


def _settings(tool: ToolDefinition) -> JsonObject:
    """The export's settings with the overlay's over them, all on one level."""
    exported, overlay = _fields(tool.spec), _fields(tool.overlay.extra)
    if directory := _fields(exported.pop("serviceDirectory", None)):
        exported |= {"serviceDirectoryConfig": directory.pop("service", ""), **directory}
    exported |= _fields(exported.pop("genericWebService", None))
    idle = {*_PROSE, *(key for given in overlay for key in _REPLACES.get(given, ()))}
    return {key: value for key, value in exported.items() if value and key not in idle} | overlay


def _named(setting: Json, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(setting, dict):
        for inner, value in setting.items():
            yield from _named(value, inner)
    elif isinstance(setting, list):
        for value in setting:
            yield from _named(value, key)
    elif isinstance(setting, str) and setting:
        if key in ("serviceAccount", "service_account"):
            yield "impersonated_accounts", setting
        yield from ((name, found[1]) for name, form in _NAMED.items() if (found := form.fullmatch(setting.strip())))


def _sends_own_id_token(settings: JsonObject) -> bool:
    if "authentication" in settings:
        return "serviceAgentAuthConfig" in _fields(settings["authentication"])
    headers = (name.lower() for key in _HEADERS for name in _object(settings.get(key)))
    if "authorization" in headers or settings.keys() & _WEBHOOK_CREDENTIALS:
        return False
    return settings.get("serviceAgentAuth") not in ("NONE", 1)


def _urls(agent: Agent, tool: ToolDefinition, settings: JsonObject) -> list[str]:
    """With their paths, since a function's name may be the first part of one."""
    if tool.kind == "webhook":
        return [str(settings.get("url") or settings.get("uri"))]
    document: JsonObject = {}
    # The toolbox reports a document that cannot be read.
    with suppress(Unusable):
        text = str(tool.spec.get("textSchema") or "").encode()
        if not text and (file := agent.files.find(tool.folder, "schema")):
            text = agent.files.read(file)
        document = _fields(parse_yaml(text, unique_keys=False))
    return [
        _server(settings, _object(operation), _object(item), document).rstrip("/") + path
        for path, item in _object(document.get("paths")).items()
        for method, operation in _object(item).items()
        if method in _METHODS
    ]


def _server(settings: JsonObject, *levels: JsonObject) -> str:
    servers = next((level["servers"] for level in levels if level.get("servers")), None)
    server = _object(servers[0] if isinstance(servers, list) else servers)
    defaults = {name: _object(variable).get("default") for name, variable in _object(server.get("variables")).items()}
    url = str(settings.get("url") or server.get("url"))
    for name, value in (defaults | _object(settings.get("serverVariables"))).items():
        url = url.replace(f"{{{name}}}", str(value))
    return url


def _object(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _fields(value: Json) -> JsonObject:
    return {to_camel(key): inner for key, inner in _object(value).items() if inner is not None}
