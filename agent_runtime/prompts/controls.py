"""The functions by which a model moves the stack: invoke, transition and finish."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from ..definition.agent import Agent
from ..definition.parameters import Parameter, read_values
from ..definition.playbooks import MENTION, Playbook
from ..definition.shapes import State, restore_integers
from ..ports import Function, JsonObject
from .schemas import BadArguments

FINISH = "finish_playbook"
_END_STATES = [state.value for state in State if state is not State.PENDING]
_STATES = """\
OK: the goal is met. CANCELLED: the user no longer wants it. \
FAILED: an error prevents it. ESCALATED: the user needs a human. FAILED and ESCALATED end the conversation."""
_FINISH_TASK = "Call this when your goal is met or dropped, or the user wants something outside it."
_FINISH_CONVERSATION = """\
Ends the whole conversation. Call it only when the user has finished or cannot be helped, \
and say your last words in the same message."""
_GOAL_CHARACTERS = 1_000


@dataclass(frozen=True, slots=True)
class Control:
    move: Literal["invoke", "transition", "finish"]
    description: str
    parameters: tuple[Parameter, ...]
    kind: Literal["playbook", "flow"] = "playbook"
    target: str = ""

    @property
    def preferred_name(self) -> str:
        return {"invoke": f"invoke_{self.target}", "transition": f"transition_to_{self.target}"}.get(self.move, FINISH)

    def declared(self, name: str) -> Function:
        properties: JsonObject = {}
        if self.move == "finish":
            properties["state"] = {"type": "string", "enum": _END_STATES, "description": _STATES}
            summary = "What was done, and anything that the user has asked for since."
        else:
            summary = "What it needs to know. It cannot see this conversation."
        properties["summary"] = {"type": "string", "description": summary}
        required = list(properties)
        if self.parameters:
            declared = {parameter.name: parameter.declared() for parameter in self.parameters}
            properties["parameters"] = {"type": "object", "properties": declared}
        return Function(name, self.description, {"type": "object", "properties": properties, "required": required})

    def written(self, summary: str, values: JsonObject) -> JsonObject:
        """An example's summary and declared values, as the model would write them."""
        declared = {parameter.name.lower(): parameter for parameter in self.parameters}
        parameters = {
            parameter.name: parameter.converted(value)
            for name, value in values.items()
            if (parameter := declared.get(name.lower()))
        }
        return {"summary": summary, "parameters": parameters} if parameters else {"summary": summary}

    def read(self, called: JsonObject) -> JsonObject:
        """The model's arguments, complete and of their declared types. Raises BadArguments."""
        summary, given = called.get("summary") or "", restore_integers(called.get("parameters") or {})
        state = str(called.get("state") or State.OK).upper().removeprefix("OUTPUT_STATE_")
        try:
            if stray := called.keys() - {"state", "summary", "parameters"}:
                raise ValueError(f"{min(stray)}: not an argument. Values go under `parameters`.")
            if not isinstance(summary, str) or not isinstance(given, dict):
                raise ValueError("summary must be a string, and parameters an object.")
            if state not in _END_STATES:
                raise ValueError(f"state: must be one of {', '.join(_END_STATES)}.")
            return {"state": state, "summary": summary, "parameters": read_values(self.parameters, given)}
        except ValueError as mistake:
            raise BadArguments(f"Invalid arguments, so nothing was done. {mistake}") from None


def controls(playbook: Playbook, agent: Agent) -> Iterator[Control]:
    outputs = visible(playbook.outputs, agent)

    def handover(
        kind: Literal["playbook", "flow"], name: str, goal: str, inputs: Iterable[Parameter], *, transition: bool
    ) -> Control:
        goal, inputs = MENTION.sub(r"\2", goal)[:_GOAL_CHARACTERS], visible(inputs, agent)
        if not transition:
            return Control("invoke", f"Hands over to {name} until it reports back. {goal}".strip(), inputs, kind, name)
        # A routine that leaves by a transition has no other moment to give its outputs.
        both = {parameter.name: parameter for parameter in (*inputs, *outputs)}
        return Control("transition", f"Hands over to {name} for good. {goal}".strip(), (*both.values(),), kind, name)

    for name in playbook.playbooks:
        if (target := agent.playbooks[name]) is not playbook:
            yield handover("playbook", name, target.goal, target.inputs, transition=target.routine)
    for name in playbook.flows:
        flow = agent.flows[name]
        yield handover("flow", name, flow.description, flow.inputs, transition=playbook.routine)
    opens_conversation = agent.start == ("playbook", playbook.name)
    yield Control("finish", _FINISH_CONVERSATION if opens_conversation else _FINISH_TASK, outputs)


def visible(parameters: Iterable[Parameter], agent: Agent) -> tuple[Parameter, ...]:
    """A model neither sees nor sets a secret."""
    return tuple(parameter for parameter in parameters if parameter.name.lower() not in agent.secret_parameters)
