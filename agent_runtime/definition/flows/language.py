"""Intents, entity types and generators: the parts of an agent that have a file for each language."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from posixpath import basename, splitext
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, TypeAdapter
from typing_extensions import TypedDict

from ...ports import JsonObject, ModelSettings
from ..files import AgentFiles
from ..names import Source
from ..problems import Report, Unusable
from ..shapes import LlmModelSettings, Shape, Text, proto_enum

T = TypeVar("T")
_Kind = Literal["MAP", "LIST", "REGEXP"]
NORMAL_PRIORITY = 500_000
_REFERENCE = re.compile(r"(?<!\w)@(\w[\w.-]*)(?::([\w-]+))?")


@dataclass(frozen=True, slots=True)
class Slot:
    """A parameter that the user's words can fill."""

    name: str
    entity_type: str
    is_list: bool = False


@dataclass(frozen=True, slots=True)
class Phrase:
    text: str
    # Each marked part: its parameter's name, and its words.
    marked: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, slots=True)
class Intent:
    id: str
    name: str
    description: str
    slots: tuple[Slot, ...]
    # By language, as in the classes below. A resource's own file speaks for the language "".
    phrases: Mapping[str, list[Phrase]]
    priority: int
    # Its phrases are to match nothing.
    negative: bool
    dtmf_pattern: str


@dataclass(frozen=True, slots=True)
class EntityType:
    id: str
    name: str
    file: str
    kind: _Kind | None
    # Whether a value that is not listed is taken too.
    expands: bool
    # Each value, with its synonyms.
    entities: Mapping[str, list[tuple[str, list[str]]]]
    excluded: Mapping[str, list[str]]

    def references_in(self, value: str) -> list[tuple[str, str]]:
        """The entity types that a composite value such as `@size:size pizza` names, each with its alias or ""."""
        return [] if self.kind in ("MAP", "REGEXP") else _REFERENCE.findall(value)


@dataclass(frozen=True, slots=True)
class Generator:
    id: str
    name: str
    prompts: Mapping[str, list[str]]
    settings: ModelSettings = field(default_factory=ModelSettings)


def in_language(by_language: Mapping[str, list[T]], language: str, default: str) -> list[T]:
    """A locale falls back on its language, and that on the agent's default."""
    for code in (language, language.partition("-")[0], default):
        if found := by_language.get(code):
            return [*by_language.get("", ()), *found]
    return by_language.get("", [])


def _entries(source: Source, files: AgentFiles, folder: str, key: str) -> Iterator[tuple[str, Any]]:
    """The list `key` of the resource's own file, and of each language's file in `folder`."""
    if source.fault:
        raise Unusable(source.fault)
    yield "", source.document.get(key) or []
    for file in files.documents(files.subfolder(source.folder, folder)):
        try:
            yield splitext(basename(file))[0].lower(), files.document(file).get(key) or []
        except Unusable as error:
            raise Unusable(f"{file}: {error}") from None


# Plain dictionaries, as an agent may have tens of thousands of phrases.
_Part = TypedDict("_Part", {"text": Text, "parameterId": str}, total=False)  # noqa: UP013


class _Phrase(TypedDict, total=False):
    parts: list[_Part]


class _Entity(TypedDict, total=False):
    value: Text
    synonyms: list[Text]


def _in_parts(given: Any) -> Any:
    """By hand, a phrase is a line of text, or its one part."""
    if not isinstance(given, dict):
        return {"parts": [{"text": given}]}
    return given if "parts" in given else {"parts": [given]}


_PHRASES = TypeAdapter(list[Annotated[_Phrase, BeforeValidator(_in_parts)]])
_ENTITIES = TypeAdapter(
    list[Annotated[_Entity, BeforeValidator(lambda it: it if isinstance(it, dict) else {"value": it})]]
)


class _IntentParameter(Shape):
    id: Text
    entity_type: Text = "@sys.any"
    is_list: bool = False


class _Intent(Shape):
    description: Text = ""
    parameters: list[_IntentParameter] = Field(default_factory=list)
    priority: int = 0
    is_fallback: bool = False
    dtmf_pattern: Text = ""


def read_intent(source: Source, files: AgentFiles) -> Intent:
    given = _Intent.model_validate(source.document)
    phrases = {
        language: [_phrase(phrase.get("parts", [])) for phrase in _PHRASES.validate_python(entries)]
        for language, entries in _entries(source, files, "trainingPhrases", "trainingPhrases")
    }
    slots = tuple(Slot(slot.id, slot.entity_type, slot.is_list) for slot in given.parameters)
    priority = given.priority or NORMAL_PRIORITY
    return Intent(
        source.id, source.name, given.description, slots, phrases, priority, given.is_fallback, given.dtmf_pattern
    )


def _phrase(parts: list[_Part]) -> Phrase:
    marked = tuple((part["parameterId"], part.get("text", "")) for part in parts if part.get("parameterId"))
    return Phrase("".join(part.get("text", "") for part in parts), marked)


class _EntityType(Shape):
    kind: Annotated[_Kind | None, proto_enum("KIND_", "MAP", "LIST", "REGEXP")] = None
    auto_expansion_mode: Annotated[str | None, proto_enum("AUTO_EXPANSION_MODE_", "DEFAULT")] = None


def read_entity_type(source: Source, files: AgentFiles) -> EntityType:
    given = _EntityType.model_validate(source.document)
    entities = {
        language: [
            (entity.get("value", ""), entity.get("synonyms", [])) for entity in _ENTITIES.validate_python(listed)
        ]
        for language, listed in _entries(source, files, "entities", "entities")
    }
    excluded = {
        language: [phrase.get("value", "") for phrase in _ENTITIES.validate_python(listed)]
        for language, listed in _entries(source, files, "excludedPhrases", "excludedPhrases")
    }
    expands = given.auto_expansion_mode == "DEFAULT"
    return EntityType(source.id, source.name, source.file, given.kind, expands, entities, excluded)


class _PromptText(Shape):
    text: Text = ""


class _ModelParameter(Shape):
    temperature: float | None = None
    max_decode_steps: int | None = None


class _Generator(Shape):
    prompt_text: Annotated[
        _PromptText | None, BeforeValidator(lambda it: it if isinstance(it, dict) else {"text": it})
    ] = None
    llm_model_settings: LlmModelSettings | None = None
    model_parameter: _ModelParameter = Field(default_factory=_ModelParameter)


def read_generator(source: Source, files: AgentFiles) -> Generator:
    given = _Generator.model_validate(source.document)
    prompts = {
        language: [prompt.text for prompt in TypeAdapter(list[_PromptText]).validate_python(entries)]
        for language, entries in _entries(source, files, "phrases", "promptTexts")
    }
    if given.prompt_text:
        prompts[""] = [given.prompt_text.text]
    if not any(prompts.values()):
        raise Unusable("The generator has no prompt. Give it a promptText.")
    own = ModelSettings(None, given.model_parameter.temperature, None, given.model_parameter.max_decode_steps or None)
    return Generator(
        source.id, source.name, prompts, own.over((given.llm_model_settings or LlmModelSettings()).settings())
    )


class _PromptTemplate(Shape):
    display_name: Text = ""
    prompt_text: Text = ""


class _FallbackSettings(Shape):
    selected_prompt: Text = ""
    prompt_templates: list[_PromptTemplate] = Field(default_factory=list)


_FALLBACK_PROMPT = """\
You are a friendly virtual agent. Your work: $flow-description
At this point you can help with: $route-descriptions
The conversation so far:
$conversation
The user then said something that you cannot act on: $last-user-utterance
Write your short reply. Promise nothing, invent no facts, and lead back to what you can help with."""


def read_fallback(files: AgentFiles, report: Report) -> Generator:
    """Generative fallback is a generator whose prompt is chosen in the generative settings."""
    prompts = {"": [_FALLBACK_PROMPT]}
    for file in files.documents(files.subfolder("", "generativeSettings")):
        with report.about(file, in_use=report.in_use).catching():
            document: JsonObject = files.document(file).get("fallbackSettings") or {}
            given = _FallbackSettings.model_validate(document)
            prompts[splitext(basename(file))[0].lower()] = [
                template.prompt_text
                for template in given.prompt_templates
                if template.display_name == given.selected_prompt and template.prompt_text
            ]
    return Generator("", "", prompts)
