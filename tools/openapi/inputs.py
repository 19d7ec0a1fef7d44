"""Completes the model's arguments. A bound value beats the model's, which beats the default."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from agent_runtime.ports import CallContext, Json, JsonObject
from agent_runtime.prompts.outlines import Outline, Outlines
from agent_runtime.prompts.schemas import BINDING, BODY, BadArguments, validator

from ..members import member
from .conversion import FILLED, SESSION_ID, fitted
from .operation import Operation

_PAYLOAD, _SESSION = "$request.payload.", "$session.params."
# Stands for a secret in a call that is shown to the client. The field is then left out.
_WITHHELD: Any = object()


def session_parameter(binding: str) -> str | None:
    """The session parameter that a binding reads, in lower case, with the members after it."""
    if binding == SESSION_ID or binding.startswith("$request."):
        return None
    return binding.removeprefix(_SESSION).removeprefix("$").lower()


def can_resolve(binding: str) -> bool:
    return not binding.startswith("$request.") or binding.startswith(_PAYLOAD)


@dataclass(slots=True)
class _Call:
    context: CallContext
    opens_secrets: bool
    missing: list[str] = field(default_factory=list)
    bound: int = 0

    def value(self, binding: str) -> Json:
        if (name := session_parameter(binding)) is None:
            if binding == SESSION_ID:
                return self.context.session_id
            return member(self.context.payload, binding.removeprefix(_PAYLOAD))
        secrets = self.context.secrets
        if not self.opens_secrets and (name in secrets or name.partition(".")[0] in secrets):
            return _WITHHELD
        if name in secrets:
            return secrets[name].get_secret_value()
        if any(path.startswith(f"{name}.") for path in secrets):
            raise BadArguments(
                f"Nothing was sent. The secret {name!r} is an object, and only its members can be bound."
            )
        return member(dict(self.context.parameters), name)


class Inputs:
    def __init__(self, operation: Operation) -> None:
        self._operation, self._schema = operation, operation.input_schema
        # Each by the `id` of a schema.
        self._bindings: dict[int, dict[str, tuple[str, list[str]]]] = {}
        self._holders: dict[int, bool] = {}
        self._tests: dict[int, Callable[[Json], bool]] = {}

    def shown(self, arguments: JsonObject, context: CallContext) -> JsonObject:
        """The call as it will run, less its secrets."""
        return self._filled(arguments, _Call(context, opens_secrets=False))

    def sent(self, arguments: JsonObject, context: CallContext) -> JsonObject:
        """Raises BadArguments if a required input has no value from anywhere."""
        call = _Call(context, opens_secrets=True)
        filled = self._filled(arguments, call)
        if call.missing:
            raise BadArguments.of(*(f"{path}: The session has no value for this, so give it" for path in call.missing))
        return filled

    @cached_property
    def _outlines(self) -> Outlines:
        return Outlines(self._schema)

    def _filled(self, arguments: JsonObject, call: _Call) -> JsonObject:
        filled: JsonObject = self._fill(arguments, self._schema, call, "", ())
        # Exports seldom mark a body as required, yet their servers expect one.
        if self._operation.body and BODY not in filled and self._operation.method in ("POST", "PUT", "PATCH"):
            made = self._made(self._schema["properties"][BODY], call, f"{BODY}.", (), needed=True)
            filled |= {} if made is None else {BODY: made}
        return filled

    def _fill(self, value: Json, schema: Json, call: _Call, path: str, making: tuple[int, ...]) -> Json:
        """`making` holds the objects that are being made up around this one."""
        if isinstance(value, list):
            items = self._outlines.inner(schema, "items")
            return [self._fill(item, items, call, f"{path}{index}.", making) for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        taken, members = list(self._taken(schema, value, set())), self._outlines.members(schema)
        properties = {name: inner for outline in reversed(taken) for name, inner in outline.properties.items()}
        needed = [name for each in taken for part in each.parts for name in part.get(FILLED, ())]
        others = self._outlines.inner(schema, "additionalProperties")
        bindings, filled = self._bindings_in(schema), {}
        for name in (*value, *(name for name in properties if name not in value)):
            inner = properties.get(name, members.get(name, others))
            # Many servers ignore the case of a key, so `USERID` would stand in for a bound `userId`.
            twin = name if name in members else next((key for key in bindings if key.lower() == name.lower()), name)
            if twin in bindings and (bound := call.value(bindings[twin][0])) is not None:
                call.bound += 1
                filled[name] = bound if bound is _WITHHELD else fitted(bound, bindings[twin][1])
            elif name in value:
                filled[name] = self._fill(value[name], inner, call, f"{path}{name}.", making)
            elif (made := self._absent(inner, call, f"{path}{name}.", making, needed=name in needed)) is not None:
                filled[name] = made
            elif name in needed and not self._outlines.of(inner).keywords.get("readOnly"):
                call.missing.append(f"{path}{name}")
        return {name: item for name, item in filled.items() if item is not _WITHHELD}

    def _bindings_in(self, schema: Json) -> dict[str, tuple[str, list[str]]]:
        """For each bound property, its binding and its types.

        What any branch binds is bound, so that the model gains nothing by choosing another.
        """
        if id(schema) not in self._bindings:
            found = self._bindings[id(schema)] = {}
            for name, inner in (
                each for branch in self._outlines.choices(schema) for each in branch.properties.items()
            ):
                choices = self._outlines.choices(inner)
                for binding in (each.keywords[BINDING] for each in choices if BINDING in each.keywords):
                    found.setdefault(name, (binding, [kind for each in choices for kind in each.types]))
        return self._bindings[id(schema)]

    def _absent(self, schema: Json, call: _Call, path: str, making: tuple[int, ...], *, needed: bool) -> Json:
        keywords = self._outlines.of(schema).keywords
        if keywords.get("readOnly"):
            return None
        # A PATCH says what to change, so a default would overwrite what the user has.
        patches = self._operation.method == "PATCH" and path.startswith(f"{BODY}.")
        if "default" in keywords and (needed or not patches):
            return self._fill(keywords["default"], schema, call, path, (*making, id(schema)))
        if needed or (self._operation.bindings and self._holds_binding(schema)):
            return self._made(schema, call, path, making, needed=needed, insist=needed)
        return None

    def _made(
        self, schema: Json, call: _Call, path: str, making: tuple[int, ...], *, needed: bool, insist: bool = False
    ) -> Json:
        """An object that the model left out, if it is needed or holds a bound value, and nothing in it is missing."""
        if id(schema) in making or not any("object" in each.types for each in self._outlines.choices(schema)):
            return None
        trial = _Call(call.context, call.opens_secrets)
        made = self._fill({}, schema, trial, path, (*making, id(schema)))
        if insist and trial.missing:
            call.missing += trial.missing
            return made
        if trial.missing or not (needed or trial.bound) or not self._fits(schema, made):
            return None
        call.bound += trial.bound
        return made

    def _holds_binding(self, schema: Json) -> bool:
        if id(schema) not in self._holders:
            self._holders[id(schema)] = any(map(self._bindings_in, self._objects_in(schema)))
        return self._holders[id(schema)]

    def _objects_in(self, schema: Json) -> Iterator[Json]:
        waiting, seen = [schema], {id(schema)}
        for current in waiting:
            yield current
            inner = [each for each in self._outlines.members(current).values() if id(each) not in seen]
            seen.update(map(id, inner))
            waiting += inner

    def _taken(self, schema: Json, value: JsonObject, seen: set[int]) -> Iterator[Outline]:
        """The schema's outline, and that of the branch of each union that describes the value best."""
        outline = self._outlines.of(schema)
        yield outline
        for union in outline.unions:
            fitting = [branch for branch in union if id(branch) not in seen and self._fits(branch, value)]
            if fitting:
                best = max(fitting, key=lambda branch: len(value.keys() & self._outlines.members(branch).keys()))
                seen.add(id(best))
                yield from self._taken(best, value, seen)

    def _fits(self, schema: Json, value: Json) -> bool:
        if id(schema) not in self._tests:
            self._tests[id(schema)] = validator({"allOf": [schema], "$defs": self._schema.get("$defs", {})}).is_valid
        return self._tests[id(schema)](value)
