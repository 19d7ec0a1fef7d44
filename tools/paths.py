"""Keeps a value in its place in a URL's path.

Escaping is not enough. Some servers decode a path before they route it, take `\\` for `/`, merge slashes, or drop what
follows `;`.
"""

import re
from urllib.parse import unquote


def segments(escaped: str) -> list[str]:
    """As the most lenient server would read them."""
    return [kept for each in re.split(r"[/\\]", unquote(escaped)) if (kept := each.partition(";")[0])]


def leaves_its_place(escaped: str) -> bool:
    """Whether text is empty or only slashes, or holds a `.` or `..` segment."""
    return not unquote(escaped).strip("/\\") or not {".", ".."}.isdisjoint(segments(escaped))
