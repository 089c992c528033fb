"""The built-in kinds by name. Each is imported only when it is served."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from surefoot_executors.kit import Kind

NAMES = ("script", "http", "sql", "email", "scrape")


def load(name: str) -> "Kind":
    if name not in NAMES:
        raise ValueError(f"no built-in kind is named {name!r}: choose from {', '.join(NAMES)}")
    kind: Kind = importlib.import_module(f"surefoot_executors.{name}").KIND
    return kind
