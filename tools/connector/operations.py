"""Each action of a connector tool: the arguments that it takes, and the call that they make."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from agent_runtime.definition.overlay import ToolOverlay
from agent_runtime.ports import CallContext, Effect, Json, JsonObject

from .conditions import VALUE, Condition, as_text, conditions_schema, field_choice, read_conditions
from .config import ActionSpec, Verb
from .fields import Fields, Refused, chosen, narrowed, object_of, read_fields
from .sql import check_query

CUSTOM_QUERY = "ExecuteCustomQuery"
PAGE_SIZE, MAX_PAGE_SIZE = 25, 200
_ROW_COUNT = {"type": "integer", "minimum": 1, "maximum": MAX_PAGE_SIZE, "default": PAGE_SIZE}
_ID = {"type": ["string", "integer"], "description": "The value of its primary key."}


@dataclass(frozen=True, slots=True)
class Call:
    verb: Verb | Literal["ACTION", "QUERY"]
    # The entity type, the action or the SQL.
    target: str
    reads: bool = False
    id: str = ""
    conditions: Sequence[Condition] = ()
    values: JsonObject = field(default_factory=dict)
    parameters: Sequence[Json] = ()
    sort_by: str = ""
    page_size: int = PAGE_SIZE
    page_token: str = ""


class Route(Protocol):
    """A way to the connection."""

    @property
    def binds_values(self) -> bool: ...

    async def send(self, call: Call, context: CallContext) -> tuple[Json, str]:
        """The row or rows, and the next page's token. Raises Refused or CallFailed."""


class Operation(ABC):
    name: str
    description: str
    effect = Effect.WRITE
    # Where the connection describes it. None once that is learned, or if there is nothing to learn.
    to_learn: tuple[str, str] | None = None

    def __init__(self, spec: ActionSpec, route: Route) -> None:
        self._spec, self._route = spec, route
        self._fields: Fields = {}

    def learn(self, described: JsonObject) -> None:
        """Raises Refused if the tool's definition does not fit it."""
        self.to_learn = None

    @abstractmethod
    def schema(self) -> JsonObject:
        """Until it has learned its fields, it takes any."""

    @abstractmethod
    async def run(self, arguments: JsonObject, context: CallContext) -> JsonObject: ...

    async def _send(self, call: Call, context: CallContext) -> tuple[Json, str]:
        rows, token = await self._route.send(call, context)
        return narrowed(rows, self._spec.output_fields), token

    def _values_schema(self, fields: Fields, *, whole: bool) -> JsonObject:
        if self.to_learn:
            return {"type": "object"}
        writable = {name: field for name, field in fields.items() if not field.read_only}
        required = (name for name, field in writable.items() if whole and field.required)
        return object_of({name: field.schema for name, field in writable.items()}, *required)


class _OnEntity(Operation):
    def __init__(self, spec: ActionSpec, route: Route, entity: str, verb: Verb) -> None:
        super().__init__(spec, route)
        self._entity, self._verb = entity, verb
        self._keys: Fields = {}
        self.name, self.to_learn = f"{verb.lower()}_{entity}", ("entityTypes", entity)
        self.effect = Effect.READ if verb in ("LIST", "GET") else Effect.WRITE
        which = "by its id, or all that meet the conditions" if route.binds_values else "by its id"
        self.description = {
            "LIST": f"Lists {entity} records. If the result has a nextPageToken, there may be more.",
            "GET": f"Gets one {entity} record by its id.",
            "CREATE": f"Creates one {entity} record.",
            "UPDATE": f"Changes the given fields of one {entity} record {which}.",
            "DELETE": f"Deletes one {entity} record {which}.",
        }[verb]

    def learn(self, described: JsonObject) -> None:
        fields = read_fields(described.get("fields", ()), described.get("jsonSchema", {}))
        chosen(fields, self._spec.output_fields)
        self._fields = chosen(fields, self._spec.input_fields)
        self._keys = {name: field for name, field in fields.items() if field.is_key}
        super().learn(described)

    @property
    def _searchable(self) -> Fields:
        return {**self._keys, **self._fields}

    def schema(self) -> JsonObject:
        conditions = {"conditions": conditions_schema(self._searchable)}
        which = {"id": _ID} | (conditions if self._route.binds_values else {})
        values = {"fields": self._values_schema(self._fields, whole=self._verb == "CREATE")}
        match self._verb:
            case "LIST":
                paging = {"pageSize": _ROW_COUNT, "pageToken": {"type": "string"}}
                return object_of(conditions | {"sortBy": field_choice(self._searchable)} | paging)
            case "GET":
                return object_of({"id": _ID}, "id")
            case "CREATE":
                return object_of(values, "fields")
            case "UPDATE":
                return object_of(which | values, "fields")
            case "DELETE":
                return object_of(which)

    async def run(self, arguments: JsonObject, context: CallContext) -> JsonObject:
        call = Call(
            self._verb,
            self._entity,
            reads=self.effect is Effect.READ,
            id=as_text(arguments.get("id", "")).strip(),
            conditions=read_conditions(arguments.get("conditions", ()), self._searchable),
            values=arguments.get("fields", {}),
            sort_by=arguments.get("sortBy", ""),
            page_size=arguments.get("pageSize", PAGE_SIZE),
            page_token=arguments.get("pageToken", ""),
        )
        if call.verb in ("GET", "UPDATE", "DELETE") and bool(call.id) == bool(call.conditions):
            ways = "either `id` or `conditions`" if "conditions" in self.schema()["properties"] else "`id`"
            raise Refused(f"Say which records, with {ways}.")
        if call.verb in ("CREATE", "UPDATE") and not call.values:
            raise Refused("`fields` is empty.")
        rows, token = await self._send(call, context)
        if call.verb == "LIST":
            return {"entities": rows} | ({"nextPageToken": token} if token else {})
        if call.verb == "DELETE":
            return {"done": True}
        return {"done": True, "response": rows} if call.conditions else {"entity": rows}


class _ConnectionAction(Operation):
    def __init__(self, spec: ActionSpec, route: Route, effect: Effect) -> None:
        super().__init__(spec, route)
        self.name, self.effect = spec.connection_action_id, effect
        self.description, self.to_learn = f"Runs {self.name}.", ("actions", self.name)

    def learn(self, described: JsonObject) -> None:
        fields = read_fields(described.get("inputParameters", ()), described.get("inputJsonSchema", {}))
        self._fields = chosen(fields, self._spec.input_fields)
        self.description = described.get("description") or self.description
        super().learn(described)

    def schema(self) -> JsonObject:
        return self._values_schema(self._fields, whole=True)

    async def run(self, arguments: JsonObject, context: CallContext) -> JsonObject:
        rows, _ = await self._send(Call("ACTION", self.name, self.effect is Effect.READ, values=arguments), context)
        return {"results": rows}


class _CustomQuery(Operation):
    name = CUSTOM_QUERY

    def __init__(self, spec: ActionSpec, route: Route, effect: Effect) -> None:
        super().__init__(spec, route)
        self.effect = effect
        values = "Write ? for each value." if route.binds_values else "It can hold no text values."
        self.description = f"Runs one SQL {'SELECT' if effect is Effect.READ else 'statement'}. {values}"

    def schema(self) -> JsonObject:
        properties: JsonObject = {"query": {"type": "string", "maxLength": 10_000}, "maxRows": _ROW_COUNT}
        if self._route.binds_values:
            properties["parameters"] = {"type": "array", "items": VALUE, "description": "One for each ?, in order."}
        return object_of(properties, "query")

    async def run(self, arguments: JsonObject, context: CallContext) -> JsonObject:
        call = Call("QUERY", arguments["query"], self.effect is Effect.READ, parameters=arguments.get("parameters", ()))
        check_query(call.target, len(call.parameters), read_only=call.reads)
        # One row more shows whether any were left out.
        most = arguments.get("maxRows", PAGE_SIZE)
        rows, _ = await self._send(replace(call, page_size=most + 1), context)
        if isinstance(rows, list) and len(rows) > most:
            return {"results": rows[:most], "moreRows": True}
        return {"results": rows}


def operation_for(spec: ActionSpec, route: Route, overlay: ToolOverlay) -> Operation:
    if spec.entity_operation:
        return _OnEntity(spec, route, spec.entity_operation.entity_id, spec.entity_operation.operation)
    given = overlay.actions.get(spec.connection_action_id)
    kind = _CustomQuery if spec.connection_action_id == CUSTOM_QUERY else _ConnectionAction
    return kind(spec, route, (given and given.effect) or Effect.WRITE)
