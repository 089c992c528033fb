"""Turns what scripts commonly return into what `kit.values` can write."""

from __future__ import annotations

import os
import sys
from enum import Enum

from surefoot_executors.kit import values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from surefoot_executors.script.child.inputs import Inputs

_AS_IT_IS = frozenset({type(None), bool, int, str})


def simplify(output: object, inputs: Inputs) -> object:
    try:
        return _simplified(output, inputs)
    except RecursionError:
        return output  # `to_json` tells whether it is too deep or contains itself.


def _simplified(value: Any, inputs: Inputs) -> object:
    if type(value) in _AS_IT_IS:
        return value
    if isinstance(value, float):
        # To pandas NaN means that a value is missing. Elsewhere it means that a sum went wrong.
        return None if value != value and "pandas" in sys.modules else inputs.with_digits(value)
    if isinstance(value, dict):
        return _object(value.items(), inputs)
    if isinstance(value, (list, tuple)):
        return [item if type(item) in _AS_IT_IS else _simplified(item, inputs) for item in value]
    if isinstance(value, Enum):
        return _simplified(value.value, inputs)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(type(value), "__dataclass_fields__"):
        import dataclasses

        names = [field.name for field in dataclasses.fields(value)]
        return _object(((name, getattr(value, name)) for name in names), inputs)
    # A value can be theirs only if they are loaded, so they are never imported here.
    if (numpy := sys.modules.get("numpy")) and isinstance(value, (numpy.generic, numpy.ndarray)):
        return _simplified(_from_numpy(value, numpy), inputs)
    if pandas := sys.modules.get("pandas"):
        return _from_pandas(value, pandas, inputs)
    return value


def _object(members: Iterable[tuple[object, object]], inputs: Inputs) -> dict[str, object]:
    result: dict[str, object] = {}
    for key, item in members:
        name = key if type(key) is str else _key(key, inputs)
        if name in result:
            message = f"the output holds two keys that JSON writes as {name[:100]!r}"
            raise values.UnusableOutput("invalid_output", message)
        result[name] = item if type(item) in _AS_IT_IS else _simplified(item, inputs)
    return result


def _key(key: object, inputs: Inputs) -> str:
    text = values.to_json(_simplified(key, inputs))
    if text.startswith(("[", "{")):
        message = f"the output holds a key of type {type(key).__name__}, which JSON cannot carry"
        raise values.UnusableOutput("invalid_output", message)
    return str(values.parse_json(text)) if text.startswith('"') else text


def _from_numpy(value: Any, numpy: Any) -> object:
    kind = value.dtype.kind
    if kind not in "fmM" or value.dtype == numpy.float64 or value is numpy.ma.masked:
        return value.tolist()
    # For the rest, `tolist` would make 0.10000000149 of a float32, and a bare count of a time.
    if isinstance(value, numpy.ndarray):
        return list(value) if value.ndim else value[()]
    if kind == "f":
        return float(str(value))
    if numpy.isnat(value):
        return None
    return str(value) if kind == "M" else value.astype("timedelta64[us]").item()


def _from_pandas(value: Any, pandas: Any, inputs: Inputs) -> object:
    if value is pandas.NaT or value is pandas.NA:
        return None
    if isinstance(value, pandas.DataFrame):
        index = value.index
        if index.names != [None] or index.dtype.kind != "i":  # It is data, not row numbers.
            value = value.reset_index()
        rows = zip(*(column.array for _, column in value.items()), strict=True)
        names = list(value.columns)
        return [_object(zip(names, row, strict=True), inputs) for row in rows]
    if isinstance(value, pandas.Series):
        return _object(zip(value.index, value.array, strict=True), inputs)
    if isinstance(value, (pandas.Index, pandas.api.extensions.ExtensionArray)):
        return _simplified(list(value), inputs)
    return str(value) if isinstance(value, (pandas.Period, pandas.Interval)) else value
