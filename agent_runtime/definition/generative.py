"""The agent's generative settings, which an export holds once for each language."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from posixpath import basename, splitext
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError

from ..ports import JsonObject, ModelSettings
from .files import AgentFiles
from .problems import Report, Unusable, explain
from .shapes import LlmModelSettings, Shape, Text, proto_enum

_CATEGORIES = {
    "DANGEROUS_CONTENT": "HARM_CATEGORY_DANGEROUS_CONTENT",
    "HATE_SPEECH": "HARM_CATEGORY_HATE_SPEECH",
    "HARASSMENT": "HARM_CATEGORY_HARASSMENT",
    "SEXUALLY_EXPLICIT_CONTENT": "HARM_CATEGORY_SEXUALLY_EXPLICIT",
}
_THRESHOLDS = {
    "BLOCK_NONE": "BLOCK_NONE",
    "BLOCK_FEW": "BLOCK_ONLY_HIGH",
    "BLOCK_SOME": "BLOCK_MEDIUM_AND_ABOVE",
    "BLOCK_MOST": "BLOCK_LOW_AND_ABOVE",
}


class _Filter(Shape):
    category: Annotated[str | None, proto_enum("", *_CATEGORIES)] = None
    filter_level: Annotated[str | None, proto_enum("", *_THRESHOLDS)] = None


class _Filters(Shape):
    category_filters: list[_Filter] = Field(default_factory=list)


def _as_phrase(given: Any) -> Any:
    return given if isinstance(given, dict) else {"text": given}


class _Phrase(Shape):
    text: Text = ""


class _Safety(Shape):
    banned_phrases: list[Annotated[_Phrase, BeforeValidator(_as_phrase)]] = Field(default_factory=list)
    default_banned_phrase_match_strategy: Annotated[
        Literal["PARTIAL_MATCH", "WORD_MATCH"] | None, proto_enum("", "PARTIAL_MATCH", "WORD_MATCH")
    ] = None
    rai_settings: _Filters | None = None
    default_rai_settings: _Filters | None = None
    prompt_security_settings: JsonObject = Field(default_factory=dict)


class _Settings(Shape):
    llm_model_settings: LlmModelSettings | None = None
    generative_safety_settings: _Safety | None = None


@dataclass(frozen=True, slots=True)
class BannedPhrases:
    """One language's phrases, which neither the user nor the model may use."""

    phrases: tuple[str, ...]
    whole_words: bool

    def found_in(self, text: str) -> bool:
        text = _folded(text, self.whole_words)
        return any(phrase in text for phrase in self.phrases)


def _folded(text: str, whole_words: bool) -> str:
    text = unicodedata.normalize("NFKC", text).casefold()
    # Japanese and Chinese put no spaces between words, so each character counts as one.
    words = re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", text) if whole_words else text.split()
    return f" {' '.join(words)} " if whole_words else " ".join(words)


def read_model_settings(files: AgentFiles, report: Report) -> dict[str, ModelSettings]:
    by_language = {}
    for language, given, about_file in _read(files, report):
        safety = given.generative_safety_settings or _Safety()
        if safety.prompt_security_settings.get("enablePromptSecurity"):
            about_file.warn("Prompt security has no effect. Screen requests with Model Armor before they arrive.")
        settings = (given.llm_model_settings or LlmModelSettings()).settings()
        by_language[language] = replace(settings, safety=_thresholds(safety, about_file) or None)
    return by_language


def read_banned_phrases(files: AgentFiles, report: Report) -> dict[str, BannedPhrases]:
    """By language, as each file's name gives it."""
    by_language = {}
    for language, given, _ in _read(files, report):
        safety = given.generative_safety_settings or _Safety()
        whole_words = safety.default_banned_phrase_match_strategy == "WORD_MATCH"
        folded = (_folded(phrase.text, whole_words) for phrase in safety.banned_phrases)
        by_language[language] = BannedPhrases(tuple(filter(str.strip, folded)), whole_words)
    return by_language


def _read(files: AgentFiles, report: Report) -> Iterator[tuple[str, _Settings, Report]]:
    for file in files.documents(files.subfolder("", "generativeSettings")):
        about_file = report.about(file)
        try:
            given = _Settings.model_validate(files.document(file))
        except (Unusable, ValidationError) as error:
            about_file.error(explain(error))
        else:
            yield splitext(basename(file))[0].lower(), given, about_file


def _thresholds(safety: _Safety, report: Report) -> dict[str, str]:
    thresholds = {}
    for filters in filter(None, (safety.default_rai_settings, safety.rai_settings)):
        for given in filters.category_filters:
            if given.category in _CATEGORIES and given.filter_level in _THRESHOLDS:
                thresholds[_CATEGORIES[given.category]] = _THRESHOLDS[given.filter_level]
            elif given.filter_level:
                report.error(
                    f"The safety filter {given.category}: {given.filter_level} has no effect. "
                    f"Give one of {', '.join(_CATEGORIES)} one of {', '.join(_THRESHOLDS)}."
                )
    return thresholds
