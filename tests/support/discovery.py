"""Fakes of Google APIs, held in both directions to the discovery documents that Google's client ships."""

import base64
import json
import re
from functools import cache

from googleapiclient.discovery_cache import get_static_doc

from .loopback import HANG_UP, Answer, Loopback
from .metadata import ACCESS_TOKEN

_TYPES = {"string": str, "boolean": bool, "integer": int, "number": int | float, "array": list, "object": dict}


def google_error(status, message="failed"):
    return Answer({"error": {"code": status, "message": message}}, status)


@cache
def _methods(api):
    document = json.loads(get_static_doc(*api.split(".")))

    def walk(resource):
        for method in resource.get("methods", {}).values():
            yield re.compile("/" + re.sub(r"\{\w+\}", "[^/:]+", method["flatPath"])), method, document["schemas"]
        for inner in resource.get("resources", {}).values():
            yield from walk(inner)

    return list(walk(document))


def _check(value, schema, schemas, where):
    schema = schemas[schema["$ref"]] if "$ref" in schema else schema
    if schema["type"] == "any" or schema.get("id") == "GoogleApiHttpBody":
        return
    assert isinstance(value, _TYPES[schema["type"]]), f"{where} must be {schema['type']}"
    assert value in schema.get("enum", [value]), f"{where} is not in its enum"
    if schema.get("format") == "byte":
        base64.b64decode(value, altchars=b"-_", validate=False)
    if isinstance(value, list):
        for item in value:
            _check(item, schema["items"], schemas, f"{where}[]")
    if isinstance(value, dict):
        for key, item in value.items():
            # Google reads a field's name in either case.
            properties = schema.get("properties", {})
            inner = properties.get(re.sub(r"_(\w)", lambda match: match[1].upper(), key))
            inner = inner or schema.get("additionalProperties")
            assert inner, f"{where}.{key} is not a field"
            _check(item, inner, schemas, f"{where}.{key}")


class FakeGoogle(Loopback):
    """`answer` takes a Received, with the API's name for the method as `.name`. Replies in `script` come first."""

    def __init__(self, apis, answer):
        super().__init__(self._checked)
        self.answer, self.script, self.faults = answer, [], []
        self._routes = [route for api in apis for route in _methods(api)]

    def __exit__(self, *_):
        super().__exit__()
        assert not self.faults, self.faults

    def called(self, ending):
        return [request for request in self.requests if request.name.endswith(ending)]

    def _checked(self, request):
        request.name = ""
        # Google's own client puts a slash before the sandbox's `:execute`.
        request.target = request.target.replace("/:execute", ":execute")
        try:
            found = [
                (method, schemas)
                for path, method, schemas in self._routes
                if method["httpMethod"] == request.method and path.fullmatch(request.path)
            ]
            assert found, "no such method"
            method, schemas = found[0]
            request.name = method["id"]
            assert request.headers["authorization"] == f"Bearer {ACCESS_TOKEN}", "not signed in"
            for name, values in request.query.items():
                parameter = method["parameters"][name]
                assert len(values) == 1 or parameter.get("repeated"), f"{name} is repeated"
                assert set(values) <= set(parameter.get("enum", values)), f"{name} is not in its enum"
            if request.body:
                _check(request.json, method["request"], schemas, "request")
            reply = self.script.pop(0) if self.script else self.answer(request)
            if reply is not HANG_UP and not isinstance(reply, Answer):
                _check(reply, method["response"], schemas, "reply")
        except (AssertionError, KeyError) as fault:
            self.faults.append(f"{fault!r} in {request.method} {request.target} {request.body[:1000]}")
            return google_error(400)
        return reply
