"""Agents for tests: written from a dict, or real exports kept outside the repository."""

import json
import os
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
REAL_DATA = Path(os.environ.get("REAL_AGENT_DATA") or ROOT.parent / "shared" / "data")


def real_data(*parts):
    """Other people's agents and API descriptions. No test may call a URL found in them."""
    if not REAL_DATA.is_dir():
        pytest.skip("needs real exports: set REAL_AGENT_DATA to a folder with agents/ and openapi/")
    return REAL_DATA.joinpath(*parts)


def write_agent(parent, files):
    """`files` maps each path to bytes, text or JSON data."""
    root = Path(tempfile.mkdtemp(prefix="agent-", dir=parent))
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def shop(url, **overlay):
    """One playbook, with an OpenAPI tool at `url` and the function tool `locate`."""
    pet_id = {"name": "petId", "in": "path", "required": True, "schema": {"type": "string"}}
    search = [
        {"name": name, "in": "query", "schema": {"type": kind}}
        for name, kind in (("limit", "integer"), ("sold", "boolean"))
    ]
    order = {"type": "object", "required": ["petId"], "properties": {"petId": {"type": "integer"}}}
    body = {"required": True, "content": {"application/json": {"schema": order}}}
    return {
        "agent.json": {"startPlaybook": "Shop", "defaultLanguageCode": "en"},
        "runtime.yaml": overlay,
        "playbooks/Shop/Shop.json": {
            "displayName": "Shop",
            "goal": "Sell pets.",
            "referencedTools": ["Pets", "locate"],
        },
        "tools/locate/locate.json": {
            "name": "locate-id",
            "displayName": "locate",
            "functionSpec": {"inputSchema": {"type": "object", "properties": {"accuracy": {"type": "integer"}}}},
        },
        "tools/Pets/Pets.json": {"name": "pets-id", "displayName": "Pets", "openApiSpec": {}},
        "tools/Pets/schema.yaml": {
            "openapi": "3.0.0",
            "servers": [{"url": url}],
            "paths": {
                "/pets": {"get": {"operationId": "searchPets", "parameters": search}},
                "/pets/{petId}": {"get": {"operationId": "getPet", "parameters": [pet_id]}},
                "/orders": {"post": {"operationId": "placeOrder", "requestBody": body}},
            },
        },
    }
