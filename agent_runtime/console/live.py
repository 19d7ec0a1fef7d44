"""The agent as its files now stand."""

import asyncio
import logging
from pathlib import Path

from watchfiles import DefaultFilter, awatch

from ..api.routes import Api
from ..authoring.check import check
from ..authoring.workbench import Workbench
from ..definition.files import Folder
from ..definition.problems import Problem

log = logging.getLogger(__name__)


class _Sources(DefaultFilter):
    """Leaves out what the runtime itself writes."""

    ignore_dirs = (*DefaultFilter.ignore_dirs, ".agent-runtime", ".search-index")
    ignore_entity_patterns = (*DefaultFilter.ignore_entity_patterns, r"\.(tmp|log|key|db|sqlite3?)(-\w+)?$")


class LiveAgent:
    def __init__(self, bench: Workbench) -> None:
        self.bench, self.api = bench, Api(bench.runtime)
        self.problems: list[Problem] = []
        # False while the files make no agent, and the one before them carries on.
        self.is_current = True
        # Rises with each reload, so that a page knows when to ask again.
        self.revision = 0
        self._reloading = asyncio.Lock()

    async def reload(self) -> None:
        async with self._reloading:
            self.is_current = await self.bench.reload()
            self.api.runtime = self.bench.runtime
            await self.check()

    async def check(self) -> None:
        self.problems = (await asyncio.to_thread(check, self.bench.settings, self.bench.kinds)).problems
        self.revision += 1

    async def watch(self, stop: asyncio.Event) -> None:
        files, settings = self.bench.agent.files, self.bench.settings
        watched = [files.root if isinstance(files, Folder) else settings.agent_path, settings.agent_overlay]
        await asyncio.gather(*(self._watch(path.resolve(), stop) for path in watched if path))

    async def _watch(self, path: Path, stop: asyncio.Event) -> None:
        if await asyncio.to_thread(path.is_dir):
            changes = awatch(path, watch_filter=_Sources(), stop_event=stop, ignore_permission_denied=True)
        else:
            # Through its folder, since editors replace a file rather than change it.
            changes = awatch(path.parent, watch_filter=lambda _, at: at == str(path), stop_event=stop, recursive=False)
        async for _ in changes:
            try:
                await self.reload()
            except Exception:
                log.exception("The agent could not be reloaded. It is read again at the next change.")
