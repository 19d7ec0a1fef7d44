"""A tool's documents, and where their index is kept.

An index is named by a hash of all that it was made from, so one that is out of date is never found. It is looked for
in the user's cache, then in the agent's `.search-index`, and is built only if it is in neither.
"""

import hashlib
import logging
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from posixpath import basename, dirname, join

import orjson
import tantivy

from agent_runtime.definition.files import MAX_FILE_BYTES, Folder
from agent_runtime.definition.problems import Problem, Report, Unusable
from agent_runtime.prompts import lexical
from agent_runtime.toolbox import Services

from .documents import read_passages
from .formats import READERS, suffix
from .index import Index, write_index

SAVED = ".search-index"
_PROBLEMS_FILE = "problems.json"
_ENGINE: str = tantivy.__version__  # type: ignore[attr-defined]
_PAGE_ASSETS = frozenset({".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".ico", ".css", ".js", ".db", ".ini"})
log = logging.getLogger(__name__)


class Library:
    def __init__(self, services: Services, root: str, language: str) -> None:
        """`root` is a file, or a folder with a slash at its end."""
        self._files, self._settings = services.agent.overlay_files, services.settings
        self._root, self._folder, self._language = root, dirname(root), language
        beside_zip = self._settings.agent_path.resolve().parent
        self._home = self._files.root if isinstance(self._files, Folder) else beside_zip
        self._shelf = _digest([root.encode(), language.encode()])[:12]
        self._report = Report()
        self._paths = list(self._walk(root))

    def open(self) -> Index:
        folder = self._cached()
        try:
            return self._open(folder)
        except (OSError, ValueError) as error:
            log.warning("The index of %s is damaged, so it is built again: %s", self._root, error)
            shutil.rmtree(folder)
            return self._open(self._build(folder.parent))

    def _open(self, folder: Path) -> Index:
        for problem in self._problems_of(folder):
            log.warning("%s: %s", problem.file, problem.message)
        return Index(folder, self._language)

    def problems(self) -> list[Problem]:
        problems = self._problems_of(folder := self._cached())
        if (shelf := self._home / SAVED / self._shelf).is_dir() and not (shelf / folder.name).is_dir():
            problems.append(
                Problem("warning", self._root, "The saved index is out of date. Run `agent-runtime index`.")
            )
        return problems

    def save(self) -> Path:
        """Put the index where it is deployed with the agent."""
        folder = self._cached()
        if not (saved := self._home / SAVED / self._shelf / folder.name).is_dir():
            with _replacing(saved) as draft:
                _copy(folder, draft)
        return saved

    def _problems_of(self, index: Path) -> list[Problem]:
        stored = orjson.loads((index / _PROBLEMS_FILE).read_bytes())
        return [*self._report.problems, *(Problem(**problem) for problem in stored)]

    def _walk(self, path: str, above: tuple[Path, ...] = ()) -> Iterator[str]:
        if (shown := path.encode(errors="replace").decode()) != path:
            self._report.about(shown).error("Its name is not UTF-8. Rename it.")
        elif path.endswith("/"):
            with self._report.about(path).catching():
                if (real := (self._home / path).resolve()) in above:
                    raise Unusable("It is a link to a folder that holds it. Remove it.")
                for child in self._files.children(path[:-1]):
                    # Office keeps `~$name` beside a file that is open.
                    if not basename(child.rstrip("/")).startswith((".", "~$")):
                        yield from self._walk(child, (*above, real))
        elif suffix(path) in READERS:
            yield path
        elif suffix(path) not in _PAGE_ASSETS:
            self._report.about(path).warn("It is not searched. Save it as Markdown, text, HTML, PDF, CSV or JSONL.")

    def _contents(self) -> Iterator[tuple[str, bytes]]:
        for path in self._paths:
            try:
                yield path.removeprefix(f"{self._folder}/"), self._read(path)
            except Unusable as error:
                self._report.about(path).error(str(error))

    def _read(self, path: str) -> bytes:
        # `Folder.read` resolves every path, which is most of the time that thousands of files take.
        # The walk has checked their folders, so only a link needs that.
        if isinstance(self._files, Folder):
            with suppress(OSError):
                status = os.lstat(file := f"{self._files.root}/{path}")
                if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
                    with open(file, "rb", buffering=0) as opened:  # noqa: PTH123 - a Path costs as much as the read
                        return opened.read()
        return self._files.read(path)

    def _fingerprint(self, contents: Iterable[tuple[str, bytes]]) -> str:
        # The code is part of it, since a new release may read or index the same files differently.
        code = [*sorted(Path(__file__).parent.glob("*.py")), Path(lexical.__file__)]
        source = [file.read_bytes().replace(b"\r", b"") for file in code]
        documents = _digest(part for path, content in contents for part in (os.fsencode(path), content))
        return _digest([_ENGINE.encode(), *source, documents.encode()])

    def _cached(self) -> Path:
        """A folder that holds the index. It is always a copy, as tantivy writes a lock file even to read."""
        if not self._paths:
            raise Unusable(f"{self._root} holds no Markdown, text, HTML, PDF, CSV or JSONL file.")
        shelf = _cache() / _digest([os.fsencode(self._home), self._shelf.encode()])
        if (folder := shelf / self._fingerprint(self._contents())).is_dir():
            return folder
        saved = f"{SAVED}/{self._shelf}/{folder.name}"
        if (self._home / saved).is_dir():
            with _replacing(folder) as draft:
                _copy(self._home / saved, draft)
        elif zipped := self._files.children(saved):
            with _replacing(folder) as draft:
                for path in zipped:
                    (draft / basename(path)).write_bytes(self._files.read(path))
        else:
            folder = self._build(shelf)
        return folder

    def _build(self, shelf: Path) -> Path:
        if self._settings.on_cloud_run:
            log.warning("Each instance is indexing %s. Run `agent-runtime index` before deploying.", self._root)
        # Named by the very bytes that are indexed, in case a file has changed since it was first read.
        contents = dict(self._contents())
        folder, report = shelf / self._fingerprint(contents.items()), Report()
        with _replacing(folder) as draft:
            write_index(draft, read_passages(contents, report), self._language)
            problems = [asdict(replace(found, file=join(self._folder, found.file))) for found in report.problems]
            (draft / _PROBLEMS_FILE).write_bytes(orjson.dumps(problems))
        return folder


def _digest(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8))
        digest.update(part)
    return digest.hexdigest()[:32]


def _cache() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "agent-runtime", "search").expanduser()
    with suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
    return cache if os.access(cache, os.W_OK) else Path(tempfile.mkdtemp(prefix="agent-runtime-"))


def _copy(index: Path, to: Path) -> None:
    # Not `copytree`, which would carry over a read-only folder's permissions.
    for file in index.glob("[!.]*"):
        shutil.copyfile(file, to / file.name)


@contextmanager
def _replacing(folder: Path) -> Iterator[Path]:
    """A draft that becomes `folder` whole or not at all, and then replaces the older indexes beside it."""
    draft = folder.with_name(f".{os.urandom(8).hex()}")
    draft.mkdir(parents=True)
    try:
        yield draft
        try:
            draft.rename(folder)
        except OSError:
            # Another process may have finished first.
            if not folder.is_dir():
                raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    for older in folder.parent.glob("[!.]*"):
        if older != folder:
            shutil.rmtree(older, ignore_errors=True)
