"""The search indexes of an agent's local documents."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol, runtime_checkable

from pydantic import ValidationError

from ..definition.problems import Problem, Report, Unusable, explain
from ..definition.tools import ToolDefinition
from ..errors import SetupError
from ..toolbox import Services, ToolKinds


@runtime_checkable
class _Indexed(Protocol):
    def document_problems(self) -> list[Problem]: ...

    def save_index(self) -> Path: ...


def document_problems(services: Services, kinds: ToolKinds) -> list[Problem]:
    """What only reading every document shows, which the function does not do when it starts."""
    report = Report()
    for tool in _with_documents(services):
        # The toolbox reports a tool that cannot be built.
        with suppress(Unusable, ValidationError):
            documents = _documents(tool, services, kinds)
            with report.about(tool.file, in_use=tool.in_use).catching():
                for problem in documents.document_problems():
                    about = report.about(problem.file, in_use=tool.in_use and problem.severity == "error")
                    about.error(problem.message)
    return list(dict.fromkeys(report.problems))


def save_indexes(services: Services, kinds: ToolKinds) -> Iterator[tuple[str, Path]]:
    """Each tool's name, and where its index now is."""
    for tool in _with_documents(services):
        try:
            yield tool.name, _documents(tool, services, kinds).save_index()
        except (Unusable, ValidationError, OSError) as error:
            raise SetupError(f"{tool.name} cannot be indexed. {explain(error)}") from None


def _with_documents(services: Services) -> list[ToolDefinition]:
    tools = services.agent.tools.values()
    return [tool for tool in tools if tool.kind == "datastore" and tool.overlay.extra.get("documents")]


def _documents(tool: ToolDefinition, services: Services, kinds: ToolKinds) -> _Indexed:
    build = kinds(tool.kind)
    backend = getattr(build and build(tool, services, Report()), "backend", None)
    assert isinstance(backend, _Indexed)
    return backend
