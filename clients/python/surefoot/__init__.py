"""The Python client of Surefoot. docs/python-client.md is its manual."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from surefoot.async_client import AsyncClient
    from surefoot.client import Client
    from surefoot.errors import (
        Conflict,
        Forbidden,
        InvalidRequest,
        LimitReached,
        NotFound,
        SurefootError,
        TimedOut,
        Unauthenticated,
        Unavailable,
    )
    from surefoot.large import AsyncLargeList, LargeList
    from surefoot.records import Flow, Problem, Run, Step, Update
    from surefoot.rpc import Page
    from surefoot.transport import Tls

__all__ = [
    "AsyncClient",
    "AsyncLargeList",
    "Client",
    "Conflict",
    "Flow",
    "Forbidden",
    "InvalidRequest",
    "LargeList",
    "LimitReached",
    "NotFound",
    "Page",
    "Problem",
    "Run",
    "Step",
    "SurefootError",
    "TimedOut",
    "Tls",
    "Unauthenticated",
    "Unavailable",
    "Update",
]

# Executors import this package for its generated code alone, so the rest loads on first use.
_MODULES = ("records", "errors", "rpc", "large", "transport", "client", "async_client")


def __getattr__(name: str) -> object:
    if name in __all__:
        for module in _MODULES:
            if found := getattr(import_module(f"surefoot.{module}"), name, None):
                return found
    raise AttributeError(f"module 'surefoot' has no attribute {name!r}")
