"""Runs one action of a tool for real, with no model and no conversation."""

import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass

from ..api.requests import ANY_AGENT
from ..definition.actions import ToolUse
from ..definition.problems import suggestion
from ..engine.inputs import SessionName
from ..errors import FailedPrecondition, InvalidArgument, NotFound
from ..ports import Action, CallContext, Effect, File, JsonObject
from ..prompts.schemas import BadArguments, Signature
from .workbench import Workbench, find


@dataclass(frozen=True, slots=True)
class Trial:
    use: ToolUse
    seconds: float
    files: tuple[File, ...]


async def actions_of(bench: Workbench, tool: str) -> Mapping[str, Action]:
    definition, toolbox = find(bench.agent.tools, "tool", tool), bench.runtime.toolbox
    await toolbox.discover()
    return toolbox.actions[definition.key]


def problems_of(bench: Workbench, tool: str) -> list[str]:
    file = find(bench.agent.tools, "tool", tool).file
    return [f"{file}: {problem.message}" for problem in bench.runtime.toolbox.report.problems if problem.file == file]


def describe(action: Action) -> JsonObject:
    return {
        "name": action.name,
        "description": action.description,
        "input_schema": action.input_schema,
        "effect": action.effect,
        "runs_on": action.runs_on,
        "needs_approval": action.needs_approval,
    }


async def action_of(bench: Workbench, tool: str, name: str) -> Action:
    """The name may be left out for a tool with one action."""
    actions = await actions_of(bench, tool)
    if not name and len(actions) == 1:
        return next(iter(actions.values()))
    if name not in actions:
        hint = suggestion(name, actions) or f" It has: {', '.join(actions) or 'none'}."
        raise NotFound(" ".join([f"{tool!r} has no action {name!r}.{hint}", *problems_of(bench, tool)]))
    return actions[name]


async def try_tool(bench: Workbench, tool: str, name: str, arguments: JsonObject, parameters: JsonObject) -> Trial:
    """`parameters` stand for the session's, which authentication and bound inputs read."""
    definition, action = find(bench.agent.tools, "tool", tool), await action_of(bench, tool, name)
    if action.runs_on == "client":
        raise FailedPrecondition(f"{definition.name!r} is a function tool, which your client runs. Try it in a chat.")
    try:
        signature = Signature(action.input_schema)
        arguments = signature.read(signature.as_called(arguments))
    except BadArguments as mistake:
        raise InvalidArgument(str(mistake)) from None
    plain, secrets = bench.split_secrets(parameters)
    session, started = SessionName(ANY_AGENT, str(uuid.uuid4())), time.monotonic()
    context = CallContext(
        session_name=str(session),
        session_id=session.id,
        language=bench.agent.languages[0],
        deadline=started + bench.settings.turn_timeout,
        parameters=plain,
        secrets=secrets,
        idempotency_key=None if action.effect is Effect.READ else str(uuid.uuid4()),
    )
    result = await bench.runtime.toolbox.run(definition.key, action.name, arguments, context)
    use = ToolUse(definition.name, action.name, arguments, result.output, result.error, result.status)
    return Trial(bench.without_secrets(use), time.monotonic() - started, tuple(result.files))
