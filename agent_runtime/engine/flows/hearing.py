"""From the user's input to a match, and from a match to the route or event that it sets off."""

from ...definition.flows.language import Intent, Slot
from ...definition.flows.pages import FormParameter, Handler
from ...errors import InvalidArgument
from ...scrubbing import REDACTED
from ...sessions.flow_frame import Task
from ...sessions.results import Match
from ..expressions import condition, holds, target
from ..inputs import DtmfInput, EventInput, IntentInput, TextInput, UserInput
from .understanding import Question
from .visit import USER, Visit

MAX_UTTERANCE = 256


def first_task(visit: Visit, heard: UserInput) -> Task | Match:
    """A match, if the input needs no understanding."""
    match heard:
        case EventInput(event):
            return Match("EVENT", event=event)
        case IntentInput(reference):
            if (intent := visit.design.intents.find(reference)) is None:
                raise InvalidArgument("queryInput.intent.intent: the agent has no such intent.")
            return Match("DIRECT_INTENT", intent.name)
        case DtmfInput(text):
            if keyed := next((it for it in intents_in_scope(visit) if text and it.dtmf_pattern == text), None):
                return Match("INTENT", keyed.name)
        case TextInput(text):
            pass
    if not text.strip():
        return Match("NO_INPUT")
    visit.note(USER + text)
    if asked := visit.asked():
        _keep_private(visit, asked.name)
    if len(text) > MAX_UTTERANCE:
        return Match("NO_MATCH", event="sys.long-utterance")
    return Task("understand", {"text": text})


def _keep_private(visit: Visit, name: str) -> None:
    """The user's words may hold this parameter's value."""
    parameter = visit.form_parameter(name)
    if visit.is_secret(name) or (parameter and parameter.redact):
        visit.hide_utterance(secret=visit.is_secret(name))


def intents_in_scope(visit: Visit) -> list[Intent]:
    found = (visit.design.intents.find(route.intent) for route in visit.page.intent_routes)
    return list({it.name: it for it in found if it and it.priority > 0 and not it.negative}.values())


def question(visit: Visit, text: str) -> Question:
    asked = visit.asked()
    still_open = [wanted for wanted in visit.page.form if not wanted.required or visit.value_of(wanted) is None]
    return Question(text, intents_in_scope(visit), list(map(_slot, still_open)), _slot(asked) if asked else None)


def _slot(parameter: FormParameter) -> Slot:
    return Slot(parameter.name, parameter.entity_type, parameter.is_list)


def take_match(visit: Visit, match: Match) -> Handler | None:
    """Fill in its parameters and plan the rest of the turn. Gives the intent route that is to run first."""
    page = visit.frame.page
    visit.turn.result.match = match
    if any(map(visit.is_secret, match.parameters)):
        _forget_wording(match)
    for name, value in match.parameters.items():
        parameter = visit.form_parameter(name)
        visit.write(target(parameter.name if parameter else name), value)
        if parameter:
            page.updated.append(parameter.name)
        _keep_private(visit, name)
        if visit.is_secret(name):
            match.parameters[name] = REDACTED
    route = route_for(visit, match.intent) if match.intent else None
    if match.intent and route is None and not page.updated:
        match.type, match.intent = "NO_MATCH", ""
    events = [match.event] if match.event else []
    if match.type in ("NO_MATCH", "NO_INPUT"):
        miss = "sys.no-match" if match.type == "NO_MATCH" else "sys.no-input"
        page.misses = {miss: page.misses.get(miss, 0) + 1}
        events += [f"{miss}-{page.misses[miss]}", f"{miss}-default"]
        match.event = events[-1]
    elif match.type != "EVENT":
        page.misses = {}
    page.agenda = [
        Task("routes"),
        *([Task("event", {"names": events, "heard": True})] if events else []),
        Task("prompt"),
    ]
    return route


def _forget_wording(match: Match) -> None:
    """The words that a model quotes for one parameter may run on into another's secret."""
    match.originals = dict.fromkeys(match.originals, REDACTED)
    for value in match.parameters.values():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict) and "original" in item:
                item["original"] = REDACTED


def route_for(visit: Visit, intent_name: str) -> Handler | None:
    intent = visit.design.intents[intent_name]
    for route in visit.page.intent_routes:
        if visit.design.intents.find(route.intent) is intent and holds(condition(route.condition), visit):
            visit.frame.intent = intent_name
            return route
    return None
