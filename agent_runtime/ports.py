"""The three seams (Model, Tool, SessionStore) and the values that cross them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, Protocol, runtime_checkable

from pydantic import SecretStr

Json = Any
JsonObject = dict[str, Any]

# --- Model


# These three make up a history. Without slots, they are read and written faster.
@dataclass
class Call:
    name: str
    args: JsonObject
    id: str | None = None


@dataclass
class Signed:
    """A model's message verbatim, with the signatures that hold only after the same prompt prefix."""

    prefix: int
    parts: list[JsonObject]


@dataclass
class Message:
    """A `tool` message answers the calls of the message before it, one result each, in order."""

    role: Literal["user", "model", "tool"]
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    results: list[JsonObject] = field(default_factory=list)
    signed: Signed | None = None


@dataclass(frozen=True, slots=True)
class Function:
    name: str
    description: str
    parameters: JsonObject


@dataclass(frozen=True, slots=True)
class Shot:
    """An example conversation, both ways: large models take it as text, small ones as real turns."""

    text: str
    messages: Sequence[Message]


@dataclass(frozen=True, slots=True)
class ModelSettings:
    model: str | None = None
    temperature: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # Gemini's harm category -> threshold.
    safety: Mapping[str, str] | None = None

    def over(self, base: "ModelSettings") -> "ModelSettings":
        if self == _UNSET:
            return base
        own = {name: getattr(self, name) for name in self.__slots__}
        return ModelSettings(**{name: getattr(base, name) if value is None else value for name, value in own.items()})


_UNSET = ModelSettings()


@dataclass(frozen=True, slots=True)
class Prompt:
    """In the order sent: what changes least comes first, so that the model's cache applies."""

    instructions: str
    messages: Sequence[Message]
    functions: Sequence[Function] = ()
    examples: Sequence[Shot] = ()
    context: str = ""
    settings: ModelSettings = ModelSettings()
    # When set, the reply's text is JSON that fits it.
    response_schema: JsonObject | None = None

    @property
    def system_text(self) -> str:
        sections = [self.instructions, *(shot.text for shot in self.examples), self.context]
        return "\n\n".join(filter(None, sections))


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Completion:
    message: Message
    model: str = ""
    usage: Usage = Usage()
    # A safety filter withheld the answer, and `message` is empty.
    blocked: bool = False
    # The history's signatures no longer hold, and must be dropped for those that follow to hold.
    signatures_refused: bool = False


TextListener = Callable[[str], None]


class Model(Protocol):
    async def answer(self, prompt: Prompt, deadline: float, on_text: TextListener | None = None) -> Completion:
        """Answer before `deadline` (on `time.monotonic`), or raise an ApiError. `on_text` hears text as it comes."""


class Ranker(Protocol):
    async def rank(self, query: str, texts: tuple[str, ...], deadline: float) -> Sequence[int] | None:
        """The texts' positions, nearest in meaning first. None if they cannot be ranked now."""


# --- Tool


class Effect(StrEnum):
    READ = "read"
    IDEMPOTENT = "idempotent"
    WRITE = "write"


@dataclass(frozen=True, slots=True)
class Action:
    name: str
    description: str
    # JSON Schema 2020-12 with an object at its root, in the shape of Dialogflow's `inputParameters`.
    input_schema: JsonObject
    effect: Effect = Effect.WRITE
    # "server_or_client" moves to the client under ALWAYS_CLIENT_EXECUTION.
    runs_on: Literal["server", "client", "server_or_client"] = "server"
    needs_approval: bool = False
    # Fills in what the session or the request supplies, secrets aside, so that a pause shows the call as it will run.
    bind: "Callable[[JsonObject, CallContext], JsonObject] | None" = None


@dataclass(frozen=True, slots=True)
class CallContext:
    """All that a tool may know of the turn that calls it."""

    session_name: str
    session_id: str
    language: str
    deadline: float
    # Both are keyed in lower case, as session parameter names ignore case.
    parameters: Mapping[str, Json] = field(default_factory=dict)
    secrets: Mapping[str, SecretStr] = field(default_factory=dict)
    payload: JsonObject = field(default_factory=dict)
    end_user_metadata: JsonObject = field(default_factory=dict)
    search_config: JsonObject = field(default_factory=dict)
    webhook_headers: Mapping[str, str] = field(default_factory=dict)
    # Set for every action that is not a read, and the same when a call is sent again.
    idempotency_key: str | None = None


@dataclass(frozen=True, slots=True)
class File:
    name: str
    mime_type: str
    content: bytes


@dataclass(slots=True)
class ToolResult:
    output: Json = None
    error: str | None = None
    # The HTTP status, where there is one.
    status: int | None = None
    # Set beside `error` when the request may have arrived, as after a timeout.
    outcome_unknown: bool = False
    # Said to the user word for word, in place of asking the model again.
    reply: str | None = None
    # For the client alone: never shown to the model, never stored.
    files: Sequence[File] = ()


class Tool(Protocol):
    @property
    def actions(self) -> Sequence[Action]: ...

    async def run(self, action: str, arguments: JsonObject, context: CallContext) -> ToolResult:
        """Run one action, whose arguments fit its schema. A failure is a result, not an exception."""


@runtime_checkable
class Discovering(Protocol):
    """A tool that learns its actions from its service."""

    async def discover(self) -> bool:
        """Fill in `actions`. False asks to be tried again on a later turn."""


# --- SessionStore


@dataclass(frozen=True, slots=True)
class Stored:
    """`data` is None for a session that is new or has expired; `version` is None only if nothing is stored."""

    data: bytes | None = None
    version: object = None


class Conflict(Exception):
    """The stored session is no longer at the version that was loaded."""


class SessionStore(Protocol):
    """Both methods raise Unavailable when the store cannot be reached. Such a save may still have landed."""

    async def load(self, name: str) -> Stored: ...

    async def save(self, name: str, data: bytes, version: object, expires_at: float) -> object:
        """Replace the session if it is still at `version`, and return the new version. Else raise Conflict."""
