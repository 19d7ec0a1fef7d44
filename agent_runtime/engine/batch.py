"""Works through a frame's open batch of tool calls: reads at once, then the rest one by one, in order."""

from ..definition.actions import ToolUse
from ..definition.agent import Agent
from ..errors import FailedPrecondition, InvalidArgument
from ..ports import Action, Effect, ToolResult
from ..prompts.catalog import Actions
from ..sessions.calls import PendingCall, Status
from ..sessions.results import ClientCall
from .inputs import ToolAnswer
from .steps import AwaitClient, RunTools
from .turn import Turn

APPROVAL_TOOL, APPROVAL_ACTION = "approval", "approve"
_WAITING = (Status.AWAITING_APPROVAL, Status.AWAITING_CLIENT)


class Batches:
    def __init__(self, agent: Agent, actions: Actions) -> None:
        self._agent, self._actions = agent, actions

    def next_step(self, turn: Turn) -> RunTools | AwaitClient | None:
        """None once every tool call has its result."""
        open_calls = []
        for call in turn.frame.calls:
            if call.tool is None or call.status is Status.DONE:
                continue
            if action := self._actions.get(call.tool, {}).get(call.action):
                open_calls.append((call, action))
            else:
                finish(turn, call, ToolResult(error="This action no longer exists."))
        if reads := [
            call for call, action in open_calls if action.effect is Effect.READ and not _pause(turn, call, action)
        ]:
            return RunTools(reads, Effect.READ)
        if not open_calls:
            return None
        call, action = open_calls[0]
        if (status := _pause(turn, call, action)) is None:
            return RunTools([call], action.effect)
        tool = self._agent.tools.get(call.tool or "")
        call.status, call.tool_id = status, tool.id if tool else call.tool or ""
        return AwaitClient(client_call(call))


def _pause(turn: Turn, call: PendingCall, action: Action) -> Status | None:
    """What the call must wait for, if anything."""
    if call.status is Status.STARTED:
        return None
    if action.needs_approval and not call.approved:
        return Status.AWAITING_APPROVAL
    if action.runs_on == "client" or (action.runs_on == "server_or_client" and turn.request.client_execution):
        return Status.AWAITING_CLIENT
    return None


def finish(turn: Turn, call: PendingCall, result: ToolResult, started: float | None = None) -> None:
    call.finish(result)
    turn.record(
        ToolUse(call.tool or "", call.action, call.arguments, result.output, result.error, result.status), started
    )


def client_call(call: PendingCall) -> ClientCall:
    if call.status is Status.AWAITING_CLIENT:
        return ClientCall(call.tool_id, call.action, call.arguments)
    return ClientCall(
        APPROVAL_TOOL, APPROVAL_ACTION, {"tool": call.tool, "action": call.action, "input": call.arguments}
    )


def awaited_call(turn: Turn) -> PendingCall | None:
    calls = turn.frame.calls if turn.session.frames else ()
    return next((call for call in calls if call.status in _WAITING), None)


def answers(answer: ToolAnswer, call: PendingCall) -> bool:
    """The tool may be given by resource name, id or display name."""
    asked = client_call(call)
    names = (asked.tool_id, call.tool) if call.status is Status.AWAITING_CLIENT else (asked.tool_id,)
    return answer.action == asked.action and answer.tool.rpartition("/tools/")[2] in names


def take_answer(turn: Turn, call: PendingCall, answer: ToolAnswer) -> None:
    if call.status is Status.AWAITING_CLIENT:
        finish(turn, call, ToolResult(answer.output) if answer.error is None else ToolResult(error=answer.error))
        return
    approved = answer.error is None and answer.output.get("approved")
    if not isinstance(approved, bool):
        raise InvalidArgument("queryInput.toolCallResult.outputParameters.approved: must be true or false.")
    if approved:
        call.status, call.approved = Status.QUEUED, True
    else:
        finish(turn, call, ToolResult(error="The user did not approve this action, so it was not run."))


def still_waiting(turn: Turn, call: PendingCall) -> FailedPrecondition:
    asked = client_call(call)
    tool = f"{turn.request.session.agent}/tools/{asked.tool_id}"
    return FailedPrecondition(
        f"The session is waiting for a tool call result for the action {asked.action!r} of {tool}. "
        "Send queryInput.toolCallResult with that tool and action, and either outputParameters or error.",
        {
            "@type": "type.googleapis.com/google.cloud.dialogflow.cx.v3.ToolCall",
            "tool": tool,
            "action": asked.action,
            "inputParameters": asked.arguments,
        },
    )
