"""Banned phrases, and what is done when they or the model's safety filters stop an answer."""

from collections.abc import Mapping
from typing import TypeVar

from ..definition.agent import Agent
from ..definition.generative import BannedPhrases
from ..ports import Call, Message
from ..prompts.budget import exchange_starts
from ..prompts.shots import tool_response
from .turn import Turn

BLOCKED_REPLY = "Sorry, I can't help with that."
WITHHELD = "[Withheld by a safety filter.]"

T = TypeVar("T")


def in_language(by_language: Mapping[str, T], agent: Agent, turn: Turn) -> T | None:
    """A language without generative settings of its own has the default language's."""
    return by_language.get(turn.language, by_language.get(agent.languages[0]))


def banned_phrases(agent: Agent, turn: Turn) -> BannedPhrases | None:
    banned = in_language(agent.banned_phrases, agent, turn)
    return banned if banned and banned.phrases else None


def is_banned(text: str, agent: Agent, turn: Turn) -> bool:
    banned = banned_phrases(agent, turn)
    return banned is not None and banned.found_in(text)


def withhold_exchange(history: list[Message]) -> None:
    """Blank the exchange under way, or whatever set off the filter would block every later turn too.

    That each call was made, and whether it failed, is kept, so that the model does not make it again.
    """
    start = exchange_starts(history)[-1]
    history[start:] = [
        Message(
            message.role,
            "" if message.calls or message.results else WITHHELD,
            [Call(call.name, {}, call.id) for call in message.calls],
            [tool_response(WITHHELD, WITHHELD if "error" in result else None) for result in message.results],
        )
        for message in history[start:]
    ]
