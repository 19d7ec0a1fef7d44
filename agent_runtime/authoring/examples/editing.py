"""Opens, saves and deletes examples."""

import json
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from posixpath import dirname, splitext

from pydantic import ValidationError

from ...definition.actions import ConversationAction, Handover, ToolUse
from ...definition.agent import Agent
from ...definition.documents import parse_json, parse_yaml
from ...definition.examples import Example, read_example
from ...definition.names import Names
from ...definition.playbooks import Playbook
from ...definition.problems import Report, Unusable, explain
from ...errors import FailedPrecondition, InvalidArgument, NotFound
from ...ports import Json, JsonObject
from .. import saving
from ..workbench import Workbench, find
from .document import edited_action, edited_header, new_action, same
from .yaml_text import edited_yaml


@dataclass(frozen=True, slots=True)
class Draft:
    """An example in the editor. A new one has no `example.file` and no `version`."""

    playbook: str
    example: Example
    # Of the file, when it was opened.
    version: str | None = None
    # For each action, its position when the file was opened, or None if it is new. That keeps its comments with it.
    origins: Sequence[int | None] = ()

    def followed_by(self, actions: Sequence[ConversationAction]) -> "Draft":
        example = replace(self.example, actions=(*self.example.actions, *actions))
        return replace(self, example=example, origins=[*self.origins, *(None for _ in actions)])


def open_example(agent: Agent, playbook: str, file: str) -> Draft:
    owner = find(agent.playbooks, "playbook", playbook)
    _check_belongs(agent, owner, file)
    try:
        content = agent.files.read(file)
        example = _read(agent, _parse(file, content), file)
    except (Unusable, ValidationError) as error:
        raise FailedPrecondition(f"{file}: {explain(error)}") from None
    return Draft(owner.name, example, saving.version_of(content), list(range(len(example.actions))))


def delete_example(agent: Agent, playbook: str, file: str, version: str) -> None:
    _check_belongs(agent, find(agent.playbooks, "playbook", playbook), file)
    saving.delete(agent, file, version)


def save_example(bench: Workbench, draft: Draft) -> Draft:
    """Returns the example as it now stands in its file."""
    agent = bench.agent
    playbook = find(agent.playbooks, "playbook", draft.playbook)
    example = _without_secret_fields(bench.without_secrets(draft.example), agent)
    _check(example, playbook)
    if draft.version is None:
        _check_name_is_free(example.name, playbook)
        file = f"{examples_folder(agent, playbook)}/{saving.file_stem(example.name)}"
        file, old = file + saving.suffix_beside(playbook.file), b""
    else:
        _check_belongs(agent, playbook, file := draft.example.file)
        old = saving.read_unchanged(agent, file, draft.version)
        _check_name_is_free(example.name, playbook, file)
    try:
        content = _edited(agent, file, old, example, draft.origins if old else ())
    except (Unusable, ValidationError, UnicodeError) as error:
        raise FailedPrecondition(f"{file} cannot take this edit, so it was left alone. {explain(error)}") from None
    saving.write(agent, file, content, draft.version)
    return open_example(agent, playbook.name, file)


def _edited(agent: Agent, file: str, old: bytes, example: Example, origins: Sequence[int | None]) -> bytes:
    is_json = file.lower().endswith(".json")
    # In an export, everything has an id.
    document: JsonObject = _parse(file, old) if old else {"name": str(uuid.uuid4())} if is_json else {}
    before = _read(agent, document, file) if old else None
    items: list[Json] = document.get("actions") or []
    # The loader passes over empty entries, so its positions are not the file's.
    positions = [position for position, item in enumerate(items) if item]
    origins = origins or [None] * len(example.actions)
    if len(origins) != len(example.actions) or not set(origins) <= {None, *range(len(positions))}:
        raise InvalidArgument("origins: give one for each action, each a position in the saved example or null.")
    actions = [
        new_action(action, agent, short=not is_json)
        if before is None or origin is None
        else edited_action(items[positions[origin]], before.actions[origin], action, agent)
        for action, origin in zip(example.actions, origins, strict=True)
    ]
    edited = edited_header(document, before, example) | {"actions": actions}
    if old and same(edited, document):
        return old
    # With its byte order mark, if it has one.
    encoding = json.detect_encoding(old)
    old_text = old.decode(encoding)
    if is_json:
        text = json.dumps(edited, indent=2, ensure_ascii=False) + "\n"
    else:
        lines = re.sub(r"\r\n?", "\n", old_text).removesuffix("\n") + "\n"
        text = edited_yaml(lines, document, edited, [None if at is None else positions[at] for at in origins])
    content = (text.replace("\n", "\r\n") if "\r\n" in old_text else text).encode(encoding)
    if not same(_parse(file, content), edited):
        raise Unusable("Its layout would change what it says. Edit it by hand.")
    return content


def _parse(file: str, content: bytes) -> JsonObject:
    document = (parse_json(content) if file.lower().endswith(".json") else parse_yaml(content)) or {}
    if not isinstance(document, dict):
        raise Unusable("The file must hold one object, with its fields at the top level.")
    return document


def _read(agent: Agent, document: JsonObject, file: str) -> Example:
    return read_example(document, file, names_of(agent), Report())


def names_of(agent: Agent) -> Names:
    """Resolves references as the loader did."""
    return Names({"playbook": agent.playbooks, "tool": agent.tools, "flow": agent.flows})  # type: ignore[dict-item]


def examples_folder(agent: Agent, playbook: Playbook) -> str:
    resource = next((found for found in agent.files.resources("playbooks") if found.file == playbook.file), None)
    return agent.files.subfolder(resource.folder if resource else splitext(playbook.file)[0], "examples")


def _check_belongs(agent: Agent, playbook: Playbook, file: str) -> None:
    if dirname(file) != examples_folder(agent, playbook):
        raise NotFound(f"{file!r} is not an example of {playbook.name!r}.")


def _check_name_is_free(name: str, playbook: Playbook, own_file: str = "") -> None:
    """Namesakes that an export came with may stay so."""
    namesakes = [each.file for each in playbook.examples if each.is_called(name)]
    if namesakes and own_file not in namesakes:
        raise InvalidArgument(f"{playbook.name!r} already has an example called {name!r}. Choose another name.")


def _check(example: Example, playbook: Playbook) -> None:
    if not example.name.strip():
        raise InvalidArgument("Give the example a name.")
    for number, action in enumerate(example.actions, 1):
        if isinstance(action, Handover) and action.transition and number < len(example.actions):
            raise InvalidArgument(f"Action {number} leaves {playbook.name!r} for good, so it must be the last.")
        if isinstance(action, ToolUse | Handover) and not (action.tool if action.kind == "tool" else action.name):
            raise InvalidArgument(f"Action {number}: choose what it calls.")


def _without_secret_fields(example: Example, agent: Agent) -> Example:
    """A field with a secret parameter's name refers to the parameter, whatever value it was given."""

    def masked(value: Json, path: str = "") -> Json:
        for secret in agent.secret_paths:
            if path.lower().endswith(f".{secret}"):
                return f"$session.params.{path[-len(secret) :]}"
        if isinstance(value, dict):
            return {key: masked(item, f"{path}.{key}") for key, item in value.items()}
        return list(map(masked, value)) if isinstance(value, list) else value

    def masked_action(action: ConversationAction) -> ConversationAction:
        match action:
            case ToolUse():
                return replace(action, input=masked(action.input), output=masked(action.output))
            case Handover():
                return replace(action, inputs=masked(action.inputs), outputs=masked(action.outputs))
        return action

    actions = tuple(map(masked_action, example.actions))
    return replace(example, inputs=masked(example.inputs), outputs=masked(example.outputs), actions=actions)
