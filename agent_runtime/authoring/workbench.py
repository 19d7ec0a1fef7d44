"""An agent being worked on: its runtime as of the last load, and the secrets that its author has typed."""

import asyncio
import re
from collections.abc import Iterator
from typing import TypeVar

from pydantic import SecretStr

from ..bootstrap import build_runtime
from ..definition.agent import Agent
from ..definition.problems import suggestion
from ..definition.shapes import Index, Named
from ..errors import NotFound, SetupError
from ..ports import JsonObject
from ..scrubbing import Scrubber, named_values
from ..settings import Settings
from ..toolbox import ToolKinds
from ..turns.vault import Vault, leaves

N = TypeVar("N", bound=Named)
T = TypeVar("T")

# These describe a tool's data, where `token` is only the name of a field.
_SCHEMAS = ("inputSchema", "outputSchema")
_CREDENTIAL = re.compile(r".*((api|client)[-_]?key|token|secret|password|authorization|\.secret_?headers\..*)")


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

    def split_secrets(self, parameters: JsonObject) -> tuple[JsonObject, dict[str, SecretStr]]:
        """Session parameters as tools get them: the plain ones, and the secret ones, which are remembered."""
        plain = Vault(self.agent.secret_parameters).public(parameters)
        secret = parameters.keys() - plain.keys()
        secrets = {path: SecretStr(text) for name in secret for path, text in leaves(name.lower(), parameters[name])}
        self._typed_secrets.update(named_values(secrets, self.agent.secret_paths))
        return {name.lower(): value for name, value in plain.items()}, secrets

    def without_secrets(self, value: T) -> T:
        """A copy without any secret that was typed, nor any credential from the tools' settings."""
        return Scrubber([*self._typed_secrets, *_credentials(self.agent)])(value)


def _credentials(agent: Agent) -> Iterator[str]:
    for tool in (*agent.tools.values(), *agent.webhooks.values()):
        exported = {key: setting for key, setting in tool.spec.items() if key not in _SCHEMAS}
        for path, text in leaves("", [exported, tool.overlay.extra]):
            if _CREDENTIAL.fullmatch(path) and not text.startswith("$"):
                yield from (text, text.removeprefix("Bearer "))


def find(resources: Index[N], kind: str, reference: str) -> N:
    if (found := resources.find(reference)) is None:
        raise NotFound(f"There is no {kind} {reference!r}.{suggestion(reference, resources)}")
    return found
