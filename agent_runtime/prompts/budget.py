"""Sizes in tokens, and a history that keeps to its share."""

from collections.abc import Sequence

import orjson

from ..ports import Json, Message

# Counting bytes, not characters, keeps the estimate near for Hebrew and Japanese too.
_BYTES_PER_TOKEN = 4
_KEPT_EXCHANGES = 2
_SMALL_RESULT_TOKENS = 250
_LEFT_OUT = {"output": "[This old result was left out to save room.]"}


def tokens(value: Json) -> int:
    return len(orjson.dumps(value)) // _BYTES_PER_TOKEN + 1


def history_tokens(messages: Sequence[Message]) -> int:
    return tokens([(message.role, message.text, message.calls, message.results) for message in messages])


def exchange_starts(history: Sequence[Message]) -> list[int]:
    """An exchange runs from one user message to the next, so it never parts a call from its result."""
    return [position for position, message in enumerate(history) if message.role == "user"]


def shorten(history: list[Message], limit: int) -> int:
    """Fit the history in `limit` tokens, if its last two exchanges allow, and return its size.

    Large old results go before anything that was said.
    """
    if (size := history_tokens(history)) <= limit:
        return size
    # Well under the limit, so that the next turns keep their prefix and the model's cache holds.
    target, starts = limit * 3 // 4, exchange_starts(history)
    cuts = starts[1 : len(starts) - _KEPT_EXCHANGES + 1]
    for message in history[: cuts[-1] if cuts else 0]:
        if size > target and (before := tokens(message.results)) > _SMALL_RESULT_TOKENS:
            message.results = [_LEFT_OUT if tokens(old) > _SMALL_RESULT_TOKENS else old for old in message.results]
            size -= before - tokens(message.results)
    start = 0
    for cut in cuts:
        if size <= target:
            break
        size, start = size - history_tokens(history[start:cut]), cut
    del history[:start]
    return size
