"""The page cycle: works through a frame's agenda until it needs the model, a webhook, another frame or the user."""

from collections.abc import Callable, Sequence

from ...definition.flows.fulfilments import Fulfilment
from ...definition.flows.graph import missing
from ...definition.flows.pages import Handler
from ...definition.flows.webhooks import Webhook
from ...definition.shapes import restore_integers
from ...errors import FailedPrecondition
from ...ports import Completion, JsonObject
from ...sessions.flow_frame import Task
from ...sessions.results import Match, WebhookUse
from .. import fulfilling
from ..expressions import condition, holds, target
from ..inputs import UserInput
from ..steps import AskModel, Enter, Move, Reply, Step
from . import generators, hearing, transitions, webhooks
from .understanding import Understanding
from .visit import AGENT, Visit

# For a flow written by hand. Every exported one has handlers for both events.
MISSED_REPLY = "Sorry, could you say that again?"
_MISSES = ("sys.no-match-default", "sys.no-input-default")


class Cycle:
    def __init__(self, visit: Visit, understanding: Understanding, webhook: Callable[[str], Webhook]) -> None:
        self._visit, self._understanding, self._webhook = visit, understanding, webhook

    def advance(self) -> Step | Move | None:
        frame = self._visit.frame
        while frame.page.agenda:
            page, agenda = frame.page, frame.page.agenda
            task, page.agenda = agenda[0], agenda[1:]
            try:
                outcome: AskModel | Move | None = getattr(self, f"_{task.kind}")(**task.details)
            except Exception:
                # A resend takes the turn up here, and must not step over a guard that could not run.
                page.agenda = agenda
                raise
            if isinstance(outcome, AskModel | Enter):
                # It stays until the model or the callee has answered, so that a turn that resumes here tries again.
                self._visit.do_next(task)
            if outcome or frame.calls:
                return outcome
        return Reply()

    def take_completion(self, completion: Completion) -> None:
        visit = self._visit
        task = visit.frame.page.agenda.pop(0)
        if task.kind == "understand":
            question = hearing.question(visit, task.details["text"])
            self._take_match(self._understanding.read(question, completion.message.text))
        else:
            self._take_generated(generators.generated(visit, completion), task.details.get("output", ""))

    def hear(self, heard: UserInput) -> None:
        self._prefill()
        match hearing.first_task(self._visit, heard):
            case Task() as task:
                self._visit.frame.page.agenda = [task]
            case match:
                self._take_match(match)

    def _take_match(self, match: Match) -> None:
        if route := hearing.take_match(self._visit, match):
            self._handle(route, intent=match.intent)

    def _handle(self, handler: Handler, *, intent: str = "", response_type: str = "HANDLER_PROMPT") -> None:
        """`intent` may match once more, in the flow that the handler enters."""
        if handler.has_target:
            targets = {"page": handler.target_page, "flow": handler.target_flow, "playbook": handler.target_playbook}
            self._visit.do_next(Task("go", {**targets, "intent": intent, "by_intent": bool(handler.intent)}))
        quiet = handler.has_target or handler.event.startswith(webhooks.ERROR)
        self._fulfil(handler.trigger_fulfillment, response_type, quiet=quiet)

    def _fulfil(self, fulfilment: Fulfilment | None, response_type: str, *, quiet: bool = False) -> None:
        """`quiet` keeps its webhook's failure from raising an event."""
        if fulfilment is None:
            return
        if fulfilment.code_block_function:
            raise FailedPrecondition(f"{self._visit.page.file} calls a code block, and code blocks do not run.")
        tasks = [
            Task("generate", {"name": use.generator, "inputs": use.input_parameters, "output": use.output_parameter})
            for use in fulfilment.generators
        ]
        if fulfilment.enable_generative_fallback:
            tasks.append(Task("generate"))
        messages = fulfilling.begin(fulfilment, self._visit, self._visit.agent.languages[0])
        tasks.append(Task("say", {"messages": messages, "response_type": response_type}))
        if fulfilment.webhook:
            tasks.append(Task("call", {"name": fulfilment.webhook, "tag": fulfilment.tag, "quiet": quiet}))
        self._visit.do_next(*tasks)

    # --- One method for each kind of task

    def _arrive(self, intent: str = "") -> None:
        visit = self._visit
        visit.frame.page.agenda = [Task("prefill"), Task("routes", {"intent": intent}), Task("prompt")]
        self._fulfil(visit.page.entry, "ENTRY_PROMPT")

    def _understand(self, text: str) -> AskModel | None:
        visit = self._visit
        question = hearing.question(visit, text)
        if match := self._understanding.exact(question):
            self._take_match(match)
            return None
        settings = generators.model_settings(visit)
        return AskModel(self._understanding.prompt(question, visit.last_line(AGENT), visit.turn.now, settings))

    def _prefill(self) -> None:
        for parameter in self._visit.page.form:
            if not parameter.required and self._visit.value_of(parameter) is None:
                self._visit.write(target(parameter.name), restore_integers(parameter.default_value))

    def _routes(self, start: int = 0, after: str = "", intent: str = "") -> None:
        """Run the next route that holds. `after` names the last one, which a redeploy may have moved."""
        if intent in self._visit.design.intents and (route := hearing.route_for(self._visit, intent)):
            self._visit.do_next(Task("routes"))
            self._handle(route)
            return
        routes = self._visit.page.condition_routes
        if after and (start > len(routes) or routes[start - 1].name != after):
            start = next((at + 1 for at, route in enumerate(routes) if route.name == after), start)
        for position, route in enumerate(routes[start:], start):
            if holds(condition(route.condition), self._visit):
                self._visit.do_next(Task("routes", {"start": position + 1, "after": route.name}))
                self._handle(route)
                return

    def _event(self, names: list[str], heard: bool = False) -> None:
        """`names` are for the same event, the most exact first."""
        visit, asked = self._visit, self._visit.asked()
        reprompts = asked.fill_behavior.reprompt_event_handlers if asked else []
        levels = (reprompts, visit.page.event_handlers, visit.graph.start.event_handlers)
        # A long utterance counts as no match only if nothing at all handles it.
        for wanted in (names[:1], names[1:]) if names[0] == "sys.long-utterance" else (names,):
            for handlers in levels:
                if handler := _handler_for(wanted, handlers, visit):
                    if heard and visit.turn.result.match:
                        visit.turn.result.match.event = handler.event
                    if handlers is reprompts:
                        visit.drop("prompt")
                    self._handle(
                        handler, response_type="PARAMETER_PROMPT" if handlers is reprompts else "HANDLER_PROMPT"
                    )
                    return
        if names[-1] in _MISSES:
            visit.send({"text": {"text": [MISSED_REPLY]}})

    def _prompt(self) -> None:
        if asked := self._visit.asked():
            self._fulfil(asked.fill_behavior.initial_prompt_fulfillment, "PARAMETER_PROMPT")

    def _generate(self, name: str = "", inputs: JsonObject | None = None, output: str = "") -> AskModel | None:
        """Without a name, generative fallback."""
        design = self._visit.design
        transitions.limit_calls(self._visit)
        if (generator := design.generators.find(name) if name else design.fallback) is None:
            raise FailedPrecondition(f"{self._visit.page.file}: {missing('generator', name, design.generators)}")
        if prompt := generators.prompt_for(self._visit, generator, inputs or {}):
            return AskModel(prompt)
        self._take_generated(None, output)
        return None

    def _take_generated(self, text: str | None, output: str) -> None:
        if output:
            self._visit.write(target(output), text)
        elif text:
            # The fallback's answer takes the place of the handler's own text.
            say = self._visit.frame.page.agenda[0].details
            say["messages"] = [message for message in say["messages"] if "text" not in message]
            self._visit.send({"text": {"text": [text]}, "responseType": say["response_type"]})

    def _say(self, messages: list[JsonObject], response_type: str) -> None:
        for message in messages:
            self._visit.send({**fulfilling.filled_in(message, self._visit), "responseType": response_type})

    def _call(self, name: str, tag: str, quiet: bool) -> None:
        visit = self._visit
        if visit.turn.request.disable_webhook:
            return
        if (definition := visit.agent.webhooks.find(name)) is None:
            raise FailedPrecondition(f"{visit.page.file}: {missing('webhook', name, visit.agent.webhooks)}")
        if not (webhook := self._webhook(definition.name)).disabled:
            transitions.limit_calls(visit)
            visit.frame.calls = [webhooks.call_for(visit, definition, webhook, tag)]
            details = {"webhook_id": definition.id, "tag": tag, "flexible": webhook.service.flexible, "quiet": quiet}
            visit.do_next(Task("answer", details))

    def _answer(self, webhook_id: str, tag: str, flexible: bool, quiet: bool) -> None:
        [call] = self._visit.frame.calls
        assert call.result is not None, "The engine advances a frame only when its calls are done."
        use = WebhookUse(webhook_id, call.action, tag)
        events = webhooks.take_result(self._visit, use, call.result, flexible=flexible)
        self._visit.frame.calls = []
        if events and not quiet:
            self._visit.do_next(Task("event", {"names": events}))

    def _go(
        self, page: str = "", flow: str = "", playbook: str = "", intent: str = "", by_intent: bool = False
    ) -> Move | None:
        # What is left is where this page takes up again, if the conversation comes back to it.
        self._visit.drop("event", "go")
        if playbook:
            return transitions.to_playbook(self._visit, playbook)
        if flow:
            return transitions.to_flow(self._visit, flow, intent=intent)
        return transitions.to_page(self._visit, page, by_intent=by_intent)


def _handler_for(names: Sequence[str], handlers: Sequence[Handler], visit: Visit) -> Handler | None:
    named = (handler for name in names for handler in handlers if handler.event == name)
    return next((handler for handler in named if holds(condition(handler.condition), visit)), None)
