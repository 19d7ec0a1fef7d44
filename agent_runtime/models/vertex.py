"""Gemini on Vertex AI, over REST."""

import re
from functools import lru_cache, partial
from urllib.parse import quote

import orjson

from ..net.google import GoogleIdentity
from ..net.http import Http
from ..ports import Call, Completion, JsonObject, Message, Prompt, Signed, TextListener, Usage
from .gemini_contents import contents
from .remote import Refused, UnusableReply, post, with_retries

DEFAULT_MODEL = "gemini-3.8-flash"
LITE_MODEL = "gemini-3.5-flash-lite"
# Thinking is paid for out of the output limit, so an export's small limit alone could leave no answer.
THINKING_TOKENS = 4_096
_RETIRED = re.compile(r"gemini[-_]([12]|pro|flash|ultra)|.*(bison|unicorn)|default$")
_BLOCKED = frozenset({"SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR"})
_MALFORMED = frozenset({"MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "MALFORMED_RESPONSE", "TOO_MANY_TOOL_CALLS"})


def current_model(name: str | None) -> str:
    """The model that serves an export's model name, which has often been retired."""
    if name and not _RETIRED.match(name):
        return name
    return LITE_MODEL if name and "lite" in name else DEFAULT_MODEL


def vertex_origin(location: str) -> str:
    if location == "global":
        return "https://aiplatform.googleapis.com"
    if location in ("us", "eu"):
        return f"https://aiplatform.{location}.rep.googleapis.com"
    return f"https://{location}-aiplatform.googleapis.com"


class VertexModel:
    def __init__(self, http: Http, google: GoogleIdentity, location: str, origin: str | None, pinned: str) -> None:
        """A `pinned` model id is used for every call, whatever the agent or the request names."""
        self._http, self._google, self._location, self._pinned = http, google, location, pinned
        self._origin = (origin or vertex_origin(location)).rstrip("/")

    async def answer(self, prompt: Prompt, deadline: float, on_text: TextListener | None = None) -> Completion:
        try:
            return await with_retries(partial(self._ask, prompt, deadline, True), deadline, on_text)
        except Refused as refusal:
            if "signature" not in str(refusal).lower():
                raise
        return await with_retries(partial(self._ask, prompt, deadline, False), deadline, on_text)

    async def _ask(self, prompt: Prompt, deadline: float, signatures: bool, on_text: TextListener | None) -> Completion:
        model = self._pinned or current_model(prompt.settings.model)
        head = orjson.dumps(_head(prompt))
        history = contents(prompt.messages, model.encode() + head, signatures=signatures)
        body = b'%b,"contents":%b,%b' % (head[:-1], history.json, orjson.dumps(_options(prompt, model))[1:])
        url = _url(self._origin, await self._google.project(), self._location, model, streamed=on_text is not None)
        headers = await self._google.headers()
        answer = _Answer(on_text)
        await post(
            self._http,
            url,
            headers,
            body,
            deadline,
            answer.add,
            streamed=on_text is not None,
        )
        if answer.blocked:
            return Completion(Message("model"), model, answer.usage, blocked=True)
        return Completion(
            answer.message(history.prefix), model, answer.usage, signatures_refused=history.signatures_void
        )


@lru_cache(maxsize=64)
def _url(origin: str, project: str, location: str, model: str, *, streamed: bool) -> str:
    method = "streamGenerateContent?alt=sse" if streamed else "generateContent"
    models = f"{origin}/v1/projects/{project}/locations/{location}/publishers/google/models"
    return f"{models}/{quote(model, safe='')}:{method}"


def _head(prompt: Prompt) -> JsonObject:
    head: JsonObject = {"systemInstruction": {"parts": [{"text": prompt.system_text}]}}
    if prompt.functions:
        declarations = [
            {"name": function.name, "description": function.description, "parametersJsonSchema": function.parameters}
            for function in prompt.functions
        ]
        head["tools"] = [{"functionDeclarations": declarations}]
    return head


def _options(prompt: Prompt, model: str) -> JsonObject:
    settings = prompt.settings
    config: JsonObject = {}
    # Current models ignore the temperature; older ones refuse a thinking level.
    if not _RETIRED.match(model):
        config["thinkingConfig"] = {"thinkingLevel": "LOW"}
    elif settings.temperature is not None:
        config["temperature"] = settings.temperature
    if settings.output_tokens:
        config["maxOutputTokens"] = settings.output_tokens + THINKING_TOKENS
    if prompt.response_schema:
        config |= {"responseMimeType": "application/json", "responseJsonSchema": prompt.response_schema}
    options: JsonObject = {"generationConfig": config}
    if settings.safety:
        options["safetySettings"] = [{"category": name, "threshold": level} for name, level in settings.safety.items()]
    return options


class _Answer:
    """Gathers one response, or the chunks of a streamed one."""

    def __init__(self, on_text: TextListener | None) -> None:
        self._on_text = on_text
        self._parts: list[JsonObject] = []
        self._text = self._finish_reason = ""
        self.blocked = False
        self.usage = Usage()

    def add(self, response: JsonObject) -> None:
        candidate = (response.get("candidates") or [{}])[0]
        self._finish_reason = candidate.get("finishReason", self._finish_reason)
        self.blocked |= self._finish_reason in _BLOCKED or "blockReason" in response.get("promptFeedback", ())
        for part in candidate.get("content", {}).get("parts", ()):
            if part and part != {"text": ""}:
                self._parts.append(part)
            if "text" in part and not part.get("thought"):
                self._text += part["text"]
                if self._on_text and not self.blocked:
                    self._on_text(part["text"])
        if counts := response.get("usageMetadata"):
            written = counts.get("candidatesTokenCount", 0) + counts.get("thoughtsTokenCount", 0)
            self.usage = Usage(counts.get("promptTokenCount", 0), written, counts.get("cachedContentTokenCount", 0))

    def message(self, prefix: int) -> Message:
        called = [part["functionCall"] for part in self._parts if "functionCall" in part]
        calls = [Call(call.get("name", ""), call.get("args") or {}, call.get("id")) for call in called]
        cut_off = self._on_text is not None and not self._finish_reason
        if cut_off or self._finish_reason in _MALFORMED or not (calls or self._text.strip()):
            raise UnusableReply(f"The model gave no usable answer (finish reason {self._finish_reason or 'none'}).")
        verbatim = calls or any("thoughtSignature" in part for part in self._parts)
        return Message("model", self._text, calls, signed=Signed(prefix, self._parts) if verbatim else None)
