"""Turns a playbook's frame into a question for the model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..definition.agent import Agent
from ..definition.playbooks import Playbook
from ..ports import ModelSettings
from ..prompts.context import context_text
from ..prompts.playbook import PlaybookPrompt
from ..prompts.selection import recent_lines
from ..prompts.shots import briefing, opening_text
from ..sessions.playbook_frame import Plan, PlaybookFrame
from .inputs import ToolAnswer
from .safety import banned_phrases, in_language
from .steps import AskModel, Rank
from .turn import Turn


def prepare(playbook: Playbook, prompt: PlaybookPrompt, agent: Agent) -> None:
    settings = playbook.model_settings.over(agent.model_settings.get(agent.languages[0], ModelSettings()))
    prompt.prepare(settings.input_tokens)


def ask(turn: Turn, frame: PlaybookFrame, playbook: Playbook, prompt: PlaybookPrompt, agent: Agent) -> AskModel | Rank:
    settings = playbook.model_settings.over(in_language(agent.model_settings, agent, turn) or ModelSettings())
    settings = turn.request.model_settings.over(settings)
    if frame.plan is None and (rank := _plan(turn, frame, prompt, agent, settings.input_tokens)):
        return rank
    plan = frame.plan
    assert plan is not None, "Planning either sets the plan or asks for a ranking."
    if plan.model and isinstance(turn.request.input, ToolAnswer) and not turn.request.model_settings.model:
        settings = replace(settings, model=plan.model)
    return AskModel(
        prompt.prompt(frame.history, plan.examples, plan.context, settings),
        prompt.names(plan.examples),
        # Text that must be checked cannot be streamed.
        spoken=banned_phrases(agent, turn) is None,
    )


def _plan(turn: Turn, frame: PlaybookFrame, prompt: PlaybookPrompt, agent: Agent, limit: int | None) -> Rank | None:
    values, told = prompt.session_mentions.values(turn.session), briefing(frame.summary, frame.inputs)
    language, selector = turn.request.language or turn.language, prompt.selector
    context = context_text(turn.now, language, told, values)
    room, dynamic_room = prompt.make_room(frame.history, context, limit)
    if told and frame.history[0].text == opening_text(frame.summary, frame.inputs):
        context = context_text(turn.now, language, "", values)

    def settle(examples: list[int]) -> None:
        frame.plan = Plan(context, examples, turn.request.model_settings.model, values)

    def take(ranking: Sequence[int]) -> None:
        settle(selector.choose(ranking, turn.language, room, dynamic_room))

    if selector.all_fit(room, dynamic_room):
        settle(selector.everything)
    elif selector.is_indexed and not agent.overlay.example_embeddings:
        take(selector.rank(frame.history))
    else:
        query = "\n".join(line for line, _ in reversed(recent_lines(frame.history)))
        return Rank(query, selector.texts, partial(selector.rank, frame.history), take)
    return None
