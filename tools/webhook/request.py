"""A webhook's request: its templates, filled in with values that cannot change their structure."""

import re
from collections.abc import Callable
from urllib.parse import quote

import httpx

from agent_runtime.definition.flows.templates import split
from agent_runtime.definition.flows.text import as_text
from agent_runtime.definition.flows.webhooks import PAYLOAD, WebService
from agent_runtime.definition.loader import CREDENTIAL_NAME
from agent_runtime.definition.problems import Unusable
from agent_runtime.ports import CallContext, Json, JsonObject

from ..auth.signing import HEADER_NAME, checked_url
from ..members import member
from ..paths import leaves_its_place

_SESSION = "$session.params."
# A caller's `webhookHeaders` cannot set these.
_BARRED = re.compile(
    r"host|user-agent|accept-encoding|content-(length|type|encoding)|transfer-encoding|connection|upgrade|te|expect"
    r"|idempotency-key|proxy-.*|x-forwarded-.*|forwarded"
)
_Value = Callable[[str], Json]


class NotSent(Exception):
    """The message holds no value."""


class RequestTemplate:
    def __init__(self, service: WebService, url: str, secret_names: frozenset[str]) -> None:
        self._service, self._secret_names = service, secret_names
        self._url = split(url) if service.flexible else (url,)
        checked_url(self._url[0], "The webhook's uri (or the overlay's url)")
        if re.match(r"\w+://[^/?]*[<>{}]", url):
            raise Unusable("The uri is a placeholder. Set the webhook's url in the overlay.")
        if self._url[1:] and not re.match(r"\w+://[^/?]+[/?]", self._url[0]):
            raise Unusable("A parameter cannot choose the webhook's host. Set its url in the overlay.")
        for name in service.request_headers:
            if not HEADER_NAME.fullmatch(name):
                raise Unusable(f"{name!r} cannot be the name of a header.")
        self.method = (service.flexible and service.http_method) or "POST"
        self._body = service.body() if service.flexible else None

    def filled_in(self, arguments: JsonObject, context: CallContext) -> httpx.Request:
        """Raises NotSent."""

        def value(expression: str) -> Json:
            if expression.startswith(PAYLOAD):
                return member(context.payload, expression.removeprefix(PAYLOAD))
            path = re.sub(r"\[(\d+)\]", r".\1", expression.removeprefix(_SESSION).lower())
            if not expression.startswith(_SESSION) or path.partition(".")[0] not in self._secret_names:
                return arguments.get("values", {}).get(expression)
            if path not in context.secrets:
                raise NotSent(f"The session parameter {path!r} is not set.")
            return context.secrets[path].get_secret_value()

        headers = {name.lower(): as_text(_filled(text, value)) for name, text in self._service.request_headers.items()}
        given = ((name.lower(), text) for name, text in context.webhook_headers.items())
        headers |= {name: text for name, text in given if not _BARRED.fullmatch(name)}
        for name, text in headers.items():
            if not HEADER_NAME.fullmatch(name) or re.search(r"[\0-\x1f\x7f]", text):
                raise NotSent(f"The header {name!r} has a character that a header cannot hold.")
        standard = {**arguments.get("requestBody", {}), "payload": context.payload}
        body = _filled(self._body, value) if self._service.flexible else standard
        try:
            return httpx.Request(
                self.method,
                self._filled_url(value),
                headers={name.encode(): text.strip().encode() for name, text in headers.items()},
                json=None if self.method in ("GET", "HEAD") else body,
            )
        except httpx.InvalidURL:
            raise NotSent("Its values make the URL invalid or too long.") from None

    def _filled_url(self, value: _Value) -> str:
        url = self._url[0]
        for expression, text_after in zip(self._url[1::2], self._url[2::2], strict=True):
            text = as_text(value(expression))
            escaped = text if expression.startswith("$sys.func.URL_ENCODE") else quote(text, safe="")
            if "?" not in url and leaves_its_place(escaped):
                raise NotSent(f"{expression} is empty or holds '.' or '..', and so would change the URL's path.")
            url += escaped + text_after
        return url


def _filled(template: Json, value: _Value) -> Json:
    """A string that is one whole expression takes the value's own type."""
    match template:
        case dict():
            return {key: _filled(item, value) for key, item in template.items()}
        case list():
            return [_filled(item, value) for item in template]
        case str():
            pieces = split(template)
            if pieces[::2] == ("", ""):
                return value(pieces[1])
            return "".join(as_text(value(piece)) if at % 2 else piece for at, piece in enumerate(pieces))
    return template


def credentials_in(request: httpx.Request) -> tuple[str, ...]:
    """To be masked if the server repeats them."""
    named = (*request.headers.items(), *request.url.params.multi_items())
    return tuple(value.rpartition(" ")[2] for name, value in named if name == "key" or CREDENTIAL_NAME.search(name))
