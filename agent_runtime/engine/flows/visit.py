"""A flow's frame during one turn, with its definition at hand. It is also the scope of the flow's expressions."""

from dataclasses import replace

from ...definition.actions import UserUtterance
from ...definition.agent import Agent
from ...definition.flows.graph import Page
from ...definition.flows.outline import Flow
from ...definition.flows.pages import FormParameter
from ...ports import Json, JsonObject
from ...scrubbing import REDACTED
from ...sessions.flow_frame import FlowFrame, Task
from .. import fulfilling
from ..expressions import Scope, target
from ..expressions.scope import Path, member
from ..inputs import DtmfInput, TextInput, ToolAnswer, UserInput
from ..turn import Turn

TRANSCRIPT_LINES = 30
LINE_LENGTH = 1_000
USER, AGENT = "User: ", "Agent: "


class Visit(Scope):
    def __init__(self, turn: Turn, frame: FlowFrame, flow: Flow, agent: Agent) -> None:
        super().__init__(turn)
        self.frame, self.flow, self.agent, self.design = frame, flow, agent, agent.flow_design()
        self.graph = self.design.graphs[flow.name]

    @property
    def page(self) -> Page:
        page = self.graph.pages.find(self.frame.page.id)
        assert page is not None, "The engine unwinds a frame whose page is gone."
        return page

    def do_next(self, *tasks: Task) -> None:
        self.frame.page.agenda[:0] = tasks

    def drop(self, *kinds: str) -> None:
        self.frame.page.agenda = [task for task in self.frame.page.agenda if task.kind not in kinds]

    # --- The form. A parameter's value is that of the session or flow parameter of its name.

    def value_of(self, parameter: FormParameter) -> Json:
        return self.read(target(parameter.name))

    def form_parameter(self, name: str) -> FormParameter | None:
        names = (name.lower(), f"$flow.{name.lower()}")
        return next((parameter for parameter in self.page.form if parameter.name.lower() in names), None)

    def asked(self) -> FormParameter | None:
        return next((wanted for wanted in self.page.form if wanted.required and self.value_of(wanted) is None), None)

    def is_secret(self, name: str) -> bool:
        return name.lower() in self.agent.secret_parameters

    # --- What is said

    @property
    def heard(self) -> UserInput | ToolAnswer:
        """The request's input, as webhooks and playbooks may have it."""
        given = self.turn.request.input
        withheld = self.turn.result.request_values.get("user-utterance") == REDACTED
        return type(given)(REDACTED) if withheld and isinstance(given, TextInput | DtmfInput) else given

    def hide_utterance(self, *, secret: bool) -> None:
        """From the transcript and the trace and, for a secret, from all else. The user may spell it in any way."""
        result = self.turn.result
        self.frame.transcript[-1] = USER + REDACTED
        result.trace = [
            replace(traced, action=UserUtterance(REDACTED)) if traced.action.kind == "user" else traced
            for traced in result.trace
        ]
        if secret:
            result.request_values["user-utterance"] = REDACTED

    def send(self, message: JsonObject) -> None:
        if text := fulfilling.send(self.turn, message):
            self.note(AGENT + text)
        elif "payload" in message:
            self.note("(The agent showed rich content.)")

    def note(self, line: str) -> None:
        self.frame.transcript = [*self.frame.transcript[1 - TRANSCRIPT_LINES :], line[:LINE_LENGTH]]

    def last_line(self, speaker: str) -> str:
        lines = (line.removeprefix(speaker) for line in reversed(self.frame.transcript) if line.startswith(speaker))
        return next(lines, "")

    # --- References

    def last_agent_utterance(self) -> str:
        return self.last_line(AGENT)

    def read(self, path: Path) -> Json:
        match path:
            case ("session", "params", str(name), *rest) if self.is_secret(name):
                # One that this turn has set may not be sealed yet.
                return None if self.turn.session.parameter(name) is None else member(REDACTED, rest)
            case ("flow", *rest):
                value = member(self.frame.parameters, rest)
                is_input = any(parameter.name.lower() == str(rest[0]).lower() for parameter in self.flow.inputs)
                return self.read(("session", "params", *rest)) if value is None and is_input else value
            case ("page", "params", "status"):
                return None if self.asked() else "FINAL"
            case ("page", "params", str(name), *rest):
                if (parameter := self.form_parameter(name)) is None:
                    return None
                if rest == ["status"]:
                    return "UPDATED" if parameter.name in self.frame.page.updated else None
                return member(self.value_of(parameter), rest)
            case ("intent", "params", *rest):
                return member(self._intent_parameters(rest[1:2] == ["original"]), _without_form(rest))
        return super().read(path)

    def _intent_parameters(self, original: bool) -> JsonObject:
        match = self.turn.result.match
        if match is None or not match.intent:
            return {}
        return match.originals if original else match.parameters

    def _store(self, path: Path) -> tuple[JsonObject, Path]:
        if path[0] == "page" and (parameter := self.form_parameter(str(path[2]))):
            path = target(parameter.name) + path[3:]
        return (self.frame.parameters, path[1:]) if path[0] == "flow" else super()._store(path)


def _without_form(path: list[str | int]) -> list[str | int]:
    return [path[0], *path[2:]] if path[1:2] in (["original"], ["resolved"]) else path
