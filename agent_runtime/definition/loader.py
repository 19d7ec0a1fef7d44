"""Loads an agent. A broken part is reported and fails when used; only an agent that cannot start is refused."""

import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, ValidationError

from ..errors import SetupError
from ..ports import Json, JsonObject
from .agent import Agent
from .files import AgentFiles, open_agent
from .flows.outline import read_outline
from .generative import read_banned_phrases, read_model_settings
from .names import Kind, Names, read_sources
from .overlay import ToolOverlay, read_overlay
from .playbooks import read_playbook
from .problems import Report, Unusable, explain, suggestion
from .shapes import Index, Shape, Text
from .tools import CODE_INTERPRETER, ToolDefinition, read_tool, read_webhook

if TYPE_CHECKING:
    from .flows.design import FlowDesign

DEFAULT_ID = "00000000-0000-0000-0000-000000000000"
_SESSION_PARAMETER = re.compile(r"\$session\.params\.([\w-]+(?:\.[\w-]+)*)", re.IGNORECASE)
_AUTHENTICATION = re.compile(r"authentication|end_?user_?auth_?config|secret_?headers", re.IGNORECASE)
CREDENTIAL_NAME = re.compile(r"authorization|api[-_]?key|token|secret|password", re.IGNORECASE)


def _known_time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("Use an IANA time zone, such as Europe/Paris") from None
    return name


TimeZone = Annotated[str, AfterValidator(_known_time_zone)]


class _AgentFile(Shape):
    display_name: Text = ""
    default_language_code: str = "en"
    supported_language_codes: list[str] = Field(default_factory=list)
    time_zone: TimeZone = "UTC"
    start_playbook: Text = ""
    start_flow: Text = ""


def load_agent(path: Path, overlay_path: Path | None = None) -> Agent:
    try:
        return _load(path, overlay_path)
    except Unusable as error:
        raise SetupError(f"{path}: {error}") from None


def _load(path: Path, overlay_path: Path | None) -> Agent:
    files, report = open_agent(path), Report()
    file, document, given = _read_agent_file(files)
    overlay, overlay_file, overlay_files = read_overlay(files, overlay_path)
    names = _read_names(files, report)
    sources = names.sources
    start = _start(given, names, file)

    playbooks = Index(read_playbook(s, files, names, report.about(s.file)) for s in sources["playbook"].values())
    used = {name for playbook in playbooks.values() for name in playbook.tools}
    tool_overlays = _by_display_name("tool", overlay.tools, names, overlay_file)
    tools = Index(
        read_tool(source, files, tool_overlays.get(name, ToolOverlay()), in_use=name in used)
        for name, source in sources["tool"].items()
        if source is not CODE_INTERPRETER or name in used
    )
    flows = Index(read_outline(source, report.about(source.file)) for source in sources["flow"].values())
    entrances = {name for playbook in playbooks.values() for name in playbook.flows}
    entrances |= {start[1]} if start[0] == "flow" else set()
    flow_design = cache(partial(_read_flow_design, files, names, entrances))
    called: set[str] = set()
    if entrances:
        design = flow_design()
        report.problems.extend(problem for problem in design.problems if problem.severity == "error")
        called = {name for flow in design.in_use for name in design.links[flow]["webhook"]}
    webhook_overlays = _by_display_name("webhook", overlay.webhooks, names, overlay_file)
    webhooks = Index(
        read_webhook(source, webhook_overlays.get(name, ToolOverlay()), in_use=name in called)
        for name, source in sources["webhook"].items()
    )

    languages = [code.lower() for code in (given.default_language_code, *given.supported_language_codes)]
    secret_paths = _secret_paths(overlay.secret_parameters, [*tools.values(), *webhooks.values()])
    return Agent(
        name=given.display_name or path.resolve().stem,
        languages=tuple(dict.fromkeys(languages)),
        time_zone=given.time_zone,
        start=start,
        playbooks=playbooks,
        tools=tools,
        webhooks=webhooks,
        flows=flows,
        flow_design=flow_design,
        model_settings=read_model_settings(files, report),
        banned_phrases=read_banned_phrases(files, report),
        secret_parameters=frozenset(path.partition(".")[0] for path in secret_paths),
        secret_paths=secret_paths,
        document=document,
        files=files,
        overlay=overlay,
        overlay_file=overlay_file,
        overlay_files=overlay_files,
        problems=tuple(dict.fromkeys(report.problems)),
    )


def _read_agent_file(files: AgentFiles) -> tuple[str, JsonObject, _AgentFile]:
    if (file := files.find("", "agent")) is None:
        raise Unusable("There is no agent.json or agent.yaml. Name the folder or zip of a JSON package export.")
    try:
        document = files.document(file)
        return file, document, _AgentFile.model_validate(document)
    except (Unusable, ValidationError) as error:
        raise Unusable(f"{file}: {explain(error)}") from None


def _read_names(files: AgentFiles, report: Report) -> Names:
    return Names(
        {
            "playbook": Index(read_sources(files, "playbooks", report)),
            "tool": Index([CODE_INTERPRETER, *read_sources(files, "tools", report)]),
            "flow": Index(read_sources(files, "flows", report)),
            "webhook": Index(read_sources(files, "webhooks", report)),
        }
    )


def _read_flow_design(files: AgentFiles, names: Names, entrances: set[str]) -> "FlowDesign":
    from .flows.design import read_design

    return read_design(files, names, entrances)


def _start(given: _AgentFile, names: Names, file: str) -> tuple[Literal["playbook", "flow"], str]:
    playbooks, flows = names.sources["playbook"], names.sources["flow"]
    if given.start_playbook or given.start_flow:
        kind: Literal["playbook", "flow"] = "playbook" if given.start_playbook else "flow"
        reference = given.start_playbook or given.start_flow
        if found := names.sources[kind].find(reference):
            return kind, found.name
        raise Unusable(
            f"{file}: There is no {kind} {reference!r} to start in.{suggestion(reference, names.sources[kind])}"
        )
    if misspelt := next((key for key in given.extra if key.lower().startswith("start")), None):
        raise Unusable(f"{file}: The field {misspelt!r} is not known. Set startPlaybook or startFlow.")
    if len(playbooks or flows) == 1:
        return "playbook" if playbooks else "flow", next(iter(playbooks or flows))
    if playbook := playbooks.find(DEFAULT_ID):
        return "playbook", playbook.name
    if flow := flows.find(DEFAULT_ID):
        return "flow", flow.name
    raise Unusable(f"{file}: Set startPlaybook or startFlow to the name of the playbook or flow to start in.")


def _by_display_name(kind: Kind, given: dict[str, ToolOverlay], names: Names, file: str) -> dict[str, ToolOverlay]:
    """A name that matches nothing is fatal: the tool that was meant would run without its approval or URL."""
    overlays = {}
    for reference, overlay in given.items():
        if (source := names.sources[kind].find(reference)) is None:
            hint = suggestion(reference, names.sources[kind]) or " Remove its entry."
            raise Unusable(f"{file}: There is no {kind} {reference!r}.{hint}")
        overlays[source.name] = overlay
    return overlays


def _secret_paths(listed: list[str], tools: list[ToolDefinition]) -> frozenset[str]:
    """Those that the overlay lists, and every one that an authentication setting names."""
    settings = [
        value
        for tool in tools
        for key, value in (*tool.spec.items(), *tool.overlay.extra.items())
        if _AUTHENTICATION.fullmatch(key)
    ]
    settings += (value for tool in tools if tool.kind == "webhook" for value in _webhook_credentials(tool.spec))
    return frozenset(name.lower() for name in (*listed, *_SESSION_PARAMETER.findall(repr(settings))))


def _webhook_credentials(settings: Json) -> Iterator[Json]:
    """A webhook has no one authentication setting, and often carries its credential in a header."""
    if isinstance(settings, list):
        settings = {str(entry.get("key")): entry.get("value") for entry in settings if isinstance(entry, dict)}
    for key, value in settings.items() if isinstance(settings, dict) else ():
        yield from [value] if CREDENTIAL_NAME.search(key) else _webhook_credentials(value)
