"""Turns words, or a model's answer, into the value of a parameter."""

import re
import unicodedata
from functools import cached_property
from itertools import chain
from typing import Any

from ...definition.flows.design import FlowDesign, system_entity
from ...definition.flows.language import in_language
from ...definition.flows.text import as_text
from ...ports import Json, JsonObject
from ..expressions import BadExpression
from ..expressions.values import as_pattern
from .system_entities import system_entity_named

MAX_LISTED_VALUES = 100
MAX_NESTING = 3
_PUNCTUATION = re.compile(r"[.,!?;:…。、]+(?=\s|$)|[¿¡\"“”'’]")


def folded(text: str) -> str:
    """The same for phrases that differ only in letter case, spacing and punctuation."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(_PUNCTUATION.sub("", text).split()) or text.strip()


class Entity:
    """One entity type in one language. An agent can add its own values and exclusions to a system entity."""

    def __init__(self, reference: str, design: FlowDesign, language: str, default: str, depth: int = 0) -> None:
        if fault := design.entity_type_fault(reference):
            raise BadExpression(fault)
        own, system = design.entity_type(reference), system_entity(reference)
        self.takes_anything = system == "any"
        self._system = system_entity_named(system) if system else None
        self._name, self._expands = (own.name, own.expands) if own else ("", False)
        self._excluded = set(map(folded, in_language(own.excluded, language, default))) if own else set()
        entries = in_language(own.entities, language, default) if own else []
        self._patterns = [_compiled(value) for value, _ in entries] if own and own.kind == "REGEXP" else []
        composed = {value: named for value, _ in entries if own and (named := own.references_in(value))}
        self._entries = [] if self._patterns else [entry for entry in entries if entry[0] not in composed]
        self._values = {folded(words): value for value, others in self._entries[::-1] for words in (value, *others)}
        # A composite entity's members by their aliases, and the entity types that it takes whole.
        self._members: dict[str, Entity] = {}
        self._alternatives: list[Entity] = []
        for name, alias in dict.fromkeys(chain(*composed.values())) if depth < MAX_NESTING else ():
            part = Entity(name, design, language, default, depth + 1)
            if alias:
                self._members[alias] = part
            elif f"@{name}" in composed:
                self._alternatives.append(part)
            else:
                self._expands = True

    @cached_property
    def schema(self) -> JsonObject:
        if self._system:
            return self._system.schema
        if self._members:
            return {"type": "object", "properties": {alias: part.schema for alias, part in self._members.items()}}
        if self._expands or self._alternatives or not 0 < len(self._entries) <= MAX_LISTED_VALUES:
            return {"type": "string"}
        return {"type": "string", "enum": list(dict.fromkeys(value for value, _ in self._entries))}

    @cached_property
    def description(self) -> str:
        if self._system:
            return self._system.description
        if self._patterns:
            patterns = "|".join(pattern.pattern for pattern in self._patterns[:MAX_LISTED_VALUES])
            return f"text that matches the regular expression {patterns}"
        if self._members:
            return "; ".join(f"{alias}: {part.description}" for alias, part in self._members.items())
        listed = [
            f"{value} ({', '.join(synonyms[:12])})" if synonyms and synonyms != [value] else value
            for value, synonyms in self._entries[:MAX_LISTED_VALUES]
        ]
        listed += (part.description for part in self._alternatives)
        return f"{self._name}, {'one of' if 'enum' in self.schema else 'such as'}: {'; '.join(listed)}"

    def exact(self, words: str) -> Json:
        """The value, if the words as a whole are a synonym or match a pattern."""
        if (key := folded(words)) in self._excluded:
            return None
        if key in self._values:
            return self._values[key]
        for text in dict.fromkeys((words.strip().rstrip(".!?"), words.strip())):
            if any(pattern.fullmatch(text) for pattern in self._patterns):
                return text
            if self._system and (value := self._system.exact(text)) is not None:
                return value
        return next((value for part in self._alternatives if (value := part.exact(words)) is not None), None)

    def marked(self, words: str) -> Json:
        """The value of words that a training phrase marks as this entity. None if only a model can say."""
        value = self.exact(words)
        is_name = self._system.is_name if self._system else self._expands
        return words.strip() if value is None and is_name else value

    def read(self, value: Json, words: str = "") -> Json:
        """A model's answer, or None if this entity type does not have it."""
        if value is None or folded(as_text(value)) in self._excluded or folded(words) in self._excluded:
            return None
        if self._system:
            return self._values.get(folded(as_text(value))) or self._system.read(value, words)
        if isinstance(value, dict):
            members = {alias: part.read(value.get(alias)) for alias, part in self._members.items()}
            return {alias: member for alias, member in members.items() if member is not None} or None
        found = (self.exact(words), self.marked(as_text(value)), *(part.read(value) for part in self._alternatives))
        return next((candidate for candidate in found if candidate not in (None, "")), None)


def _compiled(pattern: str) -> Any:
    try:
        return as_pattern(pattern)
    except ValueError as error:
        raise BadExpression(str(error)) from None
