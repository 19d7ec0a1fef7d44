"""A conversation in the terminal."""

import asyncio
import io
import sys
from contextlib import suppress

from rich.text import Text

from ..authoring.conversation import Conversation
from ..authoring.examples.editing import save_example
from ..authoring.overview import links
from ..authoring.workbench import Workbench
from ..definition.actions import AgentUtterance, Handover, ToolUse
from ..definition.documents import read_json
from ..engine.batch import APPROVAL_ACTION, APPROVAL_TOOL
from ..errors import ApiError, InvalidArgument
from ..ports import JsonObject
from ..sessions.results import ClientCall, TurnResult
from ..sessions.trace import ModelCall
from .common import errors, output, printable, read_parameters, to_json

HELP = """\
/set NAME=VALUE  send a session parameter with the next line (null removes it)
/event NAME      send an event
/save NAME       save a playbook's part of this conversation as an example
/trace           show the last turn's model calls, stack and parameters
/map             list how playbooks, flows and tools connect
/new             start again, with the agent's files as they now are"""
_AGENT = Text("agent> ", "bold cyan")


class Terminal:
    def __init__(self, bench: Workbench, parameters: JsonObject) -> None:
        self._bench, self._conversation = bench, Conversation(bench)
        self._initial, self._parameters = parameters, dict(parameters)
        self._last = TurnResult("")
        self._streamed = ""

    def run(self) -> None:
        # In some terminals, Backspace takes only one byte off a letter such as ש.
        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(errors="replace")
        output.print(printable(f"Talking to {self._bench.agent.name}. /help lists commands; Ctrl-D ends."), style="dim")
        with asyncio.Runner() as self._loop, suppress(EOFError, KeyboardInterrupt):
            while True:
                try:
                    self._take_input()
                except ApiError as error:
                    errors.print(printable(str(error)), style="red")
        output.print()

    def _take_input(self) -> None:
        if call := self._last.client_call:
            return self._send({"toolCallResult": {"tool": call.tool_id, "action": call.action, **_ask_outcome(call)}})
        line = output.input(Text("you> ", "bold"))
        match line.strip().split(maxsplit=1):
            case ["/set", assignment]:
                self._parameters |= read_parameters([assignment], self._bench)
            case ["/event", name]:
                self._send({"event": {"event": name}})
            case ["/save", name]:
                self._save(name)
            case ["/trace"]:
                _show_trace(self._last)
            case ["/map"]:
                for link in links(self._bench.agent):
                    _note(f"{link.source[1]} {link.how} {' '.join(link.target)}")
            case ["/new"]:
                if not self._loop.run(self._bench.reload()):
                    errors.print("The edited files do not load. `agent-runtime check` says why.", style="red")
                self._conversation, self._parameters = Conversation(self._bench), dict(self._initial)
            case [word, *_] if word.startswith("/") and word[1:].isalpha():
                output.print(HELP, style="dim")
            case _:
                self._send({"text": {"text": line}})
        return None

    def _send(self, query_input: JsonObject) -> None:
        self._streamed = ""
        try:
            result = self._loop.run(self._conversation.send(query_input, {"parameters": self._parameters}, self._write))
        finally:
            if self._streamed:
                output.print()
        self._parameters, self._last = {}, result
        self._show(result)

    def _write(self, text: str) -> None:
        if not self._streamed:
            output.print(_AGENT, end="")
        self._streamed += text
        output.print(printable(text), end="")

    def _show(self, result: TurnResult) -> None:
        """All that was not shown as it was written."""
        shown = self._streamed
        for traced in result.trace:
            match traced.action:
                case AgentUtterance(text) if text in shown:
                    shown = shown.replace(text, "", 1)
                case AgentUtterance(text):
                    output.print(Text.assemble(_AGENT, printable(text)))
                case ToolUse() as use:
                    _note(f"{use.action}({to_json(use.input)}) -> {(use.error or to_json(use.output))[:300]}")
                case Handover(name=name, state=state):
                    _note(f"{name} ended {state}" if state else f"{traced.place.name} hands over to {name}")
        for payload in (message["payload"] for message in result.messages if "payload" in message):
            match payload:
                case {"files": [*files]} if files and all(map(_is_file, files)):
                    _note(f"files, which the console shows: {', '.join(file['name'] for file in files)}")
                case _:
                    _note(to_json(payload)[:300])
        if result.end_state:
            output.print(f"The session ended ({result.end_state}). The next line starts a new one.", style="dim")

    def _save(self, name: str) -> None:
        if not (runs := self._conversation.invocations):
            raise InvalidArgument("No playbook has run yet, so there is nothing to save.")
        choice = "1"
        if len(runs) > 1:
            for number, run in enumerate(runs, 1):
                output.print(printable(f"  {number}. {run.playbook.name}: {len(run.actions)} actions, {run.state}"))
            choice = output.input("which one?> ").strip()
        draft = self._conversation.as_example(int(choice) - 1 if choice.isdecimal() else -1, name)
        output.print(printable(f"Saved {save_example(self._bench, draft).example.file}."), style="green")


def _is_file(value: object) -> bool:
    """A flow's own payload may have `files` too."""
    return isinstance(value, dict) and "contents" in value and isinstance(value.get("name"), str)


def _note(text: str) -> None:
    output.print(printable(f"  {text}"), style="dim")


def _show_trace(result: TurnResult) -> None:
    for traced in result.trace:
        took = f"{(traced.ended - traced.started) * 1000:.0f} ms"
        match traced.action:
            case ModelCall(_, usage, examples):
                tokens = f"{usage.input_tokens} tokens in, {usage.output_tokens} out"
                _note(f"{traced.place.name}: model, {took}, {tokens}. Examples: {', '.join(examples) or 'none'}")
            case ToolUse() as use:
                _note(f"{traced.place.name}: {use.action}, {took} -> {use.error or to_json(use.output)}")
    _note(f"Stack: {' > '.join(place.name for place in result.stack)}. Parameters: {to_json(result.parameters)}")


def _ask_outcome(call: ClientCall) -> JsonObject:
    if (call.tool_id, call.action) == (APPROVAL_TOOL, APPROVAL_ACTION):
        output.print(printable(f"Run {call.arguments['action']}({to_json(call.arguments['input'])})?"), style="yellow")
        return {"outputParameters": {"approved": output.input("yes or no> ").strip().lower() in ("y", "yes")}}
    output.print(printable(f"The agent calls your function {call.action}({to_json(call.arguments)})."), style="yellow")
    while True:
        line = output.input("result (a JSON object, or error: text)> ").strip()
        if line.lower().startswith("error"):
            return {"error": {"message": line[5:].lstrip(": ") or "The function failed."}}
        with suppress(ValueError):
            if isinstance(value := read_json(line.encode()), dict):
                return {"outputParameters": value}
        errors.print('That is not a JSON object. For example: {"city": "Lisbon"}', style="red")
