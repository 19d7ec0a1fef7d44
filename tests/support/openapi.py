"""Agents with one OpenAPI tool, and what Gemini's closed schema format allows."""

import re

from agent_runtime.authoring.check import check
from agent_runtime.settings import Settings
from tools import find_kind

from .agents import write_agent
from .gemini import call

STRING, INTEGER, BOOLEAN = ({"type": kind} for kind in ("string", "integer", "boolean"))
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_KEYWORDS = {
    *("type", "nullable", "format", "description", "enum", "items", "properties", "required", "anyOf", "default"),
    *("minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength", "pattern"),
}


def parameter(name, location="query", schema=STRING, **more):
    return {"name": name, "in": location, "schema": schema, "required": location == "path", **more}


def thing(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def document(url, *parameters, path="/things", method=None, body=None, media="application/json", schemas=None, **more):
    """One operation, `act`."""
    operation = {"operationId": "act", "parameters": list(parameters)}
    if body is not None:
        operation["requestBody"] = {"required": True, "content": {media: {"schema": body, **more}}}
    paths = {path: {method or ("get" if body is None else "post"): operation}}
    return {"openapi": "3.0.3", "servers": [{"url": url}], "paths": paths, "components": {"schemas": schemas or {}}}


def agent_with(schema, spec=None, tool=None, agent=None, **overlay):
    """`tool` is the overlay of the tool `Api`."""
    return {
        "agent.json": {"startPlaybook": "Main", **(agent or {})},
        "runtime.yaml": {"tools": {"Api": tool or {}}, **overlay},
        "playbooks/Main/Main.json": {"displayName": "Main", "goal": "Help.", "referencedTools": ["Api"]},
        "tools/Api/Api.json": {"displayName": "Api", "openApiSpec": spec or {}},
        "tools/Api/schema.yaml": schema,
    }


def act(client, gemini, arguments=None, action="act", **params):
    """The model calls the action once. Returns what it is told."""
    gemini.will(call(action, **(arguments or {})), "Done.")
    assert client.say("go", **params).texts == ["Done."]
    return gemini.results[0]


def problems(tmp_path, files):
    """What `check` says of the tool."""
    findings = check(Settings.load(agent_path=write_agent(tmp_path, files), agent_model="vertex"), find_kind)
    return [f"{each.severity}: {each.message}" for each in findings.problems if not each.file.startswith("playbooks")]


def assert_legal(schema, depth=1):
    assert depth <= 32
    assert schema.keys() <= _KEYWORDS, schema.keys() - _KEYWORDS
    assert "anyOf" in schema or schema["type"] in ("string", "integer", "number", "boolean", "object", "array", "null")
    assert "enum" not in schema or (schema["type"] == "string" and all(isinstance(m, str) for m in schema["enum"]))
    assert ("items" in schema) == (schema.get("type") == "array")
    assert set(schema.get("required", ())) <= schema.get("properties", {}).keys()
    assert all(map(_NAME.fullmatch, schema.get("properties", ())))
    for inner in (*schema.get("properties", {}).values(), *schema.get("anyOf", ())):
        assert_legal(inner, depth + 2)
    if "items" in schema:
        assert_legal(schema["items"], depth + 1)
