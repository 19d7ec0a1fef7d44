"""Keeps other sites away. The console writes files and calls tools, and any page in a browser can reach loopback."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..api.routes import error_response
from ..errors import ApiError

# Any port, so that a tunnel works. A name that someone else could point at 127.0.0.1 does not.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class _Refused(ApiError):
    code, status = 403, "PERMISSION_DENIED"


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        reason = _objection(scope) if scope["type"] == "http" else None
        await (error_response(_Refused(reason)) if reason else self._app)(scope, receive, send_with_headers)


def _objection(scope: Scope) -> str | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        return "This server answers only as 127.0.0.1 or localhost."
    follows_a_link = scope["method"] == "GET" and scope["path"] == "/"
    from_elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not follows_a_link
    if from_elsewhere or headers.get("origin", f"http://{host}") != f"http://{host}":
        return "This server does not answer pages of other origins."
    return None
