"""Drives a playbook's frame: the model decides, and its calls become the frame's open batch."""

import time

from ..definition.agent import Agent
from ..definition.playbooks import Playbook
from ..errors import FailedPrecondition, InvalidArgument
from ..ports import Call, Completion, Message, ModelSettings, ToolResult
from ..prompts.catalog import Actions, Catalog
from ..prompts.controls import visible
from ..prompts.playbook import PlaybookPrompt, context_text
from ..prompts.schemas import BadArguments
from ..prompts.shots import event_text, tool_response
from ..sessions.calls import PendingCall
from ..sessions.playbook_frame import PlaybookFrame
from ..sessions.trace import Started, Traced
from . import batch, handovers
from .inputs import EventInput, TextInput, UserInput
from .steps import AskModel, Enter, Leave, Move, Reply, Step
from .turn import Turn, place_of

BLOCKED_REPLY = "Sorry, I can't help with that."


class Playbooks:
    def __init__(self, agent: Agent, actions: Actions) -> None:
        self._agent, self._actions = agent, actions
        self._prompts: dict[str, PlaybookPrompt] = {}

    def start(self, turn: Turn, enter: Enter) -> PlaybookFrame:
        playbook = self._agent.playbooks[enter.name]
        if playbook.fault:
            raise FailedPrecondition(f"The playbook {playbook.name!r} cannot run. {playbook.file}: {playbook.fault}")
        frame = PlaybookFrame(playbook.id, playbook.name, summary=enter.summary)
        reads_session = playbook.routine or not handovers.called_by_playbook(turn.session.frames)
        given = {name.lower(): value for name, value in enter.parameters.items()}
        for parameter in visible(playbook.inputs, self._agent):
            fallback = turn.session.parameter(parameter.name) if reads_session else None
            if (value := given.get(parameter.name.lower(), fallback)) is not None:
                frame.inputs[parameter.name] = value
        now = time.time()
        turn.result.trace.append(Traced(place_of(frame), Started(frame.summary, frame.inputs), now, now))
        return frame

    def exists(self, frame: PlaybookFrame) -> bool:
        return self._find(frame) is not None

    def hear(self, turn: Turn, frame: PlaybookFrame, heard: UserInput) -> None:
        match heard:
            case TextInput(text):
                line = text if text.strip() else event_text("sys.no-input")
            case EventInput(event):
                line = event_text(event)
            case _:
                raise InvalidArgument("queryInput: a playbook takes text, event or toolCallResult.")
        _close_batch(frame)
        frame.history.append(Message("user", line))
        frame.refusals = 0
        frame.context = context_text(turn.now, turn.request.language or turn.language, frame.summary, frame.inputs)

    def advance(self, turn: Turn, frame: PlaybookFrame) -> Step | Move:
        playbook = self._playbook(frame)
        if not frame.history:
            self.hear(turn, frame, EventInput("playbook-start"))
        if move := handovers.next_move(turn, frame, playbook, self._prompt(playbook).catalog):
            return move
        _close_batch(frame)
        if frame.history[-1].role == "model":
            return Reply()
        settings = self._agent.model_settings.get(turn.language, ModelSettings())
        settings = turn.request.model_settings.over(playbook.model_settings.over(settings))
        return AskModel(self._prompt(playbook).prompt(frame.history, frame.context, settings), spoken=True)

    def take_completion(self, turn: Turn, frame: PlaybookFrame, completion: Completion) -> None:
        if completion.signatures_refused:
            for earlier in frame.history:
                earlier.signed = None
        message = Message("model", BLOCKED_REPLY) if completion.blocked else completion.message
        frame.history.append(message)
        if text := message.text.strip():
            turn.say(text)
        catalog = self._prompt(self._playbook(frame)).catalog
        frame.calls = [_queue(turn, call, catalog) for call in message.calls]

    def resume(self, turn: Turn, frame: PlaybookFrame, outcome: Leave) -> None:
        handovers.take_outcome(turn, frame, self._prompt(self._playbook(frame)).catalog, outcome)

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


def _queue(turn: Turn, call: Call, catalog: Catalog) -> PendingCall:
    """A call that is wrong is finished at once, with an error for the model to act on."""
    offer = catalog.offers.get(call.name)
    if offer is None:
        pending = PendingCall(None, call.name, call.args)
        try:
            if call.name not in catalog.controls:
                raise BadArguments(f"There is no function {call.name!r}.")
            pending.arguments = catalog.controls[call.name].read(call.args)
        except BadArguments as mistake:
            pending.finish(ToolResult(error=str(mistake)))
        return pending
    pending = PendingCall(offer.tool, offer.action, call.args)
    try:
        pending.arguments = offer.signature.read(call.args)
    except BadArguments as mistake:
        batch.finish(turn, pending, ToolResult(error=str(mistake)))
    return pending


def _close_batch(frame: PlaybookFrame) -> None:
    """Give the model all of a batch's results together."""
    if frame.calls:
        results = [call.result or ToolResult(error="Cancelled before it ran.") for call in frame.calls]
        frame.history.append(
            Message("tool", results=[tool_response(result.output, result.error) for result in results])
        )
        frame.calls = []
