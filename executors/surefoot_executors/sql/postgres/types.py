"""How PostgreSQL's types become JSON values."""

import re
from collections.abc import Callable
from datetime import datetime, time
from decimal import Decimal
from functools import partial
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader, Transformer
from psycopg.postgres import types as builtin
from psycopg.pq import Format
from psycopg.types import TypeInfo
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader

from surefoot_executors.kit import parse_json

MONEY, TEXT = builtin["money"], builtin["text"]
BASE_AND_ELEMENT = """
    SELECT typbasetype, CASE WHEN typoutput = 'array_out'::regproc THEN typelem END
    FROM pg_catalog.pg_type WHERE oid = $1"""


class TimestampLoader(Loader):
    def load(self, data: Buffer) -> str:
        text = bytes(data).decode()
        try:
            return datetime.fromisoformat(text).isoformat()
        except ValueError:  # `infinity`, or a year that Python lacks.
            return text


class ZonedTimeLoader(Loader):
    def load(self, data: Buffer) -> str:
        text = bytes(data).decode()
        return text if text.startswith("24") else time.fromisoformat(text).isoformat()


class NumericLoader(Loader):
    def load(self, data: Buffer) -> Decimal | str:
        text = bytes(data).decode()
        return Decimal(text) if text[-1].isdigit() else text  # JSON has no NaN or Infinity.


def _adapters() -> AdaptersMap:
    """Keeps the server's text for types that Python would round or JSON cannot hold."""
    adapters = AdaptersMap(psycopg.adapters)
    ranges = [each.name for each in adapters.types if each.name.endswith("range")]
    for name in ("date", "time", "interval", "inet", "cidr", "uuid", *ranges):
        adapters.register_loader(name, TextLoader)
    for name in ("timestamp", "timestamptz"):
        adapters.register_loader(name, TimestampLoader)
    adapters.register_loader("timetz", ZonedTimeLoader)
    adapters.register_loader("numeric", NumericLoader)
    set_json_loads(parse_json, adapters)
    return adapters


ADAPTERS = _adapters()


class Catalog:
    """What one connection has learnt about the types that its database defines."""

    def __init__(self, db: psycopg.Connection[Any]) -> None:
        self._db = db
        self._elements: dict[int, TypeInfo | None] = {}

    def element(self, oid: int) -> TypeInfo | None:
        """For an array type, the built-in type that its elements are read and written as."""
        if known := builtin.get(oid):
            return known if known.array_oid == oid else None
        if oid not in self._elements:
            _, element = self._resolve(oid)
            base = self._resolve(element)[0] if element else None
            self._elements[oid] = (builtin.get(base) or TEXT) if base else None
        return self._elements[oid]

    def converters(self, oids: list[int]) -> dict[int, Callable[[Any], Any]]:
        """For the columns that psycopg can only give as text, what makes a value of that."""
        found = {column: self._converter(oid) for column, oid in enumerate(oids)}
        return {column: convert for column, convert in found.items() if convert}

    def _converter(self, oid: int) -> Callable[[Any], Any] | None:
        if oid in (MONEY.oid, MONEY.array_oid):
            ((places,),) = self._db.execute("SELECT scale(0::money::numeric)")
            return partial(_amount, places)
        if builtin.get(oid) or not (element := self.element(oid)):
            return None
        load = Transformer(self._db).get_loader(element.array_oid, Format.TEXT).load
        convert = self._converter(element.array_oid) or (lambda items: items)
        return lambda text: convert(load(text.encode()))

    def _resolve(self, oid: int) -> tuple[int, int | None]:
        """The type beneath any domains, and its element type if it is an array."""
        base, element = self._db.execute(BASE_AND_ELEMENT, [oid]).fetchone() or (0, None)
        return self._resolve(base) if base else (oid, element)


def _amount(places: int, money: Any) -> Any:
    """The symbol, the separators and the sign are the locale's, but all the digits are there."""
    if money is None:
        return None
    if isinstance(money, list):
        return [_amount(places, item) for item in money]
    sign = "-" if re.search("[-(]", money) else ""
    return Decimal(f"{sign}{re.sub('[^0-9]', '', money)}e-{places}")
