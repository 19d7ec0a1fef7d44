"""Removes known secrets from data that is about to be stored, shown or given to a model."""

import dataclasses
import html
import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, TypeVar

from pydantic import SecretStr

REDACTED = "[redacted]"
# Below this length a secret is too likely to be part of something else, so it must stand alone to match.
_MATCHES_ANYWHERE = 8
_SHORTEST = 3
_STRUCTURE = frozenset({"role", "kind", "type", "target", "id", "name", "tool", "tool_id", "action", "page", "callee"})
_PLAIN_RUN = re.compile(r"[A-Za-z0-9]+")

T = TypeVar("T")


def named_values(secrets: Mapping[str, SecretStr], paths: Iterable[str]) -> list[str]:
    """The values at or under these paths. The other members of a sealed object, such as a name, are not secret."""
    prefixes = tuple(f"{path}." for path in paths)
    return [secret.get_secret_value() for path, secret in secrets.items() if f"{path}.".startswith(prefixes)]


class Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        # Longest first, in case one secret holds another.
        ordered = sorted({secret for secret in secrets if len(secret) >= _SHORTEST}, key=len, reverse=True)
        # No escaping changes letters and digits, so a search for their longest run rules out nearly every text.
        self._clues = {secret: max(_PLAIN_RUN.findall(secret), key=len, default="") for secret in ordered}

    def __bool__(self) -> bool:
        return bool(self._clues)

    def __call__(self, value: T) -> T:
        """A copy of text, JSON or a dataclass of those, without the secrets."""
        return self._scrub(value) if self._clues else value

    def _scrub(self, value: Any) -> Any:
        if type(value) is str:
            return self._text(value)
        if isinstance(value, dict):
            return {self._scrub(key): self._scrub(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._scrub, value))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
            content = {name: old for name, old in fields if not _is_structure(name, old)}
            return dataclasses.replace(value, **{name: self._scrub(old) for name, old in content.items()})
        return REDACTED if type(value) is int and str(value) in self._clues else value

    def _text(self, text: str) -> str:
        for secret, clue in self._clues.items():
            if clue in text:
                text = _as_echoed(secret).sub(REDACTED, text)
        return text


def _is_structure(field: str, value: object) -> bool:
    """A dataclass's names and counts are ours. A secret that happens to equal one must not break it."""
    return type(value) is int or (field in _STRUCTURE and isinstance(value, str | tuple))


@lru_cache(maxsize=256)
def _as_echoed(secret: str) -> re.Pattern[str]:
    """Servers differ in which characters they escape, so each may be plain or escaped for a URL, JSON or HTML."""
    pattern = "".join(char if char.isascii() and char.isalnum() else _spellings(char) for char in secret)
    if len(secret) < _MATCHES_ANYWHERE:
        pattern = rf"(?:(?<![A-Za-z0-9-])|(?<=%[0-9A-Fa-f]{{2}})){pattern}(?![A-Za-z0-9-])"
    return re.compile(pattern)


def _spellings(char: str) -> str:
    spellings = [
        "".join(f"%(?:25)?{byte:02x}" for byte in char.encode(errors="surrogatepass")),
        "".join(rf"\\{{1,4}}u{unit}" for unit in char.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()),
        f"&#0*{ord(char)};|&#x0*{ord(char):x};",
        re.escape(html.escape(char)),
        re.escape(json.dumps(char)[1:-1]),
        r"\+" if char == " " else rf"\\{{0,3}}{re.escape(char)}",
    ]
    return f"(?i:{'|'.join(spellings)})"
