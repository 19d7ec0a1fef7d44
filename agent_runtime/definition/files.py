"""An agent's files, in a folder or a zip, by their paths from the agent's root."""

import os
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from posixpath import basename, dirname, normpath, splitext
from urllib.parse import unquote

from ..errors import SetupError
from ..ports import JsonObject
from .documents import parse_json, parse_yaml
from .problems import Unusable

MAX_FILE_BYTES = 64 * 2**20
MAX_ZIP_BYTES = 512 * 2**20
MAX_ZIP_FILES = 100_000
DOCUMENT_SUFFIXES = (".json", ".yaml", ".yml")
AGENT_FILES = [f"agent{suffix}" for suffix in DOCUMENT_SUFFIXES]


@dataclass(frozen=True, slots=True)
class Resource:
    """A playbook, tool, flow or the like: its own file, and the folder that holds its parts."""

    file: str
    folder: str

    @property
    def name(self) -> str:
        """What to call it when its file does not say."""
        return unquote(basename(self.folder))


class AgentFiles(ABC):
    @abstractmethod
    def children(self, folder: str) -> list[str]:
        """The paths of a folder's visible entries, sorted. A subfolder's ends in a slash."""

    @abstractmethod
    def read(self, path: str) -> bytes:
        """Raises Unusable if the file is missing, too large or outside the agent."""

    def document(self, path: str, *, may_be_empty: bool = False) -> JsonObject:
        content = self.read(path)
        document = parse_json(content) if path.lower().endswith(".json") else parse_yaml(content)
        if document is None:
            if may_be_empty:
                return {}
            raise Unusable("The file is empty.")
        if not isinstance(document, dict):
            raise Unusable("The file must hold one object, with its fields at the top level.")
        return document

    def documents(self, folder: str) -> list[str]:
        return [path for path in self.children(folder) if path.lower().endswith(DOCUMENT_SUFFIXES)]

    def find(self, folder: str, stem: str) -> str | None:
        """The JSON or YAML file with this name, in any letter case."""
        found = [path for path in self.documents(folder) if _stem(path).lower() == stem.lower()]
        if len(found) > 1:
            raise Unusable(f"{' and '.join(found)} both exist. Keep one.")
        return found[0] if found else None

    def subfolder(self, folder: str, name: str) -> str:
        """The path of this subfolder, in the letter case that it really has."""
        wanted = f"{folder}/{name}".lstrip("/")
        return next((path[:-1] for path in self.children(folder) if path.lower() == f"{wanted.lower()}/"), wanted)

    def resources(self, kind: str) -> list[Resource]:
        """Each is `kind/Name/Name.json`, where the file's name may differ, or just `kind/Name.yaml`."""
        top = self.subfolder("", kind)
        found = [Resource(path, splitext(path)[0]) for path in self.documents(top)]
        flat = {resource.folder for resource in found}
        for folder in (path[:-1] for path in self.children(top) if path.endswith("/") and path[:-1] not in flat):
            paths = self.documents(folder)
            named = [path for path in paths if _stem(path) == basename(folder) and _stem(path) != "schema"]
            own = named or [path for path in paths if _stem(path).lower() != "schema"] or paths[:1]
            found += (Resource(path, folder) for path in own)
        return found


def _stem(path: str) -> str:
    return splitext(basename(path))[0]


def _hidden(name: str) -> bool:
    return name.startswith("._") or name in (".DS_Store", ".git", "__MACOSX")


class Folder(AgentFiles):
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def children(self, folder: str) -> list[str]:
        try:
            with os.scandir(self._inside(folder)) as entries:
                names = [entry.name + "/" * entry.is_dir() for entry in entries if not _hidden(entry.name)]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise Unusable(f"{folder} cannot be read: {error.strerror}.") from None
        return sorted(f"{folder}/{name}".lstrip("/") for name in names)

    def read(self, path: str) -> bytes:
        try:
            file = self._inside(path)
            _check_size(path, file.stat().st_size)
            return file.read_bytes()
        except OSError as error:
            raise Unusable(f"{path} cannot be read: {error.strerror}.") from None

    def _inside(self, path: str) -> Path:
        resolved = (self.root / path).resolve()
        if not resolved.is_relative_to(self.root):
            raise Unusable(f"{path} leads outside the agent. Move what it names into the agent's folder.")
        return resolved


class Zip(AgentFiles):
    def __init__(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            entries = {normpath(entry.filename.replace("\\", "/")): entry for entry in archive.infolist()}
            if len(entries) > MAX_ZIP_FILES or sum(entry.file_size for entry in entries.values()) > MAX_ZIP_BYTES:
                raise SetupError(f"{path} holds over {MAX_ZIP_FILES:,} files or {MAX_ZIP_BYTES >> 20} MiB unpacked.")
            if any(name.startswith(("/", "../")) for name in entries):
                raise SetupError(f"{path} holds a path that leads outside it. Export or zip the agent again.")
            names = [name for name, e in entries.items() if not e.is_dir() and not any(map(_hidden, name.split("/")))]
            # People often zip the agent's folder rather than its contents.
            agents = [dirname(name) for name in names if basename(name).lower() in AGENT_FILES]
            root = f"{min(agents, key=len, default='')}/".lstrip("/")
            self._files: dict[str, bytes] = {}
            for name in names:
                if name.startswith(root):
                    _check_size(name, entries[name].file_size)
                    self._files[name.removeprefix(root)] = archive.read(entries[name])
        self._children: dict[str, set[str]] = defaultdict(set)
        for name in self._files:
            parts = name.split("/")
            for depth in range(len(parts)):
                self._children["/".join(parts[:depth])].add(
                    "/".join(parts[: depth + 1]) + "/" * (depth + 1 < len(parts))
                )

    def children(self, folder: str) -> list[str]:
        return sorted(self._children.get(folder and normpath(folder), ()))

    def read(self, path: str) -> bytes:
        if (content := self._files.get(normpath(path))) is None:
            raise Unusable(f"{path} is not in the agent's zip.")
        return content


def _check_size(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Unusable(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB.")


def open_agent(path: Path) -> AgentFiles:
    if path.is_dir():
        return Folder(path)
    if not path.exists():
        raise SetupError(f"There is no agent at {path}. Name its folder or zip, or run `agent-runtime init`.")
    if path.name.lower() in AGENT_FILES:
        return Folder(path.parent)
    if not zipfile.is_zipfile(path):
        raise SetupError(
            f"{path} is neither a folder nor a whole zip. If it is Dialogflow's binary (raw bytes) export, "
            "export the agent again and choose the JSON package as its data format."
        )
    try:
        return Zip(path)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, Unusable) as error:
        raise SetupError(f"{path} cannot be unpacked: {error}") from None
