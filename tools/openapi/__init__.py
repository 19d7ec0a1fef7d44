"""OpenAPI tools: each operation of a document is an action that the runtime calls over HTTP."""

from .tool import build

__all__ = ["build"]
