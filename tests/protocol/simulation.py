"""Real runtimes in a simulated world: virtual time, and a store, a model and tools that fail on a seeded schedule."""

import asyncio
import json
import random
import selectors
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from agent_runtime.bootstrap import build_runtime
from agent_runtime.engine.inputs import SessionName, TextInput, ToolAnswer, TurnRequest
from agent_runtime.errors import ApiError, Unavailable
from agent_runtime.models.gemini_contents import contents
from agent_runtime.ports import Action, Call, Completion, Conflict, Effect, Message, Signed, Stored, ToolResult
from agent_runtime.sessions.state import decode
from agent_runtime.settings import Settings
from tests.support.gemini import check_request, signed_parts

TIMEOUT = 20
SESSION = SessionName("projects/p/locations/l/agents/a", "s")
AGENT = {
    "agent.json": {},
    "playbooks/Shop.json": {"goal": "Sell.", "referencedTools": ["shop"]},
    "tools/shop.json": {"simulatedSpec": {}},
    "runtime.yaml": {"tools": {"shop": {"actions": {"refund": {"approval": True}}}}},
}
ACTIONS = [
    Action("look", "", {"type": "object"}, Effect.READ),
    Action("label", "", {"type": "object"}, Effect.IDEMPOTENT),
    Action("order", "", {"type": "object"}, Effect.WRITE),
    Action("refund", "", {"type": "object"}, Effect.WRITE),
    Action("locate", "", {"type": "object"}, runs_on="client"),
]


class Crash(BaseException):
    """The instance is gone: nothing after this point runs."""


class Clock:
    """Stands in for `time.time` and `time.monotonic`."""

    now = 1e6

    def __call__(self):
        return self.now

    def loop(self):
        clock = self

        class Skipping(selectors.DefaultSelector):
            def select(self, timeout=None):
                assert timeout is not None, "every task is stuck"
                clock.now += timeout
                return []

        return asyncio.SelectorEventLoop(Skipping())


@dataclass
class Schedule:
    seed: int
    # The chance of each fault at each opportunity.
    fault_rate: float = 0.0
    # The one opportunity, counted from 0, at which an instance crashes.
    crash_at: int | None = None
    races: bool = False


@dataclass
class World:
    """It is the store, the model and the tool."""

    schedule: Schedule
    stored: Stored = field(default_factory=Stored)
    opportunities: int = 0
    sent: list = field(default_factory=list)
    approved: list = field(default_factory=list)
    acknowledged: list = field(default_factory=list)
    events: Counter = field(default_factory=Counter)
    actions = ACTIONS

    def __post_init__(self):
        self.random = random.Random(self.schedule.seed)

    def fault(self, name):
        happens = self.random.random() < self.schedule.fault_rate
        self.events[name] += happens
        return happens

    async def step(self):
        """A moment passes, in which the instance may crash, or freeze until its lease is long over."""
        await asyncio.sleep(self.random.random() * 0.05)
        self.opportunities += 1
        if self.opportunities - 1 == self.schedule.crash_at or self.fault("crash"):
            raise Crash
        if self.random.random() < 0.2 and self.fault("stall"):
            await asyncio.sleep(2 * TIMEOUT)

    async def load(self, name):
        await self.step()
        if self.fault("load fails"):
            raise Unavailable("down")
        return self.stored

    async def save(self, name, data, version, expires_at):
        def land():
            if self.stored.version != version:
                raise Conflict
            self.stored = Stored(data, (version or 0) + 1)
            return self.stored.version

        def land_late():
            with suppress(Conflict):
                land()

        await self.step()
        if self.fault("save fails"):
            raise Unavailable("down")
        if self.fault("save lands late"):
            asyncio.get_running_loop().call_later(self.random.random() * 0.3, land_late)
            raise Unavailable("timed out")
        new_version = land()
        await self.step()
        if self.fault("acknowledgement lost"):
            raise self.random.choice([Unavailable("reset"), Conflict()])
        return new_version

    async def run(self, action, arguments, context):
        await self.step()
        self.sent.append((action, arguments["for"], context.idempotency_key))
        assert action != "refund" or arguments in self.approved, "sent without approval"
        await self.step()
        return (
            ToolResult(error="timed out", outcome_unknown=True) if self.fault("tool times out") else ToolResult("done")
        )

    async def answer(self, prompt, deadline, on_text=None):
        """Plans from the user's line alone, as a model does each time that it is asked. It retries unknown writes."""
        history, prefix, void = contents(prompt.messages, prompt.system_text.encode(), signatures=True)
        body = {"systemInstruction": prompt.system_text, "contents": json.loads(history)}
        check_request(body)
        await self.step()
        if self.fault("model down"):
            raise Unavailable("model down")
        start = max(at for at, message in enumerate(prompt.messages) if message.role == "user")
        line, exchange = prompt.messages[start].text, prompt.messages[start:]
        made = [call for message in exchange for call in message.calls]
        calls = next((batch for batch in plan(line) if batch[0] not in made), [])
        if exchange[-1].role == "tool":
            outcomes = zip(exchange[-2].calls, exchange[-1].results, strict=True)
            calls = [
                call for call, result in outcomes if "may or may not" in str(result) and made.count(call) < 2
            ] or calls
        text = "" if calls else f"answer to {line}"
        parts = [{"functionCall": {"name": call.name, "args": call.args}} for call in calls] or text
        return Completion(
            Message("model", text, calls, signed=Signed(prefix, signed_parts(body, parts))), signatures_refused=void
        )


def plan(line):
    """Up to three batches of up to three parallel calls."""
    if line == "last":
        return []
    chance = random.Random(line)
    return [
        [
            Call(chance.choice(ACTIONS).name, {"for": f"{line}/{batch}/{number}"})
            for number in range(chance.randint(1, 3))
        ]
        for batch in range(chance.randint(0, 3))
    ]


class Simulation:
    def __init__(self, agent, schedule):
        self.world = world = World(schedule)
        settings = Settings.model_construct(agent_model="vertex", agent_turn_timeout=TIMEOUT)
        self.runtime = build_runtime(settings, lambda kind: lambda *_: world, agent=agent, model=world, store=world)
        self.keys = 0

    async def send(self, request):
        """The result, the error, or None if the instance crashed."""
        on_text = (lambda text: None) if self.world.random.random() < 0.25 else None
        try:
            return await self.runtime.take_turn(request, on_text)
        except ApiError as error:
            self.world.events[error.status] += 1
            return error
        except Crash:
            return None

    async def deliver(self, given):
        """Send one request as a client would: perhaps twice at once, and again after a failure."""
        world, self.keys = self.world, self.keys + 1
        key = f"key-{self.keys}" if world.random.random() < 0.5 else None
        request = TurnRequest(SESSION, given, "en", idempotency_key=key)
        for _ in range(6):
            turns = self.turns()
            twins = 2 if world.schedule.races and world.random.random() < 0.3 else 1
            outcomes = await asyncio.gather(*(self.send(request) for _ in range(twins)))
            results = [outcome for outcome in outcomes if outcome and not isinstance(outcome, ApiError)]
            if results:
                assert all(result.id == results[0].id for result in results), "twins got different answers"
                if key and not isinstance(again := await self.send(request), ApiError | None):
                    assert again.id == results[0].id, "a finished turn ran again"
                return results[0]
            if pending := next((error.details[0] for error in outcomes if error and error.details), None):
                return pending
            await asyncio.sleep(world.random.choice([0.4, 2 * TIMEOUT]))
            # Without a key, identical input after a finished turn is by design a new turn.
            if (key is None and self.turns() != turns) or world.fault("client gives up"):
                break
        return None

    def turns(self):
        return decode(self.world.stored.data).turns if self.world.stored.data else 0

    async def converse(self, line):
        """Say a line, and answer each pause."""
        world, outcome = self.world, await self.deliver(TextInput(line))
        if outcome and not isinstance(outcome, dict):
            world.acknowledged.append(line)
        while outcome and (isinstance(outcome, dict) or outcome.client_call):
            if isinstance(outcome, dict):
                tool, action, arguments = outcome["tool"], outcome["action"], outcome["inputParameters"]
            else:
                tool, action, arguments = (
                    outcome.client_call.tool_id,
                    outcome.client_call.action,
                    outcome.client_call.arguments,
                )
            output = {"for": arguments.get("for")}
            if action == "approve":
                output = {"approved": world.random.random() < 0.7, "input": arguments["input"]}
                world.approved += [arguments["input"]] * output["approved"]
            outcome = await self.deliver(ToolAnswer(tool, action, output))
        if outcome:
            world.acknowledged += [message["text"]["text"][0] for message in outcome.messages]

    async def play(self):
        world, seed = self.world, self.world.schedule.seed

        async def user(name):
            for number in range(3):
                await self.converse(f"{seed} {name} {number}")

        await asyncio.gather(*map(user, "ab" if world.schedule.races and seed % 2 else "a"))
        world.schedule = Schedule(seed)
        await asyncio.sleep(3 * TIMEOUT)
        await self.converse("before last")
        await self.converse("last")

    def violations(self):
        world = self.world
        writes = Counter(purpose for action, purpose, _ in world.sent if action in ("order", "refund"))
        yield from (f"{purpose} was sent {count} times" for purpose, count in writes.items() if count > 1)
        keys = Counter(purpose for action, purpose, _ in set(world.sent) if action == "label")
        yield from (f"{purpose} was sent under {count} keys" for purpose, count in keys.items() if count > 1)
        said = {message.text for message in decode(world.stored.data).frames[0].history}
        yield from (f"{line!r} was acknowledged and lost" for line in world.acknowledged if line not in said)
        if world.acknowledged[-1:] != ["answer to last"]:
            yield "the session is stuck"
