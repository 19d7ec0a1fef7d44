"""Data store tools, on Vertex AI Search or on local documents. Each back end is imported only if it is used."""

from agent_runtime.definition.problems import Report, Unusable
from agent_runtime.definition.tools import ToolDefinition
from agent_runtime.toolbox import Services

from .config import Options, Spec
from .search import Backend, store_id
from .tool import DataStoreTool


def build(definition: ToolDefinition, services: Services, report: Report) -> DataStoreTool:
    options, spec = definition.options(Options), Spec.model_validate(definition.spec)
    spec.report_unused(report)
    backend: Backend
    if options.documents is None:
        from .vertex import VertexSearch

        if options.language:
            raise Unusable("`language` applies only to local `documents`. Remove it from the overlay.")
        connections = options.data_stores or spec.data_store_connections
        backend = VertexSearch(definition.name, connections, options, services, report)
    else:
        from .local import LocalSearch

        if options.data_stores or options.engine or options.extractive or options.url:
            raise Unusable("`documents` replaces Vertex AI Search. Remove dataStores, engine, extractive and url.")
        own = _store_ids(definition)
        others = {name for tool in services.agent.tools.values() if tool is not definition for name in _store_ids(tool)}

        def is_meant(store: str) -> bool:
            # With no store of its own to go by, it obeys every filter that is not plainly another tool's.
            return store in own or (own == {definition.name} and store not in others)

        backend = LocalSearch(services, options.documents, options.language or services.agent.languages[0], is_meant)
    summarize = options.documents is None if options.summarize is None else options.summarize
    return DataStoreTool(definition, services, backend, summarize=summarize)


def _store_ids(tool: ToolDefinition) -> set[str]:
    """The names by which a request's `searchConfig` may mean this tool."""
    if tool.kind != "datastore":
        return set()
    lists = (tool.spec.get("dataStoreConnections"), tool.overlay.extra.get("dataStores"))
    entries = [entry for given in lists if isinstance(given, list) for entry in given]
    names = (entry.get("dataStore") if isinstance(entry, dict) else entry for entry in entries)
    return {tool.name, *(store_id(str(name)) for name in names if name)}
