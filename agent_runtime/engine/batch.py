"""Works through a frame's open batch of tool calls: reads at once, then the rest one by one, in order."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import SecretStr

from ..definition.actions import ToolUse
from ..definition.agent import Agent
from ..errors import FailedPrecondition, InvalidArgument
from ..ports import Action, CallContext, Effect, ToolResult
from ..prompts.catalog import Actions
from ..scrubbing import REDACTED
from ..sessions.calls import PendingCall, Status
from ..sessions.results import ClientCall
from ..sessions.size import MAX_BATCH_BYTES, MAX_RESULT_BYTES, capped
from ..sessions.state import Doubt, Session
from .inputs import EventInput, TextInput, ToolAnswer
from .steps import AwaitClient, RunTools
from .turn import Turn

APPROVAL_TOOL, APPROVAL_ACTION = "approval", "approve"
_WAITING = (Status.AWAITING_APPROVAL, Status.AWAITING_CLIENT)
_UNKNOWN = (
    "The outcome is unknown: this action may or may not have happened. The user must decide whether to repeat it."
)
_IN_DOUBT = "Not sent, because the outcome of this action's last call is unknown. The user must be told first."


class Batches:
    def __init__(self, agent: Agent, actions: Actions) -> None:
        self._agent, self._actions = agent, actions

    def next_step(self, turn: Turn) -> RunTools | AwaitClient | None:
        """None once every tool call has its result."""
        runnable = [(call, action) for call in _open_calls(turn.session) if (action := self._runnable(turn, call))]
        if not runnable:
            return None
        reads = [call for call, action in runnable if action.effect is Effect.READ and not _pause(turn, call, action)]
        if reads:
            return RunTools(reads, Effect.READ)
        call, action = runnable[0]
        if (status := _pause(turn, call, action)) is None:
            return RunTools([call], action.effect)
        if action.bind and not call.bound:
            masks = dict.fromkeys(turn.session.sealed, SecretStr(REDACTED))
            call.arguments, call.bound = action.bind(call.arguments, call_context(turn, call, 0, masks)), True
        tool = self._agent.tools.get(call.tool or "")
        call.status, call.tool_id = status, tool.id if tool else call.tool or ""
        return AwaitClient(client_call(call))

    def _runnable(self, turn: Turn, call: PendingCall) -> Action | None:
        """The call's action. A call that must not run is finished here instead."""
        action = self._actions.get(call.tool or "", {}).get(call.action)
        if call.status is Status.STARTED:
            if action and action.effect is not Effect.WRITE:
                return action
            finish(turn, call, ToolResult(outcome_unknown=True))
        elif action is None:
            finish(turn, call, ToolResult(error="This action no longer exists."))
        elif any(doubt.concerns(call) for doubt in turn.session.doubts):
            finish(turn, call, ToolResult(error=_IN_DOUBT))
        else:
            return action
        return None


def _open_calls(session: Session) -> list[PendingCall]:
    calls = session.frames[-1].calls if session.frames else ()
    return [call for call in calls if call.tool is not None and call.status is not Status.DONE]


def _pause(turn: Turn, call: PendingCall, action: Action) -> Status | None:
    """What the call must wait for, if anything."""
    if call.status is Status.STARTED:
        return None
    if action.needs_approval and not call.approved:
        return Status.AWAITING_APPROVAL
    if action.runs_on == "client" or (action.runs_on == "server_or_client" and turn.request.client_execution):
        return Status.AWAITING_CLIENT
    return None


def call_context(turn: Turn, call: PendingCall, deadline: float, secrets: Mapping[str, SecretStr]) -> CallContext:
    request, session = turn.request, turn.session
    # A call that was shown for approval already holds its session values, and later ones must not replace them.
    parameters = {} if call.bound else session.parameters
    return CallContext(
        session_name=str(request.session),
        session_id=request.session.id,
        language=turn.language,
        deadline=deadline,
        parameters={name.lower(): value for name, value in parameters.items() if value != REDACTED},
        secrets=secrets,
        payload={} if call.bound else request.payload,
        end_user_metadata=request.end_user_metadata,
        search_config=request.search_config,
        webhook_headers=request.webhook_headers,
        idempotency_key=call.idempotency_key,
    )


def finish(turn: Turn, call: PendingCall, result: ToolResult, started: float | None = None) -> None:
    result = capped(result, min(MAX_RESULT_BYTES, MAX_BATCH_BYTES // max(len(turn.frame.calls), 1)))
    if result.outcome_unknown:
        result = replace(result, error=f"{result.error or ''} {_UNKNOWN}".strip())
        turn.session.doubts.append(Doubt(call.tool or "", call.action, call.tag))
    call.finish(result)
    turn.record(
        ToolUse(call.tool or "", call.action, call.arguments, result.output, result.error, result.status), started
    )


def give_up(turn: Turn) -> None:
    """Close the calls of a turn that never finished, because another request has come."""
    for call in _open_calls(turn.session):
        sent = call.status is Status.STARTED
        finish(turn, call, ToolResult(outcome_unknown=True) if sent else ToolResult(error="Cancelled before it ran."))


def note_reply(session: Session) -> None:
    for doubt in session.doubts:
        doubt.replied = True


def note_input(turn: Turn) -> None:
    """A user who has had a reply and speaks again lifts the doubts that it told of."""
    match turn.request.input:
        case TextInput(text):
            spoke = bool(text.strip())
        case EventInput(event):
            spoke = not event.startswith("sys.no-input")
        case given:
            spoke = not isinstance(given, ToolAnswer)
    if spoke:
        turn.session.doubts = [doubt for doubt in turn.session.doubts if not doubt.replied]


def client_call(call: PendingCall) -> ClientCall:
    if call.status is Status.AWAITING_CLIENT:
        return ClientCall(call.tool_id, call.action, call.arguments)
    return ClientCall(
        APPROVAL_TOOL, APPROVAL_ACTION, {"tool": call.tool, "action": call.action, "input": call.arguments}
    )


def awaited_call(turn: Turn) -> PendingCall | None:
    return waiting_call(turn.session)


def waiting_call(session: Session) -> PendingCall | None:
    return next((call for call in _open_calls(session) if call.status in _WAITING), None)


def answers(answer: ToolAnswer, call: PendingCall) -> bool:
    """The tool may be given by resource name, id or display name. An approval may repeat the input that it is for."""
    asked = client_call(call)
    if call.status is Status.AWAITING_APPROVAL and answer.output.get("input", call.arguments) != call.arguments:
        return False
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
