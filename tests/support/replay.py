"""Replays an example through the runtime. The model's decisions and the tools' outputs come from the example."""

from collections import deque
from dataclasses import replace

from agent_runtime.bootstrap import build_runtime
from agent_runtime.definition.actions import AgentUtterance, Handover, ToolUse, UserUtterance
from agent_runtime.definition.playbooks import Playbook
from agent_runtime.definition.shapes import Index, State
from agent_runtime.engine.inputs import SessionName, TextInput, ToolAnswer, TurnRequest
from agent_runtime.ports import Call, Completion, Message, ToolResult
from agent_runtime.prompts.catalog import Catalog
from agent_runtime.prompts.schemas import legal_name
from agent_runtime.prompts.shots import final_state
from agent_runtime.sessions.invocations import invocations
from agent_runtime.settings import Settings
from tools import find_kind

from .clients import AGENT

OVER = "The example is over."


class Diverged(BaseException):
    """Not an Exception, so that the runtime does not handle it."""


class Script:
    """Stands for the model and for every tool's service, so nothing is called."""

    def __init__(self):
        self.decisions, self.uses = deque(), deque()
        self.given_error = None

    async def answer(self, prompt, deadline, on_text=None):
        for result in prompt.messages[-1].results:
            if result.get("error", self.given_error) != self.given_error:
                raise Diverged(result["error"])
        return Completion(self.decisions.popleft() if self.decisions else Message("model", OVER))

    def result(self):
        use = self.uses.popleft()
        self.given_error = use.error
        return ToolResult(use.output, use.error, use.status)

    def kinds(self, name):
        kind, script = find_kind(name), self

        class Scripted:
            def __init__(self, *arguments):
                self.actions = kind(*arguments).actions

            async def run(self, action, arguments, context):
                return script.result()

        return kind and Scripted

    def call(self, name, **arguments):
        said = self.decisions.pop().text if self.decisions and self.decisions[-1].role == "open" else ""
        self.decisions.append(Message("model", said, [Call(legal_name(name, ()), arguments)]))

    def hand_over(self, handover):
        verb = "transition_to" if handover.transition else "invoke"
        self.call(f"{verb}_{handover.name}", summary=handover.input_summary, parameters=handover.inputs)

    def load(self, example, catalog):
        self.uses.extend(action for action in example.actions if isinstance(action, ToolUse))
        for action, following in zip(example.actions, (*example.actions[1:], None), strict=False):
            match action:
                case AgentUtterance(text):
                    goes_on = not isinstance(following, UserUtterance) and (following or final_state(example))
                    self.decisions.append(Message("open" if goes_on else "model", text))
                case ToolUse():
                    if (offer := catalog.offer_for(action.tool, action.action)) is None:
                        raise Diverged(f"The playbook has no action {action.action!r} of the tool {action.tool!r}.")
                    self.call(offer.function, **offer.signature.as_called(action.input))
                case Handover():
                    self.hand_over(action)
                    if action.target == "playbook" and not action.transition:
                        self.finish(action.state or State.OK, action)
        if state := final_state(example):
            self.finish(state, example)

    def finish(self, state, source):
        self.call("finish_playbook", state=state, summary=source.output_summary, parameters=source.outputs)


async def replay(agent, playbook, example, path, store):
    """The playbook's invocation as the trace holds it. Raises Diverged if the runtime refuses a step."""
    script, lines = Script(), deque(action.text for action in example.actions if isinstance(action, UserUtterance))
    user_opens = example.actions and isinstance(example.actions[0], UserUtterance)
    if not user_opens:
        caller = Playbook("caller", "Caller", "", playbooks=(playbook.name,))
        agent = replace(agent, playbooks=Index([*agent.playbooks.values(), caller]), start=("playbook", caller.name))
        script.hand_over(Handover("playbook", playbook.name, playbook.routine, example.input_summary, example.inputs))
    settings = Settings.load(agent_path=path, agent_store=f"sqlite:{store}")
    runtime = build_runtime(settings, script.kinds, agent=agent, model=script)
    script.load(example, Catalog(playbook, agent, runtime.toolbox.actions))

    session = SessionName(AGENT, example.id[:36])
    request = TurnRequest(session, TextInput("Hello"))
    if user_opens:
        request = TurnRequest(
            session, TextInput(lines.popleft()), parameters=example.inputs, current_playbook=playbook.name
        )
    trace = []
    while request:
        result = await runtime.take_turn(request)
        trace += result.trace
        if call := result.client_call:
            answer = script.result()
            request = TurnRequest(session, ToolAnswer(call.tool_id, call.action, answer.output, answer.error))
        else:
            request = lines and TurnRequest(session, TextInput(lines.popleft()))
    run = next(run for run in invocations(trace) if run.playbook.name == playbook.name)
    run.actions = [action for action in run.actions if action != AgentUtterance(OVER)]
    return run
