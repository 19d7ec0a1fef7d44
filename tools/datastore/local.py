"""The back end for local documents. Nothing is read, and no search library imported, before the first search."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from posixpath import dirname, normpath
from typing import TYPE_CHECKING

from agent_runtime.definition.problems import Problem, Unusable
from agent_runtime.ports import CallContext
from agent_runtime.toolbox import Services

from .search import Search, SearchFailed, Snippet

if TYPE_CHECKING:
    from .index import Index
    from .library import Library


class LocalSearch:
    def __init__(self, services: Services, documents: str, language: str, is_meant: Callable[[str], bool]) -> None:
        path = normpath(documents.replace("\\", "/"))
        if path.startswith(("/", "..")) or path == ".":
            raise Unusable("`documents` must name a folder or a file under the overlay's folder, such as ./faq.")
        siblings = services.agent.overlay_files.children(dirname(path))
        if (root := next((entry for entry in siblings if entry.rstrip("/") == path), None)) is None:
            raise Unusable(f"`documents` names {path}, which does not exist. The path starts at the overlay's folder.")
        self._services, self._root, self._language, self._is_meant = services, root, language, is_meant
        self._opening: asyncio.Future[Index] | None = None

    async def search(self, search: Search, context: CallContext) -> list[Snippet]:
        if self._opening is None:
            self._opening = asyncio.ensure_future(asyncio.to_thread(lambda: self._library().open()))
        try:
            # A turn that runs out of time leaves the work going for the next.
            index = await asyncio.shield(self._opening)
        except (Unusable, OSError) as error:
            self._opening = None
            raise SearchFailed(f"The documents cannot be searched. {error}") from None
        filters = [*filter(None, [search.filter]), *search.config.filters(self._is_meant)]
        return await asyncio.to_thread(index.search, search, filters, search.config.boosts(self._is_meant))

    def document_problems(self) -> list[Problem]:
        return self._library().problems()

    def save_index(self) -> Path:
        return self._library().save()

    def _library(self) -> "Library":
        from .library import Library

        return Library(self._services, self._root, self._language)
