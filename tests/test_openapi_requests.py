"""From the model's arguments to the wire, and from the reply back to the model."""

import email
import email.policy
import gzip
import json
import time
from urllib.parse import parse_qs

import pytest

from agent_runtime.net.http import MAX_REPLY_BYTES
from tests.support.gemini import call
from tests.support.loopback import HANG_UP, Answer, free_port
from tests.support.openapi import BOOLEAN, INTEGER, STRING, act, agent_with, document, parameter, problems, thing

LIST, POINT = {"type": "array", "items": STRING}, thing(x=INTEGER, y=STRING)
ITEMS, MEMBERS = ["a,b", "c d"], {"x": 0, "y": "&="}


@pytest.mark.parametrize(
    ("location", "style", "explode", "value", "target"),
    [
        ("path", None, None, "a/b?c#d %2e", "/things/a%2Fb%3Fc%23d%20%252e"),
        ("path", None, None, "@other.example", "/things/%40other.example"),
        ("path", None, None, ITEMS, "/things/a%2Cb,c%20d"),
        ("path", "simple", False, MEMBERS, "/things/x,0,y,%26%3D"),
        ("path", "simple", True, MEMBERS, "/things/x=0,y=%26%3D"),
        ("path", "label", False, ITEMS, "/things/.a%2Cb,c%20d"),
        ("path", "label", True, ITEMS, "/things/.a%2Cb.c%20d"),
        ("path", "matrix", False, ITEMS, "/things/;p=a%2Cb,c%20d"),
        ("path", "matrix", True, ITEMS, "/things/;p=a%2Cb;p=c%20d"),
        ("path", "matrix", True, MEMBERS, "/things/;x=0;y=%26%3D"),
        ("query", None, None, "é&b=+#", "/things?p=%C3%A9%26b%3D%2B%23"),
        ("query", None, None, "", "/things?p="),
        ("query", None, None, ITEMS, "/things?p=a%2Cb&p=c%20d"),
        ("query", "form", False, ITEMS, "/things?p=a%2Cb,c%20d"),
        ("query", "form", True, MEMBERS, "/things?x=0&y=%26%3D"),
        ("query", "form", False, MEMBERS, "/things?p=x,0,y,%26%3D"),
        ("query", "spaceDelimited", None, ["a", "b"], "/things?p=a%20b"),
        ("query", "pipeDelimited", None, ["a", "b"], "/things?p=a%7Cb"),
        ("query", "deepObject", True, MEMBERS, "/things?p%5Bx%5D=0&p%5By%5D=%26%3D"),
    ],
)
def test_styles(serve, gemini, api, location, style, explode, value, target):
    options = {key: given for key, given in (("style", style), ("explode", explode)) if given is not None}
    schema = {str: STRING, list: LIST, dict: POINT}[type(value)]
    path = "/things/{p}" if location == "path" else "/things"
    act(
        serve(agent_with(document(api.url, parameter("p", location, schema, **options), path=path))),
        gemini,
        {"p": value},
    )
    assert api.requests[0].target == target


def test_headers_cookies_and_parameters_as_json(serve, gemini, api):
    schema = document(
        api.url,
        parameter("X-Tags", "header", LIST),
        parameter("X-Name", "header"),
        parameter("theme", "cookie"),
        parameter("seen", "cookie", BOOLEAN),
        parameter("next", allowReserved=True),
        {"name": "where", "in": "query", "content": {"application/json": {"schema": POINT}}},
    )
    arguments = {"X_Tags": ["a", "b"], "X_Name": "Zoe B", "theme": "x; admin=1", "seen": False}
    act(serve(agent_with(schema)), gemini, arguments | {"next": "/a?b&c", "where": MEMBERS})
    [sent] = api.requests
    assert (sent.headers["x-tags"], sent.headers["x-name"]) == ("a,b", "Zoe B")
    assert sent.headers["cookie"] == "theme=x%3B%20admin%3D1; seen=false"
    assert "next=/a?b%26c&" in sent.target
    assert json.loads(sent.query["where"][0]) == MEMBERS


def test_false_and_zero_reach_the_query(serve, gemini, api):
    schema = document(api.url, parameter("sold", schema=BOOLEAN), parameter("n", schema=INTEGER), parameter("none"))
    act(serve(agent_with(schema)), gemini, {"sold": False, "n": 0.0, "none": None})
    assert api.requests[0].target == "/things?sold=false&n=0"


@pytest.mark.parametrize("value", ["..", ".", "", "../admin", "a/../../admin", "..\\admin", "..;x"])
def test_a_path_value_cannot_reach_another_route(serve, gemini, api, value):
    client = serve(agent_with(document(api.url, parameter("id", "path"), path="/things/{id}/notes")))
    assert "cannot be empty, '.' or '..'" in act(client, gemini, {"id": value})["error"]
    assert not api.requests


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"note": "a\r\nX-Admin: 1"}, "line break"),
        ({"note": "Zoë"}, "only ASCII"),
        ({"filter": {"Owner": "someone"}}, "name of another parameter"),
        ({"filter": {"mode": "all"}}, "name of another parameter"),
        ({"owner": "x" * 70_000}, "too long"),
        ({"limit": "many"}, 'limit: "many" is not of type "integer"'),
        ({"limt": 1}, "The arguments are: note, filter, owner, limit"),
    ],
)
def test_a_mistake_goes_back_to_the_model_and_nothing_is_sent(serve, gemini, api, arguments, said):
    parameters = parameter("note", "header"), parameter("filter", schema={"type": "object"}), parameter("owner")
    schema = document(api.url, *parameters, parameter("limit", schema=INTEGER), path="/things?mode=own")
    assert said in act(serve(agent_with(schema)), gemini, arguments)["error"]
    assert not api.requests


def test_the_model_cannot_set_the_headers_that_route_a_request(serve, gemini, api):
    schema = document(api.url, parameter("Host", "header", required=True), parameter("Content-Length", "header"))
    act(serve(agent_with(schema)), gemini, {"Host": "other.example"})
    assert gemini.functions["act"]["parametersJsonSchema"]["properties"] == {}
    assert api.requests[0].headers["host"] == api.address


def test_clashing_and_undeclared_parameter_names(serve, gemini, api):
    parameters = (
        parameter("id"),
        parameter("id", "header"),
        parameter("requestBody"),
        parameter("a-b"),
        parameter("a_b"),
    )
    client = serve(agent_with(document(api.url, *parameters, path="things/{id}?v=2&q={term}#old")))
    arguments = {"id": "1", "id_query": "2", "id_header": "3", "requestBody_query": "4", "a_b_2": "5", "a_b": "6"}
    act(client, gemini, arguments | {"term": "7"})
    assert api.requests[0].target == "/things/1?v=2&id=2&requestBody=4&a-b=5&a_b=6&q=7"
    assert api.requests[0].headers["id"] == "3"


def test_missing_repeated_and_illegal_operation_names(serve, gemini, api):
    named = {"get": {"operationId": "list things!"}}
    client = serve(agent_with(document(api.url) | {"paths": {"/a": named, "/b": named, "/c/{id}": {"delete": {}}}}))
    act(client, gemini, action="list_things__2")
    assert list(gemini.functions)[:3] == ["list_things_", "list_things__2", "delete_c_id"]
    assert api.requests[0].target == "/b"


def test_servers_and_their_variables(serve, gemini, api):
    variables = {"scheme": {"default": "http"}, "version": {"default": "v1"}}
    schema = document("http://127.0.0.1:9")
    own = [{"url": "/relative"}, {"url": f"{{scheme}}://{api.address}/{{version}}/?k=1", "variables": variables}]
    schema["paths"]["/things"]["servers"] = own
    for overlay in ({}, {"serverVariables": {"version": 2}}, {"url": f"{api.url}/staging"}):
        act(serve(agent_with(schema, tool=overlay)), gemini)
    assert [sent.target for sent in api.requests] == ["/v1/things?k=1", "/2/things?k=1", "/staging/things"]


def test_a_form_body(serve, gemini, api):
    body = thing(To=STRING, tags=LIST, at=POINT, meta=POINT, paid=BOOLEAN)
    form = "application/x-www-form-urlencoded"
    schema = document(api.url, body=body, media=form, encoding={"meta": {"style": "deepObject"}})
    fields = {"To": "+1 5", "tags": ITEMS, "at": {"x": 1}, "meta": {"y": "z"}, "paid": False}
    act(serve(agent_with(schema)), gemini, {"requestBody": fields})
    assert api.requests[0].headers["content-type"] == form
    expected = {"To": ["+1 5"], "tags": ITEMS, "at": ['{"x":1}'], "meta[y]": ["z"], "paid": ["false"]}
    assert parse_qs(api.requests[0].body.decode()) == expected


def test_a_multipart_body(serve, gemini, api):
    body = thing(file={"type": "string", "format": "binary"}, tags=LIST, at=POINT)
    schema = document(api.url, body=body, media="multipart/form-data", encoding={"file": {"contentType": "text/csv"}})
    act(serve(agent_with(schema)), gemini, {"requestBody": {"file": "a,é", "tags": ["x", "y"], "at": {"x": 1}}})
    [sent] = api.requests
    head = f"content-type: {sent.headers['content-type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + sent.body, policy=email.policy.HTTP).iter_parts()
    assert [
        (part.get_filename(), part.get_content_type(), part.get_payload(decode=True).decode()) for part in parts
    ] == [
        ("file", "text/csv", "a,é"),
        (None, "text/plain", "x"),
        (None, "text/plain", "y"),
        (None, "application/json", '{"x":1}'),
    ]


@pytest.mark.parametrize(
    ("media", "schema", "value", "content"),
    [
        ("text/plain", STRING, "hé", "hé"),
        ("application/xml", POINT, "<x>1</x>", "<x>1</x>"),
        ("application/merge-patch+json", thing(y={"type": "string", "nullable": True}), {"y": None}, '{"y":null}'),
        ("application/json", BOOLEAN, False, "false"),
        ("application/json", LIST, [], "[]"),
    ],
)
def test_other_bodies(serve, gemini, api, media, schema, value, content):
    act(serve(agent_with(document(api.url, body=schema, media=media))), gemini, {"requestBody": value})
    assert (api.requests[0].headers["content-type"], api.requests[0].body.decode()) == (media, content)


@pytest.mark.parametrize(("method", "schema", "content"), [("get", STRING, b""), ("post", POINT, b"{}")])
def test_an_empty_body_as_exported_examples_write_it(serve, gemini, api, method, schema, content):
    act(serve(agent_with(document(api.url, method=method, body=schema))), gemini, {"requestBody": ""})
    assert api.requests[0].body == content


def test_a_write_carries_an_idempotency_key_that_the_model_cannot_choose(serve, gemini, api):
    schema = document(api.url, parameter("Idempotency-Key", "header", required=True), method="post")
    act(serve(agent_with(schema)), gemini, {"Idempotency_Key": "mine", "requestBody": {}})
    assert len(api.requests[0].headers["idempotency-key"]) == 36


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (Answer("né".encode("latin-1") * 2, headers={"content-type": "text/plain; charset=latin-1"}), "néné"),
        (Answer(b"half +2AA- pair", headers={"content-type": "text/plain; charset=utf-7"}), "half ? pair"),
        (Answer(b'\xef\xbb\xbf{"a": 1}', headers={"content-type": "text/html"}), "{'a': 1}"),
        (Answer(gzip.compress(b"plain words"), headers={"content-encoding": "gzip"}), "plain words"),
        (Answer(b"not gzip", headers={"content-encoding": "gzip"}), "broke before a whole answer"),
        (Answer(b"\x89PNG\0\0", headers={"content-type": "image/png"}), "6 bytes of image/png, which is not text"),
        (Answer(b"", 204), "{}"),
        (Answer({"why": "no such pet"}, 404), 'HTTP 404 Not Found: {"why":"no such pet"}'),
        (Answer(b"", 307, {"location": "/elsewhere?s=1"}), "not followed. This one leads to /elsewhere'"),
        (Answer(b"[" + b"1," * MAX_REPLY_BYTES + b"1]"), "The reply is over 4 MiB"),
    ],
    ids=range(10),
)
def test_replies(serve, gemini, api, answer, told):
    api.handler = lambda request: answer
    assert told in str(act(serve(agent_with(document(api.url, method="post"))), gemini))
    assert len(api.requests) == 1


@pytest.mark.parametrize("method", ["post", "put", "delete"])
@pytest.mark.parametrize("failure", [HANG_UP, Answer(b"", 502), Answer(b"", 504)], ids=["hang-up", "502", "504"])
def test_a_write_that_may_have_arrived_is_never_resent(serve, gemini, api, method, failure):
    client = serve(agent_with(document(api.url, method=method)))
    # The first call leaves a pooled connection, on which HTTP libraries like to retry.
    act(client, gemini)
    api.handler = lambda request: failure
    assert "outcome is unknown" in act(client, gemini)["error"]
    assert len(api.requests) == 2


def test_a_write_that_timed_out_is_unknown_and_one_that_never_left_is_not(serve, gemini, api):
    api.handler = lambda request: time.sleep(0.3) or HANG_UP
    slow = serve(agent_with(document(api.url, method="post"), tool={"timeout": 0.1}))
    assert "outcome is unknown" in act(slow, gemini)["error"]
    error = act(serve(agent_with(document(f"http://127.0.0.1:{free_port()}", method="post"))), gemini, session="2")[
        "error"
    ]
    assert "nothing was sent" in error
    assert "unknown" not in error


def test_a_read_is_tried_once_more_on_a_dead_connection(serve, gemini, api):
    api.handler = lambda request: {"ok": True} if api.requests[1:] else HANG_UP
    assert "error" not in act(serve(agent_with(document(api.url))), gemini)


def test_no_cookie_passes_between_sessions(serve, gemini, api):
    api.handler = lambda request: Answer({}, headers={"set-cookie": "user=first; Path=/"})
    client = serve(agent_with(document(api.url)))
    for session in ("first", "second"):
        act(client, gemini, session=session)
    assert [sent.headers["cookie"] for sent in api.requests] == [None, None]


def test_check_names_each_operation_that_cannot_run_and_the_rest_do(serve, gemini, api, tmp_path):
    schema = document(api.url, path="/things")
    broken = {
        "dangling": document("", body={"$ref": "#/components/schemas/Gone"}),
        "outside": document("", body={"$ref": "pet.yaml#/Pet"}),
        "swagger": document("", {"name": "pet", "in": "body"}),
        "mixed": document("", body=POINT, media="multipart/mixed"),
        "styled": document("", parameter("p", style="label")),
    }
    for name, other in broken.items():
        [operation] = other["paths"]["/things"].values()
        schema["paths"][f"/{name}"] = {"post": operation | {"operationId": name}}
    files = agent_with(schema, tool={"actions": {"mixed": {"effect": "read"}}})
    assert [found.partition(" cannot run")[0] for found in problems(tmp_path, files)] == [
        f"error: {name} (POST /{name})" for name in broken
    ]
    gemini.will([call("act"), call("mixed")], "Done.")
    serve(files).say("go")
    assert ["error" in result for result in gemini.results] == [False, True]


@pytest.mark.parametrize(
    ("change", "overlay", "said"),
    [
        ({"servers": [{"url": "/v1"}]}, {}, "error: The document has no server URL. Set tools.Api.url"),
        ({"servers": [{"url": "https://{tenant}.example"}]}, {}, "{tenant} has no value"),
        ({"servers": [{"url": "https://your server here"}]}, {}, "must be a URL"),
        ({"swagger": "2.0"}, {}, "Convert it to OpenAPI 3"),
        ({"security": [{"key": []}]}, {}, "warning: The document asks for credentials"),
        ({"paths": {f"/{n}": {"get": {}} for n in range(513)}}, {}, "513 operations, and Gemini takes 512"),
        ({}, {"ulr": "http://127.0.0.1:9"}, "error: ulr: Not a known key"),
    ],
)
def test_check_gives_the_fix(tmp_path, change, overlay, said):
    [found] = problems(tmp_path, agent_with(document("http://127.0.0.1:9") | change, tool=overlay))
    assert said in found


def test_a_reply_with_headers_that_are_not_ascii(serve, gemini, api):
    api.handler = lambda request: Answer(b"moved", 301, {"location": "/é", "content-type": "text/plain; name=é"})
    assert "HTTP 301" in act(serve(agent_with(document(api.url))), gemini)["error"]


@pytest.mark.parametrize(
    ("value", "target"),
    [
        ("7/secrets", None),
        ("7//Secrets/", None),
        ("7\\secrets;x", None),
        ("7:export", None),
        ("all", None),
        ("/", None),
        ("2024/001", "/things/2024%2F001"),
        ("7/close", "/things/7%2Fclose"),
        ("ally", "/things/ally"),
    ],
)
def test_a_path_value_cannot_spell_another_operation(serve, gemini, api, value, target):
    schema = document(api.url, parameter("id", "path"), path="/things/{id}", method="get")
    others = ("/things/{id}/secrets", "/things/{id}:export", "/things/all", "/{kind}/{id}")
    schema["paths"] |= {path: {"get": {}} for path in others} | {"/things/{id}/close": {"post": {}}}
    result = act(serve(agent_with(schema)), gemini, {"id": value})
    assert [sent.target for sent in api.requests] == ([target] if target else [])
    assert target or "Invalid arguments" in result["error"]


def test_check_names_callbacks_and_webhooks(tmp_path, api):
    schema = document(api.url, path="/things", method="post") | {"webhooks": {"sold": {}}}
    schema["paths"]["/things"]["post"]["callbacks"] = {"done": {}}
    said = "\n".join(problems(tmp_path, agent_with(schema)))
    assert "warning: act (POST /things) has callbacks" in said
    assert "warning: The document has webhooks" in said
