"""All the routes of a document, so that a value in one path cannot spell another."""

from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase

from ..paths import segments
from .operation import TEMPLATE


class Routes:
    def __init__(self, routes: Iterable[tuple[str, str]]) -> None:
        """Each is a method and a path."""
        self._patterns: dict[tuple[str, int], list[list[str]]] = defaultdict(list)
        for method, path in routes:
            pattern = _pattern(path)
            self._patterns[method, len(pattern)].append(pattern)

    def leads_elsewhere(self, method: str, template: str, path: str) -> bool:
        """Whether a server could take `path`, which is `template` filled in, for another route."""
        own, sent = _pattern(template), _segments(path)
        return any(
            # Of two routes that fit, a server takes the more exact.
            len(sent) != len(own) or _exactness(other) > _exactness(own)
            for other in self._patterns.get((method, len(sent)), ())
            if all(map(fnmatchcase, reversed(sent), reversed(other)))
        )


def _pattern(path: str) -> list[str]:
    return _segments(TEMPLATE.sub("*", path.partition("#")[0].partition("?")[0].strip()))


def _segments(path: str) -> list[str]:
    # A `;` that is not escaped is the document's own, as in the matrix style.
    return segments(path.lower().replace(";", ","))


def _exactness(pattern: list[str]) -> list[int]:
    return [len(segment.replace("*", "")) for segment in pattern]
