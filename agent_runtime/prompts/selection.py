"""Chooses which of a playbook's examples go in its prompt."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Self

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
        self._pool, self._sizes, self._languages = _Pool(examples, languages), sizes, languages
        self._always = sum(example.strategy == "STATIC" for example in examples)
        self._offer(list(range(len(examples))))

    def withholding(self, file: str) -> Self:
        """One that never chooses the example in this file, and shares this one's index."""
        other = copy(self)
        other._offer([at for at in self.everything if self._pool.examples[at].file != file])
        return other

    def prepare(self) -> None:
        """Do now what the first choice would wait for."""
        self.choose(self.rank([]), self._languages[0], 0, 0)

    def all_fit(self, room: int, dynamic_room: int) -> bool:
        return not self.everything or self._dynamic_tokens <= min(dynamic_room, room - self.always_tokens)

    def choose(self, ranking: Sequence[int], language: str, room: int, dynamic_room: int) -> list[int]:
        """In the order of their files, so that the same choice is the same bytes. `ranking` may be partial."""
        order = list(dict.fromkeys(chain(filter(self._offered.__contains__, ranking), self.everything)))
        if self._languages[1:]:
            spoken = self._pool.spoken
            order.sort(key=lambda at: spoken[at] != language)
        always = list(self._fitting((at for at in order if at < self._always), room))
        room = min(dynamic_room, room - self.always_tokens)
        return sorted([*always, *self._fitting((at for at in order if at >= self._always), room)])

    def rank(self, history: Sequence[Message]) -> list[int]:
        return self._pool.index.rank(recent_lines(history))

    @property
    def is_indexed(self) -> bool:
        return "index" in vars(self._pool)

    @property
    def texts(self) -> tuple[str, ...]:
        """What each example is ranked by."""
        return self._pool.texts

    def _offer(self, positions: list[int]) -> None:
        self.everything, self._offered = positions, set(positions)
        self.always_tokens = sum(self._sizes[at] for at in positions if at < self._always)
        self._dynamic_tokens = sum(self._sizes[at] for at in positions if at >= self._always)

    def _fitting(self, order: Iterable[int], room: int) -> Iterator[int]:
        for at in order:
            if self._sizes[at] <= room:
                room -= self._sizes[at]
                yield at


class _Pool:
    """What is slow to work out about the examples, and is needed only if they do not all fit."""

    def __init__(self, examples: Sequence[Example], languages: tuple[str, ...]) -> None:
        self.examples, self._languages = examples, languages

    @cached_property
    def texts(self) -> tuple[str, ...]:
        return tuple(map(_searchable, self.examples))

    @cached_property
    def index(self) -> "LexicalIndex":
        from .lexical import LexicalIndex

        return LexicalIndex(self.texts)

    @cached_property
    def spoken(self) -> list[str]:
        return [language_of(example, self._languages) for example in self.examples]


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
