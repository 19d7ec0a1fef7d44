"""A playbook's conditional actions: each that fires queues a response, a forced action or both."""

from collections.abc import Sequence
from contextlib import suppress

from ..definition.actions import Handover, ToolUse
from ..definition.flows.text import as_text
from ..definition.handlers import ConditionalAction, Finish
from ..definition.playbooks import Playbook
from ..definition.shapes import State
from ..errors import FailedPrecondition
from ..ports import Call, JsonObject, Message
from ..prompts.catalog import Catalog
from ..prompts.controls import FINISH
from ..prompts.schemas import BadArguments
from ..sessions.calls import PendingCall
from ..sessions.playbook_frame import PlaybookFrame, Queued, Triggers
from . import fulfilling
from .expressions import BadExpression, Scope, condition, holds, render
from .inputs import EventInput, TextInput, UserInput
from .turn import Turn

_NO_INPUT = "sys.no-input"


class ConditionalActions:
    def __init__(self, turn: Turn, frame: PlaybookFrame, playbook: Playbook, catalog: Catalog, language: str) -> None:
        """`language` is the agent's default."""
        self._turn, self._frame, self._playbook, self._catalog, self._language = (
            turn,
            frame,
            playbook,
            catalog,
            language,
        )
        # A session from before the playbook had any is past its start.
        self._state = frame.triggers = frame.triggers or Triggers(started=bool(frame.history))

    def hear(self, heard: UserInput) -> None:
        """New input drops whatever was queued."""
        state = self._state
        silent = isinstance(heard, TextInput) and not heard.text.strip()
        state.silences = state.silences + 1 if silent else 0
        state.event = heard.event.strip() if isinstance(heard, EventInput) else _NO_INPUT if silent else ""
        state.queue, state.fired, state.selecting = [], [], False

    def next_message(self, finished: Sequence[PendingCall]) -> Message | None:
        """What the playbook does next in the model's place. `finished` is the batch that has just closed."""
        state = self._state
        state.selecting &= not finished
        while state.queue or self._fire_next(finished):
            queued = state.queue.pop(0)
            texts = [text for response in queued.responses if (text := fulfilling.send(self._turn, response))]
            if queued.message:
                return queued.message
            if texts and queued.in_history:
                self._frame.history.append(Message("model", "\n".join(texts)))
        return None

    def hold(self, chosen: Message) -> None:
        """Queue the model's calls behind whatever must come before them."""
        self._state.fired, self._state.selecting = [], False
        actions = [self._as_action(call) for call in chosen.calls]
        self._fire({"pre-action-execution"}, [{"next-action": action} for action in actions])
        self._state.queue.append(Queued(message=chosen))

    def _fire_next(self, finished: Sequence[PendingCall]) -> bool:
        """True if anything is then queued. A stage counts as past only after it, so a resend skips no broken guard."""
        state = self._state
        if not state.started:
            self._fire({"playbook-start"}, [{}])
            state.started = True
        if state.event and not state.queue:
            self._fire(self._names_of(state.event), [{}], by_event=True)
            state.event = ""
        if not (state.queue or state.selecting or self._frame.history[-1].role == "model"):
            self._fire({"pre-action-selection"}, [{"last-action": self._as_done(call)} for call in finished] or [{}])
            state.selecting = True
        return bool(state.queue)

    def _names_of(self, event: str) -> set[str]:
        if event != _NO_INPUT:
            return {event}
        numbered = f"{_NO_INPUT}-{self._state.silences}"
        is_handled = any(handler.event == numbered for handler in self._playbook.handlers)
        return {numbered} if is_handled else {_NO_INPUT, f"{_NO_INPUT}-default"}

    def _fire(self, triggers: set[str], occasions: list[JsonObject], *, by_event: bool = False) -> None:
        """Each of a batch's calls is an occasion. A handler fires for the first that meets its condition."""
        scopes = [Scope(self._turn, {"playbook": {"input": self._frame.inputs}, **roots}) for roots in occasions]
        try:
            for position, handler in enumerate(self._playbook.handlers):
                if (handler.event if by_event else handler.stage) not in triggers or position in self._state.fired:
                    continue
                if scope := next((scope for scope in scopes if holds(condition(handler.condition), scope)), None):
                    self._queue(handler, scope)
                    self._state.fired.append(position)
        except BadExpression as error:
            raise self._broken(str(error)) from None

    def _queue(self, handler: ConditionalAction, scope: Scope) -> None:
        if handler.fault:
            raise self._broken(handler.fault)
        messages = fulfilling.begin(handler.fulfilment, scope, self._language)
        responses = [fulfilling.filled_in(message, scope) for message in messages]
        # Anything put in the history before the model's own calls would void their signatures.
        self._state.queue.append(Queued(responses, in_history=handler.stage != "pre-action-execution"))
        if handler.override:
            self._state.queue.append(Queued(message=Message("model", calls=[self._call(handler.override, scope)])))

    def _call(self, override: ToolUse | Handover | Finish, scope: Scope) -> Call:
        if isinstance(override, ToolUse):
            if (offer := self._catalog.offer_for(override.tool, override.action)) is None:
                raise self._broken(f"The tool {override.tool!r} has no action {override.action!r}.")
            # What is unset is left out, as a model would leave it out.
            return Call(offer.function, offer.signature.as_called(_without_nulls(render(override.input, scope))))
        if isinstance(override, Handover):
            name, summary, values = (
                self._catalog.handover_to(override.target, override.name),
                override.input_summary,
                override.inputs,
            )
            arguments = {}
        else:
            name, summary, values = FINISH, override.execution_summary, override.action_parameters
            arguments = {"state": (override.state or State.OK).value}
        if name is None:
            raise self._broken("A playbook cannot hand over to itself.")
        written = self._catalog.controls[name].written(as_text(render(summary, scope)), render(values, scope))
        return Call(name, arguments | written)

    def _as_action(self, call: Call) -> JsonObject:
        if offer := self._catalog.offers.get(call.name):
            with suppress(BadArguments):
                return {"name": offer.action, "input": offer.signature.read(call.args)}
            return {"name": offer.action, "input": call.args}
        return self._as_control(call.name, call.args)

    def _as_control(self, function: str, arguments: JsonObject) -> JsonObject:
        control = self._catalog.controls.get(function)
        return {"name": (control and control.target) or function, "input": arguments.get("parameters")}

    def _as_done(self, call: PendingCall) -> JsonObject:
        result = call.result
        output, succeeded = result and result.output, result is not None and result.error is None
        if call.tool:
            action = {"name": call.action, "input": call.arguments}
            if result and result.status and isinstance(output, dict):
                # Dialogflow's traces and examples key an output by its HTTP status.
                output = {str(result.status): output, **output}
        else:
            action = self._as_control(call.action, call.arguments)
            if isinstance(output, dict):
                output, succeeded = output["parameters"], output["state"] == State.OK
        return action | {"output": output, "status": "SUCCESS" if succeeded else "FAILED"}

    def _broken(self, reason: str) -> FailedPrecondition:
        return FailedPrecondition(f"A conditional action cannot run. {self._playbook.file}: {reason}")


def _without_nulls(values: JsonObject) -> JsonObject:
    return {
        name: _without_nulls(value) if isinstance(value, dict) else value
        for name, value in values.items()
        if value is not None
    }
