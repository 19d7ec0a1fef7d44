"""Chooses which of a playbook's examples go in its prompt."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from ..definition.actions import AgentUtterance, EventRaised, UserUtterance
from ..definition.examples import Example
from ..definition.languages import language_of
from ..ports import Json, Message

if TYPE_CHECKING:
    from .lexical import LexicalIndex

# The newest line first. An earlier one counts for less, but "yes" means nothing without it.
_LINE_WEIGHTS = (1.0, 0.4, 0.4, 0.2)
_LINE_CHARACTERS = 400


def recent_lines(history: Sequence[Message]) -> list[tuple[str, float]]:
    said = (message.text[:_LINE_CHARACTERS] for message in reversed(history) if message.text)
    return list(zip(said, _LINE_WEIGHTS, strict=False))


class Selector:
    """Examples are known by their positions. Those that are always given come first."""

    def __init__(self, examples: Sequence[Example], sizes: Sequence[int], languages: tuple[str, ...]) -> None:
        self._examples, self._sizes, self._languages = examples, sizes, languages
        self._always = sum(example.strategy == "STATIC" for example in examples)
        self.everything = list(range(len(examples)))
        self.always_tokens, self._dynamic_tokens = sum(sizes[: self._always]), sum(sizes[self._always :])

    def all_fit(self, room: int, dynamic_room: int) -> bool:
        return not self._examples or self._dynamic_tokens <= min(dynamic_room, room - self.always_tokens)

    def choose(self, ranking: Sequence[int], language: str, room: int, dynamic_room: int) -> list[int]:
        """In the order of their files, so that the same choice is the same bytes. `ranking` may be partial."""
        order = list(dict.fromkeys(chain(ranking, self.everything)))
        if self._languages[1:]:
            spoken = self._spoken
            order.sort(key=lambda at: spoken[at] != language)
        always = list(self._fitting((at for at in order if at < self._always), room))
        room = min(dynamic_room, room - self.always_tokens)
        return sorted([*always, *self._fitting((at for at in order if at >= self._always), room)])

    def rank(self, history: Sequence[Message]) -> list[int]:
        return self._index.rank(recent_lines(history))

    @cached_property
    def texts(self) -> tuple[str, ...]:
        """What each example is ranked by."""
        return tuple(map(_searchable, self._examples))

    @cached_property
    def _index(self) -> "LexicalIndex":
        from .lexical import LexicalIndex

        return LexicalIndex(self.texts)

    @cached_property
    def _spoken(self) -> list[str]:
        return [language_of(example, self._languages) for example in self._examples]

    def _fitting(self, order: Iterable[int], room: int) -> Iterator[int]:
        for at in order:
            if self._sizes[at] <= room:
                room -= self._sizes[at]
                yield at


def _searchable(example: Example) -> str:
    parts = [example.name, example.description, example.input_summary, *_strings(example.inputs)]
    for action in example.actions:
        match action:
            case UserUtterance(text) | AgentUtterance(text) | EventRaised(text):
                parts.append(text)
    return "\n".join(filter(None, parts))


def _strings(value: Json) -> list[str]:
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in _strings(item)]
    return [value] if isinstance(value, str) else []
