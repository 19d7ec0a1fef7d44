"""Building blocks for reading Dialogflow's JSON, as exported, as sent and as typed by hand."""

from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from functools import cache
from typing import Annotated, Any, Generic, Protocol, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

from ..ports import Json, JsonObject, ModelSettings


class Shape(BaseModel):
    """Fields are camelCase or snake_case, null means unset, and unknown ones are kept in `model_extra`."""

    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, frozen=True, extra="allow", defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given

    @property
    def extra(self) -> JsonObject:
        return self.model_extra or {}

    @classmethod
    @cache
    def keys(cls) -> tuple[str, ...]:
        return tuple(map(to_camel, cls.model_fields))


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


# In hand-written YAML, `user: 7` is a line of text.
Text = Annotated[str, BeforeValidator(_as_text)]


def restore_integers(value: Json) -> Json:
    """A protobuf Struct has only doubles, so 7 arrives as 7.0."""
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) <= 2**53 else value
    if isinstance(value, dict):
        return {key: restore_integers(item) for key, item in value.items()}
    return [restore_integers(item) for item in value] if isinstance(value, list) else value


Struct = Annotated[JsonObject, AfterValidator(restore_integers)]


def proto_enum(prefix: str, *names: str | None) -> BeforeValidator:
    """Reads an enum by wire number (`names` start at 1) or by name, in any case, with or without its prefix."""

    def read(value: Any) -> Any:
        if isinstance(value, int) and 0 <= value <= len(names):
            return names[value - 1] if value else None
        if isinstance(value, str):
            name = value.strip().upper().removeprefix(prefix)
            return None if name.endswith("UNSPECIFIED") else name
        return value

    return BeforeValidator(read)


def _as_seconds(value: Any) -> Any:
    if isinstance(value, dict):
        return float(str(value.get("seconds", 0))) + float(str(value.get("nanos", 0))) / 1e9
    return value.removesuffix("s") if isinstance(value, str) else value


Seconds = Annotated[float, BeforeValidator(_as_seconds)]


class State(StrEnum):
    OK = "OK"
    CANCELLED = "CANCELLED"
    FAILED = "FAILED"
    ESCALATED = "ESCALATED"
    PENDING = "PENDING"


OptionalState = Annotated[State | None, proto_enum("OUTPUT_STATE_", *State)]

_INPUT_TOKENS = {"SHORT": 8_000, "MEDIUM": 32_000, "LONG": 100_000}
_OUTPUT_TOKENS = {"SHORT": 512, "MEDIUM": 1_024, "LONG": 2_048}


class _ModelParameters(Shape):
    temperature: float | None = None
    input_token_limit: Annotated[str | None, proto_enum("INPUT_TOKEN_LIMIT_", *_INPUT_TOKENS)] = None
    output_token_limit: Annotated[str | None, proto_enum("OUTPUT_TOKEN_LIMIT_", *_OUTPUT_TOKENS)] = None


class LlmModelSettings(Shape):
    model: str = ""
    parameters: _ModelParameters | None = None

    def settings(self) -> ModelSettings:
        if self.parameters is None:
            return ModelSettings(self.model or None)
        return ModelSettings(
            self.model or None,
            self.parameters.temperature,
            _INPUT_TOKENS.get(self.parameters.input_token_limit or ""),
            _OUTPUT_TOKENS.get(self.parameters.output_token_limit or ""),
        )


class Named(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def name(self) -> str: ...


N_co = TypeVar("N_co", bound=Named, covariant=True)


class Index(Mapping[str, N_co], Generic[N_co]):
    """Resources of one kind by display name. `find` takes any form of reference that an export uses."""

    def __init__(self, resources: Iterable[N_co] = ()) -> None:
        self._by_name = {resource.name: resource for resource in resources}
        self._by_id = {resource.id: resource for resource in self._by_name.values()}
        self._by_folded = {name.strip().casefold(): resource for name, resource in self._by_name.items()}

    def find(self, reference: str) -> N_co | None:
        trimmed = reference.strip()
        last = trimmed.rpartition("/")[2] if trimmed.startswith("projects/") else trimmed
        return self._by_name.get(reference) or self._by_id.get(last) or self._by_folded.get(last.casefold())

    def __getitem__(self, name: str) -> N_co:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)
