"""Every operation of real documents: declared legally, and sent as an independent validator expects."""

import json
import random
import time
from re import _constants as codes
from re import _parser
from urllib.parse import parse_qsl, urlsplit

import pytest
import yaml
from openapi_core import Config, OpenAPI
from openapi_core.testing import MockRequest
from werkzeug.datastructures import ImmutableMultiDict

from agent_runtime.authoring.check import check
from agent_runtime.ports import CallContext
from agent_runtime.prompts.schemas import Signature
from agent_runtime.settings import Settings
from tests.support.agents import real_data, write_agent
from tests.support.openapi import act, agent_with, assert_legal
from tools import find_kind

DOCUMENTS = {
    "fastapi-private-gpt.json": 43,
    "oai-callback.yaml": 1,
    "oai-petstore-expanded.yaml": 4,
    "oai-tictactoe.yaml": 3,
    "oai-uspto.yaml": 3,
    "qdrant.json": 69,
    "swagger-petstore.yaml": 19,
    "twilio-api-v2010.json": 197,
}
FORMATS = {
    "date": "2027-01-02",
    "date-time": "2027-01-02T03:04:05Z",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
    "uri": "http://127.0.0.1/a?b=c",
    "byte": "YQ==",
}


def from_pattern(parsed, rng):
    text = ""
    for code, operand in parsed:
        if code is codes.LITERAL:
            text += chr(operand)
        elif code is codes.IN:
            kind, first = rng.choice(operand)
            text += chr(first[0]) if kind is codes.RANGE else chr(first) if kind is codes.LITERAL else "1"
        elif code is codes.MAX_REPEAT:
            text += "".join(from_pattern(operand[2], rng) for _ in range(operand[0] or 1))
        elif code in (codes.SUBPATTERN, codes.BRANCH):
            text += from_pattern(operand[3] if code is codes.SUBPATTERN else rng.choice(operand[1]), rng)
        elif code is codes.ANY:
            text += "a"
    return text


def generated(schema, rng, share):
    """A value as a model might write it from the declaration alone, with a `share` of what is optional."""
    if "anyOf" in schema:
        return generated(rng.choice(schema["anyOf"]), rng, share)
    match schema["type"]:
        case "object":
            wanted = schema.get("properties", {}).items()
            chosen = [
                (name, inner) for name, inner in wanted if name in schema.get("required", ()) or rng.random() < share
            ]
            return {name: generated(inner, rng, share / 2) for name, inner in chosen}
        case "array":
            return [generated(schema["items"], rng, share) for _ in range(schema.get("minItems") or 1)]
        case "integer" | "number":
            return float(max(schema.get("minimum", 1), min(schema.get("maximum", 1), 1)))
        case "boolean":
            return rng.random() < 0.5
        case "null":
            return None
        case _ if "enum" in schema:
            return rng.choice(schema["enum"])
        case _ if "pattern" in schema:
            return from_pattern(_parser.parse(schema["pattern"]), rng)
    return (
        FORMATS.get(schema.get("format")) or "a b&c".ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]
    )


def judge(content, url):
    """The document for openapi-core, at our server and with no credentials asked."""
    # One document maps its discriminators to schemas that it lacks. Without them, `oneOf` is still checked.
    content = content.replace(b'"discriminator"', b'"x-discriminator"')
    document = (json.loads(content) if content.startswith(b"{") else yaml.safe_load(content)) | {
        "servers": [{"url": url}]
    }
    document.pop("security", None)
    for item in document["paths"].values():
        for holder in (item, *(each for each in item.values() if isinstance(each, dict))):
            holder.pop("servers", None), holder.pop("security", None)
            for parameter in holder.get("parameters", ()):
                # It cannot split a header into an array that may also be null.
                match parameter:
                    case {"schema": {"anyOf": [only, {"type": "null"}]}}:
                        parameter["schema"] = only
    return OpenAPI.from_dict(document, config=Config(spec_validator_cls=None))


def as_judged(sent, url):
    target = urlsplit(sent.target)
    return MockRequest(
        url,
        sent.method.lower(),
        target.path,
        args=ImmutableMultiDict(parse_qsl(target.query, keep_blank_values=True)),
        headers=dict(sent.headers),
        data=sent.body or None,
        content_type=sent.headers.get("content-type", ""),
    )


@pytest.mark.parametrize("name", DOCUMENTS)
async def test_every_operation_is_declared_and_sent_validly(name, tmp_path, api):
    content, rng = real_data("openapi", name).read_bytes(), random.Random(1)
    path = write_agent(tmp_path, agent_with(content, tool={"url": api.url, "authentication": "none"}))
    toolbox, spec = (
        check(Settings.load(agent_path=path, agent_model="vertex"), find_kind).toolbox,
        judge(content, api.url),
    )
    assert len(toolbox.actions["Api"]) == DOCUMENTS[name]
    expected = ("Every model call will describe", "which the runtime does not receive")
    assert all(any(text in problem.message for text in expected) for problem in toolbox.report.problems)
    for action in toolbox.actions["Api"].values():
        signature = Signature(action.input_schema)
        assert_legal(declared := signature.declared())
        for share in (0, 1):
            arguments = signature.read(generated(declared, rng, share))
            result = await toolbox.run("Api", action.name, arguments, CallContext("", "s", "en", time.monotonic() + 60))
            assert result.error is None, action.name
            spec.validate_request(as_judged(api.requests[-1], api.url))


def test_the_overlay_narrows_a_large_document(serve, gemini, api):
    content = real_data("openapi", "twilio-api-v2010.json").read_bytes()
    client = serve(agent_with(content, tool={"url": api.url, "actions": ["CreateMessage", "FetchMessage"]}))
    account = "AC" + "0" * 32
    act(client, gemini, {"AccountSid": account, "requestBody": {"To": "+15550100", "Body": "Hi"}}, "CreateMessage")
    assert gemini.functions.keys() - {"finish_playbook"} == {"CreateMessage", "FetchMessage"}
    assert api.requests[0].path == f"/2010-04-01/Accounts/{account}/Messages.json"
    assert api.requests[0].body == b"To=%2B15550100&Body=Hi"
