"""The kinds of tool. Each is a module with a `build` function, imported only for an agent that has such a tool."""

from importlib import import_module
from importlib.util import find_spec

from agent_runtime.toolbox import ToolKind


def find_kind(name: str) -> ToolKind | None:
    if not name.isidentifier() or find_spec(f".{name}", __name__) is None:
        return None
    return getattr(import_module(f".{name}", __name__), "build", None)
