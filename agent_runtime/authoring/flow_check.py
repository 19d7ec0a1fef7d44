"""The part of `check` that covers every flow, used or not, and every expression."""

import re
from collections.abc import Iterator

from pydantic import ValidationError

from ..definition.actions import Handover, ToolUse
from ..definition.agent import Agent
from ..definition.flows.design import FlowDesign
from ..definition.flows.fulfilments import Written, review_speech
from ..definition.flows.language import EntityType
from ..definition.flows.webhooks import Webhook
from ..definition.problems import Problem, Report, Unusable, suggestion
from ..engine.expressions import BadExpression, parse_written
from ..engine.expressions.values import as_pattern
from ..toolbox import Toolbox

_SESSION_PARAMETER = re.compile(r"\$session\.params\.([\w-]+)")


def flow_problems(agent: Agent) -> list[Problem]:
    design, report = agent.flow_design(), Report()
    handlers = (handler for playbook in agent.playbooks.values() for handler in playbook.handlers)
    in_playbooks = (written for handler in handlers for written in handler.expressions)
    for written in (*design.review(report), *in_playbooks, *_webhook_expressions(agent, report)):
        try:
            parse_written(written)
        except BadExpression as error:
            report.about(written.report.file, in_use=written.report.in_use).error(str(error))
    for entity_type in design.entity_types.values():
        _review_entities(entity_type, design, report.about(entity_type.file, in_use=bool(design.in_use)))
    if agent.start[0] == "flow" and (start := design.graphs[agent.start[1]].start).entry:
        report.about(start.file).warn("entryFulfillment does not run when a session starts here. Use a route.")
    review_speech(agent.document, report.about(agent.files.find("", "agent") or ""))
    return [*design.problems, *report.problems]


def _review_entities(entity_type: EntityType, design: FlowDesign, report: Report) -> None:
    for value, _ in (entry for entries in entity_type.entities.values() for entry in entries):
        for reference, _ in entity_type.references_in(value):
            if fault := design.entity_type_fault(reference):
                report.error(fault)
        if entity_type.kind == "REGEXP":
            try:
                as_pattern(value)
            except ValueError as error:
                report.error(str(error))


def forced_action_problems(agent: Agent, toolbox: Toolbox) -> list[Problem]:
    report = Report()
    for playbook in agent.playbooks.values():
        about = report.about(playbook.file)
        for handler in playbook.handlers:
            match handler.override:
                # A tool that has yet to ask its service for its actions has none.
                case ToolUse(tool, action) if (known := toolbox.actions[tool]) and action not in known:
                    about.error(f"nextActionOverride: {tool!r} has no action {action!r}.{suggestion(action, known)}")
                case Handover("playbook", playbook.name):
                    about.error("nextActionOverride: a playbook cannot hand over to itself. Name another.")
    return report.problems


def _webhook_expressions(agent: Agent, report: Report) -> Iterator[Written]:
    for definition in agent.webhooks.values():
        about = report.about(definition.file, in_use=definition.in_use)
        try:
            webhook = Webhook.model_validate(definition.spec)
            expressions = list(webhook.expressions(definition.overlay.extra.get("url")))
        except (Unusable, ValidationError):
            # Building its tool reports this.
            continue
        yield from (Written(about, "parameter", name) for name in webhook.service.parameter_mapping)
        for text in expressions:
            yield Written(about, "value", text)
            if text.startswith("$sys.") and agent.secret_parameters & set(_SESSION_PARAMETER.findall(text.lower())):
                about.error(f"{text}: a function cannot read a secret parameter. Write the reference in plain text.")
