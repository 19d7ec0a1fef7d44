"""The overlay: settings that are the runtime's own, kept apart so that a fresh export loses none."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ..errors import SetupError
from ..ports import Effect, JsonObject
from .files import AgentFiles, Folder
from .problems import Unusable, explain
from .shapes import Seconds, Shape, Text


class Strict(Shape):
    """For the overlay, where a misspelt key must not pass as a setting that does nothing."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    def __repr_args__(self) -> list[tuple[str, Any]]:
        """An overlay may hold a token."""
        return []


class ActionOverlay(Strict):
    effect: Annotated[Effect | None, BeforeValidator(lambda name: str(name).lower())] = None
    approval: bool = False


class ToolOverlay(Shape):
    """Keys that every kind of tool takes. Each kind reads the rest from `extra`."""

    timeout: Annotated[Seconds, Field(gt=0)] | None = None
    actions: dict[str, ActionOverlay] = Field(default_factory=dict)
    # `actions` was a list, which also leaves out every action that it does not name.
    only_listed_actions: bool = False

    __repr_args__ = Strict.__repr_args__

    @model_validator(mode="before")
    @classmethod
    def _read_actions(cls, given: Any) -> Any:
        if given is None:
            return {}
        if not isinstance(given, dict) or not isinstance(actions := given.get("actions"), list | dict):
            return given
        if isinstance(actions, dict):
            return {**given, "actions": {name: options or {} for name, options in actions.items()}}
        entries = (entry if isinstance(entry, dict) else {entry: None} for entry in actions)
        named = {name: options or {} for entry in entries for name, options in entry.items()}
        return {**given, "actions": named, "onlyListedActions": True}


class Overlay(Strict):
    tools: dict[str, ToolOverlay] = Field(default_factory=dict)
    webhooks: dict[str, ToolOverlay] = Field(default_factory=dict)
    secret_parameters: list[Text] = Field(default_factory=list)
    # The Vertex AI embedding model that ranks examples. Without one, they are ranked by their words.
    example_embeddings: Text = ""
    # Secret Manager version -> the environment variable that stands in for it wherever that is set.
    secrets: dict[str, str] = Field(default_factory=dict)
    # Replaces the agent's own.
    client_certificate_settings: JsonObject | None = None


def read_overlay(files: AgentFiles, path: Path | None) -> tuple[Overlay, str, AgentFiles]:
    """The overlay, its file's name, and the files that its relative paths lead to.

    A broken overlay stops the agent, since it may hold an approval or name a secret.
    """
    file = str(path or "runtime.yaml")
    try:
        document: JsonObject = {}
        if path is not None:
            files = Folder(path.parent)
            document = files.document(path.name, may_be_empty=True)
        elif found := files.find("", "runtime"):
            file, document = found, files.document(found, may_be_empty=True)
        return Overlay.model_validate(document), file, files
    except (Unusable, ValidationError) as error:
        raise SetupError(f"{file}: {explain(error)}") from None
