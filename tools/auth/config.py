"""How a server is reached and signed in to, in the shape of Dialogflow's `openApiSpec`."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from agent_runtime.definition.overlay import Strict
from agent_runtime.definition.shapes import Text, proto_enum
from agent_runtime.ports import JsonObject


class ApiKeyConfig(Strict):
    key_name: Annotated[Text, Field(min_length=1)]
    request_location: Annotated[
        Literal["HEADER", "QUERY_STRING"] | None, proto_enum("REQUEST_LOCATION_", "HEADER", "QUERY_STRING")
    ] = None
    api_key: Text = ""
    secret_version_for_api_key: str = ""


class BearerTokenConfig(Strict):
    token: Text = ""
    secret_version_for_token: str = ""


class BasicAuthConfig(Strict):
    username: Text = ""
    password: Text = ""
    # The secret holds `username:password`.
    secret_version_for_username_password: str = ""


class OauthConfig(Strict):
    oauth_grant_type: Annotated[
        Literal["CLIENT_CREDENTIAL"] | None, proto_enum("OAUTH_GRANT_TYPE_", "CLIENT_CREDENTIAL")
    ] = None
    client_id: Text
    client_secret: Text = ""
    secret_version_for_client_secret: str = ""
    token_endpoint: str
    scopes: Annotated[tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)] = ()


class ServiceAgentAuthConfig(Strict):
    service_agent_auth: Annotated[
        Literal["ID_TOKEN", "ACCESS_TOKEN"] | None, proto_enum("SERVICE_AGENT_AUTH_", "ID_TOKEN", "ACCESS_TOKEN")
    ] = None


class ServiceAccountAuthConfig(Strict):
    service_account: Annotated[str, Field(pattern=r"^[\w.+-]+@[\w.-]+$")]


class Authentication(Strict):
    api_key_config: ApiKeyConfig | None = None
    bearer_token_config: BearerTokenConfig | None = None
    basic_auth_config: BasicAuthConfig | None = None
    oauth_config: OauthConfig | None = None
    service_agent_auth_config: ServiceAgentAuthConfig | None = None
    service_account_auth_config: ServiceAccountAuthConfig | None = None

    @property
    def kinds(self) -> list[Strict]:
        return [config for _, config in self if isinstance(config, Strict)]

    @model_validator(mode="after")
    def _only_one(self) -> Self:
        if len(self.kinds) > 1:
            raise ValueError("Keep one kind of authentication")
        return self


class CaCert(Strict):
    display_name: Text = ""
    # DER in base64, as exported, or PEM.
    cert: str


class TlsConfig(Strict):
    ca_certs: tuple[CaCert, ...] = ()


class ServiceDirectoryConfig(Strict):
    service: Annotated[str, Field(pattern=r"^(projects/[^/]+/locations/[^/]+/namespaces/[^/]+/services/[^/]+)?$")] = ""


class ClientCertificateSettings(Strict):
    ssl_certificate: str = ""
    # Both name Secret Manager versions.
    private_key: str = ""
    passphrase: str = ""


class Access(Strict):
    """Also the overlay keys of every tool that calls out. A kind with more keys subclasses it."""

    url: str = ""
    # "none" also turns off the ID token that a Cloud Run URL gets by default.
    authentication: Annotated[
        Authentication | None, BeforeValidator(lambda given: {} if str(given).lower() == "none" else given)
    ] = None
    # Of an ID token, where the URL does not give it.
    audience: str = ""
    # Header name -> Secret Manager version, `$env.NAME` or `$session.params.name`.
    secret_headers: dict[str, Text] = Field(default_factory=dict)
    tls_config: TlsConfig = Field(default_factory=TlsConfig)
    service_directory_config: ServiceDirectoryConfig = Field(default_factory=ServiceDirectoryConfig)

    @property
    def signed_places(self) -> set[tuple[str, str]]:
        """The location and name of each parameter that holds a credential. A header's name is in lower case."""
        places = {("header", name.lower()) for name in self.secret_headers}
        for kind in self.authentication.kinds if self.authentication else ():
            if not isinstance(kind, ApiKeyConfig):
                places.add(("header", "authorization"))
            elif kind.request_location == "QUERY_STRING":
                places.add(("query", kind.key_name))
            else:
                places.add(("header", kind.key_name.lower()))
        return places

    def over(self, exported: JsonObject) -> Self:
        """The export's settings, under the same keys, wherever the overlay gives none. Other keys are ignored."""
        unset = {
            key: value
            for name, field in Access.model_fields.items()
            for key in (name, field.alias)
            # In an export, `{}` means unset.
            if name not in self.model_fields_set and key and (value := exported.get(key))
        }
        # Exports hold fields that Google has not published.
        given = Access.model_validate(unset, extra="allow")
        return self.model_copy(update={name: getattr(given, name) for name in given.model_fields_set})


def unknown_keys(setting: Strict) -> Iterator[str]:
    yield from setting.extra
    for _, inner in setting:
        if isinstance(inner, Strict):
            yield from unknown_keys(inner)
