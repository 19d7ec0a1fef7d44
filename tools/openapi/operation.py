"""One operation of a document. The model's declaration and the request are both made from it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from agent_runtime.ports import JsonObject

TEMPLATE = re.compile(r"\{([^{}]+)\}")


@dataclass(frozen=True, slots=True)
class Parameter:
    # As the server knows it.
    name: str
    # "path", "query", "header" or "cookie".
    location: str
    # One of OpenAPI's, or "json".
    style: str
    explode: bool
    allow_reserved: bool = False


@dataclass(frozen=True, slots=True)
class Body:
    media_type: str
    # "json", "form", "multipart" or "text".
    kind: str
    # OpenAPI's Encoding Objects, by field.
    encoding: JsonObject = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Operation:
    method: str
    path: str
    # The `name=value` pairs that the document wrote into the path.
    query: tuple[str, ...]
    # By the name of the argument, which differs from the server's only on a clash.
    parameters: dict[str, Parameter]
    body: Body | None
    input_schema: JsonObject
    # What its inputs are bound to.
    bindings: list[str]
    needs_idempotency_key: bool
    # Whether a server could take its path, once filled, for another of the document's.
    leads_elsewhere: Callable[[str], bool]
