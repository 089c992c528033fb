"""The `with` values as a script gets them."""

from __future__ import annotations

import json

from surefoot import exact_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Inputs:
    """Plain JSON values, since pickle, YAML and database drivers refuse a subclass of float.

    The digits that a float cannot hold are kept beside it, for Decimals and for the output.
    """

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        # By the float's `id`. Holding the float keeps that from being used again.
        self._exact: dict[int, tuple[float, float]] = {}
        self._decoder = json.JSONDecoder(parse_float=self._read_float)

    def read(self, text: str) -> None:
        self.values = self._decoder.decode(text)

    def clear(self) -> None:
        self.values, self._exact = {}, {}

    def with_digits(self, number: float) -> float:
        """The number as it was written, if it is one of the inputs."""
        return self._exact.get(id(number), (number, number))[1]

    def _read_float(self, text: str) -> float:
        plain = float(text)
        if repr(plain) != text:
            self._exact[id(plain)] = plain, exact_json.number(text)
        return plain
