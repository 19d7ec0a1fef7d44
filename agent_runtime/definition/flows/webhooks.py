"""A webhook's file, and a standard webhook's reply."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from ...ports import Json, JsonObject
from ..problems import Unusable
from ..shapes import Seconds, Shape, Struct, Text, proto_enum
from .fulfilments import AS_MAP
from .messages import ResponseMessages
from .templates import expressions_in, split

PAYLOAD = "$request.payload"
_METHODS = ("POST", "GET", "HEAD", "PUT", "DELETE", "PATCH", "OPTIONS")
_Method = Literal["POST", "GET", "HEAD", "PUT", "DELETE", "PATCH", "OPTIONS"]


class _SecretVersion(Shape):
    secret_version: str


class WebService(Shape):
    uri: Text = ""
    webhook_type: Annotated[Literal["STANDARD", "FLEXIBLE"] | None, proto_enum("", "STANDARD", "FLEXIBLE")] = None
    http_method: Annotated[_Method | None, proto_enum("", *_METHODS)] = None
    request_headers: Annotated[dict[str, Text], AS_MAP] = Field(default_factory=dict)
    # JSON text, as exported, or by hand the JSON itself.
    request_body: Json = ""
    parameter_mapping: Annotated[dict[str, Text], AS_MAP] = Field(default_factory=dict)
    username: Text = ""
    password: Text = ""
    secret_version_for_username_password: str = ""
    secret_versions_for_request_headers: Annotated[dict[str, _SecretVersion], AS_MAP] = Field(default_factory=dict)
    oauth_config: JsonObject = Field(default_factory=dict)
    service_agent_auth: Annotated[str | None, proto_enum("", "NONE", "ID_TOKEN", "ACCESS_TOKEN")] = None
    service_account_auth_config: JsonObject = Field(default_factory=dict)
    allowed_ca_certs: list[str] = Field(default_factory=list)

    @property
    def flexible(self) -> bool:
        return self.webhook_type == "FLEXIBLE"

    def body(self) -> Json:
        """As JSON whose strings hold the expressions, even those written without quotes. Raises Unusable."""
        if not isinstance(text := self.request_body, str):
            return text
        for candidate in (text.strip() or "null", _with_expressions_quoted(text)):
            with suppress(ValueError):
                return json.loads(candidate)
        raise Unusable("requestBody is not JSON. Correct it, and put each reference in double quotes.")


def _with_expressions_quoted(text: str) -> str:
    pieces, quotes = list(split(text)), 0
    for at in range(1, len(pieces), 2):
        quotes += re.findall(r'\\.|"', pieces[at - 1]).count('"')
        pieces[at] = json.dumps(pieces[at])[1:-1] if quotes % 2 else json.dumps(pieces[at])
    return "".join(pieces)


class _ServiceDirectory(Shape):
    service: str = ""
    generic_web_service: WebService = Field(default_factory=WebService)


class Webhook(Shape):
    generic_web_service: WebService = Field(default_factory=WebService)
    service_directory: _ServiceDirectory = Field(default_factory=_ServiceDirectory)
    timeout: Seconds = 0
    disabled: bool = False

    @property
    def service(self) -> WebService:
        directory = self.service_directory
        return directory.generic_web_service if directory.service else self.generic_web_service

    def url(self, overlay_url: Json) -> str:
        """An overlay's URL with no path keeps the path and query of a flexible webhook."""
        given, service = str(overlay_url or ""), self.service
        if service.flexible and re.fullmatch(r"\w+://[^/?]+/?", given):
            return given.rstrip("/") + re.sub(r"^(\w+://)?[^/?]*", "", service.uri.strip())
        return given or service.uri.strip()

    def expressions(self, overlay_url: Json) -> Iterator[str]:
        """Those whose values the request needs. Raises Unusable."""
        service = self.service
        yield from expressions_in(service.request_headers)
        if service.flexible:
            yield from expressions_in([self.url(overlay_url), service.body()])


class _FulfilmentResponse(Shape):
    messages: ResponseMessages = Field(default_factory=list)
    merge_behavior: Annotated[str | None, proto_enum("", "APPEND", "REPLACE")] = None


class _ParameterInfo(Shape):
    display_name: Text = ""
    state: Annotated[str | None, proto_enum("", "EMPTY", "INVALID", "FILLED")] = None
    value: Json = None


class _FormInfo(Shape):
    parameter_info: list[_ParameterInfo] = Field(default_factory=list)


class _PageInfo(Shape):
    form_info: _FormInfo = Field(default_factory=_FormInfo)


class _SessionInfo(Shape):
    parameters: Struct = Field(default_factory=dict)


class WebhookReply(Shape):
    fulfillment_response: _FulfilmentResponse = Field(default_factory=_FulfilmentResponse)
    page_info: _PageInfo = Field(default_factory=_PageInfo)
    session_info: _SessionInfo = Field(default_factory=_SessionInfo)
    payload: Struct = Field(default_factory=dict)
    target_page: str = ""
    target_flow: str = ""
