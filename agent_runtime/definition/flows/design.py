"""All that running an agent's flows needs, and what is wrong with it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from ..files import AgentFiles
from ..names import Kind, Names, Source, read_sources
from ..problems import Problem, Report
from ..shapes import Index
from .fulfilments import Written
from .graph import Graph, Part, missing, read_graph, read_route_groups
from .language import (
    EntityType,
    Generator,
    Intent,
    read_entity_type,
    read_fallback,
    read_generator,
    read_intent,
)

T = TypeVar("T")
_LISTS = ("trainingPhrases", "parameters", "labels", "entities", "excludedPhrases", "placeholders")


@dataclass(slots=True)
class FlowDesign:
    # These two are by the flow's display name.
    graphs: dict[str, Graph]
    # The display names of the flows, playbooks and webhooks that each flow leads to.
    links: dict[str, dict[Kind, list[str]]]
    intents: Index[Intent]
    entity_types: Index[EntityType]
    generators: Index[Generator]
    fallback: Generator
    # The flows that a conversation can reach.
    in_use: set[str]
    # Those found in reading the files. `review` finds the rest.
    problems: list[Problem]

    def entity_type(self, reference: str) -> EntityType | None:
        return self.entity_types.find(reference.removeprefix("@"))

    def entity_type_fault(self, reference: str) -> str | None:
        if system_entity(reference) or self.entity_type(reference):
            return None
        return missing("entity type", reference.removeprefix("@"), self.entity_types)

    def review(self, report: Report) -> Iterator[Written]:
        """Report what does not run or leads nowhere, and give every expression."""
        for name, graph in self.graphs.items():
            for part in graph.parts:
                yield from _review(part, graph, self, report.about(part.file, in_use=name in self.in_use))


def system_entity(reference: str) -> str | None:
    """`date` for `@sys.date`, however it is referred to. None for an entity type of the agent's own."""
    name = reference.strip().rpartition("/")[2].removeprefix("@")
    return name.removeprefix("sys.") if name.startswith("sys.") else None


def read_design(files: AgentFiles, names: Names, entrances: Iterable[str]) -> FlowDesign:
    """`entrances` are the flows that the agent starts in or that playbooks name."""
    shared, sources = Report(), names.sources["flow"]
    groups = list(read_route_groups(files, "agentTransitionRouteGroups", shared, shared=True))
    reports = {name: Report() for name in sources}
    graphs = {name: read_graph(source, files, groups, reports[name]) for name, source in sources.items()}
    links = {name: _links(graph, names, reports[name]) for name, graph in graphs.items()}
    design = FlowDesign(
        graphs,
        links,
        Index(_read_each(read_intent, files, "intents", shared)),
        Index(_read_each(read_entity_type, files, "entityTypes", shared)),
        Index(_read_each(read_generator, files, "generators", shared)),
        read_fallback(files, shared),
        in_use=_reachable(entrances, links),
        problems=[],
    )
    _keep(design, shared, in_use=bool(design.in_use))
    for name, report in reports.items():
        _keep(design, report, in_use=name in design.in_use)
    return design


def _read_each(read: Callable[[Source, AgentFiles], T], files: AgentFiles, folder: str, report: Report) -> Iterator[T]:
    for source in read_sources(files, folder, report):
        # Exports hold many fields without effect, but an unknown list is content that would be lost.
        lists = {key: value for key, value in source.document.items() if isinstance(value, list) and value}
        report.about(source.file).unknown_keys(lists, _LISTS)
        with report.about(source.file).catching():
            yield read(source, files)


def _keep(design: FlowDesign, report: Report, *, in_use: bool) -> None:
    design.problems += (found if in_use else Problem("warning", found.file, found.message) for found in report.problems)


def _links(graph: Graph, names: Names, report: Report) -> dict[Kind, list[str]]:
    links: dict[Kind, list[str]] = {"flow": [], "playbook": [], "webhook": []}
    for part in graph.parts:
        references: dict[Kind, list[str]] = {
            "flow": [handler.target_flow for handler in part.handlers],
            "playbook": [handler.target_playbook for handler in part.handlers],
            "webhook": [fulfilment.webhook for fulfilment in part.fulfilments],
        }
        for kind, given in references.items():
            for reference in filter(None, given):
                if (name := names.resolve(kind, reference, report.about(part.file))) and name not in links[kind]:
                    links[kind].append(name)
    return links


def _reachable(entrances: Iterable[str], links: Mapping[str, Mapping[Kind, list[str]]]) -> set[str]:
    reached, waiting = set(), list(entrances)
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += links[name]["flow"]
    return reached


def _review(part: Part, graph: Graph, design: FlowDesign, report: Report) -> Iterator[Written]:
    entity_types = [parameter.entity_type for parameter in part.form]
    for handler in part.handlers:
        yield Written(report, "condition", handler.condition)
        if handler.target_page and graph.destination(handler.target_page) is None:
            report.error(missing("page", handler.target_page, graph.pages))
        if intent := design.intents.find(handler.intent):
            entity_types += (slot.entity_type for slot in intent.slots)
        elif handler.intent:
            report.error(missing("intent", handler.intent, design.intents))
    for fault in filter(None, map(design.entity_type_fault, entity_types)):
        report.error(fault)
    yield from (Written(report, "parameter", parameter.name) for parameter in part.form)
    for fulfilment in part.fulfilments:
        yield from fulfilment.review(report)
        if any(fulfilment.next_action_override.values()):
            report.error("nextActionOverride runs only in a playbook's conditional action. Give the route a target.")
        for use in fulfilment.generators:
            if design.generators.find(use.generator) is None:
                report.error(missing("generator", use.generator, design.generators))
