"""What the model is told of a schema, and what becomes of the values that it, the session and the defaults give."""

import json

import pytest

from tests.support.agents import shop
from tests.support.gemini import call
from tests.support.openapi import (
    BOOLEAN,
    INTEGER,
    STRING,
    act,
    agent_with,
    assert_legal,
    document,
    parameter,
    problems,
    ref,
    thing,
)

SESSION_ID = {"$ref": "@dialogflow/sessionId"}
PETS = {"Cat": thing(["purrs"], purrs=BOOLEAN, kind=STRING), "Dog": thing(["barks"], barks=INTEGER, kind=STRING)}


def bound(name, schema=STRING, **more):
    return {**schema, "x-agent-input-parameter": name, **more}


@pytest.fixture
def post(serve, gemini, api):
    """Posts a body. Returns what the server got, or else the error that the model got."""

    def send(schema, body, schemas=None, method="post", **params):
        api.requests.clear()
        client = serve(agent_with(document(api.url, body=schema, schemas=schemas, method=method)))
        result = act(client, gemini, {} if body is None else {"requestBody": body}, **params)
        assert_legal(whole := gemini.functions["act"]["parametersJsonSchema"])
        send.declared = whole["properties"]["requestBody"]
        return api.requests[0].json if api.requests else result["error"]

    return send


@pytest.mark.parametrize("keyword", ["oneOf", "anyOf", "allOf"])
def test_a_composed_body_reaches_the_wire(post, keyword):
    body = {"purrs": False, "barks": 0}
    assert post({keyword: [ref("Cat"), ref("Dog")]}, body, PETS) == body
    assert body.keys() <= {name for each in post.declared.get("anyOf", [post.declared]) for name in each["properties"]}


def test_a_union_s_error_names_the_closest_branch_s_fault(post):
    schema = {"oneOf": [STRING, ref("Cat"), ref("Dog")]}
    schema["discriminator"] = {"propertyName": "kind", "mapping": {"cat": "Cat", "dog": ref("Dog")["$ref"]}}
    assert 'requestBody.barks: "loud" is not of type "integer"' in post(schema, {"kind": "dog", "barks": "loud"}, PETS)
    assert post.declared["anyOf"][2]["properties"]["kind"]["enum"] == ["dog"]


def test_one_of_two_fields(post):
    schema = thing(email=STRING, phone=STRING) | {"oneOf": [{"required": ["email"]}, {"required": ["phone"]}]}
    assert post(schema, {"phone": "1"}) == {"phone": "1"}
    assert post.declared["description"] == "Give one of: email, phone."
    assert "Invalid arguments" in post(schema, {"email": "a", "phone": "1"})


def test_names_are_kept_at_every_depth(post):
    schema = thing(sessionInfo={"type": "array", "items": thing(**{"@type": STRING, "free-form": {"type": "object"}})})
    sent = post(schema, {"sessionInfo": [{"_type": "a", "free_form": {"_type": 1, "camelCase": None}}]})
    assert sent == {"sessionInfo": [{"@type": "a", "free-form": {"_type": 1, "camelCase": None}}]}


def test_required_fields_stay_required_unless_the_runtime_fills_them(post):
    base = thing(
        ["id", "name", "owner", "size", "ghost"], id={"readOnly": True}, name=STRING, owner=STRING, size=INTEGER
    )
    schema = {"allOf": [ref("Base"), thing(owner=bound("user"), size={"default": 1})]}
    assert '"name" is a required property' in post(schema, {}, {"Base": base})
    assert (post.declared["required"], list(post.declared["properties"])) == (["name"], ["name", "owner", "size"])
    assert "requestBody.owner: The session has no value" in post(schema, {"name": "n"}, {"Base": base})
    assert post(schema, {"name": "n"}, {"Base": base}, parameters={"user": "u"}) == {
        "name": "n",
        "owner": "u",
        "size": 1,
    }


def test_a_recursive_schema_is_declared_once_and_checked_at_any_depth(post):
    node = thing(["name"], name=STRING, children={"type": "array", "items": ref("Node")}, loop=ref("Loop"))
    schemas = {"Node": node, "Loop": {"allOf": [ref("Loop")]}}
    tree = {"name": "a", "children": [{"name": "b", "children": [{"name": "c"}]}]}
    assert post(ref("Node"), tree, schemas) == tree
    assert "name (required), children" in post.declared["properties"]["children"]["items"]["description"]
    tree["children"][0]["children"][0] = {}
    assert "requestBody.children.0.children.0" in post(ref("Node"), tree, schemas)


@pytest.mark.parametrize("kind", ["objects", "unions"])
def test_a_schema_that_doubles_at_each_level_is_declared_small(post, kind):
    def level(inner):
        return thing(a=inner, b=inner, c=inner) if kind == "objects" else {"anyOf": [thing(a=STRING), inner, inner]}

    schemas = {f"L{n}": level(ref(f"L{n + 1}")) for n in range(40)} | {"L40": STRING}
    assert post(ref("L0"), {}, schemas) == {}
    assert len(json.dumps(post.declared)) < 40_000


def test_enums_are_text_for_the_model_and_keep_their_type_on_the_wire(post):
    schema = thing(level={"type": "integer", "enum": [1, 2]}, code={"type": "string", "enum": [1]}, on={"const": True})
    assert post(schema, {"level": "2", "code": "1", "on": True}) == {"level": 2, "code": "1", "on": True}
    assert post.declared["properties"]["level"] == {"type": "string", "enum": ["1", "2"]}
    assert post(schema, {"level": 1.0}) == {"level": 1}
    assert "requestBody.level" in post(schema, {"level": "3"})


def test_free_form_objects(post):
    counts = {"type": "object", "additionalProperties": INTEGER}
    schema = thing(meta={"type": "object", "additionalProperties": True}, counts=counts, any={}, list={"type": "array"})
    body = {"meta": {"a": {"b": [1]}}, "counts": {"x": 1}, "any": "[1]", "list": [{}], "undeclared": 1}
    assert post(schema, body) == body
    assert post(schema, {"meta": '{"as": "text"}'}) == {"meta": {"as": "text"}}
    assert "requestBody.counts.x" in post(schema, {"counts": {"x": "y"}})


def test_both_versions_of_null_and_of_exclusive_bounds(post):
    old = thing(n={"type": "integer", "minimum": 0, "exclusiveMinimum": True}, cat=ref("Cat") | {"nullable": True})
    new = thing(n={"type": "integer", "exclusiveMinimum": 0}, cat={"anyOf": [ref("Cat"), {"type": "null"}]})
    for schema in (old, new):
        assert post(schema, {"n": None, "cat": None}, PETS) == {"cat": None}
        assert post.declared["properties"]["cat"]["nullable"]
        assert "requestBody.n" in post(schema, {"n": 0}, PETS)


def test_sloppy_schemas_load_and_are_named(post, tmp_path):
    schema = thing(
        a={"type": "String", "required": True, "pattern": "[", "minLength": "1"},
        b={"type": "integer", "default": "ten"},
        c={"type": "integer", "default": "10"},
        d=None,
    )
    assert post(schema, {"a": "x"}) == {"a": "x", "c": 10}
    assert "requestBody.a" in post(schema, {"a": ""})
    found = problems(tmp_path, agent_with(document("http://127.0.0.1:9", body=schema)))
    assert [text.split()[:4] for text in found] == [
        ["warning:", "The", "pattern", "'['"],
        ["warning:", "The", "default", "'ten'"],
    ]


@pytest.mark.parametrize(
    ("session", "model", "default", "sent"),
    [
        (7.0, 8, 9, "?n=7"),
        (0, 8, 9, "?n=0"),
        (None, 0, 9, "?n=0"),
        (None, None, 0, "?n=0"),
        (None, None, None, ""),
    ],
)
def test_a_bound_value_beats_the_model_s_which_beats_the_default(serve, gemini, api, session, model, default, sent):
    client = serve(agent_with(document(api.url, parameter("n", schema=bound("Count", INTEGER, default=default)))))
    act(client, gemini, {"n": model}, parameters={"count": session})
    assert api.requests[0].target == f"/things{sent}"


def test_the_session_id_is_filled_and_the_model_cannot_change_it(serve, gemini, api):
    parameters = parameter("user", "path", SESSION_ID), parameter("X-Session", "header", SESSION_ID, required=True)
    schema = document(api.url, *parameters, path="/users/{user}", body=thing(["id"], id=SESSION_ID))
    act(serve(agent_with(schema)), gemini, {"user": "other", "requestBody": {"id": 1, "ID": "other"}}, session="mine")
    [sent] = api.requests
    assert (sent.target, sent.headers["x-session"], set(sent.json.values())) == ("/users/mine", "mine", {"mine"})
    assert gemini.functions["act"]["parametersJsonSchema"]["properties"] == {"requestBody": {"type": "object"}}


def test_bindings_on_nested_properties(post):
    schema = thing(
        ["who"],
        who=thing(["id"], id=bound("user.id"), vip=bound("$request.payload.flags.vip", BOOLEAN)),
        lines={"type": "array", "items": thing(store=bound("$session.params.store", INTEGER))},
        gift=thing(["note"], note=STRING, sender=bound("user.id")),
        pay={"anyOf": [thing(["card"], card=STRING, payer=bound("user.id")), thing(["cash"], cash=BOOLEAN)]},
    )
    context = {"parameters": {"user": {"id": 7.0}, "store": "12"}, "payload": {"flags": {"vip": False}}}
    who = {"id": "7", "vip": False}
    assert post(schema, None, **context) == {"who": who}
    sent = post(schema, {"lines": [{}, {"store": 1}], "pay": {"card": "c"}}, **context)
    assert sent == {"who": who, "lines": [{"store": 12}] * 2, "pay": {"card": "c", "payer": "7"}}
    assert post(schema, {"pay": {"cash": True, "payer": "other"}}, **context)["pay"] == {"cash": True, "payer": "7"}


def test_a_patch_gets_no_default_that_would_overwrite_a_field(post):
    schema = thing(["version"], version={"default": 2}, name=STRING, status={"default": "new"})
    assert post(schema, {"name": "n"}, method="put") == {"name": "n", "version": 2, "status": "new"}
    assert post(schema, {"name": "n"}, method="patch") == {"name": "n", "version": 2}


def test_a_function_tool_s_references_are_worked_out_too(serve, gemini, api):
    schema = {
        "allOf": [{"$ref": "#/$defs/At"}],
        "$defs": {"At": thing(["zoom-level"], **{"zoom-level": {"enum": [1]}})},
    }
    client = serve(shop(api.url) | {"tools/locate/locate.json": {"functionSpec": {"inputSchema": schema}}})
    gemini.will(call("locate", requestBody={"zoom_level": "1"}))
    assert client.say("where?").tool_call["inputParameters"] == {"zoom-level": 1}
    declared = gemini.functions["locate"]["parametersJsonSchema"]
    assert_legal(declared)
    assert declared["required"] == ["zoom_level"]
