"""Replays an exported test case: the whole agent, from the first turn to the last."""

import uuid
from dataclasses import replace
from posixpath import basename, splitext
from urllib.parse import unquote

from pydantic import AliasChoices, Field

from ...api.requests import ANY_AGENT, DetectIntentRequest
from ...definition.actions import AgentUtterance, Handover, ToolUse
from ...definition.agent import Agent
from ...definition.examples import read_action
from ...definition.problems import Report, Unusable
from ...definition.shapes import Shape, Struct, Text
from ...engine.batch import APPROVAL_ACTION, APPROVAL_TOOL
from ...engine.inputs import DtmfInput, EventInput, IntentInput, SessionName, TextInput, ToolAnswer, TurnRequest
from ...ports import JsonObject
from ...sessions.results import TurnResult
from ..examples.editing import names_of
from ..examples.rehearsal import Called
from .bindings import without_bound_values
from .offline import Offline
from .scores import Aspect, Check, Exchange, Outcome, arguments_of, label, labels, line, take_match, turn_name


class _Reference(Shape):
    name: Text = ""
    display_name: Text = ""

    def __str__(self) -> str:
        return self.display_name or self.name


class _UserInput(Shape):
    input: JsonObject = Field(default_factory=dict)
    injected_parameters: Struct = Field(default_factory=dict)


class _Texts(Shape):
    text: list[Text] = Field(default_factory=list)


class _Output(Shape):
    session_parameters: Struct = Field(default_factory=dict)
    triggered_intent: _Reference | None = None
    current_page: _Reference | None = None
    current_flow: _Reference | None = None
    text_responses: list[_Texts] = Field(default_factory=list)


class _Turn(Shape):
    user_input: _UserInput
    virtual_agent_output: _Output = _Output()


class _Config(Shape):
    tracking_parameters: list[Text] = Field(default_factory=list)
    flow: Text = ""
    page: Text = ""
    playbook_version: Text = ""


class _Expected(Shape):
    expected_actions: list[JsonObject] = Field(default_factory=list)


class _Case(Shape):
    language_code: str = ""
    turns: list[_Turn] = Field(validation_alias=AliasChoices("testCaseConversationTurns", "conversationTurns"))
    test_config: _Config = _Config()
    expected_test_case_result: _Expected = _Expected()


def case_files(agent: Agent) -> list[str]:
    folder = agent.files.subfolder("", "testCases")
    return [*agent.files.documents(folder), *agent.files.documents(agent.files.subfolder(folder, "v2"))]


def case_name(agent: Agent, file: str) -> str:
    try:
        name = agent.files.document(file).get("displayName")
    except Unusable:
        name = None
    return str(name or unquote(splitext(basename(file))[0])).strip()


async def replay_case(offline: Offline, outcome: Outcome) -> None:
    agent = offline.runtime.agent
    case = _Case.model_validate(agent.files.document(outcome.file))
    actions = (read_action(each, names_of(agent), Report()) for each in case.expected_test_case_result.expected_actions)
    offered = offline.runtime.toolbox.actions
    expected = [without_bound_values(action, offered) for action in actions if isinstance(action, ToolUse | Handover)]
    session = SessionName(ANY_AGENT, str(uuid.uuid4()))
    offline.recordings[session.id] = list(expected)
    made: list[Called] = []
    for number, turn in enumerate(case.turns, 1):
        request = _request(case, turn, session, agent, first=number == 1)
        result, happened = await _take_turn(offline, request)
        made += (action for action in happened if not isinstance(action, AgentUtterance))
        heard, recorded = _heard(request), turn.virtual_agent_output
        said = [text for texts in recorded.text_responses for text in texts.text]
        outcome.exchanges.append(Exchange(heard, said, list(map(line, happened))))
        _score_turn(outcome, turn_name(number, heard), recorded, result, case.test_config)
    _score_calls(outcome, expected, made)


def _request(case: _Case, turn: _Turn, session: SessionName, agent: Agent, *, first: bool) -> TurnRequest:
    query_input = {"languageCode": case.language_code or agent.languages[0], **turn.user_input.input}
    params: JsonObject = {"parameters": turn.user_input.injected_parameters, "disableWebhook": True}
    if first:
        config = case.test_config
        params["currentPlaybook"] = config.playbook_version.partition("/versions/")[0]
        params["currentPage"] = _start_page(config, agent)
    return DetectIntentRequest.read({"queryInput": query_input, "queryParams": params}).turn_request(session, None)


def _start_page(config: _Config, agent: Agent) -> str:
    """An export gives resource names, or display names."""
    if named := next((name for name in (config.page, config.flow) if "/flows/" in name), None):
        return named
    if not (config.page or config.flow):
        return ""
    return f"flows/{config.flow or agent.start[1]}/pages/{config.page or 'Start Page'}"


async def _take_turn(offline: Offline, request: TurnRequest) -> tuple[TurnResult, list[Called | AgentUtterance]]:
    """Approves whatever asks for it, since the tools are not real."""
    result = await offline.runtime.take_turn(request)
    trace = list(result.trace)
    while result.client_call:
        approval = ToolAnswer(APPROVAL_TOOL, APPROVAL_ACTION, {"approved": True})
        result = await offline.runtime.take_turn(replace(request, input=approval, current_playbook="", current_page=""))
        trace += result.trace
    actions = (traced.action for traced in trace)
    # A handover is traced again, with a state, when it returns.
    return result, [
        action
        for action in actions
        if isinstance(action, ToolUse | AgentUtterance) or (isinstance(action, Handover) and action.state is None)
    ]


def _heard(request: TurnRequest) -> str:
    match request.input:
        case TextInput(text) | IntentInput(text) | DtmfInput(text):
            return text
        case EventInput(event):
            return f"event {event}"
    return ""


def _score_turn(outcome: Outcome, where: str, recorded: _Output, result: TurnResult, config: _Config) -> None:
    if page := str(recorded.current_page or "").strip():
        outcome.expect(
            "transitions", where, f"page {page}", f"page {result.page.name.strip()}" if result.page else "no page"
        )
    if intent := str(recorded.triggered_intent or "").strip():
        matched = result.match.intent.strip() if result.match else ""
        outcome.expect("transitions", where, f"intent {intent}", f"intent {matched}" if matched else "no intent")
    if tracked := [name.lower() for name in config.tracking_parameters]:
        expected, actual = (
            {name.lower(): value for name, value in parameters.items() if name.lower() in tracked}
            for parameters in (recorded.session_parameters, result.parameters)
        )
        outcome.expect_values("state", where, expected, actual)


def _score_calls(outcome: Outcome, expected: list[Called], made: list[Called]) -> None:
    """A test case lists the calls that must happen, in order, and allows others between them."""
    kinds: dict[Aspect, type[Called]] = {"tools": ToolUse, "transitions": Handover}
    for aspect, kind in kinds.items():
        wanted, seen = ([call for call in calls if isinstance(call, kind)] for calls in (expected, made))
        remaining = map(label, seen)
        if wanted:
            in_order = all(label(call) in remaining for call in wanted)
            outcome.checks.append(Check(aspect, "the whole case", in_order, labels(wanted, ""), labels(seen, "none")))
    unused = list(made)
    for call in expected:
        if (match := take_match(call, unused)) and (arguments_of(call) or arguments_of(match)):
            outcome.expect_values("arguments", label(call), arguments_of(call), arguments_of(match))
