"""`agent-runtime index`."""

import typer

from .common import AgentArgument, OverlayOption, errors, installed_kind, load_settings, output, printable


def index(agent: AgentArgument = None, overlay: OverlayOption = None) -> None:
    """Index local documents into .search-index, so that no instance has to. Exits 1 if one cannot be read."""
    from ..authoring.indexes import document_problems, save_indexes
    from ..bootstrap import build_services

    services = build_services(load_settings(agent, overlay))
    saved = [f"{tool}: {path}" for tool, path in save_indexes(services, installed_kind)]
    output.print(printable("\n".join(saved)) or "No tool has local documents, so there is nothing to index.")
    problems = document_problems(services, installed_kind)
    for problem in problems:
        errors.print(printable(f"{problem.severity} {problem.file}: {problem.message}"))
    raise typer.Exit(any(problem.severity == "error" for problem in problems))
