"""A scripted Gemini on Vertex AI that refuses what the real one refuses."""

import hashlib
import json
import re
from collections import deque

from .loopback import Answer, Loopback
from .metadata import ACCESS_TOKEN

MODELS = {"gemini-3.8-flash", "gemini-3.5-flash", "gemini-3.5-flash-lite", "gemini-3.1-flash-lite", "gemini-4-hydrogen"}
_ROUTE = re.compile(
    r"/v1/projects/[^/]+/locations/[^/]+/publishers/google/models/([^/:]+):(generateContent|streamGenerateContent)"
)
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_FIELDS = {"systemInstruction", "contents", "tools", "toolConfig", "generationConfig", "safetySettings"}
_CONFIG = {"thinkingConfig", "maxOutputTokens", "temperature", "responseMimeType", "responseJsonSchema"}


def call(name, /, **args):
    """A part that calls a function."""
    return {"functionCall": {"name": name, "args": args}}


def finish(reason):
    """A reply with no content."""
    return Answer({"candidates": [{"finishReason": reason}]})


def failure(status, message="failed"):
    return Answer({"error": {"code": status, "message": message}}, status)


def signature(body, position):
    """Like Gemini 4's, it depends on everything before the message."""
    prefix = [body.get("systemInstruction"), body.get("tools"), body["contents"][:position]]
    return hashlib.sha256(json.dumps(prefix).encode()).hexdigest()[:24]


def check_request(body):
    """Raises AssertionError where Gemini would answer 400."""
    assert body.keys() <= _FIELDS, "unknown field"
    assert body.get("generationConfig", {}).keys() <= _CONFIG, "unknown generationConfig field"
    declarations = [declared for tool in body.get("tools", ()) for declared in tool["functionDeclarations"]]
    assert len(declarations) <= 512, "too many functions"
    assert len({declared["name"] for declared in declarations}) == len(declarations), "duplicate function"
    for declared in declarations:
        schema = declared["parametersJsonSchema"]
        assert schema["type"] == "object", "the root of a schema must be an object"
        assert all(map(_NAME.fullmatch, [declared["name"], *schema.get("properties", ())])), "illegal name"

    contents = body["contents"]
    assert contents, "no contents"
    assert contents[-1]["role"] == "user", "the history ends on a model message"
    spoken = [at for at, c in enumerate(contents) if c["role"] == "user" and not _parts(c, "functionResponse")]
    assert spoken[:1] == [0], "the history must open with the user"
    for position, content in enumerate(contents):
        assert content["parts"], "empty parts"
        assert all(part.get("text") != "" or "thoughtSignature" in part for part in content["parts"]), "empty text"
        asked = _parts(contents[position - 1], "functionCall") if position else []
        answered = _parts(content, "functionResponse")
        assert _ids(asked) == _ids(answered), "function calls and responses do not pair up"
        assert not answered or len(answered) == len(content["parts"]), "function responses mixed with other parts"
        assert all(isinstance(part["response"], dict) and '"$ref":' not in json.dumps(part) for part in answered)
        for part in content["parts"]:
            if "thoughtSignature" in part:
                assert part["thoughtSignature"] == signature(body, position), "invalid thought signature"
        calls = [part for part in content["parts"] if "functionCall" in part]
        assert not any("thoughtSignature" in part for part in calls[1:]), "a later parallel call has a signature"
        if calls and position > spoken[-1]:
            assert "thoughtSignature" in calls[0], "missing thought signature"


def _parts(content, kind):
    return [part[kind] for part in content["parts"] if kind in part]


def _ids(parts):
    return [(part["name"], part.get("id")) for part in parts]


def signed_parts(body, reply):
    """A scripted reply (text, a part, or a list of them) as the model's parts."""
    parts = [
        {"text": item} if isinstance(item, str) else dict(item)
        for item in (reply if isinstance(reply, list) else [reply])
    ]
    first_call = next((part for part in parts if "functionCall" in part), parts[-1])
    first_call["thoughtSignature"] = signature(body, len(body["contents"]))
    return parts


class FakeGemini(Loopback):
    """Each reply is text, a `call`, a list of those, an Answer, or a function from the request's body to one."""

    def __init__(self):
        super().__init__(self._answer)
        self.replies, self.faults = deque(), []
        # Answers whenever the script is empty.
        self.otherwise = None

    def will(self, *replies):
        self.replies.extend(replies)

    @property
    def prompts(self):
        return [request.json for request in self.requests]

    @property
    def system(self):
        """The last request's system instruction."""
        return self.requests[-1].json["systemInstruction"]["parts"][0]["text"]

    @property
    def functions(self):
        """The last request's declarations, by name."""
        tools = self.requests[-1].json.get("tools", ())
        return {declared["name"]: declared for tool in tools for declared in tool["functionDeclarations"]}

    @property
    def results(self):
        """The function results that ended the last request."""
        return [part["response"] for part in _parts(self.requests[-1].json["contents"][-1], "functionResponse")]

    def assert_clean(self):
        assert not self.faults
        assert not self.replies, "scripted replies were left over"

    def _answer(self, request):
        try:
            route, body = _ROUTE.fullmatch(request.path), request.json
            assert route, "no such method"
            assert route[1] in MODELS, "no such model"
            assert request.headers["authorization"] == f"Bearer {ACCESS_TOKEN}", "not signed in"
            check_request(body)
            assert self.replies or self.otherwise, "the model was called more often than scripted"
        except (AssertionError, KeyError) as fault:
            self.faults.append(f"{fault!r} in {request.body[-1500:]}")
            return failure(400, "invalid request")
        reply = self.replies.popleft() if self.replies else self.otherwise
        reply = reply(body) if callable(reply) else reply
        if not isinstance(reply, str | dict | list):
            return reply
        parts = signed_parts(body, reply)
        usage = {"promptTokenCount": len(request.body) // 4, "candidatesTokenCount": 10}
        if route[2] == "generateContent":
            return {
                "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
                "usageMetadata": usage,
            }
        chunks = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
        chunks.append({"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage})
        return events(chunks)


def events(chunks):
    stream = (f"data: {json.dumps(chunk, ensure_ascii=False)}\r\n\r\n".encode() for chunk in chunks)
    return Answer(stream, headers={"content-type": "text/event-stream"})
