"""Turns numbers into Decimals where the annotations of `main` ask for them."""

from __future__ import annotations

import sys
from types import SimpleNamespace, UnionType

from surefoot import exact_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from surefoot_executors.script.child.inputs import Inputs


class NotANumber(Exception):
    """Its text is the name of an input that cannot be a Decimal."""


def arguments_for(main: object, inputs: Inputs) -> dict[str, Any]:
    converter = _Converter(inputs)
    annotations = converter.annotations(main)
    arguments = {}
    for name, value in inputs.values.items():
        try:
            arguments[name] = converter.convert(value, annotations.get(name))
        except (ArithmeticError, TypeError):
            raise NotANumber(name) from None
    return arguments


class _Converter:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._annotations: dict[int, dict[str, Any]] = {}

    def convert(self, value: Any, annotation: Any) -> Any:
        import typing
        from decimal import Decimal

        if value is None or annotation is None:
            return value
        annotation = getattr(annotation, "__value__", annotation)  # From `type Money = …`.
        annotation = getattr(annotation, "__supertype__", annotation)  # From NewType.
        origin, members = typing.get_origin(annotation), typing.get_args(annotation)
        if annotation is Decimal:
            return self._decimal(value)
        if origin in (typing.Union, UnionType):
            for member in members:
                # With `Decimal | str` or `Decimal | list`, only a number is meant.
                if member is not Decimal or type(value) in (int, float) or _is_optional(members):
                    value = self.convert(value, member)
        elif isinstance(value, dict) and typing.is_typeddict(annotation):
            fields = self.annotations(annotation)
            return {key: self.convert(item, fields.get(key)) for key, item in value.items()}
        elif hasattr(origin, "keys"):
            if isinstance(value, dict) and members:
                return {key: self.convert(item, members[-1]) for key, item in value.items()}
        elif isinstance(value, list) and origin is tuple and ... not in members:
            places = dict(enumerate(members))
            return [self.convert(item, places.get(at)) for at, item in enumerate(value)]
        elif isinstance(value, list) and members:
            return [self.convert(item, members[0]) for item in value]
        return value

    def annotations(self, owner: Any) -> dict[str, Any]:
        if id(owner) not in self._annotations:
            self._annotations[id(owner)] = _read_annotations(owner)
        return self._annotations[id(owner)]

    def _decimal(self, value: Any) -> Any:
        from decimal import Decimal

        if isinstance(value, float):
            return exact_json.decimal_of(self._inputs.with_digits(value))
        if isinstance(value, (bool, list)) or not Decimal(value).is_finite():
            raise TypeError
        return Decimal(value)  # Text too, since that is how many APIs write money.


def _is_optional(members: tuple[Any, ...]) -> bool:
    return len(members) == 2 and type(None) in members


def _read_annotations(owner: Any) -> dict[str, Any]:
    """Evaluates one at a time, since some may name what only a type checker imports."""
    import decimal
    import typing

    if sys.version_info >= (3, 14):
        from annotationlib import Format, get_annotations

        written = get_annotations(owner, format=Format.FORWARDREF)
    else:
        written = getattr(owner, "__annotations__", {})
    module = sys.modules.get(getattr(owner, "__module__", ""))
    names = {"Decimal": decimal.Decimal, "decimal": decimal, **getattr(module, "__dict__", {})}
    evaluated: dict[str, Any] = {}
    for name, annotation in written.items():
        try:
            holder = SimpleNamespace(__annotations__={name: annotation})
            evaluated |= typing.get_type_hints(holder, names, dict(names))
        except Exception:
            continue
    return evaluated
