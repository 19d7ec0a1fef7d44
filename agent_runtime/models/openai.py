"""Any server that speaks OpenAI's chat completions: Ollama, vLLM, llama.cpp and the like."""

from collections.abc import Iterator, Sequence
from functools import partial

import orjson
from pydantic import SecretStr

from ..net.http import Http
from ..ports import Call, Completion, JsonObject, Message, Prompt, TextListener, Usage
from .remote import UnusableReply, post, with_retries


class OpenAiModel:
    def __init__(self, http: Http, base_url: str, model: str, key: SecretStr | None) -> None:
        self._http, self._model, self._key = http, model, key
        self._url = f"{base_url.rstrip('/')}/chat/completions"

    async def answer(self, prompt: Prompt, deadline: float, on_text: TextListener | None = None) -> Completion:
        return await with_retries(partial(self.ask, prompt, {}, deadline), deadline, on_text)

    async def ask(self, prompt: Prompt, extra: JsonObject, deadline: float, on_text: TextListener | None) -> Completion:
        """One attempt. `extra` holds fields that only some servers know."""
        body = {"model": self._model, **_body(prompt), **extra}
        if on_text:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        headers = {"authorization": f"Bearer {self._key.get_secret_value()}"} if self._key else {}
        answer = _Answer(on_text)
        await post(
            self._http, self._url, headers, orjson.dumps(body), deadline, answer.add, streamed=on_text is not None
        )
        if answer.finish_reason == "content_filter":
            return Completion(Message("model"), self._model, answer.usage, blocked=True)
        return Completion(answer.message(), self._model, answer.usage)


def _body(prompt: Prompt) -> JsonObject:
    body: JsonObject = {"messages": [{"role": "system", "content": prompt.system_text}, *_messages(prompt.messages)]}
    if prompt.functions:
        body["tools"] = [{"type": "function", "function": function} for function in prompt.functions]
    if prompt.response_schema:
        named = {"name": "answer", "schema": prompt.response_schema}
        body["response_format"] = {"type": "json_schema", "json_schema": named}
    if prompt.settings.temperature is not None:
        body["temperature"] = prompt.settings.temperature
    if prompt.settings.output_tokens:
        body["max_tokens"] = prompt.settings.output_tokens
    return body


def _messages(messages: Sequence[Message]) -> Iterator[JsonObject]:
    ids: list[str] = []
    for position, message in enumerate(messages):
        if message.role == "tool":
            for call_id, result in zip(ids, message.results, strict=True):
                yield {"role": "tool", "tool_call_id": call_id, "content": orjson.dumps(result).decode()}
        elif message.calls:
            ids = [call.id or f"call_{position}_{number}" for number, call in enumerate(message.calls)]
            calls = [
                {
                    "id": call_id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": orjson.dumps(call.args).decode()},
                }
                for call_id, call in zip(ids, message.calls, strict=True)
            ]
            yield {"role": "assistant", "content": message.text or None, "tool_calls": calls}
        else:
            yield {"role": "user" if message.role == "user" else "assistant", "content": message.text}


class _Answer:
    """Gathers one response, or the chunks of a streamed one."""

    def __init__(self, on_text: TextListener | None) -> None:
        self._on_text = on_text
        self._text = ""
        self._calls: dict[int, dict[str, str]] = {}
        self.finish_reason = ""
        self.usage = Usage()

    def add(self, response: JsonObject) -> None:
        choice = (response.get("choices") or [{}])[0]
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        said = choice.get("message") or choice.get("delta") or {}
        if text := said.get("content") or said.get("refusal"):
            text = text if isinstance(text, str) else "".join(part.get("text", "") for part in text)
            self._text += text
            if self._on_text:
                self._on_text(text)
        for position, piece in enumerate(said.get("tool_calls") or ()):
            index = piece.get("index", position) if "delta" in choice else position
            call = self._calls.setdefault(index, {"id": "", "name": "", "arguments": ""})
            function = piece.get("function") or {}
            call["id"], call["name"] = piece.get("id") or call["id"], function.get("name") or call["name"]
            arguments = function.get("arguments") or ""
            call["arguments"] += arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode()
        if counts := response.get("usage"):
            cached = (counts.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
            self.usage = Usage(counts.get("prompt_tokens") or 0, counts.get("completion_tokens") or 0, cached)

    def message(self) -> Message:
        calls = [Call(call["name"], _arguments(call["arguments"]), call["id"] or None) for call in self._calls.values()]
        cut_off = self._on_text is not None and not self.finish_reason
        if cut_off or not (calls or self._text.strip()):
            raise UnusableReply(f"The model gave no usable answer (finish reason {self.finish_reason or 'none'}).")
        return Message("model", self._text, calls)


def _arguments(text: str) -> JsonObject:
    try:
        arguments = orjson.loads(text or "{}")
    except orjson.JSONDecodeError:
        arguments = None
    if not isinstance(arguments, dict):
        raise UnusableReply("The model called a function with arguments that are not a JSON object.")
    return arguments
