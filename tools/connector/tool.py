"""A connector tool. Its actions are known from its definition, and their fields from the connection."""

import asyncio
import logging
import time
from collections.abc import Sequence

from agent_runtime.definition.tools import ToolDefinition
from agent_runtime.ports import Action, CallContext, JsonObject, ToolResult
from agent_runtime.prompts.schemas import BadArguments, Signature

from ..google_api import CallFailed
from .direct import DirectRoute
from .fields import Refused
from .operations import Operation

# Every turn waits for discovery, so it is brief, and ever rarer while it fails.
DISCOVERY_SECONDS = 3.0
FIRST_PAUSE, LONGEST_PAUSE = 5.0, 300.0
log = logging.getLogger(__name__)


class ConnectorTool:
    def __init__(self, definition: ToolDefinition, operations: Sequence[Operation], connection: DirectRoute) -> None:
        self._definition, self._connection = definition, connection
        self._operations = {operation.name: operation for operation in operations}
        self._signatures: dict[str, Signature] = {}
        self._retry_at, self._pause = 0.0, FIRST_PAUSE

    @property
    def actions(self) -> Sequence[Action]:
        return [
            Action(name, f"{one.description} {self._definition.description}".strip(), one.schema(), one.effect)
            for name, one in self._operations.items()
        ]

    async def discover(self) -> bool:
        waiting = {operation.to_learn for operation in self._operations.values() if operation.to_learn}
        if waiting and time.monotonic() < self._retry_at:
            return False
        context = CallContext("", "", "", time.monotonic() + DISCOVERY_SECONDS)
        if all(await asyncio.gather(*(self._discover(subject, context) for subject in waiting))):
            return True
        self._retry_at, self._pause = time.monotonic() + self._pause, min(self._pause * 2, LONGEST_PAUSE)
        return False

    async def _discover(self, subject: tuple[str, str], context: CallContext) -> bool:
        """False if asking again may help. What the connection lacks must not hold back the tool's other actions."""
        try:
            described = await self._connection.describe(*subject, context)
        except (CallFailed, Refused) as failure:
            log.warning("The tool %r cannot read the schema of %s. %s", self._definition.name, subject[1], failure)
            return isinstance(failure, Refused) or failure.outcome.status in (400, 404)
        for operation in [one for one in self._operations.values() if one.to_learn == subject]:
            try:
                operation.learn(described)
            except Refused as misfit:
                log.warning("%s of the tool %r cannot run. %s", operation.name, self._definition.name, misfit)
        return True

    async def run(self, action: str, arguments: JsonObject, context: CallContext) -> ToolResult:
        operation = self._operations[action]
        try:
            if operation.to_learn:
                operation.learn(await self._connection.describe(*operation.to_learn, context))
            # The model may have been given the schema from before discovery, which takes any field.
            if action not in self._signatures:
                self._signatures[action] = Signature(operation.schema())
            signature = self._signatures[action]
            return ToolResult(await operation.run(signature.read(signature.as_called(arguments)), context))
        except BadArguments as error:
            return ToolResult(error=str(error))
        except Refused as refusal:
            return ToolResult(error=f"Nothing was done. {refusal}")
        except CallFailed as failure:
            return failure.outcome
