"""Loads an agent. A broken part is reported and fails when used; only an agent that cannot start is refused."""

import re
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, ValidationError

from ..errors import SetupError
from ..ports import JsonObject
from .agent import Agent
from .files import AgentFiles, open_agent
from .generative import read_model_settings
from .names import Kind, Names, read_sources
from .overlay import ToolOverlay, read_overlay
from .playbooks import read_playbook
from .problems import Report, Unusable, explain, suggestion
from .shapes import Index, Shape, Text
from .tools import CODE_INTERPRETER, ToolDefinition, read_tool, read_webhook

DEFAULT_ID = "00000000-0000-0000-0000-000000000000"
_SESSION_PARAMETER = re.compile(r"\$session\.params\.([\w-]+)", re.IGNORECASE)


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
    webhook_overlays = _by_display_name("webhook", overlay.webhooks, names, overlay_file)
    webhooks = Index(
        read_webhook(source, webhook_overlays.get(name, ToolOverlay()), in_use=False)
        for name, source in sources["webhook"].items()
    )
    used_flows = {name for playbook in playbooks.values() for name in playbook.flows}
    for flow in sources["flow"].values():
        if flow.name in used_flows or start == ("flow", flow.name):
            report.about(flow.file).error("Flows do not run. Move this one's work into a playbook.")

    languages = [code.lower() for code in (given.default_language_code, *given.supported_language_codes)]
    return Agent(
        name=given.display_name or path.resolve().stem,
        languages=tuple(dict.fromkeys(languages)),
        time_zone=given.time_zone,
        start=start,
        playbooks=playbooks,
        tools=tools,
        webhooks=webhooks,
        flows=sources["flow"],
        model_settings=read_model_settings(files, report),
        secret_parameters=_secret_parameters(overlay.secret_parameters, [*tools.values(), *webhooks.values()]),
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
    if len(playbooks) == 1:
        return "playbook", next(iter(playbooks))
    if playbook := playbooks.find(DEFAULT_ID):
        return "playbook", playbook.name
    if flow := flows.find(DEFAULT_ID):
        return "flow", flow.name
    raise Unusable(f"{file}: Set startPlaybook to the name of a playbook in the playbooks folder.")


def _by_display_name(kind: Kind, given: dict[str, ToolOverlay], names: Names, file: str) -> dict[str, ToolOverlay]:
    """A name that matches nothing is fatal: the tool that was meant would run without its approval or URL."""
    overlays = {}
    for reference, overlay in given.items():
        if (source := names.sources[kind].find(reference)) is None:
            hint = suggestion(reference, names.sources[kind]) or " Remove its entry."
            raise Unusable(f"{file}: There is no {kind} {reference!r}.{hint}")
        overlays[source.name] = overlay
    return overlays


def _secret_parameters(listed: list[str], tools: list[ToolDefinition]) -> frozenset[str]:
    """Those that the overlay lists, and every one that an authentication setting names."""
    settings = [
        value
        for tool in tools
        for key, value in (*tool.spec.items(), *tool.overlay.extra.items())
        if key in ("authentication", "endUserAuthConfig")
    ]
    return frozenset(name.lower() for name in (*listed, *_SESSION_PARAMETER.findall(repr(settings))))
