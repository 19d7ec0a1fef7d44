"""The Connectors API itself. Calls run with the credentials that the connection's administrator gave it."""

import math
import time
from urllib.parse import quote

from agent_runtime.ports import CallContext, Json, JsonObject

from ..google_api import GoogleApi
from ..paths import leaves_its_place
from .conditions import as_text
from .fields import Refused
from .operations import Call

_SQL_TYPES = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE", str: "VARCHAR"}


class DirectRoute:
    binds_values = True

    def __init__(self, api: GoogleApi, connection: str) -> None:
        self._api, self._base = api, f"v2/{connection}"

    async def describe(self, collection: str, name: str, context: CallContext) -> JsonObject:
        path = f"{self._base}/{collection}/{_segment(name)}"
        return await self._api.call("GET", "connectors", path, context, reads=True)

    async def send(self, call: Call, context: CallContext) -> tuple[Json, str]:
        async def request(method: str, path: str, query: Json = None, body: Json = None) -> JsonObject:
            path = self._base + path
            return await self._api.call(method, "connectors", path, context, reads=call.reads, query=query, body=body)

        if call.verb == "QUERY":
            query = {
                "query": call.target,
                "queryParameters": [{"dataType": _SQL_TYPES[type(one)], "value": one} for one in call.parameters],
                "maxRows": str(call.page_size),
                "timeout": str(max(1, math.floor(context.deadline - time.monotonic()))),
            }
            return (await request("POST", ":executeSqlQuery", body={"query": query})).get("results", []), ""
        if call.verb == "ACTION":
            reply = await request("POST", f"/actions/{_segment(call.target)}:execute", body={"parameters": call.values})
            return reply.get("results", []), ""
        entities, where = f"/entityTypes/{_segment(call.target)}/entities", _bound(call)
        body = {"fields": call.values} if call.values else None
        if call.verb == "LIST":
            paging = {"pageSize": call.page_size, "pageToken": call.page_token, "sortBy": call.sort_by}
            page = await request("GET", entities, where | {name: value for name, value in paging.items() if value})
            return [entity.get("fields", {}) for entity in page.get("entities", ())], page.get("nextPageToken", "")
        if where:
            reply = await request("POST", f"{entities}:{call.verb.lower()}EntitiesWithConditions", where, body)
            return reply.get("response", {}), ""
        method = {"CREATE": "POST", "UPDATE": "PATCH"}.get(call.verb, call.verb)
        path = entities if call.verb == "CREATE" else f"{entities}/{_segment(call.id)}"
        return (await request(method, path, body=body)).get("fields", {}), ""


def _bound(call: Call) -> JsonObject:
    if not call.conditions:
        return {}
    return {
        "conditions": " AND ".join(condition.sql for condition in call.conditions),
        "conditionParameterValues": [as_text(value) for condition in call.conditions for value in condition.values],
        "conditionParameterTypes": [condition.sql_type for condition in call.conditions for _ in condition.values],
    }


def _segment(text: str) -> str:
    if leaves_its_place(escaped := quote(text, safe="")):
        raise Refused(f"{text!r} cannot be an id.")
    return escaped
