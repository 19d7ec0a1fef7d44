"""What `check` finds in playbooks and their examples, once the tools' actions are known."""

from ..definition.actions import Handover, ToolUse
from ..definition.agent import Agent
from ..definition.examples import Example
from ..definition.languages import language_of
from ..definition.parameters import Parameter, read_values
from ..definition.playbooks import Playbook
from ..definition.problems import Problem, Report, suggestion
from ..ports import JsonObject
from ..prompts.catalog import Catalog
from ..prompts.context import SessionMentions
from ..prompts.controls import FINISH, visible
from ..prompts.schemas import BadArguments
from ..toolbox import Toolbox

_LEFT_OUT = "so the model is not shown this action"


def example_problems(agent: Agent, toolbox: Toolbox) -> list[Problem]:
    report = Report()
    broken_files = {problem.file for problem in toolbox.report.problems if problem.severity == "error"}
    # The actions of a tool that is broken, or that must ask its service, are not known here.
    unknown = {name for name, tool in agent.tools.items() if tool.file in broken_files or not toolbox.actions[tool.key]}
    for playbook in agent.playbooks.values():
        if playbook.fault:
            continue
        examples = [example for example in playbook.examples if example.strategy != "NEVER"]
        _check_coverage(examples, agent.languages, report.about(playbook.file))
        _check_playbook(playbook, agent, report.about(playbook.file))
        checker = _ExampleChecker(playbook, agent, Catalog(playbook, agent, toolbox.actions), unknown)
        for example in examples:
            checker.check(example, report.about(example.file))
    return report.problems


def _check_coverage(examples: list[Example], languages: tuple[str, ...], report: Report) -> None:
    if not examples:
        report.warn("The playbook has no examples in use. Add at least one to its examples folder; four are advised.")
        return
    covered = {language_of(example, languages) for example in examples}
    for language in languages:
        if language not in covered:
            report.warn(f"No example is in the language {language!r}. Add one, so that the model keeps to it.")


def _check_playbook(playbook: Playbook, agent: Agent, report: Report) -> None:
    declared = (*playbook.inputs, *playbook.outputs)
    shown = visible(declared, agent)
    secret = [parameter.name for parameter in declared if parameter not in shown]
    for name in dict.fromkeys((*secret, *SessionMentions(playbook, agent.secret_parameters).secret)):
        report.warn(
            f"{name!r} is a secret parameter, which a model neither sees nor sets. Remove it from the playbook."
        )
    for name in playbook.playbooks:
        if not playbook.routine and agent.playbooks[name].routine:
            report.warn(
                f"{name!r} is a routine, so this task hands over to it for good, which Dialogflow forbids. "
                "Make this playbook a ROUTINE, or that one a TASK."
            )


class _ExampleChecker:
    def __init__(self, playbook: Playbook, agent: Agent, catalog: Catalog, unknown_tools: set[str]) -> None:
        self._playbook, self._agent, self._catalog, self._unknown_tools = playbook, agent, catalog, unknown_tools

    def check(self, example: Example, report: Report) -> None:
        if fault := self._values_fault(self._playbook.inputs, example.inputs):
            report.warn(f"Its input does not fit the playbook: {fault}")
        if fault := self._values_fault(self._catalog.controls[FINISH].parameters, example.outputs):
            report.warn(f"Its output does not fit the playbook: {fault}")
        for number, action in enumerate(example.actions, 1):
            if isinstance(action, ToolUse) and (fault := self._tool_fault(action)):
                report.warn(f"Action {number}: {fault}")
            if isinstance(action, Handover):
                if fault := self._handover_fault(action):
                    report.warn(f"Action {number}: {fault}")
                if action.transition and example.actions[number:]:
                    report.warn(f"Action {number + 1} comes after a transition, so it cannot happen. Remove it.")
                    return

    def _tool_fault(self, use: ToolUse) -> str | None:
        # The loader reports a name that leads nowhere.
        if use.tool not in self._agent.tools or use.tool in self._unknown_tools:
            return None
        if use.tool not in self._playbook.tools:
            return (
                f"The playbook does not use {use.tool!r}, {_LEFT_OUT}. Name ${{TOOL: {use.tool}}} in its instructions."
            )
        if (offer := self._catalog.offer_for(use.tool, use.action)) is None:
            known = [offer.action for offer in self._catalog.offers.values() if offer.tool == use.tool]
            hint = suggestion(use.action, known) or f" It has {', '.join(known[:8])}."
            return f"{use.tool!r} has no action {use.action!r}, {_LEFT_OUT}.{hint}"
        try:
            offer.signature.read(offer.signature.as_called(use.input))
        except BadArguments as refusal:
            return f"The schema of {use.action!r} refuses this call. Correct its input. The model would hear: {refusal}"
        return None

    def _handover_fault(self, handover: Handover) -> str | None:
        if handover.name not in (self._agent.playbooks if handover.target == "playbook" else self._agent.flows):
            return None
        if (function := self._catalog.handover_to(handover.target, handover.name)) is None:
            mention = f"${{{handover.target.upper()}: {handover.name}}}"
            return f"The playbook does not use {handover.name!r}, {_LEFT_OUT}. Name {mention} in its instructions."
        control = self._catalog.controls[function]
        if handover.transition != (control.move == "transition"):
            how = "an invocation" if handover.transition else "a transition"
            return f"This playbook reaches {handover.name!r} by {how}. Change the action, or the playbookType."
        fault = self._values_fault(control.parameters, handover.inputs)
        return fault and f"The input does not fit {handover.name!r}: {fault}"

    def _values_fault(self, parameters: tuple[Parameter, ...], values: JsonObject) -> str | None:
        try:
            read_values(parameters, self._catalog.public(values))
        except ValueError as fault:
            return f"{fault} Correct the value, or the parameter's definition."
        return None
