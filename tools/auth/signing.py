"""Each kind of authentication, as a credential and its place in a request."""

import re
from base64 import b64encode
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import quote, unquote_plus

import httpx

from agent_runtime.definition.problems import Report, Unusable
from agent_runtime.ports import CallContext
from agent_runtime.toolbox import Services

from . import config
from .google import google_token, is_google_api, serverless_audience
from .oauth import ClientCredentials
from .route import Route, is_loopback
from .secrets import Credential, NoCredential, Source, current, is_per_session, secret_source

__all__ = ["HEADER_NAME", "Signer", "checked_url", "google_api_signer", "is_loopback", "signers"]

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]+")

# None leaves the request unsigned.
_Fetch = Callable[[httpx.URL, CallContext], Awaitable[Credential | None]]


@dataclass(frozen=True, slots=True)
class Signer:
    fetch: _Fetch
    name: str = "authorization"
    scheme: str = "Bearer "
    in_query: bool = False
    # No setting asked for it, so it gives way to an Authorization header of the request's own.
    is_default: bool = False

    def sign(self, request: httpx.Request, credential: Credential) -> None:
        if self.in_query:
            # By hand, since httpx would encode the rest of the query anew and lose its styles.
            pairs = request.url.query.decode().split("&")
            kept = [pair for pair in pairs if pair and unquote_plus(pair.partition("=")[0]) != self.name]
            own = f"{quote(self.name, safe='')}={quote(credential.text, safe='')}"
            request.url = request.url.copy_with(query="&".join([*kept, own]).encode())
        elif _HEADER_VALUE.fullmatch(credential.text):
            request.headers[self.name] = self.scheme + credential.text
        else:
            raise NoCredential(f"The credential for the header {self.name} holds a line break or is not ASCII.")


def signers(services: Services, report: Report, access: config.Access) -> list[Signer]:
    found = [
        _header(name, secret_source(services, report, f"The secret header {name}", value))
        for name, value in access.secret_headers.items()
    ]
    url, is_private = _parsed(access.url), bool(access.service_directory_config.service)
    if access.signed_places and url.scheme == "http" and not (is_loopback(url) or is_private):
        report.warn(f"Credentials would reach {url.host} unencrypted. Use https://.")
    if access.authentication is not None:
        return found + [_signer(services, report, access, kind) for kind in access.authentication.kinds]
    if services.settings.on_cloud_run and not any(signer.name == "authorization" for signer in found):
        return [*found, Signer(_serverless_default(services, access.audience), is_default=True)]
    return found


def google_api_signer(services: Services) -> Signer:
    async def fetch(url: httpx.URL, context: CallContext) -> Credential:
        if not (is_google_api(url) or is_loopback(url)):
            raise NoCredential(f"A Google access token goes only to Google APIs, and {url.host} is not one.")
        return await current(google_token(services, None, None))

    return Signer(fetch)


def checked_url(text: str, name: str) -> httpx.URL:
    url = _parsed(text)
    if url.scheme not in ("http", "https") or not url.host or "%20" in url.host:
        raise Unusable(f"{name} must be a URL that starts with https:// or http://.")
    if url.userinfo:
        raise Unusable(f"{name} holds a user name or password. Move them to authentication.basicAuthConfig.")
    return url


def _signer(services: Services, report: Report, access: config.Access, kind: object) -> Signer:
    def secret(name: str, value: str, version: str) -> Source:
        return secret_source(services, report, name, value, version)

    match kind:
        case config.ApiKeyConfig():
            key = secret("apiKeyConfig.apiKey", kind.api_key, kind.secret_version_for_api_key)
            if kind.request_location == "QUERY_STRING":
                return Signer(lambda url, context: key(context), kind.key_name, in_query=True)
            return _header(kind.key_name, key)
        case config.BearerTokenConfig():
            return Signer(_bearer(secret("bearerTokenConfig.token", kind.token, kind.secret_version_for_token)))
        case config.BasicAuthConfig(secret_version_for_username_password=version):
            if version or not kind.password:
                # Some APIs take their key as the user name, with no password.
                pair = secret("basicAuthConfig.password", kind.username, version)
                return Signer(_basic("", pair), scheme="Basic ")
            password = secret("basicAuthConfig.password", kind.password, "")
            return Signer(_basic(f"{kind.username}:", password), scheme="Basic ")
        case config.OauthConfig(client_secret=value, secret_version_for_client_secret=version):
            if is_per_session(version or value):
                raise Unusable("oauthConfig serves all sessions. For a user's own token, use bearerTokenConfig.")
            same_host = checked_url(kind.token_endpoint, "oauthConfig.tokenEndpoint").host == _parsed(access.url).host
            route = Route(services, report, access, trust_system=not same_host, private=same_host)
            token = ClientCredentials(kind, secret("oauthConfig.clientSecret", value, version), route)
            return Signer(lambda url, context: token(context))
        case config.ServiceAccountAuthConfig():
            return Signer(_google(services, report, access, kind.service_account, wants_access_token=True))
        case _:
            assert isinstance(kind, config.ServiceAgentAuthConfig)
            wanted = kind.service_agent_auth == "ACCESS_TOKEN"
            return Signer(_google(services, report, access, None, wants_access_token=wanted))


def _parsed(url: str) -> httpx.URL:
    try:
        return httpx.URL(url)
    except httpx.InvalidURL:
        return httpx.URL()


def _header(name: str, source: Source) -> Signer:
    if not HEADER_NAME.fullmatch(name := name.strip()):
        raise Unusable(f"{name!r} cannot be the name of a header.")

    async def fetch(url: httpx.URL, context: CallContext) -> Credential:
        credential = await source(context)
        # A server may echo the token of `Bearer TOKEN` alone.
        return Credential(credential.text, (credential.text.rpartition(" ")[2],), credential.discard)

    return Signer(fetch, name.lower(), scheme="")


def _bearer(source: Source) -> _Fetch:
    async def fetch(url: httpx.URL, context: CallContext) -> Credential:
        credential = await source(context)
        if credential.text[:7].lower() == "bearer ":
            return Credential(credential.text[7:].strip(), (), credential.discard)
        return credential

    return fetch


def _basic(prefix: str, source: Source) -> _Fetch:
    async def fetch(url: httpx.URL, context: CallContext) -> Credential:
        secret = await source(context)
        user, _, password = (prefix + secret.text).partition(":")
        return Credential(b64encode(f"{user}:{password}".encode()).decode(), (password or user,), secret.discard)

    return fetch


def _google(
    services: Services, report: Report, access: config.Access, account: str | None, *, wants_access_token: bool
) -> _Fetch:
    if wants_access_token and not is_google_api(_parsed(access.url)):
        report.warn("A Google access token goes only to Google APIs, so this server gets an ID token instead.")

    async def fetch(url: httpx.URL, context: CallContext) -> Credential:
        if wants_access_token and is_google_api(url):
            return await current(google_token(services, account, None))
        audience = access.audience or serverless_audience(url) or access.url.partition("?")[0]
        return await current(google_token(services, account, audience))

    return fetch


def _serverless_default(services: Services, audience: str) -> _Fetch:
    async def fetch(url: httpx.URL, context: CallContext) -> Credential | None:
        own = serverless_audience(url)
        return await current(google_token(services, None, audience or own)) if own else None

    return fetch
