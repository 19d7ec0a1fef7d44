"""`agent-runtime chat`."""

import asyncio
import json
import uuid
from typing import TYPE_CHECKING

from rich.text import Text

from .common import AgentArgument, ModelOption, OverlayOption, errors, installed_kind, load_settings, output, printable

if TYPE_CHECKING:
    from ..engine.inputs import ToolAnswer
    from ..sessions.results import ClientCall, TurnResult


def chat(agent: AgentArgument = None, overlay: OverlayOption = None, model: ModelOption = None) -> None:
    """Talk to an agent. When it calls a function tool, you type the result."""
    from ..api.requests import ANY_AGENT
    from ..bootstrap import build_runtime, prepare_model
    from ..engine.inputs import SessionName, TextInput, TurnRequest
    from ..errors import ApiError
    from ..sample.api import running_for

    runtime = build_runtime(load_settings(agent, overlay, model), installed_kind)
    prepare_model(runtime.model)
    session, language = SessionName(ANY_AGENT, str(uuid.uuid4())), runtime.agent.languages[0]
    output.print(f"Talking to {runtime.agent.name}. Ctrl-D ends.", style="dim")
    awaited: ClientCall | None = None
    with running_for(runtime.agent), asyncio.Runner() as loop:
        while True:
            try:
                given = _ask_for_result(awaited) if awaited else TextInput(output.input(Text("you> ", "bold")))
                result = loop.run(runtime.take_turn(TurnRequest(session, given, language)))
            except (EOFError, KeyboardInterrupt):
                output.print()
                return
            except ApiError as error:
                errors.print(printable(str(error)), style="red")
            else:
                _show(result)
                awaited = result.client_call


def _show(result: "TurnResult") -> None:
    from ..definition.actions import AgentUtterance, ToolUse

    for traced in result.trace:
        match traced.action:
            case AgentUtterance(text):
                output.print(Text.assemble(("agent> ", "bold cyan"), printable(text)))
            case ToolUse() as use:
                outcome = use.error or _json(use.output)
                output.print(printable(f"  {use.action}({_json(use.input)}) -> {outcome[:300]}"), style="dim")
    if result.end_state:
        output.print(f"The session ended ({result.end_state}). The next line starts a new one.", style="dim")


def _ask_for_result(call: "ClientCall") -> "ToolAnswer":
    from ..engine.batch import APPROVAL_ACTION, APPROVAL_TOOL
    from ..engine.inputs import ToolAnswer

    if (call.tool_id, call.action) == (APPROVAL_TOOL, APPROVAL_ACTION):
        output.print(printable(f"Run {call.arguments['action']}({_json(call.arguments['input'])})?"), style="yellow")
        approved = output.input("yes or no> ").strip().lower() in ("y", "yes")
        return ToolAnswer(call.tool_id, call.action, {"approved": approved})
    output.print(printable(f"The agent calls your function {call.action}({_json(call.arguments)})."), style="yellow")
    while True:
        line = output.input("result (a JSON object, or error: text)> ").strip()
        if line.lower().startswith("error"):
            return ToolAnswer(call.tool_id, call.action, error=line[5:].lstrip(": ") or "The function failed.")
        try:
            value = json.loads(line)
        except ValueError:
            value = None
        if isinstance(value, dict):
            return ToolAnswer(call.tool_id, call.action, value)
        errors.print('That is not a JSON object. For example: {"city": "Lisbon"}', style="red")


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
