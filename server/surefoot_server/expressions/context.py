"""A QuickJS context with runtime.js in it."""

import hashlib
import json
import math
import struct
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from surefoot_server.expressions.words import JS_GLOBALS

_MOST_FUNCTIONS = 2048


class Context:
    """A fresh one serves one expression. A frozen one can be shared: frozen.js says why."""

    def __init__(self) -> None:
        import quickjs  # A flow that has only plain paths never needs it.

        self.quickjs = quickjs.Context()
        libraries = map(_source, ("digits", "dates", "locale"))
        runtime = self.quickjs.eval(_source("runtime"))(" ".join(JS_GLOBALS), *libraries)
        self.stage: Callable[[str], Callable[..., Any]] = cache(runtime)
        # Takes source and the names of its parameters.
        self.function: Callable[[str, tuple[str, ...]], object]
        self.function = partial(_compiled, runtime("compile"), "")

    def freeze(self, *, in_utc: bool) -> None:
        self.stage("share")(_source("frozen"), in_utc)
        strictly = partial(_compiled, self.stage("compile"), '"use strict";')
        self.function = lru_cache(_MOST_FUNCTIONS)(strictly)


def _compiled(
    compile: Callable[[str], object], mode: str, source: str, names: tuple[str, ...]
) -> object:
    # As JSON, since the binding cannot pass a NUL or a lone surrogate.
    return compile(json.dumps(f"{mode}({','.join(names)}) => ({source}\n)"))


def milliseconds(now: float) -> float:
    """A float, since the binding cuts an integer to 32 bits."""
    return float(math.floor(round(now * 1000, 3)))


def random_state(seed: str) -> str:
    digest = hashlib.sha256(seed.encode("utf-8", "surrogatepass")).digest()
    return json.dumps(struct.unpack_from("<4i", digest))


@cache
def _source(name: str) -> str:
    return Path(__file__).with_name(f"{name}.js").read_text(encoding="utf-8")
