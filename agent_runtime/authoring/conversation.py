"""A conversation with the agent, kept so that any part of it can become an example."""

import uuid

from ..api.requests import ANY_AGENT, DetectIntentRequest
from ..definition.examples import Example
from ..engine.inputs import SessionName
from ..errors import NotFound
from ..ports import JsonObject, TextListener
from ..sessions.invocations import Invocation, invocations
from ..sessions.results import TurnResult
from ..sessions.trace import Traced
from .examples.editing import Draft
from .workbench import Workbench


class Conversation:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._session = SessionName(ANY_AGENT, str(uuid.uuid4()))
        self._trace: list[Traced] = []
        self._language = ""

    async def send(self, query_input: JsonObject, params: JsonObject, on_text: TextListener) -> TurnResult:
        """Takes detectIntent's `queryInput` and `queryParams`, and so behaves as it does for any client."""
        body = {"queryInput": {"languageCode": self._bench.agent.languages[0], **query_input}, "queryParams": params}
        request = DetectIntentRequest.read(body).turn_request(self._session, None)
        self._bench.split_secrets(request.parameters)
        result = await self._bench.runtime.take_turn(request, on_text)
        self._trace += result.trace
        self._language = request.language
        return result

    @property
    def invocations(self) -> list[Invocation]:
        return invocations(self._trace)

    def as_example(self, position: int, name: str = "") -> Draft:
        """One of `invocations`, not yet saved."""
        if not 0 <= position < len(found := self.invocations):
            raise NotFound("The conversation has no such playbook invocation.")
        run = found[position]
        example = Example(
            id="",
            name=name,
            file="",
            actions=tuple(run.actions),
            language=self._bench.agent.resolve_language(self._language),
            input_summary=run.input_summary,
            inputs=run.inputs,
            output_summary=run.output_summary,
            outputs=run.outputs,
            state=run.state,
        )
        return Draft(run.playbook.name, self._bench.without_secrets(example))
