"""Sends a webhook's request, and turns the reply into a result."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import orjson

from agent_runtime.definition.flows.webhooks import Webhook, WebService
from agent_runtime.definition.problems import Report, Unusable
from agent_runtime.definition.tools import ToolDefinition
from agent_runtime.ports import Action, CallContext, Effect, Json, JsonObject, ToolResult
from agent_runtime.toolbox import Services

from ..auth import Access, Endpoint, Outcome
from .request import NotSent, RequestTemplate, credentials_in

DEFAULT_TIMEOUT = 5.0
MAX_REPLY_BYTES = 64 * 1024


class WebhookTool:
    def __init__(self, definition: ToolDefinition, services: Services, report: Report) -> None:
        webhook, options = Webhook.model_validate(definition.spec), definition.options(Access)
        service, url = webhook.service, webhook.url(options.url)
        self._request = RequestTemplate(service, url, services.agent.secret_parameters)
        if placeholder := re.search(r"<[A-Z][A-Z_ -]*>", url):
            report.warn(f"The uri holds the placeholder {placeholder[0]}. Set the webhook's whole url in the overlay.")
        exported = {
            "url": url,
            "authentication": None if options.authentication else _authentication(service, report),
            "secretHeaders": {
                name: at.secret_version for name, at in service.secret_versions_for_request_headers.items()
            },
            "tlsConfig": {"caCerts": [{"cert": cert} for cert in service.allowed_ca_certs]},
            "serviceDirectoryConfig": {"service": webhook.service_directory.service},
        }
        self._endpoint = Endpoint(services, report, options.over(exported))
        self._timeout = definition.overlay.timeout or webhook.timeout or DEFAULT_TIMEOUT
        self._mapping = _mapping(service) if service.flexible else None
        effect = Effect.READ if self._request.method in ("GET", "HEAD") else Effect.WRITE
        self.actions: Sequence[Action] = [Action(definition.name, "", {"type": "object"}, effect)]
        overlay = definition.overlay.actions.get(definition.name)
        self._effect = (overlay and overlay.effect) or effect

    async def run(self, action: str, arguments: JsonObject, context: CallContext) -> ToolResult:
        try:
            outcome = await self._send(arguments, context)
            if self._worth_resending(outcome) and time.monotonic() < context.deadline:
                outcome = await self._send(arguments, context)
        except NotSent as reason:
            return ToolResult(error=f"The call was not sent. {reason}")
        if outcome.error is not None:
            return ToolResult({"failure": outcome.failure}, outcome.error, outcome.status, outcome.outcome_unknown)
        output = outcome.output
        if self._mapping is not None:
            output = {name: select(output) for name, select in self._mapping.items()}
        if outcome.cut or len(orjson.dumps(output)) > MAX_REPLY_BYTES:
            return ToolResult(error=f"The reply is over {MAX_REPLY_BYTES >> 10} KiB.", status=outcome.status)
        return ToolResult(output, status=outcome.status)

    async def _send(self, arguments: JsonObject, context: CallContext) -> Outcome:
        context = replace(context, deadline=min(context.deadline, time.monotonic() + self._timeout))
        request = self._request.filled_in(arguments, context)
        return await self._endpoint.call(request, context, hide=credentials_in(request))

    def _worth_resending(self, outcome: Outcome) -> bool:
        """Dialogflow resends any webhook once. Here a write that may have arrived never is."""
        if outcome.failure == "unreachable":
            return True
        if outcome.outcome_unknown:
            # The turn itself resends an idempotent call.
            return self._effect is Effect.READ
        return (outcome.status or 0) >= 500 and self._effect is not Effect.WRITE


def _authentication(service: WebService, report: Report) -> JsonObject | str | None:
    """In the shape of a tool's."""
    if service.oauth_config:
        return {"oauthConfig": service.oauth_config}
    if service.password or service.secret_version_for_username_password:
        names = {"username", "password", "secret_version_for_username_password"}
        return {"basicAuthConfig": service.model_dump(include=names)}
    if service.username:
        report.warn("It has a username but no password, so neither is sent. Give basicAuthConfig in the overlay.")
    if service.service_account_auth_config:
        return {"serviceAccountAuthConfig": service.service_account_auth_config}
    headers = (*service.request_headers, *service.secret_versions_for_request_headers)
    if service.service_agent_auth == "NONE" or "authorization" in map(str.lower, headers):
        return "none"
    if service.service_agent_auth:
        return {"serviceAgentAuthConfig": {"serviceAgentAuth": service.service_agent_auth}}
    return None


def _mapping(service: WebService) -> dict[str, Callable[[Json], Json]]:
    from agent_runtime.definition.flows.paths import selector

    try:
        return {name: selector(path) for name, path in service.parameter_mapping.items()}
    except ValueError as error:
        raise Unusable(f"parameterMapping: {error}") from None
