"""The parts of a fulfilment that flows and conditional actions share: presets, cases and messages."""

import random
from collections.abc import Iterator

from ..definition.actions import AgentUtterance
from ..definition.flows.fulfilments import Cases, Fulfilment
from ..definition.flows.messages import ResponseMessage, for_channel
from ..definition.flows.text import as_text
from ..definition.shapes import restore_integers
from ..ports import JsonObject
from .expressions import Scope, condition, holds, render, target
from .turn import Turn


def begin(fulfilment: Fulfilment, scope: Scope, default_language: str) -> list[JsonObject]:
    """Run the presets, and give the messages, not yet filled in. Cases are judged before any preset."""
    messages = [*fulfilment.messages, *(m for cases in fulfilment.conditional_cases for m in _chosen(cases, scope))]
    for preset in fulfilment.set_parameter_actions:
        scope.write(target(preset.parameter), restore_integers(render(preset.value, scope)))
    language = scope.turn.language
    written_in = {message.language_code.lower() for message in messages}
    code = next((code for code in (language, language.partition("-")[0]) if code in written_in), default_language)
    own = [message for message in messages if message.language_code.lower() in ("", code)]
    return for_channel(own, scope.turn.request.channel)


def _chosen(cases: Cases, scope: Scope) -> Iterator[ResponseMessage]:
    case = next((case for case in cases.cases if holds(condition(case.condition), scope)), None)
    for content in case.case_content if case else ():
        if content.message:
            yield content.message
        if content.additional_cases:
            yield from _chosen(content.additional_cases, scope)


def filled_in(message: JsonObject, scope: Scope) -> JsonObject:
    if "text" in message:
        variants = [variant for variant in message["text"]["text"] if variant] or [""]
        return {**message, "text": {"text": [as_text(render(random.choice(variants), scope))]}}  # noqa: S311
    kind, content = next(iter(message.items()))
    if kind in ("payload", "liveAgentHandoff", "conversationSuccess"):
        return {**message, kind: render(content, scope)}
    return {**message, kind: {key: as_text(render(text, scope)) for key, text in content.items()}}


def send(turn: Turn, message: JsonObject) -> str:
    """Add a message to the reply, and give its text. One whose text is empty is left out."""
    text = "\n".join(message["text"]["text"]) if "text" in message else ""
    if text.strip():
        turn.record(AgentUtterance(text))
    elif "text" in message:
        return ""
    turn.result.messages.append(message)
    return text
