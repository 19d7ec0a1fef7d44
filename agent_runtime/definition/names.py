"""The first pass over an agent: what exists, under which name and id, so that references can be resolved."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ..ports import JsonObject
from .files import AgentFiles
from .problems import Report, Unusable, suggestion
from .shapes import Index

Kind = Literal["tool", "playbook", "flow", "webhook"]
CODE_INTERPRETER_ID = "df-code-interpreter-tool"

_MENTION = re.compile(r"\$\{\s*(TOOL|PLAYBOOK|AGENT|FLOW)\s*:([^{}]*)\}", re.IGNORECASE)
_WITHOUT_DOLLAR = re.compile(r"(?<!\$)\{\s*(TOOL|PLAYBOOK|FLOW)\s*:[^{}]*\}")
_MENTIONED: dict[str, Kind] = {"TOOL": "tool", "PLAYBOOK": "playbook", "AGENT": "playbook", "FLOW": "flow"}


@dataclass(frozen=True, slots=True)
class Source:
    """One resource's file, parsed but not yet understood."""

    id: str
    name: str
    file: str
    folder: str
    document: JsonObject
    # Why the file could not be read.
    fault: str | None = None


def read_sources(files: AgentFiles, folder: str, report: Report) -> list[Source]:
    sources: dict[str, Source] = {}
    ids: set[str] = set()
    for resource in files.resources(folder):
        try:
            document, fault = files.document(resource.file), None
        except Unusable as error:
            document, fault = {}, str(error)
        name = str(document.get("displayName") or document.get("display_name") or resource.name)
        identifier = str(document.get("name") or name.replace("/", "_")).rpartition("/")[2]
        if name in sources:
            report.about(resource.file).error(f"{sources[name].file} is also called {name!r}. Rename one.")
        else:
            if identifier in ids:
                report.about(resource.file).warn("Another file has the same `name` (its id). Remove it from the copy.")
                identifier = name.replace("/", "_")
            ids.add(identifier)
            sources[name] = Source(identifier, name, resource.file, resource.folder, document, fault)
    return list(sources.values())


@dataclass(frozen=True, slots=True)
class Names:
    sources: Mapping[Kind, Index[Source]]

    def resolve(self, kind: Kind, reference: str, report: Report) -> str | None:
        """The display name of what a display name, an id or a full resource name refers to."""
        if found := self.sources[kind].find(reference):
            return found.name
        hint = suggestion(reference, self.sources[kind]) or " Add it, or remove the reference."
        report.error(f"There is no {kind} {reference.strip().rpartition('/')[2]!r}.{hint}")
        return None

    def resolve_mentions(self, text: str, mentioned: dict[Kind, list[str]], report: Report) -> str:
        """Rewrite each mention as `${KIND:display name}`, and add it to `mentioned`."""

        def rewrite(mention: re.Match[str]) -> str:
            kind = _MENTIONED[mention[1].upper()]
            if (name := self.resolve(kind, mention[2], report)) is None:
                return mention[0]
            mentioned[kind].append(name)
            return f"${{{kind.upper()}:{name}}}"

        if near_miss := _WITHOUT_DOLLAR.search(text):
            report.warn(f"{near_miss[0]} refers to nothing. Write ${near_miss[0]}.")
        return _MENTION.sub(rewrite, text)
