"""Zips the runtime and an agent for Terraform's `external` data source. It needs only the standard library."""

from __future__ import annotations

import hashlib
import io
import json
import sys
import zipfile
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SEARCH_INDEX = ".search-index"
AGENT_FILES = ("agent.json", "agent.yaml", "agent.yml")
# Only the command line uses these.
LOCAL_PARTS = tuple(f"agent_runtime/{part}/" for part in ("authoring", "cli", "console", "sample"))
# Not every dotted name, since a playbook may be called ".NET help".
LITTER = ("._*", ".DS_Store", ".agent-runtime", ".env*", ".git", ".terraform*", ".venv*", "__MACOSX", "__pycache__")
# The build would compile an agent's Python files, and Terraform's own files may hold secrets.
NOT_AGENT = ("*.py", "*.tf", "*.tfvars", "*.tfvars.json", "*.tfstate", "*.tfstate.*", "tfplan", "*.tfplan")


def files_in(path: Path, base: Path, skipped: tuple[str, ...]) -> Iterator[Path]:
    if any(fnmatch(path.name, pattern) for pattern in skipped):
        return
    target = path.resolve()
    if not target.is_relative_to(base):
        sys.exit(f"{path} leads outside {base}. Move what it names into that folder.")
    if path.is_symlink() and path.parent.resolve().is_relative_to(target):
        sys.exit(f"{path} is a link to a folder that holds it. Remove it.")
    if path.is_dir():
        for child in path.iterdir():
            yield from files_in(child, base, skipped)
    elif path.is_file():
        yield path


def entries(folder: str, base: Path, paths: list[Path], skipped: tuple[str, ...]) -> dict[str, Path]:
    """The files at or below `paths`, by their names in the archive, where `base` becomes `folder`."""
    found = (file for path in paths for file in files_in(path, base, skipped))
    return {(folder / file.relative_to(base)).as_posix(): file for file in found}


def runtime_entries() -> dict[str, Path]:
    parts = [ROOT / part for part in ("main.py", "requirements.txt", "agent_runtime", "tools")]
    if missing := [part for part in parts if not part.exists()]:
        sys.exit(f"{missing[0]} is missing. The module needs the whole checkout: end its source with //terraform.")
    return {name: file for name, file in entries("", ROOT, parts, LITTER).items() if not name.startswith(LOCAL_PARTS)}


def agent_entries(agent: Path) -> tuple[dict[str, Path], str]:
    """The agent's files, and its AGENT_PATH."""
    if agent.is_file() and zipfile.is_zipfile(agent):
        return entries("agent", agent.parent, [agent, agent.parent / SEARCH_INDEX], ()), f"agent/{agent.name}"
    if not agent.is_dir() or not any(path.name.lower() in AGENT_FILES for path in agent.iterdir()):
        sys.exit(f"There is no agent at {agent}. Set agent_path to an export's zip, or to a folder with agent.json.")
    visible = [path for path in agent.iterdir() if path.name == SEARCH_INDEX or not path.name.startswith(".")]
    return entries("agent", agent, visible, LITTER + NOT_AGENT), "agent"


def overlay_entries(overlay: Path, documents: list[str]) -> tuple[dict[str, Path], str]:
    """The overlay with the files that it names, and its AGENT_OVERLAY."""
    named = [overlay, *((overlay.parent / path).resolve() for path in documents)]
    if missing := [path for path in named if not path.exists()]:
        sys.exit(f"{missing[0]} does not exist. Correct overlay_path, or the overlay's `documents`.")
    found = entries("overlay", overlay.parent, [*named, overlay.parent / SEARCH_INDEX], LITTER + NOT_AGENT)
    return found, f"overlay/{overlay.name}"


def write_archive(files: dict[str, Path], folder: Path) -> Path:
    """The same files give the same bytes, whenever and wherever they were checked out."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, files[name].read_bytes(), zipfile.ZIP_DEFLATED)
    path = folder / f"{hashlib.sha256(content.getvalue()).hexdigest()}.zip"
    folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.getvalue())
    return path


def main() -> None:
    query = json.load(sys.stdin)
    files, agent = agent_entries(Path(query["agent"]).expanduser().resolve())
    overlay = ""
    if query["overlay"]:
        more, overlay = overlay_entries(Path(query["overlay"]).expanduser().resolve(), json.loads(query["documents"]))
        files |= more
    archive = write_archive(files | runtime_entries(), Path(query["folder"]))
    json.dump({"archive": archive.as_posix(), "agent": agent, "overlay": overlay}, sys.stdout)


if __name__ == "__main__":
    main()
