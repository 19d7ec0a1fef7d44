"""What a data store tool asks of a back end, and what it gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Protocol

from pydantic import Field

from agent_runtime.definition.overlay import Strict
from agent_runtime.definition.shapes import Shape, proto_enum
from agent_runtime.ports import CallContext, JsonObject

MAX_SNIPPETS = 5


class SearchFailed(Exception):
    """Goes to the model. An invalid filter is one: ignoring it would show documents that it should hide."""


class _ControlPoint(Shape):
    attribute_value: str = ""
    boost_amount: float = 0


class _BoostControl(Shape):
    field_name: str = ""
    attribute_type: Annotated[str | None, proto_enum("", "NUMERICAL", "FRESHNESS")] = None
    interpolation_type: Annotated[str | None, proto_enum("", "LINEAR")] = None
    control_points: Sequence[_ControlPoint] = ()


class Boost(Shape):
    condition: str = ""
    boost: Annotated[float, Field(ge=-1, le=1)] = 0
    boost_control_spec: _BoostControl | None = None


class _BoostSpec(Shape):
    condition_boost_specs: Sequence[Boost] = ()


class _ForStores(Strict):
    data_stores: Sequence[str] = ()
    filter: str = ""
    spec: Sequence[_BoostSpec] = ()

    def covers(self, is_meant: Callable[[str], bool]) -> bool:
        return not self.data_stores or any(is_meant(store_id(name)) for name in self.data_stores)


class SearchConfig(Strict):
    """The request's `searchConfig`. Strict, since a misspelt filter would hide nothing.

    `is_meant` says whether a data store id names the store being searched.
    """

    filter_specs: Sequence[_ForStores] = ()
    boost_specs: Sequence[_ForStores] = ()

    def filters(self, is_meant: Callable[[str], bool]) -> list[str]:
        return [given.filter for given in self.filter_specs if given.filter.strip() and given.covers(is_meant)]

    def boosts(self, is_meant: Callable[[str], bool]) -> list[Boost]:
        specs = [spec for given in self.boost_specs if given.covers(is_meant) for spec in given.spec]
        return [boost for spec in specs for boost in spec.condition_boost_specs]


def store_id(name: str) -> str:
    """Stores are told apart by id alone, since a name may hold the project's id or its number."""
    return name.strip().rstrip("/").rpartition("/")[2]


@dataclass(frozen=True, slots=True)
class Search:
    query: str
    filter: str
    user_metadata: JsonObject
    config: SearchConfig


@dataclass(frozen=True, slots=True)
class Snippet:
    title: str
    uri: str
    text: str
    # False for a passage that shares too little with the query to stand as its answer.
    answers: bool = True


class Backend(Protocol):
    async def search(self, search: Search, context: CallContext) -> list[Snippet]:
        """The best first. Raises SearchFailed."""
