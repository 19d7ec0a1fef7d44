"""Replays an example. Each turn starts from the recorded conversation, so that one slip does not spoil the rest."""

from dataclasses import replace
from itertools import pairwise

from ...definition.actions import AgentUtterance, ConversationAction, EventRaised, Handover, ToolUse, UserUtterance
from ...definition.examples import Example
from ...definition.shapes import State
from ...ports import JsonObject
from ...prompts.catalog import Actions, Catalog
from ...prompts.controls import FINISH
from ...prompts.shots import shot
from ..examples.rehearsal import Called, Rehearsal
from .bindings import without_bound_values
from .scores import Exchange, Outcome, arguments_of, label, labels, line, take_match, turn_name


async def replay_example(rehearsal: Rehearsal, example: Example, offered: Actions, outcome: Outcome) -> None:
    actions = [_as_declared(action, rehearsal.catalog) for action in example.actions if line(action)]
    finish = _finish_call(example, rehearsal.catalog)
    # A turn is what follows an input, or what the playbook does before the first one.
    starts = [0, *(at + 1 for at, action in enumerate(actions) if _is_input(action))]
    spans = [(start, stop - 1) for start, stop in pairwise([*starts, len(actions) + 1])]
    # Finishing is no action, so a last turn may hold none. Some tasks go straight from their inputs to their outputs.
    finishes = finish and (actions or example.input_summary or example.inputs)
    turns = [(start, stop) for start, stop in spans if start < stop or (finishes and start == len(actions))]
    for number, (start, stop) in enumerate(turns, 1):
        heard = line(actions[start - 1]) if start else ""
        recorded = [without_bound_values(action, offered) for action in actions[start:stop]]
        is_last, where = stop == len(actions), turn_name(number, heard)
        recording = _Recording(recorded, open_ended=is_last and not finish)
        replayed = await rehearsal.turn(actions[:start], recording.answer)
        recording.score(outcome, where)
        ended = replayed.state is not State.PENDING and not _leaves(replayed.actions)
        if is_last and finish:
            given = {"state": replayed.state, "parameters": replayed.outputs}
            outcome.expect_values("state", where, {name: finish.get(name) for name in given}, given)
        elif (ended and not is_last) or (is_last and example.state is State.PENDING and not _leaves(recorded)):
            outcome.expect_values("state", where, {"state": State.PENDING}, {"state": replayed.state})
        outcome.exchanges.append(Exchange(heard, list(map(line, recorded)), list(map(line, replayed.actions))))


def _finish_call(example: Example, catalog: Catalog) -> JsonObject | None:
    """How the example ends its playbook, by the same rule as when it is shown to the model."""
    last = shot(example, catalog).messages[-1]
    return next((call.args for call in last.calls if call.name == FINISH), None)


def _as_declared(action: ConversationAction, catalog: Catalog) -> ConversationAction:
    """A model can pass only the parameters that the target declares."""
    if not isinstance(action, Handover) or not (name := catalog.handover_to(action.target, action.name)):
        return action
    control = catalog.controls[name]
    inputs = control.written("", action.inputs).get("parameters", {})
    return replace(action, inputs=inputs, transition=control.move == "transition")


def _leaves(actions: list[ConversationAction]) -> bool:
    return any(isinstance(action, Handover) and action.transition for action in actions)


def _is_input(action: ConversationAction) -> bool:
    return isinstance(action, UserUtterance | EventRaised)


class _Recording:
    """Answers one turn's calls. A call that it does not hold ends the turn."""

    def __init__(self, recorded: list[ConversationAction], *, open_ended: bool) -> None:
        self._expected: list[Called] = [action for action in recorded if isinstance(action, ToolUse | Handover)]
        self._unused = list(self._expected)
        self._made: list[tuple[Called, Called | None]] = []
        # The example breaks off after a call, so it does not say what should follow.
        self._breaks_off = open_ended and not isinstance(recorded[-1], AgentUtterance)

    async def answer(self, call: Called) -> Called | None:
        self._made.append((call, match := take_match(call, self._unused)))
        return None if self._breaks_off and not self._unused else match

    def score(self, outcome: Outcome, where: str) -> None:
        made = [call for call, _ in self._made]
        expected_tools, made_tools = (
            sorted((call for call in calls if isinstance(call, ToolUse)), key=label) for calls in (self._expected, made)
        )
        outcome.expect("tools", where, labels(expected_tools, "no tool"), labels(made_tools, "no tool"))
        expected_moves, made_moves = (
            [call for call in calls if isinstance(call, Handover)] for calls in (self._expected, made)
        )
        if expected_moves or made_moves:
            outcome.expect("transitions", where, labels(expected_moves, "none"), labels(made_moves, "none"))
        for call, match in self._made:
            if match and (arguments_of(match) or arguments_of(call)):
                outcome.expect_values("arguments", f"{where}, {label(call)}", arguments_of(match), arguments_of(call))
