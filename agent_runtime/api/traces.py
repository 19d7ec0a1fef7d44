"""A turn's trace, as Dialogflow's `generativeInfo`."""

from ..definition.actions import AgentUtterance, EventRaised, ToolUse, UserUtterance
from ..definition.agent import Agent
from ..ports import JsonObject
from ..sessions.results import TurnResult
from ..sessions.trace import TraceAction
from .requests import View


def trace_fields(result: TurnResult, agent: Agent, prefix: str, version: str, view: View) -> JsonObject:
    """The fields of `queryResult` that tell how the turn went. `prefix` is the agent's resource name."""
    if version != "v3beta1" or view == "BASIC":
        return {}
    actions = [action for traced in result.trace if (action := _action(traced.action, agent, prefix))]
    return {
        "generativeInfo": {
            "currentPlaybooks": [
                f"{prefix}/playbooks/{place.id}" for place in result.stack if place.kind == "playbook"
            ],
            "actionTracingInfo": {
                "name": f"{prefix}/playbooks/-/examples/-",
                "actions": actions,
                "conversationState": f"OUTPUT_STATE_{result.end_state or 'PENDING'}",
            },
        }
    }


def _action(action: TraceAction, agent: Agent, prefix: str) -> JsonObject | None:
    match action:
        case UserUtterance(text):
            return {"userUtterance": {"text": text}}
        case AgentUtterance(text):
            return {"agentUtterance": {"text": text}}
        case EventRaised(event):
            return {"event": {"event": event}}
        case ToolUse():
            tool = agent.tools.get(action.tool)
            return {
                "toolUse": {
                    "tool": f"{prefix}/tools/{tool.id if tool else action.tool}",
                    "displayName": action.tool,
                    "action": action.action,
                    "inputActionParameters": action.input,
                    "outputActionParameters": _output(action),
                }
            }
    return None


def _output(use: ToolUse) -> JsonObject:
    if use.error is not None:
        return {"error": use.error}
    if use.status is None and isinstance(use.output, dict):
        return use.output
    return {str(use.status or 200): use.output}
