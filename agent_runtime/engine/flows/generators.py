"""Generators and generative fallback: a prompt with placeholders, and the model's text for it."""

import re

from ...definition.flows.language import Generator, in_language
from ...definition.flows.text import as_text
from ...ports import Completion, JsonObject, Message, ModelSettings, Prompt
from .. import safety
from ..expressions import render
from .visit import USER, Visit

_INSTRUCTIONS = "Answer the prompt with the text that it asks for, and nothing else. The user's language code is {}."
_PLACEHOLDER = re.compile(r"\$\{(conversation)\b[^}]*\}|\$([A-Za-z_]\w*(?:-\w+)*)", re.ASCII)


def model_settings(visit: Visit, own: ModelSettings = ModelSettings()) -> ModelSettings:  # noqa: B008
    agents = safety.in_language(visit.agent.model_settings, visit.agent, visit.turn) or ModelSettings()
    return visit.turn.request.model_settings.over(own.over(agents))


def prompt_for(visit: Visit, generator: Generator, inputs: JsonObject) -> Prompt | None:
    """None if it would hold a banned phrase."""
    lines, routes = visit.frame.transcript, visit.page.intent_routes
    intents = (visit.design.intents.find(route.intent) for route in routes)
    described = (
        route.description or intent.description or intent.name
        for route, intent in zip(routes, intents, strict=True)
        if intent
    )
    values = {
        "conversation": "\n".join(lines[:-1] if lines and lines[-1].startswith(USER) else lines),
        "last-user-utterance": visit.last_line(USER),
        "flow-description": visit.flow.description,
        "route-descriptions": "; ".join(dict.fromkeys(described)),
        **{name.removeprefix("$"): as_text(render(value, visit)) for name, value in inputs.items()},
    }
    written = in_language(generator.prompts, visit.turn.language, visit.agent.languages[0])
    if not written:
        return None
    # One pass, so that nothing in a value is taken for a placeholder.
    text = _PLACEHOLDER.sub(lambda found: values.get(found[1] or found[2], found[0]), written[-1])
    if not text.strip() or safety.is_banned(text, visit.agent, visit.turn):
        return None
    instructions = _INSTRUCTIONS.format(visit.turn.language)
    return Prompt(instructions, [Message("user", text)], settings=model_settings(visit, generator.settings))


def generated(visit: Visit, completion: Completion) -> str | None:
    text = completion.message.text.strip()
    return None if completion.blocked or not text or safety.is_banned(text, visit.agent, visit.turn) else text
