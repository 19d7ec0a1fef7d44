"""An action's input schema on its way to the model, and the model's arguments on their way back."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import jsonschema_rs
import orjson

from ..definition.shapes import restore_integers
from ..ports import Json, JsonObject
from .declarations import aliases, as_text, declare, is_hidden, legal_name
from .outlines import Outline, Outlines

__all__ = ["BINDING", "BODY", "BadArguments", "Signature", "legal_name", "object_of", "validator"]

BODY = "requestBody"
BINDING = "x-agent-input-parameter"
MAX_ARGUMENT_DEPTH = 64


class BadArguments(Exception):
    """Goes back to the model, so that it can correct the call."""

    @classmethod
    def of(cls, *faults: str) -> "BadArguments":
        return cls(f"Invalid arguments, so nothing was done. {'; '.join(faults[:5])}")


class Signature:
    def __init__(self, schema: JsonObject) -> None:
        self._schema = schema
        self._outlines = Outlines(schema)
        self._aliases: dict[int, dict[str, str]] = {}

    def declared(self) -> JsonObject:
        """The schema as the model is given it."""
        return declare(self._schema, self._outlines)

    def as_called(self, arguments: JsonObject) -> JsonObject:
        """Real arguments as the model would write them."""
        called: JsonObject = self._outward(restore_integers(self._unwrapped(arguments)), self._schema)
        return called

    def read(self, called: JsonObject) -> JsonObject:
        """The model's arguments under their real names, and with their real types. Raises BadArguments."""
        arguments: JsonObject = self._inward(self._unwrapped(called), self._schema, 0)
        if not self._validator.is_valid(arguments):
            errors = (cause for error in self._validator.iter_errors(arguments) for cause in _causes(error))
            raise BadArguments.of(*dict.fromkeys(map(self._fault, errors)))
        return arguments

    @cached_property
    def _validator(self) -> jsonschema_rs.Draft202012Validator:
        return validator(self._schema)

    def _unwrapped(self, arguments: JsonObject) -> JsonObject:
        """Dialogflow's examples, and so models, use `requestBody` even for an action that has none."""
        if BODY not in arguments or BODY in (members := self._outlines.members(self._schema)):
            return arguments
        body = arguments[BODY] or {}
        if not isinstance(body, dict) or (body and not members):
            return arguments
        return {name: value for name, value in arguments.items() if name != BODY} | body

    def _aliases_in(self, schema: Json) -> dict[str, str]:
        members = self._outlines.members(schema)
        if (found := self._aliases.get(id(members))) is None:
            found = self._aliases[id(members)] = aliases(members)
        return found

    def _member(self, schema: Json, name: str) -> Json:
        members = self._outlines.members(schema)
        return members[name] if name in members else self._outlines.inner(schema, "additionalProperties")

    def _outward(self, value: Json, schema: Json) -> Json:
        if isinstance(value, dict):
            names, members = self._aliases_in(schema), self._outlines.members(schema)
            return {
                names.get(name, name): self._outward(item, self._member(schema, name))
                for name, item in value.items()
                if not is_hidden(self._outlines, members.get(name))
            }
        if isinstance(value, list):
            return [self._outward(item, self._outlines.inner(schema, "items")) for item in value]
        if type(value) in (int, float) and value in self._outlines.of(schema).keywords.get("enum", ()):
            return as_text(value)
        return value

    def _inward(self, value: Json, schema: Json, depth: int) -> Json:
        if depth > MAX_ARGUMENT_DEPTH:
            raise BadArguments.of(f"They are nested more than {MAX_ARGUMENT_DEPTH} levels deep.")
        if isinstance(value, str):
            value = _from_text(value, self._outlines.choices(schema))
        if isinstance(value, list):
            return [self._inward(item, self._outlines.inner(schema, "items"), depth + 1) for item in value]
        if not isinstance(value, dict):
            return restore_integers(value)
        real_names = {alias: name for name, alias in self._aliases_in(schema).items()}
        real = {}
        for given, item in value.items():
            name = real_names.get(given) or given
            if name != given and name in value:
                raise BadArguments.of(f"{given} and {name} are the same field. Give it once.")
            member = self._member(schema, name)
            # Models write null for what they mean to leave out.
            if item is not None or _allows("null", self._outlines.choices(member)):
                real[name] = self._inward(item, member, depth + 1)
        return real

    def _fault(self, error: jsonschema_rs.ValidationError) -> str:
        path = ".".join(map(str, error.instance_path))
        message = error.message if len(error.message) < 300 else f"{error.message[:100]} ... {error.message[-200:]}"
        if not path and error.schema_path[-1:] == ["additionalProperties"]:
            message += f". The arguments are: {', '.join(self.declared()['properties']) or 'none'}"
        return f"{path or 'arguments'}: {message}"


def _allows(kind: str, choices: list[Outline]) -> bool:
    types = [each.types for each in choices if each.types or not each.unions]
    # A branch with no type of its own takes that of the schema around it.
    return any(kind in (own or choices[0].types or [kind]) for own in types)


def _from_text(text: str, choices: list[Outline]) -> Json:
    """The member of an enum that was declared as text, or an object or array that the model wrote as JSON."""
    members = [member for each in choices for member in each.keywords.get("enum", ())]
    if text in members or _allows("string", [each for each in choices if "enum" not in each.keywords]):
        return text
    for member in members:
        if as_text(member) == text:
            return member
    with suppress(orjson.JSONDecodeError):
        # Dialogflow's examples write an empty body as empty text.
        parsed = orjson.loads(text or "{}")
        if isinstance(parsed, dict | list) and _allows("object" if isinstance(parsed, dict) else "array", choices):
            return parsed
    return text


def _causes(error: jsonschema_rs.ValidationError) -> Iterator[jsonschema_rs.ValidationError]:
    """That no branch fits tells the model nothing, so give the faults of the branch that came closest."""
    branches: list[list[jsonschema_rs.ValidationError]] = getattr(error.kind, "context", [])
    if not branches or not all(branches):
        yield error
        return

    def distance(faults: list[jsonschema_rs.ValidationError]) -> tuple[bool, int, int]:
        keywords = [(fault.schema_path[-1:], len(fault.instance_path) - len(error.instance_path)) for fault in faults]
        return (["type"], 0) in keywords, keywords.count((["enum"], 1)) + keywords.count((["const"], 1)), len(faults)

    for fault in min(branches, key=distance):
        yield from _causes(fault)


def object_of(**properties: JsonObject) -> JsonObject:
    """The schema of an object that has every one of these."""
    return {"type": "object", "properties": properties, "required": list(properties)}


def validator(schema: JsonObject) -> jsonschema_rs.Draft202012Validator:
    return jsonschema_rs.Draft202012Validator(schema, retriever=_refuse_remote_reference)


def _refuse_remote_reference(uri: str) -> Json:
    raise ValueError(f"{uri} is outside the agent")
