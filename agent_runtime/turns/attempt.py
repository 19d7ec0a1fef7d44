"""One attempt at a turn: ask the engine for the next step, do it, record the result."""

import asyncio
import base64
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ..engine import batch
from ..engine.machine import Engine
from ..engine.steps import AskModel, AwaitClient, Rank, Reply, RunTools
from ..engine.turn import Turn, place_of
from ..errors import ApiError, DeadlineExceeded, Unavailable
from ..ports import Conflict, Effect, File, Model, Ranker, TextListener, ToolResult
from ..sessions.calls import PendingCall, Status
from ..sessions.results import TurnResult
from ..sessions.size import MAX_RESULT_BYTES, capped
from ..sessions.state import OpenTurn
from ..sessions.trace import ModelCall
from ..toolbox import Toolbox
from .receipts import Identity, keep_receipt
from .record import Record
from .vault import Vault

MAX_STEPS = 60
# A save may run this long past the turn's deadline, since losing what was done is worse than being late.
SAVE_GRACE = 4.0
LEASE_GRACE = SAVE_GRACE + 1
# With less time than this, a write would only end as "outcome unknown".
MIN_WRITE_TIME = 0.25


@dataclass(slots=True)
class Attempt:
    engine: Engine
    toolbox: Toolbox
    model: Model
    ranker: Ranker | None
    vault: Vault
    record: Record
    identity: Identity
    turn: Turn
    deadline: float
    on_text: TextListener | None
    # The stored session holds part of this turn, so the turn must never start over.
    begun: bool = False
    _leased: bool = False
    _tried_to_save: bool = False
    _separator: str = ""
    _files: list[File] = field(default_factory=list)

    async def run(self) -> TurnResult:
        try:
            await self._perform_steps()
        except Conflict:
            raise
        except Exception as error:
            await self._release()
            if isinstance(error, ApiError) and (self.begun or self._tried_to_save):
                raise _resumable(error) from None
            raise
        return await self._commit()

    async def _perform_steps(self) -> None:
        for _ in range(MAX_STEPS):
            step = self.engine.next_step(self.turn)
            if self.vault.seal_and_erase(self.turn):
                continue
            match step:
                case AskModel():
                    await self._ask_model(step)
                case Rank(query, texts, by_words, take):
                    ranking = await self.ranker.rank(query, texts, self.deadline) if self.ranker else None
                    take(await asyncio.to_thread(by_words) if ranking is None else ranking)
                case RunTools(calls, Effect.READ):
                    await self._read(calls)
                case RunTools([call], effect):
                    await self._write(call, effect)
                case AwaitClient(call):
                    self.turn.result.client_call = call
                    return
                case Reply():
                    batch.note_reply(self.turn.session)
                    return
        raise ApiError(f"The agent took {MAX_STEPS} steps without answering, and was stopped.")

    async def _ask_model(self, step: AskModel) -> None:
        on_text = self._speak if step.spoken and self.on_text else None
        if on_text and not self._leased:
            # What the user has read cannot be taken back, so no other request may win this turn.
            await self._checkpoint()
        started = time.time()
        try:
            async with asyncio.timeout(self.deadline - time.monotonic()):
                completion = await self.model.answer(step.prompt, self.deadline, on_text)
        except TimeoutError:
            raise DeadlineExceeded("The model did not answer before the turn's deadline.") from None
        self.turn.record(ModelCall(completion.model, completion.usage, step.examples), started)
        self.engine.take_completion(self.turn, completion)
        if on_text and completion.message.text:
            self._separator = "\n"

    def _speak(self, text: str) -> None:
        """A line break parts one of the model's messages from the next."""
        if self.on_text:
            self.on_text(self._separator + text)
            self._separator = ""

    async def _read(self, calls: list[PendingCall]) -> None:
        started = time.time()
        results = await asyncio.gather(*map(self._send, calls)) if calls[1:] else [await self._send(calls[0])]
        for call, result in zip(calls, results, strict=True):
            result.outcome_unknown = False
            batch.finish(self.turn, call, result, started)

    async def _write(self, call: PendingCall, effect: Effect) -> None:
        """Only the request whose checkpoint lands may send."""
        if not self._has_time_to_write():
            raise DeadlineExceeded(f"The turn ran out of time before {call.action} could be sent.")
        status, started = call.status, time.time()
        call.status, call.idempotency_key = Status.STARTED, call.idempotency_key or str(uuid.uuid4())
        try:
            await self._checkpoint()
            if time.monotonic() >= self.deadline:
                raise DeadlineExceeded(f"The turn ran out of time before {call.action} could be sent.")
        except ApiError:
            call.status = status
            raise
        result = await self._send(call)
        sent_before = status is Status.STARTED
        if result.outcome_unknown and effect is Effect.IDEMPOTENT and self._has_time_to_write():
            result, sent_before = await self._send(call), True
        # A resend that got no answer says nothing about the first.
        result.outcome_unknown |= sent_before and result.error is not None and result.status is None
        batch.finish(self.turn, call, result, started)

    def _has_time_to_write(self) -> bool:
        return self.deadline - time.monotonic() >= MIN_WRITE_TIME

    async def _send(self, call: PendingCall) -> ToolResult:
        context = batch.call_context(self.turn, call, self.deadline, self.vault.open(self.turn))
        result = await self.toolbox.run(call.tool or "", call.action, call.arguments, context)
        if result.files:
            self._files += result.files
            result = replace(result, files=())
        if context.secrets:
            # Cut generously first, so that the work is bounded, and the real cut leaves no half of a secret.
            result = self.vault.scrubber(self.turn)(capped(result, 2 * MAX_RESULT_BYTES))
        return result

    async def _checkpoint(self, *, release: bool = False) -> None:
        lease_until = 0.0 if release else time.time() + self.deadline - time.monotonic() + LEASE_GRACE
        self.turn.session.open_turn = OpenTurn(
            self.identity.fingerprint, self.identity.key, lease_until, self.turn.result
        )
        self._tried_to_save = True
        # Leave room for the result of the write that follows.
        await self.record.save(
            self.turn.session, self.deadline + SAVE_GRACE, reserve=0 if release else 3 * MAX_RESULT_BYTES
        )
        self.begun, self._leased = True, not release

    async def _release(self) -> None:
        """After a failure, keep what was done and free the session. If that fails too, the lease runs out."""
        if self._leased:
            self.vault.seal_and_erase(self.turn)
            with suppress(Conflict, ApiError):
                await self._checkpoint(release=True)

    async def _commit(self) -> TurnResult:
        session, result = self.turn.session, self.turn.result
        result.parameters = self.vault.public(session.parameters)
        result.stack = [place_of(frame) for frame in session.frames]
        if result.end_state:
            session.end()
        keep_receipt(session, self.identity, result)
        try:
            await self.record.save(session, self.deadline + SAVE_GRACE)
        except Unavailable as error:
            advice = (
                "The turn may or may not be stored. Only a resend with the same Idempotency-Key is sure to be safe."
            )
            raise ApiError(f"{error} {advice}") from None
        if self._files:
            result.messages.append({"payload": {"files": list(map(_file_json, self._files))}})
        return result


def _resumable(error: ApiError) -> ApiError:
    """Never a 503, on which Google's clients would resend unasked."""
    kind = ApiError if isinstance(error, Unavailable) else type(error)
    advice = "Send the same request again to go on from where the turn stopped."
    return kind(f"{error} {advice}", *error.details)


def _file_json(file: File) -> dict[str, str]:
    return {"name": file.name, "mimeType": file.mime_type, "contents": base64.b64encode(file.content).decode()}
