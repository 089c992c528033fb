"""Encrypting stored values that hold a secret, with a key that is not in the database."""

import base64
import hashlib
import hmac
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

SHORTEST_KEY = 32
_NONCE_BYTES = 12


class MissingKey(Exception):
    """A value was sealed with a key that this server does not have."""

    code = "missing_key"
    message = "it needs a value that holds a secret, which was sealed with another key"
    hint = "Give the server that key: in SUREFOOT_KEY, or as a line of `key` in its data folder."


class Sealer:
    """AES-256-GCM. The first key seals, and each of them opens."""

    def __init__(self, keys: Sequence[str]) -> None:
        if any(len(key) < SHORTEST_KEY for key in keys):
            raise ValueError(
                f"SUREFOOT_KEY, and each line of the `key` file, needs {SHORTEST_KEY} characters"
            )
        self._keys = keys

    def seal(self, text: str) -> str:
        nonce = os.urandom(_NONCE_BYTES)
        sealed = nonce + self._ciphers[0].encrypt(nonce, text.encode(), None)
        return base64.b64encode(sealed).decode()

    def unseal(self, sealed: str) -> str:
        from cryptography.exceptions import InvalidTag

        raw = base64.b64decode(sealed)
        for cipher in self._ciphers:
            with suppress(InvalidTag):
                return cipher.decrypt(raw[:_NONCE_BYTES], raw[_NONCE_BYTES:], None).decode()
        raise MissingKey

    def sign(self, text: str) -> str:
        return _signature(self._derived[0], text)

    def verify(self, text: str, signature: str) -> bool:
        given = signature.encode()
        return any(
            hmac.compare_digest(_signature(it, text).encode(), given) for it in self._derived
        )

    @cached_property
    def _derived(self) -> list[bytes]:
        return [_derive(key) for key in self._keys]

    @cached_property
    def _ciphers(self) -> "list[AESGCM]":
        # Loaded here, since most runs store no secret.
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        return list(map(AESGCM, self._derived))


def _signature(key: bytes, text: str) -> str:
    """With a key of its own, so that signing and sealing cannot weaken each other."""
    return hmac.digest(hmac.digest(key, b"signing", "sha256"), text.encode(), "sha256").hex()[:32]


def _derive(key: str) -> bytes:
    """A key may be a phrase that someone chose, so guessing is made slow."""
    return hashlib.scrypt(os.fsencode(key), salt=b"surefoot", n=2**14, r=8, p=1, dklen=32)
