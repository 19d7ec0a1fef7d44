"""Calls made with the end user's own token, through Application Integration's ExecuteConnection template.

It is the one route on which Google publishes how to pass such a token. It cannot bind values, so no condition is sent
on it: a list is filtered here, and an update or delete takes an id.
"""

import math
import time
from dataclasses import replace

from agent_runtime.definition.problems import Report, Unusable
from agent_runtime.ports import CallContext, Json, JsonObject
from agent_runtime.toolbox import Services

from ..auth import Outcome
from ..auth.secrets import Credential, NoCredential, Source, secret_source
from ..google_api import CallFailed, GoogleApi
from ..members import member
from .config import EndUserAuth
from .fields import Refused
from .operations import CUSTOM_QUERY, MAX_PAGE_SIZE, Call

_PAGES_SCANNED = 5
_PAYLOAD = "$request.payload."
_OPERATIONS = {"LIST": "LIST_ENTITIES", "ACTION": "EXECUTE_ACTION", "QUERY": "EXECUTE_QUERY"}


def token_source(auth: EndUserAuth, services: Services, report: Report) -> Source:
    if auth.oauth2_auth_code_config is None or auth.oauth2_jwt_bearer_config:
        raise Unusable(
            "Only endUserAuthConfig.oauth2AuthCodeConfig runs: Google does not publish how to pass a JWT bearer grant, "
            "and a wrong guess could run as the administrator. In the overlay, set endUserAuthConfig to "
            "{oauth2AuthCodeConfig: {oauthToken: $session.params.NAME}}."
        )
    if not (setting := auth.oauth2_auth_code_config.oauth_token.strip()).startswith(_PAYLOAD):
        return secret_source(services, report, "oauth2AuthCodeConfig.oauthToken", setting)

    async def from_payload(context: CallContext) -> Credential:
        value = member(context.payload, setting.removeprefix(_PAYLOAD))
        if not isinstance(value, str) or not value.strip():
            raise NoCredential(f"The request has no {setting}. The user may need to sign in.")
        return Credential(value.strip())

    return from_payload


class EndUserRoute:
    binds_values = False

    def __init__(self, api: GoogleApi, connection: str, integration: str, token: Source) -> None:
        self._api, self._connection, self._integration, self._token = api, connection, integration, token

    async def send(self, call: Call, context: CallContext) -> tuple[Json, str]:
        try:
            token = (await self._token(context)).text
        except NoCredential as missing:
            raise Refused(str(missing)) from None
        # Asked each time: were the override turned off, the token would be ignored and the administrator's used.
        path, view = f"v1/{self._connection}", {"view": "BASIC"}
        details = await self._api.call("GET", "connectors", path, context, reads=True, query=view)
        if not details.get("authOverrideEnabled"):
            raise Refused("The connection does not allow authentication override, so it would not act as the user.")
        if call.conditions:
            return await self._scan(call, details, token, context)
        return await self._execute(call, details, token, context)

    async def _scan(self, call: Call, details: JsonObject, token: str, context: CallContext) -> tuple[Json, str]:
        """Its page token is how many rows of a page are already seen, then that page's own token."""
        seen, _, page_token = (call.page_token or "0:").partition(":")
        if not seen.isdecimal() or len(seen) > 9:
            raise Refused("That pageToken is not from a list with these conditions.")
        found: list[JsonObject] = []
        start = int(seen)
        for _page in range(_PAGES_SCANNED):
            whole_page = replace(call, page_size=MAX_PAGE_SIZE, page_token=page_token)
            rows, following = await self._execute(whole_page, details, token, context)
            for position, row in enumerate(rows[start:], start):
                if all(condition.holds_for(row) for condition in call.conditions):
                    if len(found) == call.page_size:
                        return found, f"{position}:{page_token}"
                    found.append(row)
            if not following:
                return found, ""
            start, page_token = 0, following
        return found, f"0:{page_token}"

    async def _execute(self, call: Call, details: JsonObject, token: str, context: CallContext) -> tuple[Json, str]:
        host = details.get("host", "")
        body = _inputs(call, context) | {
            "operation": _OPERATIONS.get(call.verb, f"{call.verb}_ENTITY"),
            "connectionName": details.get("name", self._connection),
            "serviceName": details.get("tlsServiceDirectory" if host else "serviceDirectory", ""),
            "host": host,
            "dynamicAuthConfig": {"oauth2_auth_code_flow.access_token": token},
        }
        query = {"triggerId": f"api_trigger/{self._integration}"}
        if context.idempotency_key and not call.reads:
            query["requestId"] = context.idempotency_key
        path = f"v2/{self._connection.rpartition('/connections/')[0]}/integrations/{self._integration}:execute"
        reply = await self._api.call(
            "POST", "integrations", path, context, reads=call.reads, query=query, body=body, hide=(token,)
        )
        if reply.get("executionFailed") or ("connectorOutputPayload" not in reply and call.verb != "DELETE"):
            raise CallFailed(Outcome(error="The integration gave no result.", outcome_unknown=not call.reads))
        rows = reply.get("connectorOutputPayload")
        return rows or ([] if call.verb in _OPERATIONS else {}), reply.get("nextPageToken") or ""


def _inputs(call: Call, context: CallContext) -> JsonObject:
    if call.verb == "QUERY":
        seconds = max(1, math.floor(context.deadline - time.monotonic()))
        return {"action": CUSTOM_QUERY, "query": call.target, "pageSize": call.page_size, "timeout": seconds}
    if call.verb == "ACTION":
        return {"action": call.target, "connectorInputPayload": call.values}
    given = {
        "entity": call.target,
        "entityId": call.id,
        "connectorInputPayload": call.values,
        "pageSize": call.verb == "LIST" and call.page_size,
        "pageToken": call.page_token,
        "sortByColumns": call.sort_by and [call.sort_by],
    }
    return {name: value for name, value in given.items() if value}
