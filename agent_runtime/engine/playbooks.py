"""Drives a playbook's frame: the model decides, and its calls become the frame's open batch."""

import time
from typing import TYPE_CHECKING

from ..definition.agent import Agent
from ..definition.playbooks import Playbook
from ..definition.shapes import State
from ..errors import FailedPrecondition, InvalidArgument
from ..ports import Call, Completion, JsonObject, Message, ToolResult
from ..prompts.budget import exchange_starts
from ..prompts.catalog import Actions, Catalog
from ..prompts.controls import visible
from ..prompts.playbook import PlaybookPrompt
from ..prompts.schemas import BadArguments
from ..prompts.shots import event_text, opening_text, tool_response, user_text
from ..sessions.calls import PendingCall
from ..sessions.playbook_frame import PlaybookFrame
from ..sessions.trace import Started, Traced
from . import batch, handovers, prompting, safety
from .inputs import EventInput, TextInput, UserInput
from .steps import Enter, Leave, Move, Reply, Step
from .turn import Turn, place_of

if TYPE_CHECKING:
    from .conditional import ConditionalActions

MAX_REFUSALS = 3
STUCK_REPLY = "Sorry, something went wrong. Please try again."


class Playbooks:
    def __init__(self, agent: Agent, actions: Actions) -> None:
        self._agent, self._actions = agent, actions
        self._prompts: dict[str, PlaybookPrompt] = {}

    def prepare(self) -> None:
        for playbook in self._agent.playbooks.values():
            if not playbook.fault:
                prompting.prepare(playbook, self._prompt(playbook), self._agent)
            for handler in playbook.handlers:
                from .expressions import parse_ahead

                parse_ahead(handler.expressions)

    def withholding(self, playbook: Playbook, file: str) -> "Playbooks":
        """A driver that never shows the playbook the example in this file."""
        other = Playbooks(self._agent, self._actions)
        other._prompts[playbook.name] = self._prompt(playbook).withholding(file)
        return other

    def catalog(self, playbook: Playbook) -> Catalog:
        return self._prompt(playbook).catalog

    def start(self, turn: Turn, enter: Enter) -> PlaybookFrame:
        playbook = self._agent.playbooks[enter.name]
        if playbook.fault:
            raise FailedPrecondition(f"The playbook {playbook.name!r} cannot run. {playbook.file}: {playbook.fault}")
        inputs, now = self._inputs(turn, playbook, enter.parameters), time.time()
        frame = PlaybookFrame(playbook.id, playbook.name, summary=enter.summary, inputs=inputs)
        turn.result.trace.append(Traced(place_of(frame), Started(enter.summary, inputs), now, now))
        return frame

    def exists(self, frame: PlaybookFrame) -> bool:
        return self._find(frame) is not None

    def hear(self, turn: Turn, frame: PlaybookFrame, heard: UserInput) -> None:
        match heard:
            case TextInput(text):
                line = user_text(text)
            case EventInput(event):
                line = event_text(event)
            case _:
                raise InvalidArgument("queryInput: a playbook takes text, event or toolCallResult.")
        if conditional := self._conditional(turn, frame):
            conditional.hear(heard)
        _close_batch(frame, {})
        frame.history.append(Message("user", line))
        frame.plan, frame.refusals = None, 0
        if isinstance(heard, TextInput) and safety.is_banned(heard.text, self._agent, turn):
            safety.withhold_exchange(frame.history)
            _answer(turn, frame, safety.BLOCKED_REPLY)

    def advance(self, turn: Turn, frame: PlaybookFrame) -> Step | Move | None:
        playbook = self._playbook(frame)
        prompt, conditional, finished = self._prompt(playbook), self._conditional(turn, frame), frame.calls
        if frame.blocked:
            return handovers.finish(turn, playbook, Leave(State.CANCELLED, "A safety filter blocked this request."))
        if not frame.history:
            frame.history.append(Message("user", opening_text(frame.summary, frame.inputs)))
        if frame.calls:
            if move := handovers.next_move(turn, frame, playbook, prompt.catalog):
                return move
            self._finish_batch(turn, frame, prompt)
        if conditional and (message := conditional.next_message(finished)):
            _act(turn, frame, message, prompt.catalog)
            return None
        if frame.history[-1].role == "model":
            return Reply()
        return prompting.ask(turn, frame, playbook, prompt, self._agent)

    def take_completion(self, turn: Turn, frame: PlaybookFrame, completion: Completion) -> None:
        if completion.signatures_refused:
            for earlier in frame.history:
                earlier.signed = None
        message = completion.message
        if completion.blocked:
            _take_block(turn, frame)
        elif safety.is_banned(message.text, self._agent, turn):
            _answer(turn, frame, safety.BLOCKED_REPLY)
        else:
            if text := message.text.strip():
                turn.say(text)
            if message.calls and (conditional := self._conditional(turn, frame)):
                conditional.hold(message)
            else:
                _act(turn, frame, message, self._prompt(self._playbook(frame)).catalog)

    def resume(self, turn: Turn, frame: PlaybookFrame, outcome: Leave) -> None:
        handovers.take_outcome(turn, frame, self._prompt(self._playbook(frame)).catalog, outcome)

    def _inputs(self, turn: Turn, playbook: Playbook, passed: JsonObject) -> JsonObject:
        """A task that a playbook invokes has only what it is passed. Any other also reads the session."""
        reads_session = playbook.routine or not handovers.called_by_playbook(turn.session.frames)
        given, inputs = {name.lower(): value for name, value in passed.items()}, {}
        for parameter in visible(playbook.inputs, self._agent):
            stored = turn.session.parameter(parameter.name) if reads_session else None
            if (value := given.get(parameter.name.lower(), stored)) is not None:
                inputs[parameter.name] = parameter.converted(value)
        return inputs

    def _finish_batch(self, turn: Turn, frame: PlaybookFrame, prompt: PlaybookPrompt) -> None:
        replies = [call.result.reply for call in frame.calls if call.result and call.result.reply]
        every_call_replied = len(replies) == len(frame.calls)
        # The prompt is fixed until the user speaks, so a value that has changed comes with the results.
        news: JsonObject = {}
        if frame.plan and (values := prompt.session_mentions.values(turn.session)) != frame.plan.session_values:
            frame.plan.session_values = news["sessionValues"] = values
        _close_batch(frame, news)
        if frame.refusals >= MAX_REFUSALS:
            _answer(turn, frame, STUCK_REPLY)
        elif every_call_replied:
            reply = "\n".join(dict.fromkeys(replies))
            _answer(turn, frame, safety.BLOCKED_REPLY if safety.is_banned(reply, self._agent, turn) else reply)

    def _conditional(self, turn: Turn, frame: PlaybookFrame) -> "ConditionalActions | None":
        playbook = self._playbook(frame)
        if not playbook.handlers:
            return None
        from .conditional import ConditionalActions

        return ConditionalActions(turn, frame, playbook, self._prompt(playbook).catalog, self._agent.languages[0])

    def _find(self, frame: PlaybookFrame) -> Playbook | None:
        return self._agent.playbooks.find(frame.id) or self._agent.playbooks.find(frame.name)

    def _playbook(self, frame: PlaybookFrame) -> Playbook:
        playbook = self._find(frame)
        assert playbook is not None, "The engine unwinds a frame whose playbook is gone."
        return playbook

    def _prompt(self, playbook: Playbook) -> PlaybookPrompt:
        if playbook.name not in self._prompts:
            self._prompts[playbook.name] = PlaybookPrompt(playbook, self._agent, self._actions)
        return self._prompts[playbook.name]


def _act(turn: Turn, frame: PlaybookFrame, message: Message, catalog: Catalog) -> None:
    frame.history.append(message)
    frame.calls = [_queue(turn, call, catalog) for call in message.calls]


def _answer(turn: Turn, frame: PlaybookFrame, text: str) -> None:
    """Speak in the model's place."""
    frame.history.append(Message("model", text))
    turn.say(text)


def _take_block(turn: Turn, frame: PlaybookFrame) -> None:
    """In a playbook's first exchange, the cause may be what it was told on entry."""
    if len(exchange_starts(frame.history)) == 1:
        never_spoken_to = len(frame.history) == 1 and frame.history[0].text == opening_text(frame.summary, frame.inputs)
        if never_spoken_to and turn.session.frames[1:]:
            frame.blocked = True
            return
        frame.summary = ""
    safety.withhold_exchange(frame.history)
    _answer(turn, frame, safety.BLOCKED_REPLY)


def _queue(turn: Turn, call: Call, catalog: Catalog) -> PendingCall:
    """A call that is wrong is finished at once, with an error for the model to act on."""
    offer, control = catalog.offers.get(call.name), catalog.controls.get(call.name)
    pending = PendingCall(offer.tool, offer.action, call.args) if offer else PendingCall(None, call.name, call.args)
    try:
        if offer:
            pending.arguments = offer.signature.read(call.args)
        elif control:
            pending.arguments = control.read(call.args)
        else:
            raise BadArguments(f"There is no function {call.name!r}.")
    except BadArguments as mistake:
        if offer:
            batch.finish(turn, pending, ToolResult(error=str(mistake)))
        else:
            pending.finish(ToolResult(error=str(mistake)))
    return pending


def _close_batch(frame: PlaybookFrame, news: JsonObject) -> None:
    """Give the model all of a batch's results together."""
    if frame.calls:
        results = [call.result or ToolResult(error="Cancelled before it ran.") for call in frame.calls]
        responses = [tool_response(result.output, result.error) for result in results]
        responses[-1] |= news
        frame.history.append(Message("tool", results=responses))
        frame.calls = []
