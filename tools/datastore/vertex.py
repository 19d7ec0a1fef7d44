"""The back end on Vertex AI Search: one search of each of a tool's data stores, all at once."""

import asyncio
import html
import logging
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain, zip_longest

import orjson

from agent_runtime.definition.problems import Report, Unusable
from agent_runtime.ports import CallContext, Json, JsonObject
from agent_runtime.toolbox import Services

from ..google_api import CallFailed, GoogleApi
from .config import Connection, Options
from .search import MAX_SNIPPETS, Search, SearchFailed, Snippet, store_id

_MAX_PAGES = 3
_MAX_CHARACTERS = 3000
_COLLECTION = r"projects/[\w.:-]+/locations/(?P<location>[a-z0-9-]+)(/collections/[\w-]+)?"
_STORE = re.compile(rf"{_COLLECTION}/dataStores/[\w-]+", re.ASCII)
_ENGINE = re.compile(rf"{_COLLECTION}/engines/[\w-]+", re.ASCII)
log = logging.getLogger(__name__)


class VertexSearch:
    def __init__(
        self, tool: str, connections: Sequence[Connection], options: Options, services: Services, report: Report
    ) -> None:
        if not connections or not all(_STORE.fullmatch(connection.data_store) for connection in connections):
            raise Unusable(
                f"{tool!r} needs data stores named projects/P/locations/L/collections/C/dataStores/D. "
                "In the overlay, list them as `dataStores`, or give `documents: ./folder` to search local files."
            )
        if options.engine and not _ENGINE.fullmatch(options.engine):
            raise Unusable("engine must look like projects/P/locations/L/collections/C/engines/E.")
        self._tool, self._connections, self._options = tool, connections, options
        self._api = GoogleApi(services, report, options.url)

    async def search(self, search: Search, context: CallContext) -> list[Snippet]:
        # A store that hangs must leave time to answer from the others.
        context = replace(context, deadline=context.deadline - (context.deadline - time.monotonic()) / 3)
        requests = [(store, self._request(store, search, context.language)) for store in self._connections]
        found = await asyncio.gather(*(self._search(store, body, context) for store, body in requests))
        # Scores do not compare across stores, so they take turns.
        ranked = chain.from_iterable(zip_longest(*(part for part in found if isinstance(part, list))))
        snippets = list(dict.fromkeys(filter(None, ranked)))[: max(MAX_SNIPPETS, len(found))]
        if not snippets and (failures := [part for part in found if isinstance(part, str)]):
            raise SearchFailed(" ".join(failures))
        return snippets

    async def _search(self, store: Connection, body: JsonObject, context: CallContext) -> list[Snippet] | str:
        """What one store holds, or why it did not say."""
        engine = self._options.engine
        path = (
            f"{engine}/servingConfigs/default_search" if engine else f"{store.data_store}/servingConfigs/default_config"
        )
        location = path.split("/")[3]
        service = "discoveryengine" if location == "global" else f"{location}-discoveryengine"
        snippets: list[Snippet] = []
        try:
            for _ in range(_MAX_PAGES):
                page = await self._api.call("POST", service, f"v1/{path}:search", context, reads=True, body=body)
                snippets += (snippet for result in page.get("results", ()) if (snippet := _snippet(result)).text)
                if len(snippets) >= MAX_SNIPPETS or not page.get("nextPageToken"):
                    break
                body["pageToken"] = page["nextPageToken"]
        except CallFailed as failure:
            log.warning("The data store %s cannot be searched. %s", store.data_store, failure)
            return snippets or f"The data store {store_id(store.data_store)} cannot be searched. {failure}"
        return snippets

    def _request(self, store: Connection, search: Search, language: str) -> JsonObject:
        is_meant = {self._tool, store_id(store.data_store)}.__contains__
        body: JsonObject = {"query": search.query, "pageSize": MAX_SNIPPETS, "languageCode": language}
        if filters := [*search.config.filters(is_meant), *filter(None, [search.filter])]:
            body["filter"] = filters[0] if len(filters) == 1 else " AND ".join(map(_enclosed, filters))
        if boosts := search.config.boosts(is_meant):
            specs = [boost.model_dump(mode="json", by_alias=True, exclude_defaults=True) for boost in boosts]
            body["boostSpec"] = {"conditionBoostSpecs": specs}
        if self._options.engine:
            body["dataStoreSpecs"] = [{"dataStore": store.data_store}]
        # Asking a store for content that it does not have fails the whole search.
        if store.data_store_type == "STRUCTURED":
            return body
        if store.document_processing_mode == "CHUNKS":
            return body | {"contentSearchSpec": {"searchResultMode": "CHUNKS"}}
        extractive = {"extractiveContentSpec": {"maxExtractiveSegmentCount": 1}} if self._options.extractive else {}
        return body | {"contentSearchSpec": {"snippetSpec": {"returnSnippet": True}, **extractive}}


def _enclosed(expression: str) -> str:
    """The model's filter must not close its own parenthesis, and so undo the client's."""
    outside_strings = re.sub(r'"(\\.|[^"\\])*"', "", expression)
    depths = [0, *accumulate((character == "(") - (character == ")") for character in outside_strings)]
    if min(depths) < 0 or depths[-1] or re.search(r"""["'\\]""", outside_strings):
        raise SearchFailed("The filter is not valid: its parentheses and double quotes must pair up.")
    return f"({expression})"


def _snippet(result: JsonObject) -> Snippet:
    if chunk := result.get("chunk"):
        about = chunk.get("documentMetadata", {})
        return Snippet(about.get("title", ""), about.get("uri", ""), chunk.get("content", "")[:_MAX_CHARACTERS])
    document = result.get("document", {})
    own, derived = document.get("structData", {}), document.get("derivedStructData", {})
    extracts = [part.get("content", "") for part in derived.get("extractive_segments", ())] or [
        html.unescape(re.sub(r"</?b>", "", part.get("snippet", "")))
        for part in derived.get("snippets", ())
        if part.get("snippet_status") != "NO_SNIPPET_AVAILABLE"
    ]
    text = _first_text(own.get("answer"), "\n".join(extracts), own and orjson.dumps(own).decode())
    return Snippet(
        _first_text(own.get("title"), own.get("question"), derived.get("title"), own.get("name")),
        _first_text(own.get("url"), own.get("uri"), own.get("link"), derived.get("link")),
        text[:_MAX_CHARACTERS],
    )


def _first_text(*values: Json) -> str:
    return next((value for value in values if value and isinstance(value, str)), "")
