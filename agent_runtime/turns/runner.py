"""One turn: ask the engine for the next step, do it, record the result."""

import asyncio
import time
import uuid
from datetime import datetime
from zoneinfo import ZoneInfo

from ..definition.agent import Agent
from ..engine import batch
from ..engine.inputs import TurnRequest
from ..engine.machine import Engine
from ..engine.steps import AskModel, AwaitClient, Reply, RunTools
from ..engine.turn import Turn, place_of
from ..errors import Aborted, ApiError
from ..ports import CallContext, Conflict, Model, SessionStore, TextListener
from ..sessions.calls import PendingCall
from ..sessions.results import TurnResult
from ..sessions.state import Session, decode, encode
from ..sessions.trace import ModelCall
from ..toolbox import Toolbox

MAX_MODEL_CALLS = 30


class Runtime:
    def __init__(self, agent: Agent, toolbox: Toolbox, model: Model, store: SessionStore, timeout: float) -> None:
        self.agent, self.toolbox, self.model = agent, toolbox, model
        self._store, self._timeout = store, timeout
        self._engine = Engine(agent, toolbox.actions)

    async def take_turn(self, request: TurnRequest, on_text: TextListener | None = None) -> TurnResult:
        """Raises an ApiError. `on_text` hears the model's reply as it is written."""
        deadline = time.monotonic() + self._timeout
        await self.toolbox.discover()
        if self._engine.actions is not self.toolbox.actions:
            self._engine = Engine(self.agent, self.toolbox.actions)
        stored = await self._store.load(str(request.session))
        session = decode(stored.data) if stored.data else Session()
        now = datetime.now(ZoneInfo(request.time_zone or self.agent.time_zone))
        turn = Turn(request, session, TurnResult(str(uuid.uuid4())), now, self.agent.resolve_language(request.language))
        session.ttl = request.session_ttl or session.ttl
        if not request.parameter_scope:
            for name, value in request.parameters.items():
                session.set_parameter(name, value)
        self._engine.accept(turn)
        await self._perform_steps(turn, deadline, on_text)
        turn.result.parameters = dict(session.parameters)
        turn.result.stack = [place_of(frame) for frame in session.frames]
        if turn.result.end_state:
            session = Session()
        try:
            await self._store.save(str(request.session), encode(session), stored.version, time.time() + session.ttl)
        except Conflict:
            raise Aborted("Another request changed this session meanwhile.") from None
        return turn.result

    async def _perform_steps(self, turn: Turn, deadline: float, on_text: TextListener | None) -> None:
        model_calls = 0
        while True:
            match self._engine.next_step(turn):
                case AskModel() as step:
                    if (model_calls := model_calls + 1) > MAX_MODEL_CALLS:
                        raise ApiError(f"The model made {MAX_MODEL_CALLS} calls without answering.")
                    started = time.time()
                    completion = await self.model.answer(step.prompt, deadline, on_text if step.spoken else None)
                    turn.record(ModelCall(completion.model, completion.usage, step.examples), started)
                    self._engine.take_completion(turn, completion)
                case RunTools(calls):
                    await asyncio.gather(*(self._run(turn, call, deadline) for call in calls))
                case AwaitClient(call):
                    turn.result.client_call = call
                    return
                case Reply():
                    return

    async def _run(self, turn: Turn, call: PendingCall, deadline: float) -> None:
        request, started = turn.request, time.time()
        context = CallContext(
            session_name=str(request.session),
            session_id=request.session.id,
            language=turn.language,
            deadline=deadline,
            parameters={name.lower(): value for name, value in turn.session.parameters.items()},
            payload=request.payload,
            end_user_metadata=request.end_user_metadata,
            search_config=request.search_config,
            webhook_headers=request.webhook_headers,
        )
        batch.finish(turn, call, await self.toolbox.run(call.tool or "", call.action, call.arguments, context), started)
