"""OAuth 2.0 client credentials."""

import time
from base64 import b64encode
from urllib.parse import quote_plus

import httpx
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agent_runtime.net.http import Reply
from agent_runtime.net.renewable import Renewable
from agent_runtime.ports import CallContext
from agent_runtime.scrubbing import Scrubber

from .config import OauthConfig
from .route import Route
from .secrets import FETCH_TIMEOUT, Credential, NoCredential, Source, current

# For a token that comes without one. A 401 renews it sooner.
_ASSUMED_LIFETIME = 600
_REFUSED = (400, 401)
# One token serves every session, so none of them may have a say in it.
_NO_SESSION = CallContext("", "", "", 0)


class _Token(BaseModel):
    model_config = ConfigDict(defer_build=True)

    access_token: str = Field(min_length=1)
    expires_in: float | None = None


class ClientCredentials:
    def __init__(self, config: OauthConfig, secret: Source, route: Route) -> None:
        self._config, self._secret, self._route = config, secret, route
        self._token = Renewable(self._fetch)
        # Servers must take the secret by HTTP Basic, yet some want it in the form. What worked is tried first.
        self._use_basic = True

    async def __call__(self, context: CallContext) -> Credential:
        return await current(self._token)

    async def _fetch(self) -> tuple[Credential, float]:
        secret = await self._secret(_NO_SESSION)
        reply = await self._ask(secret.text)
        if reply.status in _REFUSED:
            secret.discard()
            if (rotated := await self._secret(_NO_SESSION)).text != secret.text:
                secret, reply = rotated, await self._ask(rotated.text)
        secrets = (secret.text, self._basic(secret.text))
        if not reply.ok:
            raise NoCredential(
                f"The token endpoint answered HTTP {reply.status}: {Scrubber(secrets)(reply.text)[:300]}"
            )
        try:
            token = _Token.model_validate_json(reply.body)
        except ValidationError:
            raise NoCredential("The token endpoint's answer is not JSON with an access_token.") from None
        return Credential(token.access_token, secrets), token.expires_in or _ASSUMED_LIFETIME

    async def _ask(self, secret: str) -> Reply:
        for use_basic in (self._use_basic, not self._use_basic):
            form, headers = {"grant_type": "client_credentials"}, {"accept": "application/json"}
            if self._config.scopes:
                form["scope"] = " ".join(self._config.scopes)
            if use_basic:
                headers["authorization"] = f"Basic {self._basic(secret)}"
            else:
                form |= {"client_id": self._config.client_id, "client_secret": secret}
            request = httpx.Request("POST", self._config.token_endpoint, data=form, headers=headers)
            try:
                http = await self._route.to(request, _NO_SESSION)
                reply = await http.send(request, time.monotonic() + FETCH_TIMEOUT)
            except httpx.TransportError as error:
                raise NoCredential(f"The token endpoint did not answer: {error}") from None
            if reply.status not in _REFUSED:
                self._use_basic = use_basic
                break
        return reply

    def _basic(self, secret: str) -> str:
        return b64encode(f"{quote_plus(self._config.client_id)}:{quote_plus(secret)}".encode()).decode()
