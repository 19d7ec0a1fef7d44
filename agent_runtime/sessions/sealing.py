"""Seals a secret parameter with AES-GCM, bound to its session and its name."""

import base64
import hashlib
import os
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import orjson
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ..errors import SetupError
from ..ports import Json

MIN_KEY_LENGTH = 16
_NONCE_BYTES = 12


class Sealer:
    """The first key seals and any key opens, which lets keys rotate."""

    def __init__(self, keys: Sequence[str]) -> None:
        if any(len(key.strip()) < MIN_KEY_LENGTH for key in keys):
            raise SetupError(
                f"Each key in AGENT_SESSION_KEY must be random text of {MIN_KEY_LENGTH} characters or more."
            )
        self._ciphers = [AESGCM(hashlib.sha256(key.strip().encode()).digest()) for key in keys]
        self.rotating = len(keys) > 1

    def seal(self, session: str, name: str, value: Json) -> str:
        nonce = os.urandom(_NONCE_BYTES)
        sealed = self._ciphers[0].encrypt(nonce, orjson.dumps(value), orjson.dumps([session, name]))
        return base64.b64encode(nonce + sealed).decode()

    def open(self, session: str, name: str, sealed: str) -> Json:
        """None if no key opens it."""
        data = base64.b64decode(sealed)
        for cipher in self._ciphers:
            with suppress(InvalidTag):
                return orjson.loads(
                    cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], orjson.dumps([session, name]))
                )
        return None


def generated_key(path: Path) -> str:
    """The key in this file, which only its owner can read. Of two processes that make it at once, one wins."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(32))
            draft.flush()
            path.hardlink_to(draft.name)
    return path.read_text()
