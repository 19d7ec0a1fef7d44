"""Connector tools, on Integration Connectors."""

import re

from agent_runtime.definition.problems import Report, Unusable
from agent_runtime.definition.tools import ToolDefinition
from agent_runtime.toolbox import Services

from ..google_api import GoogleApi
from .config import Options, Spec
from .direct import DirectRoute
from .end_user import EndUserRoute, token_source
from .operations import Route, operation_for
from .tool import ConnectorTool

_CONNECTION = re.compile(r"projects/[\w.:-]+/locations/[a-z0-9-]+/connections/[\w-]+", re.ASCII)


def build(definition: ToolDefinition, services: Services, report: Report) -> ConnectorTool:
    options, spec = definition.options(Options), Spec.model_validate(definition.spec)
    if not _CONNECTION.fullmatch(connection := options.connection or spec.name):
        raise Unusable(
            "connectorSpec.name, or the overlay's `connection`, must be projects/P/locations/L/connections/C."
        )
    if not spec.actions:
        raise Unusable("connectorSpec.actions is empty. Add an entityOperation or a connectionActionId.")
    api = GoogleApi(services, report, options.url)
    direct = DirectRoute(api, connection)
    route: Route = direct
    if (end_user := options.end_user_auth_config or spec.end_user_auth_config) is not None:
        route = EndUserRoute(api, connection, options.integration, token_source(end_user, services, report))
    operations = [operation_for(action, route, definition.overlay) for action in spec.actions]
    names = [operation.name for operation in operations]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise Unusable(f"connectorSpec.actions holds {repeated[0]} twice. Keep one.")
    return ConnectorTool(definition, operations, direct)
