"""The embedded model: llama.cpp's server inside this process. It needs no account."""

import asyncio
import os
import secrets
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from pydantic import SecretStr

from ..errors import SetupError
from ..net.http import Http
from ..ports import Completion, Prompt, TextListener
from . import local_format
from .openai import OpenAiModel
from .remote import with_retries

CONTEXT_TOKENS = 8_192


class LocalModel:
    def __init__(self, http: Http, gguf: Path | None) -> None:
        self._http, self._gguf = http, gguf
        self._starting = asyncio.Lock()
        self._client: OpenAiModel | None = None

    def fetch(self) -> Path:
        """The model's file, downloaded on first use."""
        if find_spec("xllamacpp") is None:
            raise SetupError("The embedded model needs the `local` extra. Install that, or set AGENT_MODEL.")
        if self._gguf is not None and not self._gguf.is_file():
            raise SetupError(f"AGENT_MODEL names {self._gguf}, which is not a file.")
        if self._gguf is None:
            from .local_weights import fetch_default_model

            self._gguf = fetch_default_model()
        return self._gguf

    async def answer(self, prompt: Prompt, deadline: float, on_text: TextListener | None = None) -> Completion:
        async with self._starting:
            self._client = self._client or await asyncio.to_thread(self._start)
        return await with_retries(partial(self._ask, self._client, prompt, deadline), deadline, on_text)

    async def _ask(
        self, client: OpenAiModel, prompt: Prompt, deadline: float, on_text: TextListener | None
    ) -> Completion:
        extra = {"cache_prompt": True} | ({"grammar": local_format.grammar(prompt)} if prompt.functions else {})
        listener = local_format.without_calls(on_text) if on_text and prompt.functions else on_text
        completion = await client.ask(local_format.as_plain_chat(prompt, CONTEXT_TOKENS), extra, deadline, listener)
        return (
            replace(completion, message=local_format.read_calls(completion.message)) if prompt.functions else completion
        )

    def _start(self) -> OpenAiModel:
        gguf, key = self.fetch(), secrets.token_urlsafe()
        import xllamacpp

        params = xllamacpp.CommonParams()
        params.model.path = str(gguf)
        params.n_ctx, params.n_parallel = CONTEXT_TOKENS, 1
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = min(os.cpu_count() or 1, 8)
        params.warmup, params.ui, params.verbosity, params.cache_ram_mib = False, False, 0, 2_048
        # The server always opens a port, so keep other machines and other users off it.
        params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [key]
        self._server = xllamacpp.Server(params)
        return OpenAiModel(self._http, f"{self._server.listening_address}/v1", gguf.stem, SecretStr(key))
