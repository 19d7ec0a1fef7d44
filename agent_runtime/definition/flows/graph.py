"""One flow's pages, with the handlers in scope on each worked out once."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from pydantic import ValidationError

from ..files import AgentFiles
from ..names import Source, read_sources
from ..problems import Report, Unusable, explain, suggestion
from ..shapes import Index, State
from .fulfilments import Fulfilment, review_speech, unknown_keys
from .pages import FormParameter, Handler, PageFile, RouteGroupFile

START_PAGE, CURRENT_PAGE, PREVIOUS_PAGE, END_SESSION = "START_PAGE", "CURRENT_PAGE", "PREVIOUS_PAGE", "END_SESSION"
ENDINGS = {
    "END_FLOW": State.OK,
    "END_FLOW_WITH_CANCELLATION": State.CANCELLED,
    "END_FLOW_WITH_FAILURE": State.FAILED,
    "END_FLOW_WITH_HUMAN_ESCALATION": State.ESCALATED,
}
_SPECIAL = {START_PAGE, CURRENT_PAGE, PREVIOUS_PAGE, END_SESSION, *ENDINGS}
# These describe the file, or how Dialogflow trains and edits it.
_WITHOUT_EFFECT = (
    *("name", "displayName", "locked", "nluSettings", "nluSettingsList", "multiLanguageSettings"),
    *("inputParameterDefinitions", "outputParameterDefinitions"),
)


@dataclass(frozen=True, slots=True)
class Page:
    id: str
    name: str
    file: str
    entry: Fulfilment | None = None
    form: tuple[FormParameter, ...] = ()
    # Both are in the order of evaluation, and hold all that are in scope.
    intent_routes: tuple[Handler, ...] = ()
    condition_routes: tuple[Handler, ...] = ()
    event_handlers: tuple[Handler, ...] = ()
    # Why it cannot run.
    fault: str | None = None


@dataclass(frozen=True, slots=True)
class Part:
    """What one file of a flow holds."""

    file: str
    handlers: tuple[Handler, ...]
    fulfilments: tuple[Fulfilment, ...]
    form: tuple[FormParameter, ...] = ()


@dataclass(frozen=True, slots=True)
class Graph:
    start: Page
    # The start page too.
    pages: Index[Page]
    parts: tuple[Part, ...]

    def destination(self, reference: str) -> Page | str | None:
        """A page, or the name of a special target."""
        special = reference.strip().rpartition("/")[2].upper().replace(" ", "_")
        if special == START_PAGE:
            return self.start
        return special if special in _SPECIAL and reference not in self.pages else self.pages.find(reference)


@dataclass(frozen=True, slots=True)
class RouteGroup:
    id: str
    name: str
    file: str
    routes: tuple[Handler, ...]
    # It belongs to the agent, not to one flow.
    shared: bool


def read_route_groups(files: AgentFiles, folder: str, report: Report, *, shared: bool = False) -> Iterator[RouteGroup]:
    for source in read_sources(files, folder, report):
        with report.about(source.file).catching():
            if source.fault:
                raise Unusable(source.fault)
            given = RouteGroupFile.model_validate(source.document)
            _review_routes(given, report.about(source.file))
            yield RouteGroup(source.id, source.name, source.file, tuple(given.transition_routes), shared)


def _review_routes(given: RouteGroupFile, report: Report) -> None:
    unknown_keys(given, report, *_WITHOUT_EFFECT)
    for route in given.transition_routes:
        if route.event:
            report.warn(f"A route does not handle the event {route.event!r}. Move it to eventHandlers.")
        elif not (route.intent or route.condition.strip()):
            report.warn("A route has no intent or condition, so it never runs. Give it one.")


def read_graph(source: Source, files: AgentFiles, shared_groups: list[RouteGroup], report: Report) -> Graph:
    own_groups = read_route_groups(files, files.subfolder(source.folder, "transitionRouteGroups"), report)
    groups = Index([*shared_groups, *own_groups])
    parts: dict[str, Part] = {}
    start = _read_page(replace(source, id=START_PAGE, name="Start Page"), groups, parts, report)
    pages = [
        replace(page, intent_routes=page.intent_routes + start.intent_routes)
        for page_source in read_sources(files, files.subfolder(source.folder, "pages"), report)
        if (page := _read_page(page_source, groups, parts, report))
    ]
    return Graph(start, Index([*pages, start]), tuple(parts.values()))


def _read_page(source: Source, groups: Index[RouteGroup], parts: dict[str, Part], report: Report) -> Page:
    report = report.about(source.file)
    try:
        if source.fault:
            raise Unusable(source.fault)
        given = PageFile.model_validate(source.document)
        used = sorted((_group(name, groups) for name in given.transition_route_groups), key=lambda it: it.shared)
    except (Unusable, ValidationError) as error:
        report.error(explain(error))
        return Page(source.id, source.name, source.file, fault=explain(error))
    _review_routes(given, report)
    for settings in (given.advanced_settings, *(parameter.advanced_settings for parameter in given.form.parameters)):
        review_speech({"advancedSettings": settings}, report)
    if given.knowledge_connector_settings.get("enabled"):
        report.error("Data store handlers do not run in a flow. Route to a playbook that has a data store tool.")

    form = tuple(given.form.parameters)
    reprompts = [handler for parameter in form for handler in parameter.fill_behavior.reprompt_event_handlers]
    if not all(handler.event for handler in (*given.event_handlers, *reprompts)):
        report.warn("An event handler has no event, so it never runs. Give it one, or move it to transitionRoutes.")
    prompts = [given.entry_fulfillment, *(parameter.fill_behavior.initial_prompt_fulfillment for parameter in form)]
    parts[source.file] = _part(
        source.file, (*given.transition_routes, *given.event_handlers, *reprompts), prompts, form
    )
    parts |= {group.file: _part(group.file, group.routes, []) for group in used}
    routes = [*given.transition_routes, *(route for group in used for route in group.routes)]
    return Page(
        source.id,
        source.name,
        source.file,
        given.entry_fulfillment,
        form,
        intent_routes=tuple(route for route in routes if route.intent),
        condition_routes=tuple(route for route in routes if not route.intent and route.condition.strip()),
        event_handlers=tuple(given.event_handlers),
    )


def _group(reference: str, groups: Index[RouteGroup]) -> RouteGroup:
    if (group := groups.find(reference)) is None:
        raise Unusable(missing("route group", reference, groups))
    return group


def _part(
    file: str, handlers: tuple[Handler, ...], others: list[Fulfilment | None], form: tuple[FormParameter, ...] = ()
) -> Part:
    fulfilments = (*others, *(handler.trigger_fulfillment for handler in handlers))
    return Part(file, handlers, tuple(filter(None, fulfilments)), form)


def missing(kind: str, reference: str, known: Mapping[str, object]) -> str:
    name = reference.strip().rpartition("/")[2] if reference.startswith("projects/") else reference.strip()
    return f"There is no {kind} {name!r}.{suggestion(name, known) or ' Add it, or remove the reference.'}"
