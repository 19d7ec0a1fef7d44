"""Writes an agent's files: whole or not at all, and never over a change that someone else has made."""

import hashlib
import os
import secrets
import shutil
from pathlib import Path

from ..definition.agent import Agent
from ..definition.files import Folder
from ..errors import Aborted, FailedPrecondition, InvalidArgument

MAX_NAME_BYTES = 200


def version_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_stem(name: str) -> str:
    """A display name as a file's name, escaped as exports do it. Letters of any script stay readable."""
    stem = "".join(map(_escaped, name.strip()))
    if not stem:
        raise InvalidArgument("Give it a name.")
    if len(stem.encode()) > MAX_NAME_BYTES:
        raise InvalidArgument("That name is too long for a file. Shorten it.")
    return stem


def _escaped(char: str) -> str:
    if char.isalnum() or char in " _-" or (char.isprintable() and not char.isascii()):
        return char
    return "".join(f"%{byte:02x}" for byte in char.encode(errors="replace"))


def suffix_beside(file: str) -> str:
    """New files are JSON in an export, so that Dialogflow can still read it, and YAML among hand-written ones."""
    return ".json" if file.lower().endswith(".json") else ".yaml"


def write(agent: Agent, file: str, content: bytes, version: str | None = None) -> None:
    """Replace the file if it is still at `version`. Without one, the file must be new."""
    path = _path(agent, file)
    scratch = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch.open("xb") as opened:
            opened.write(content)
            opened.flush()
            os.fsync(opened.fileno())
        if version is None:
            path.hardlink_to(scratch)
        else:
            read_unchanged(agent, file, version)
            shutil.copymode(path, scratch)
            scratch.replace(path)
    except FileExistsError:
        raise Aborted(f"{file} already exists, so nothing was written. Choose another name.") from None
    except OSError as error:
        raise FailedPrecondition(f"{file} cannot be written: {error.strerror}.") from None
    finally:
        if scratch.exists():
            scratch.unlink()


def delete(agent: Agent, file: str, version: str) -> None:
    read_unchanged(agent, file, version)
    try:
        _path(agent, file).unlink()
    except OSError as error:
        raise FailedPrecondition(f"{file} cannot be deleted: {error.strerror}.") from None


def read_unchanged(agent: Agent, file: str, version: str) -> bytes:
    path = _path(agent, file)
    if not path.is_file() or version_of(content := path.read_bytes()) != version:
        raise Aborted(f"{file} has changed since you opened it, so it was left alone. Open it again, or save a copy.")
    return content


def _path(agent: Agent, file: str) -> Path:
    if not isinstance(agent.files, Folder):
        raise FailedPrecondition("This agent is a zip, which is never changed. Unzip it, and use the folder.")
    path = (agent.files.root / file).resolve()
    if not path.is_relative_to(agent.files.root):
        raise InvalidArgument(f"{file} leads outside the agent.")
    return path
