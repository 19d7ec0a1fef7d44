"""What every tool that calls out shares: credentials, TLS, private routes, and replies as results."""

from .config import Access
from .endpoint import Endpoint, Outcome

__all__ = ["Access", "Endpoint", "Outcome"]
