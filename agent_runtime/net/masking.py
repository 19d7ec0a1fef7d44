"""Removes secrets from what a server sends back, also where it has escaped them for a URL, JSON or HTML."""

import re
from collections.abc import Iterable
from html import escape

import orjson

from ..ports import Json

MASK = "[REDACTED]"
# A shorter secret is masked only where it stands alone: a PIN of 1234 leaves order 812345 as it is.
_DISTINCTIVE = 8
_PLAIN_RUN = re.compile(r"[A-Za-z0-9]+")


def masked(value: Json, secrets: Iterable[str]) -> Json:
    """`value` is text or JSON data. It is returned as it is if it holds no secret."""
    if not (secrets := set(filter(None, secrets))):
        return value
    # No escaping changes letters and digits, so a cheap search for those rules out nearly every reply.
    text = value if isinstance(value, str) else orjson.dumps(value).decode()
    suspects = [secret for secret in secrets if max(_PLAIN_RUN.findall(secret), key=len, default="") in text]
    if not suspects:
        return value
    return _replaced(value, re.compile("|".join(map(_pattern, sorted(suspects, key=len, reverse=True)))))


def _pattern(secret: str) -> str:
    pattern = "".join(char if char.isascii() and char.isalnum() else _spellings(char) for char in secret)
    if len(secret) >= _DISTINCTIVE:
        return pattern
    return rf"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{{2}})|(?<=\\[nrt])){pattern}(?![A-Za-z0-9])"


def _spellings(char: str) -> str:
    units = char.encode("utf-16-be").hex(" ", 2).split()
    spellings = [
        "".join(f"%(?:25)?{byte:02x}" for byte in char.encode()),
        "".join(rf"\\{{1,4}}u{unit}" for unit in units),
        f"&#0*{ord(char)};|&#x0*{ord(char):x};",
        re.escape(escape(char)),
        re.escape(orjson.dumps(char).decode()[1:-1]),
        r"\+" if char == " " else rf"\\{{0,3}}{re.escape(char)}",
    ]
    return f"(?i:{'|'.join(dict.fromkeys(spellings))})"


def _replaced(value: Json, pattern: re.Pattern[str]) -> Json:
    if isinstance(value, str):
        return pattern.sub(MASK, value)
    if isinstance(value, dict):
        return {pattern.sub(MASK, key): _replaced(item, pattern) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, pattern) for item in value]
    return MASK if type(value) in (int, float) and pattern.fullmatch(str(value).removesuffix(".0")) else value
