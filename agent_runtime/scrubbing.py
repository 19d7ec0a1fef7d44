"""Removes known secrets from data that is about to be stored, shown or given to a model."""

import dataclasses
import json
import re
from collections.abc import Iterable
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

REDACTED = "[redacted]"
# Below this length a secret is too likely to be part of something else, so it must stand alone to match.
_MATCHES_ANYWHERE = 8
_SHORTEST = 3

T = TypeVar("T")


class Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for secret in secrets if len(secret) >= _SHORTEST for form in _as_echoed(secret)}
        # Longest first, in case one secret holds another.
        self._forms = sorted(forms, key=len, reverse=True)

    def __bool__(self) -> bool:
        return bool(self._forms)

    def __call__(self, value: T) -> T:
        """A copy of text, JSON or a dataclass of those, without the secrets."""
        return self._scrub(value) if self._forms else value

    def _scrub(self, value: Any) -> Any:
        if type(value) is str:
            return self._text(value)
        if isinstance(value, dict):
            return {self._scrub(key): self._scrub(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._scrub, value))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
            # A field's own number is a count or a status, and must stay a number.
            return dataclasses.replace(
                value, **{name: self._scrub(old) for name, old in fields if type(old) is not int}
            )
        return REDACTED if type(value) is int and str(value) in self._forms else value

    def _text(self, text: str) -> str:
        for form in self._forms:
            if form in text:
                if len(form) >= _MATCHES_ANYWHERE:
                    text = text.replace(form, REDACTED)
                else:
                    text = re.sub(rf"(?<![A-Za-z0-9-]){re.escape(form)}(?![A-Za-z0-9-])", REDACTED, text)
        return text


def _as_echoed(secret: str) -> set[str]:
    in_json = json.dumps(secret)[1:-1]
    return {secret, quote(secret), quote(secret, safe=""), quote_plus(secret), in_json, in_json.replace("/", "\\/")}
