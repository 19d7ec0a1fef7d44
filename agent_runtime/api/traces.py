"""A turn's trace, as Dialogflow's `generativeInfo` and `traceBlocks`."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby

from ..definition.actions import AgentUtterance, EventRaised, Handover, ToolUse, UserUtterance
from ..definition.agent import Agent
from ..definition.shapes import State
from ..ports import Json, JsonObject
from ..sessions.results import TurnResult
from ..sessions.trace import Ended, ModelCall, Place, Started, TraceAction, Traced
from .requests import View


def trace_fields(result: TurnResult, agent: Agent, prefix: str, version: str, view: View) -> JsonObject:
    """The fields of `queryResult` that tell how the turn went. `prefix` is the agent's resource name."""
    fields: JsonObject = {}
    if result.end_state:
        # In every view, as `endInteraction` does not say how the session ended.
        fields["diagnosticInfo"] = {"endState": result.end_state.value}
    if view == "BASIC" or (version != "v3beta1" and view != "FULL"):
        return fields
    trace = _with_outcomes(result.trace)
    if view == "FULL":
        fields["traceBlocks"] = [_block(block, agent, prefix, version) for block in _blocks(trace)]
    if version == "v3beta1":
        actions = (wire_action(t.action, agent, prefix, version) for t in trace if t.action.kind != "model")
        fields["generativeInfo"] = {
            "currentPlaybooks": [_resource(place, prefix) for place in result.stack if place.kind == "playbook"],
            "actionTracingInfo": {
                "name": f"{prefix}/playbooks/-/examples/-",
                "actions": list(filter(None, actions)),
                "conversationState": _state(result.end_state),
            },
        }
    return fields


def wire_action(action: TraceAction, agent: Agent, prefix: str, version: str) -> JsonObject | None:
    """None for what the version has no action for."""
    beta = version == "v3beta1"
    match action:
        case UserUtterance(text):
            return {"userUtterance": {"text": text}}
        case AgentUtterance(text):
            return {"agentUtterance": {"text": text}}
        case EventRaised(event) if beta:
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
        case Handover():
            kind = "Transition" if action.transition else "Invocation"
            return {f"{action.target}{kind}": _handover(action, agent, prefix, beta)}
    return None


def _with_outcomes(trace: list[Traced]) -> list[Traced]:
    """An invocation that returns within the turn is one action, which stands where it began."""
    merged: list[Traced] = []
    open_invocations: dict[Place, int] = {}
    for traced in trace:
        if isinstance(traced.action, Handover) and not traced.action.transition:
            if traced.action.state is None:
                open_invocations[traced.place] = len(merged)
            elif (at := open_invocations.pop(traced.place, None)) is not None:
                merged[at] = replace(traced, started=merged[at].started)
                continue
        merged.append(traced)
    return merged


def _blocks(trace: list[Traced]) -> Iterator[list[Traced]]:
    """A block is an unbroken stretch of one run of one playbook or flow."""
    runs = 0

    def run_of(traced: Traced) -> tuple[Place, int]:
        nonlocal runs
        runs += isinstance(traced.action, Started)
        return traced.place, runs

    return (list(block) for _, block in groupby(trace, run_of))


def _block(block: list[Traced], agent: Agent, prefix: str, version: str) -> JsonObject:
    place, beta = block[0].place, version == "v3beta1"
    actions: list[JsonObject] = []
    fields: JsonObject = {
        f"{place.kind}TraceMetadata": {place.kind: _resource(place, prefix), "displayName": place.name},
        "actions": actions,
        **_times(min(traced.started for traced in block), block[-1].ended),
        "endState": _state(None),
    }
    for traced in block:
        match traced.action:
            case Started(parameters=parameters):
                fields |= present(inputParameters=parameters)
            case Ended(state, parameters=parameters):
                fields |= present(endState=_state(state), outputParameters=parameters)
            case ModelCall() as call if beta:
                actions.append({"llmCall": _model_call(call, place, agent), **_times(traced.started, traced.ended)})
            case action if shown := wire_action(action, agent, prefix, version):
                actions.append(shown | _details(traced) if beta else shown)
    return fields


def _details(traced: Traced) -> JsonObject:
    details = _times(traced.started, traced.ended)
    if isinstance(traced.action, ToolUse) and traced.action.error is not None:
        details["status"] = {"exception": {"errorMessage": traced.action.error}}
    return details


def _model_call(call: ModelCall, place: Place, agent: Agent) -> JsonObject:
    playbook = agent.playbooks.get(place.name) if place.kind == "playbook" else None
    chosen = set(call.examples)
    examples = [
        {"exampleId": example.id, "exampleDisplayName": example.name, "retrievalStrategy": example.strategy}
        for example in (playbook.examples if playbook else ())
        if example.name in chosen and example.strategy != "NEVER"
    ]
    # Google's JSON writes 64-bit integers as strings.
    tokens = {
        "totalInputTokenCount": str(call.usage.input_tokens),
        "totalOutputTokenCount": str(call.usage.output_tokens),
    }
    return present(model=call.model, tokenCount=tokens, retrievedExamples=examples)


def _handover(action: Handover, agent: Agent, prefix: str, beta: bool) -> JsonObject:
    target = agent.playbooks.get(action.name) if action.target == "playbook" else agent.flows.get(action.name)
    place = Place(action.target, target.id if target else action.name, action.name)
    named = {action.target: _resource(place, prefix), "displayName": action.name}
    inputs, outputs = (action.inputs, action.outputs) if beta else (None, None)
    if action.transition:
        return present(**named, inputActionParameters=inputs)
    if action.target == "flow":
        return present(
            **named, inputActionParameters=inputs, outputActionParameters=outputs, flowState=_state(action.state)
        )
    ended = beta and action.state is not State.PENDING and action.state
    return present(
        **named,
        playbookInput=present(precedingConversationSummary=action.input_summary, actionParameters=inputs),
        playbookOutput=present(executionSummary=action.output_summary, actionParameters=outputs, state=ended),
        playbookState=_state(action.state),
    )


def _output(use: ToolUse) -> JsonObject:
    if use.error is not None:
        return {"error": use.error}
    if use.status is None and isinstance(use.output, dict):
        return use.output
    return {str(use.status or 200): use.output}


def _resource(place: Place, prefix: str) -> str:
    return f"{prefix}/{place.kind}s/{place.id}"


def _state(state: State | None) -> str:
    return f"OUTPUT_STATE_{state or State.PENDING}"


def _times(started: float, ended: float) -> JsonObject:
    start, complete = (f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%S.%fZ}" for moment in (started, ended))
    return {"startTime": start, "completeTime": complete}


def present(**fields: Json) -> JsonObject:
    """Google's JSON leaves out what is empty."""
    return {name: value for name, value in fields.items() if value}
