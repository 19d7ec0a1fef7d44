"""An agent being worked on: its runtime as of the last load, and the secrets that its author has typed."""

import asyncio
from typing import TypeVar

from ..bootstrap import build_runtime
from ..definition.agent import Agent
from ..definition.problems import suggestion
from ..definition.shapes import Index, Named
from ..errors import NotFound, SetupError
from ..ports import JsonObject
from ..scrubbing import Scrubber
from ..settings import Settings
from ..toolbox import ToolKinds
from ..turns.vault import Vault, leaves

N = TypeVar("N", bound=Named)
T = TypeVar("T")

_CREDENTIALS = (".apikey", ".token", ".clientsecret", ".password", ".oauthtoken", ".clientkey", ".authorization")


class Workbench:
    def __init__(self, settings: Settings, kinds: ToolKinds) -> None:
        self.settings, self.kinds = settings, kinds
        self.runtime = build_runtime(settings, kinds)
        self._typed_secrets: set[str] = set()
        self._loading = asyncio.Lock()

    @property
    def agent(self) -> Agent:
        return self.runtime.agent

    async def reload(self) -> bool:
        """Read the files again. If they no longer make an agent, the last one that loaded carries on."""
        async with self._loading:
            try:
                # The model is kept, as the embedded one takes seconds to start.
                self.runtime = await asyncio.to_thread(
                    build_runtime, self.settings, self.kinds, model=self.runtime.model
                )
            except SetupError:
                return False
            return True

    def split_secrets(self, parameters: JsonObject) -> tuple[JsonObject, dict[str, str]]:
        """Session parameters as tools get them: the plain ones, and the secret ones, which are remembered."""
        plain = Vault(self.agent.secret_parameters).public(parameters)
        secret = parameters.keys() - plain.keys()
        secrets = {path: text for name in secret for path, text in leaves(name.lower(), parameters[name])}
        self._typed_secrets.update(secrets.values())
        return {name.lower(): value for name, value in plain.items()}, secrets

    def without_secrets(self, value: T) -> T:
        """A copy without any secret that was typed, nor any credential from the tools' settings."""
        agent = self.agent
        settings = [
            part
            for tool in (*agent.tools.values(), *agent.webhooks.values())
            for key, part in (*tool.spec.items(), *tool.overlay.extra.items())
            if key in ("authentication", "endUserAuthConfig", "genericWebService")
        ]
        credentials = [
            text for path, text in leaves("", settings) if path.endswith(_CREDENTIALS) and not text.startswith("$")
        ]
        return Scrubber([*self._typed_secrets, *credentials])(value)


def find(resources: Index[N], kind: str, reference: str) -> N:
    if (found := resources.find(reference)) is None:
        raise NotFound(f"There is no {kind} {reference!r}.{suggestion(reference, resources)}")
    return found
