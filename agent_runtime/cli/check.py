"""`agent-runtime check`."""

import json
from textwrap import indent
from typing import TYPE_CHECKING

import typer
from rich.text import Text

from .common import AgentArgument, JsonOption, OverlayOption, installed_kind, load_settings, output, printable

if TYPE_CHECKING:
    from ..authoring.check import Findings


def check(
    agent: AgentArgument = None,
    overlay: OverlayOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say what will run, what needs configuring and what is unsupported. Exits 1 if something in use cannot run."""
    from ..authoring import check as authoring

    findings = authoring.check(load_settings(agent, overlay), installed_kind)
    if as_json:
        typer.echo(json.dumps(findings.as_json(), indent=2, ensure_ascii=False))
    else:
        _print(findings)
    raise typer.Exit(0 if findings.passed else 1)


def _print(findings: "Findings") -> None:
    if findings.agent and findings.toolbox:
        counts = ", ".join(f"{count} {what if count != 1 else what[:-1]}" for what, count in findings.counts.items())
        output.print(printable(f"{findings.agent.name}: {counts}"), style="bold")
        failing = {problem.file for problem in findings.problems if problem.severity == "error"}
        rows = [(f"playbook {playbook.name}", playbook.file) for playbook in findings.agent.playbooks.values()]
        rows += [(f"flow {flow.name}", flow.file) for flow in findings.agent.flows.values()]
        rows += [
            (f"tool {tool.name} ({tool.kind})", tool.file or findings.agent.overlay_file)
            for tool in findings.agent.tools.values()
            if tool.in_use
        ]
        rows += [(f"webhook {hook.name}", hook.file) for hook in findings.agent.webhooks.values() if hook.in_use]
        for label, file in rows:
            output.print(
                Text.assemble(("  fix  ", "red") if file in failing else ("  runs ", "green"), printable(label))
            )
    for problem in findings.problems:
        severity = (problem.severity, "bold red" if problem.severity == "error" else "yellow")
        output.print(Text.assemble(severity, printable(f" {problem.file}: {problem.message}")))
    if variables := findings.terraform:
        output.print("To deploy it, give Terraform these variables. Fill in what is in capitals.", style="bold")
        for name, value in variables.items():
            # JSON's values are also Terraform's, once its templates are escaped.
            text = json.dumps(value, indent=2).replace("${", "$${").replace("%{", "%%{")
            output.print(indent(f"{name} = {text}", "  "))
    output.print("Everything in use will run." if findings.passed else "Something in use cannot run.", style="bold")
