"""Has the model write an example's next actions."""

from ...definition.actions import AgentUtterance, ToolUse
from ...engine.playbooks import Playbooks
from ...errors import InvalidArgument
from ...ports import Effect, JsonObject
from ...sessions.invocations import Invocation
from ..tool_test import try_tool
from ..workbench import Workbench, find
from .editing import Draft
from .rehearsal import Called, Rehearsal


async def generate_actions(bench: Workbench, draft: Draft, parameters: JsonObject) -> Invocation:
    """Reads run for real. It stops at any other call, whose outcome is for the author to fill in."""
    bench.split_secrets(parameters)
    example, toolbox = bench.without_secrets(draft.example), bench.runtime.toolbox
    if example.actions and isinstance(example.actions[-1], AgentUtterance):
        raise InvalidArgument("The agent spoke last. Type what the user says next.")
    await toolbox.discover()

    async def run_reads(call: Called) -> Called | None:
        if not isinstance(call, ToolUse):
            return None
        action = toolbox.actions[call.tool][call.action]
        if action.effect is not Effect.READ or action.needs_approval or action.runs_on == "client":
            return None
        return (await try_tool(bench, call.tool, call.action, call.input, parameters)).use

    playbook = find(bench.agent.playbooks, "playbook", draft.playbook)
    rehearsal = Rehearsal(bench, Playbooks(bench.agent, toolbox.actions), playbook, example)
    return await rehearsal.turn(example.actions, run_reads)
