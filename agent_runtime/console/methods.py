"""What the page can ask for: `POST /console/api/NAME`, with the arguments as JSON. A generator streams its answer."""

import asyncio
import base64
from collections.abc import AsyncIterator

from pydantic import validate_call

from ..authoring import overview
from ..authoring.conversation import Conversation
from ..authoring.drafting.review import review_schema, save_tool
from ..authoring.drafting.sample import Sample
from ..authoring.drafting.writing import draft_schema
from ..authoring.evaluation import reports
from ..authoring.evaluation.run import Evaluation
from ..authoring.examples import editing
from ..authoring.examples.editing import Draft
from ..authoring.examples.generating import generate_actions
from ..authoring.tool_test import actions_of, describe, try_tool
from ..definition.files import Folder
from ..definition.playbooks import Playbook
from ..errors import NotFound
from ..ports import JsonObject
from .live import LiveAgent

MAX_CONVERSATIONS = 50


class Methods:
    def __init__(self, live: LiveAgent) -> None:
        self._live, self._bench = live, live.bench
        self._conversations: dict[str, Conversation] = {}

    @validate_call
    async def agent(self, known_revision: int = 0) -> JsonObject:
        live, agent = self._live, self._bench.agent
        if known_revision == live.revision:
            return {}
        return {
            "revision": live.revision,
            "name": agent.name,
            "model": ":".join(filter(None, self._bench.settings.model)),
            "languages": agent.languages,
            "editable": isinstance(agent.files, Folder),
            "is_current": live.is_current,
            "secret_parameters": sorted(agent.secret_parameters),
            "problems": live.problems,
            "parts": list(overview.parts(agent)),
            "links": list(overview.links(agent)),
            "playbooks": list(map(_playbook, agent.playbooks.values())),
        }

    @validate_call
    async def turn(self, conversation: str, query_input: JsonObject, params: JsonObject) -> AsyncIterator[JsonObject]:
        talk = self._conversations.pop(conversation, None) or Conversation(self._bench)
        self._conversations[conversation] = talk
        if len(self._conversations) > MAX_CONVERSATIONS:
            del self._conversations[next(iter(self._conversations))]
        texts: asyncio.Queue[str | None] = asyncio.Queue()
        # A task of its own, so that the turn ends properly even if the page goes away.
        turn = asyncio.create_task(talk.send(query_input, params, texts.put_nowait))
        turn.add_done_callback(lambda _: texts.put_nowait(None))
        while (text := await texts.get()) is not None:
            yield {"text": text}
        runs = [
            {"playbook": run.playbook.name, "actions": len(run.actions), "state": run.state} for run in talk.invocations
        ]
        yield {"result": turn.result(), "invocations": runs}

    @validate_call
    async def invocation(self, conversation: str, position: int) -> JsonObject:
        if conversation not in self._conversations:
            raise NotFound("The console was restarted since this conversation. Start a new one.")
        return {"draft": self._conversations[conversation].as_example(position)}

    @validate_call
    async def actions(self, tool: str) -> JsonObject:
        return {"actions": list(map(describe, (await actions_of(self._bench, tool)).values()))}

    @validate_call
    async def run_tool(self, tool: str, action: str, arguments: JsonObject, parameters: JsonObject) -> JsonObject:
        trial = await try_tool(self._bench, tool, action, arguments, parameters)
        files = [
            {"name": file.name, "mimeType": file.mime_type, "contents": base64.b64encode(file.content).decode()}
            for file in trial.files
        ]
        return {"use": trial.use, "seconds": trial.seconds, "files": files}

    @validate_call
    async def draft_schema(self, name: str, sample: Sample) -> JsonObject:
        return {"text": await draft_schema(self._bench, name, sample)}

    @validate_call
    async def review_schema(self, text: str, sample: Sample) -> JsonObject:
        return {"problems": await asyncio.to_thread(review_schema, self._bench, text, sample)}

    @validate_call
    async def save_tool(self, name: str, text: str, sample: Sample) -> JsonObject:
        folder = save_tool(self._bench, name, text, sample)
        await self._live.reload()
        return {"folder": folder}

    @validate_call
    async def open_example(self, playbook: str, file: str) -> JsonObject:
        return {"draft": editing.open_example(self._bench.agent, playbook, file)}

    @validate_call
    async def save_example(self, draft: Draft, parameters: JsonObject) -> JsonObject:
        # The page may hold a secret that no turn has carried yet.
        self._bench.split_secrets(parameters)
        saved = editing.save_example(self._bench, draft)
        await self._live.reload()
        return {"draft": saved}

    @validate_call
    async def delete_example(self, playbook: str, file: str, version: str) -> JsonObject:
        editing.delete_example(self._bench.agent, playbook, file, version)
        await self._live.reload()
        return {}

    @validate_call
    async def generate(self, draft: Draft, parameters: JsonObject) -> JsonObject:
        return {"generated": await generate_actions(self._bench, draft, parameters)}

    @validate_call
    async def evaluate(self, only: str, with_examples: bool) -> AsyncIterator[JsonObject]:
        evaluation, outcomes = Evaluation(self._bench, only, with_examples=with_examples), []
        yield {"count": len(evaluation)}
        async for outcome in evaluation.outcomes():
            outcomes.append(outcome)
            yield {"outcome": reports.as_json(outcome), "totals": reports.totals(outcomes)}
        yield {"junit": reports.as_junit(self._bench.agent.name, outcomes).decode()}


def _playbook(playbook: Playbook) -> JsonObject:
    return {
        "name": playbook.name,
        "instructions": playbook.instructions,
        "inputs": [parameter.name for parameter in playbook.inputs],
        "outputs": [parameter.name for parameter in playbook.outputs],
        "examples": [{"name": each.name, "file": each.file, "strategy": each.strategy} for each in playbook.examples],
    }
