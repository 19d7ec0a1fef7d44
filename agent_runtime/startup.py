"""Shortens the function's cold start, which is nearly all imports."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quick_start() -> Iterator[None]:
    # httpx would import its own command line, and rich and pygments with it. It goes without when that fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # What start-up makes lives for good. Frozen, it is never scanned, and its pages stay shared after the fork.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
