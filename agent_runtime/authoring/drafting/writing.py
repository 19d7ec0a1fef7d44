"""Drafts the document. Its structure comes from the samples, so that they fit; the model names and explains it."""

import time
from collections.abc import Iterator

import orjson
import yaml
from pydantic import BaseModel, ValidationError

from ...errors import ApiError
from ...ports import JsonObject, Message, Prompt
from ...prompts.schemas import BODY, legal_name, object_of
from ..workbench import Workbench
from .sample import Call, Sample

_ATTEMPTS = 2
# It gives no sample answer, since a small model would copy it.
_INSTRUCTIONS = """\
You document one operation of an HTTP API, for an assistant that must decide when and how to call it. Answer in JSON.
operationId: its purpose as a verb and a noun, in camelCase.
summary: one sentence that says what the operation does.
returns: one sentence that says what it returns.
inputs: for each input, a short description of its meaning, and whether the operation cannot work without it."""
_TEXT = {"type": "string", "maxLength": 200}


class _Input(BaseModel):
    description: str = ""
    required: bool = False


class _Wording(BaseModel):
    operationId: str  # noqa: N815
    summary: str
    returns: str = ""
    inputs: dict[str, _Input] = {}


async def draft_schema(bench: Workbench, name: str, sample: Sample) -> str:
    """An OpenAPI 3.0 document, as YAML. The model is shown names and types, and none of the samples' values."""
    call = Call(sample)
    operation = call.operation()
    inputs = list(_inputs(operation))
    wording = await _ask(bench, call, sample.description, operation, [label for label, *_ in inputs])
    for label, described, owner in inputs:
        said = wording.inputs.get(label, _Input())
        if said.description:
            described["description"] = said.description
        if said.required and owner is None:
            described["required"] = True
        elif said.required and owner is not None:
            owner.setdefault("required", []).append(label.removeprefix(f"{BODY}."))
    operation["responses"]["200"]["description"] = wording.returns or "Success."
    named = {"operationId": legal_name(wording.operationId, ()), "summary": wording.summary, **operation}
    document = {
        "openapi": "3.0.3",
        "info": {"title": name or named["operationId"], "version": "1"},
        "servers": [{"url": call.server}],
        "paths": {call.path: {call.method.lower(): named}},
    }
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=120)


def _inputs(operation: JsonObject) -> Iterator[tuple[str, JsonObject, JsonObject | None]]:
    """Each input's label, the object that takes its description and, for a field of the body, the body's schema."""
    for parameter in operation.get("parameters", ()):
        yield parameter["name"], parameter, None
    if BODY in operation:
        body = operation[BODY]["content"]["application/json"]["schema"]
        for name, schema in body.get("properties", {}).items():
            yield f"{BODY}.{name}", schema, body


async def _ask(bench: Workbench, call: Call, purpose: str, operation: JsonObject, labels: list[str]) -> _Wording:
    each_input = _object({"description": _TEXT, "required": {"type": "boolean"}})
    inputs = {"inputs": _object(dict.fromkeys(labels, each_input))} if labels else {}
    schema = _object({"operationId": _TEXT, "summary": _TEXT, "returns": _TEXT, **inputs})
    question = f"{orjson.dumps(operation).decode()}\n{call.method} {call.path}\nPurpose: {purpose or 'not given'}"
    prompt = Prompt(_INSTRUCTIONS, [Message("user", question)], response_schema=schema)
    for _ in range(_ATTEMPTS):
        completion = await bench.runtime.model.answer(prompt, time.monotonic() + bench.settings.turn_timeout)
        try:
            return _Wording.model_validate_json(completion.message.text)
        except ValidationError:
            continue
    raise ApiError("The model did not describe the operation in the form that it was asked to. Try again.")


def _object(properties: JsonObject) -> JsonObject:
    return object_of(**properties) | {"additionalProperties": False}
