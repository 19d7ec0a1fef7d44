"""Admits a request to its session: replay it, wait for the lease, resume it, or start it."""

import asyncio
import time
import uuid
from datetime import datetime
from zoneinfo import ZoneInfo

import orjson

from ..definition.agent import Agent
from ..engine import batch
from ..engine.inputs import ToolAnswer, TurnRequest
from ..engine.machine import Engine
from ..engine.turn import Turn
from ..errors import Aborted, ApiError, InvalidArgument
from ..ports import Conflict, JsonObject, Model, Ranker, SessionStore, TextListener
from ..sessions.results import TurnResult
from ..sessions.size import KIB, MAX_PARAMETER_BYTES
from ..sessions.state import Session
from ..settings import Settings
from ..toolbox import Toolbox
from .attempt import Attempt
from .receipts import Arrival, Identity, keep_receipt, replay
from .record import Record
from .vault import Vault

ATTEMPTS = 2
LEASE_WAIT = 5.0
_TWIN_ADVICE = "It is this same request. If it finishes, a resend without an Idempotency-Key counts as a new turn."


class Runtime:
    def __init__(
        self,
        agent: Agent,
        toolbox: Toolbox,
        model: Model,
        store: SessionStore,
        vault: Vault,
        settings: Settings,
        ranker: Ranker | None = None,
    ) -> None:
        self.agent, self.toolbox, self.model, self.settings = agent, toolbox, model, settings
        self._store, self._vault, self._ranker, self._timeout = store, vault, ranker, settings.turn_timeout
        self._engine, self._preparing = Engine(agent, toolbox.actions), asyncio.Lock()

    def prepare(self) -> None:
        """For a server, before it listens."""
        self._engine.prepare()

    async def take_turn(self, request: TurnRequest, on_text: TextListener | None = None) -> TurnResult:
        """Raises an ApiError. `on_text` hears the model's reply as it is written."""
        arrived_at, deadline = time.time(), time.monotonic() + self._timeout
        request, secrets = self._vault.split(request)
        identity, record = Identity.of(request), Record(self._store, str(request.session))
        session = await record.load(deadline)
        arrival, attempts_left = Arrival(arrived_at, session.turns), ATTEMPTS
        while True:
            session = await _once_free(session, record, identity, deadline)
            if result := replay(session, request, identity, arrival):
                return result
            # An answer is meant for the call that its sender saw, and the session may now wait on another.
            if not attempts_left or (isinstance(request.input, ToolAnswer) and session.turns != arrival.turns):
                raise Aborted("Another request changed this session meanwhile. Check its state before sending again.")
            engine = await self._current_engine()
            resumed = session.open_turn is not None and identity.matches(session.open_turn)
            turn = self._open_turn(engine, request, secrets, session, resumed=resumed)
            attempt = Attempt(
                engine,
                self.toolbox,
                self.model,
                self._ranker,
                self._vault,
                record,
                identity,
                turn,
                deadline,
                on_text,
                begun=resumed,
            )
            try:
                return await attempt.run()
            except Conflict:
                attempts_left = 0 if attempt.begun else attempts_left - 1
                session = await record.load(deadline)
            except ApiError as error:
                error.partial = turn.result
                raise

    async def _current_engine(self) -> Engine:
        await self.toolbox.discover()
        async with self._preparing:
            if self._engine.actions is not self.toolbox.actions:
                engine = Engine(self.agent, self.toolbox.actions)
                await asyncio.to_thread(engine.prepare)
                self._engine = engine
        return self._engine

    def _open_turn(
        self, engine: Engine, request: TurnRequest, secrets: JsonObject, session: Session, *, resumed: bool
    ) -> Turn:
        unfinished = session.open_turn
        result = unfinished.result if unfinished and resumed else TurnResult(str(uuid.uuid4()))
        now = datetime.now(ZoneInfo(request.time_zone or self.agent.time_zone))
        turn = Turn(request, session, result, now, self.agent.resolve_language(request.language))
        self._vault.admit(turn, secrets)
        if resumed:
            return turn
        if unfinished:
            batch.give_up(turn)
            keep_receipt(session, Identity(unfinished.fingerprint, unfinished.key), None)
        session.ttl = request.session_ttl or session.ttl
        if request.parameters and not request.parameter_scope:
            session.set_parameters(turn.request.parameters)
        if request.parameters or secrets:
            _check_parameter_size(session)
        batch.note_input(turn)
        engine.accept(turn)
        return turn


def _check_parameter_size(session: Session) -> None:
    if len(orjson.dumps([session.parameters, session.sealed])) > MAX_PARAMETER_BYTES:
        raise InvalidArgument(f"queryParams.parameters: a session holds at most {MAX_PARAMETER_BYTES // KIB} KiB.")


async def _once_free(session: Session, record: Record, identity: Identity, deadline: float) -> Session:
    """Wait briefly for another turn's lease to end."""
    started, pause = time.monotonic(), 0.02
    while (holder := session.open_turn) and (left := holder.lease_until - time.time()) > 0:
        # Without a key, this request can be told from a new turn only for as long as it stays here.
        unkeyed_twin = identity.key is None and identity.matches(holder)
        patience = max(LEASE_WAIT, (deadline - started) / 2) if unkeyed_twin else LEASE_WAIT
        if time.monotonic() + pause >= min(deadline, started + patience):
            advice = _TWIN_ADVICE if unkeyed_twin else "Send the request again then."
            raise Aborted(f"Another turn of this session is under way, and ends within {left:.0f} s. {advice}")
        await asyncio.sleep(pause)
        session, pause = await record.load(deadline), min(pause * 2, 0.5)
    return session
