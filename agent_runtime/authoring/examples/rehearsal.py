"""Lets the model carry an example on from any point in it.

The playbook runs alone, on the engine's own driver but with no toolbox, store or other playbook. Whatever it calls is
put to a stand-in.
"""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from ...api.requests import ANY_AGENT
from ...definition.actions import ConversationAction, EventRaised, Handover, ToolUse, UserUtterance
from ...definition.examples import Example
from ...definition.playbooks import Playbook
from ...definition.shapes import State
from ...engine import batch
from ...engine.inputs import EventInput, SessionName, TextInput, TurnRequest
from ...engine.playbooks import Playbooks
from ...engine.steps import AskModel, Enter, Leave, Rank
from ...engine.turn import Turn
from ...errors import ApiError
from ...ports import ToolResult
from ...prompts.shots import shot
from ...sessions.invocations import Invocation, invocations
from ...sessions.playbook_frame import PlaybookFrame
from ...sessions.results import TurnResult
from ...sessions.state import Session
from ..workbench import Workbench

MAX_MODEL_CALLS = 12

Called = ToolUse | Handover
# Returns the call with its outcome filled in, or None to end the turn at this call.
StandIn = Callable[[Called], Awaitable[Called | None]]


class Rehearsal:
    def __init__(self, bench: Workbench, driver: Playbooks, playbook: Playbook, example: Example) -> None:
        """The example itself is withheld from the prompt."""
        self._model, self._timeout = bench.runtime.model, bench.settings.turn_timeout
        self._agent, self._playbook, self._example = bench.agent, playbook, example
        self._driver = driver.withholding(playbook, example.file)
        self.catalog = driver.catalog(playbook)

    async def turn(self, so_far: Sequence[ConversationAction], stand_in: StandIn) -> Invocation:
        """What the playbook does after `so_far`, until it waits for the user, ends or is stopped by the stand-in."""
        turn, frame = self._set_the_scene(so_far)
        deadline, model_calls = time.monotonic() + self._timeout, 0
        while await self._answer_tools(turn, frame, stand_in):
            match self._driver.advance(turn, frame):
                case AskModel(prompt):
                    if (model_calls := model_calls + 1) > MAX_MODEL_CALLS:
                        raise ApiError(f"The model made {MAX_MODEL_CALLS} calls without answering.")
                    self._driver.take_completion(turn, frame, await self._model.answer(prompt, deadline))
                case Enter(kind, name, transition, summary, parameters):
                    done = await stand_in(Handover(kind, name, transition, summary, parameters))
                    if transition or not isinstance(done, Handover):
                        break
                    self._driver.resume(turn, frame, Leave(_returned(done), done.output_summary, done.outputs))
                case Rank(by_words=by_words, take=take):
                    take(by_words())
                case None:
                    pass
                case _:
                    break
        return invocations(turn.result.trace)[0]

    def _set_the_scene(self, so_far: Sequence[ConversationAction]) -> tuple[Turn, PlaybookFrame]:
        agent, example = self._agent, self._example
        language = agent.resolve_language(example.language)
        request = TurnRequest(SessionName(ANY_AGENT, "rehearsal"), TextInput(""), language)
        turn = Turn(request, Session(), TurnResult(""), datetime.now(ZoneInfo(agent.time_zone)), language)
        enter = Enter("playbook", self._playbook.name, summary=example.input_summary, parameters=example.inputs)
        turn.session.frames.append(frame := self._driver.start(turn, enter))
        # An invocation that the example calls pending has returned if anything follows it.
        actions = (replace(each, state=_returned(each)) if isinstance(each, Handover) else each for each in so_far)
        prefix = Example("", "", "", tuple(actions), input_summary=frame.summary, inputs=frame.inputs)
        messages = shot(prefix, self.catalog).messages
        # The playbook opens, and hears the last input, by itself, so that its conditional actions fire.
        match so_far:
            case [*_, UserUtterance() | EventRaised() as heard]:
                frame.history += messages[:-1]
                self._driver.hear(
                    turn, frame, TextInput(heard.text) if heard.kind == "user" else EventInput(heard.event)
                )
            case [_, *_]:
                frame.history += messages
        return turn, frame

    async def _answer_tools(self, turn: Turn, frame: PlaybookFrame, stand_in: StandIn) -> bool:
        """False if the stand-in had no answer to one of them."""
        answered = True
        for call in frame.calls:
            if call.tool is not None and call.result is None:
                done = await stand_in(ToolUse(call.tool, call.action, call.arguments))
                if isinstance(done, ToolUse):
                    batch.finish(turn, call, ToolResult(done.output, done.error, done.status))
                else:
                    batch.finish(turn, call, ToolResult())
                    answered = False
        return answered


def _returned(handover: Handover) -> State:
    return handover.state if handover.state and handover.state is not State.PENDING else State.OK
