"""The HTTP request for an operation and its arguments. No value can leave the place that the document gives it."""

from urllib.parse import unquote

import httpx
import orjson

from agent_runtime.ports import Json, JsonObject
from agent_runtime.prompts.declarations import as_text
from agent_runtime.prompts.outlines import Outlines
from agent_runtime.prompts.schemas import BODY, BadArguments

from ..paths import leaves_its_place
from . import styles
from .conversion import mapped
from .operation import TEMPLATE, Body, Operation, Parameter

_HEADERS = {"accept": "application/json, */*;q=0.8", "user-agent": "agent-runtime"}


def build_request(operation: Operation, server: str, arguments: JsonObject) -> httpx.Request:
    """Raises BadArguments."""
    in_path, headers = {}, dict(_HEADERS)
    named: dict[str, list[tuple[str, str]]] = {"query": [], "cookie": []}
    for argument, parameter in operation.parameters.items():
        if (value := arguments.get(argument)) is None:
            continue
        if parameter.location == "path":
            in_path[parameter.name] = styles.text(parameter, value)
        elif parameter.location == "header":
            text = headers[parameter.name.lower()] = styles.text(parameter, value).strip(" ")
            if not (text.isascii() and text.isprintable()):
                raise BadArguments.of(f"{argument}: A header holds only ASCII, with no accent or line break.")
        else:
            pairs = styles.pairs(parameter, value)
            if isinstance(value, dict):
                others = (other for other in operation.parameters.values() if other.location == parameter.location)
                _refuse_overlap(argument, pairs, {other.name for other in others} - {parameter.name})
            named[parameter.location] += pairs
    if named["cookie"]:
        headers["cookie"] = "; ".join(filter(None, [*styles.joined(named["cookie"]), headers.get("cookie")]))

    base, _, own_query = server.partition("?")
    declared = {parameter.name for parameter in operation.parameters.values() if parameter.location == "query"}
    given = {name for name, _ in named["query"]}
    fixed = {pair: unquote(pair.partition("=")[0]) for pair in (*own_query.split("&"), *operation.query) if pair}
    _refuse_overlap("arguments", named["query"], set(fixed.values()) - declared)
    query = "&".join([*(pair for pair, name in fixed.items() if name not in given), *styles.joined(named["query"])])
    url = f"{base.rstrip('/')}{_path(operation, in_path)}{'?' if query else ''}{query}"
    try:
        return _with_body(operation, url, headers, arguments)
    except httpx.InvalidURL:
        raise BadArguments.of("They are too long for a URL.") from None


def _refuse_overlap(argument: str, pairs: list[tuple[str, str]], reserved: set[str]) -> None:
    """The keys of an exploded object stand beside the other parameters, and must not pass for one."""
    reserved = {name.lower() for name in reserved}
    for name, _ in pairs:
        if name.lower().partition("[")[0] in reserved or name.lower() in reserved:
            raise BadArguments.of(f"{argument}: The key {name!r} is the name of another parameter.")


def _path(operation: Operation, values: dict[str, str]) -> str:
    segments = []
    for segment in operation.path.split("/"):
        names = TEMPLATE.findall(segment)
        filled = TEMPLATE.sub(lambda found: values.get(found[1], ""), segment)
        if names and (not all(map(values.get, names)) or leaves_its_place(filled)):
            raise BadArguments.of(f"{', '.join(names)}: A value in the path cannot be empty, '.' or '..'.")
        segments.append(filled)
    path = "/".join(segments)
    if values and operation.leads_elsewhere(path):
        raise BadArguments.of(f"{', '.join(values)}: That would make the path of another operation.")
    return path


def _with_body(operation: Operation, url: str, headers: dict[str, str], arguments: JsonObject) -> httpx.Request:
    body, value = operation.body, arguments.get(BODY)
    if body is None or value is None or (operation.method in ("GET", "HEAD") and value in ("", {})):
        return httpx.Request(operation.method, url, headers=headers)
    if body.kind in ("form", "multipart") and not isinstance(value, dict):
        raise BadArguments.of(f"{BODY}: It must be an object.")
    if body.kind == "multipart":
        request = httpx.Request(operation.method, url, headers=headers, files=_parts(operation, body, value))
        # Held in memory, so that it can be sent again after a 401.
        request.read()
        return request
    headers["content-type"] = body.media_type
    if body.kind == "form":
        content = "&".join(styles.joined(_fields(body, value))).encode()
    else:
        content = orjson.dumps(value) if body.kind == "json" else as_text(value).encode()
    return httpx.Request(operation.method, url, headers=headers, content=content)


def _fields(body: Body, fields: JsonObject) -> list[tuple[str, str]]:
    found = []
    for name, value in fields.items():
        encoding = mapped(body.encoding.get(name))
        style = str(encoding.get("style", "form"))
        # With no style of its own, an object is JSON.
        if encoding.keys().isdisjoint(("style", "explode")) and (
            isinstance(value, dict) or "json" in str(encoding.get("contentType"))
        ):
            style = "json"
        if value is not None:
            pairs = styles.pairs(Parameter(name, "query", style, encoding.get("explode", style == "form")), value)
            _refuse_overlap(f"{BODY}.{name}", pairs, fields.keys() - {name} if isinstance(value, dict) else set())
            found += pairs
    return found


def _parts(operation: Operation, body: Body, fields: JsonObject) -> list[tuple[str, tuple[str | None, bytes, Json]]]:
    outlines = Outlines(operation.input_schema)
    members = outlines.members(operation.input_schema["properties"][BODY])
    parts = []
    for name, value in fields.items():
        schemas = (members.get(name), outlines.inner(members.get(name), "items"))
        is_file = any(each.keywords.get("format") == "binary" for s in schemas for each in outlines.choices(s))
        own_type = str(mapped(body.encoding.get(name)).get("contentType", "")).partition(",")[0].strip()
        for item in styles.items(value):
            usual = "application/json" if isinstance(item, dict | list) else "text/plain" if is_file else None
            media_type = own_type if own_type and "*" not in own_type else usual
            parts.append((name, (name if is_file else None, as_text(item).encode(), media_type)))
    return parts
