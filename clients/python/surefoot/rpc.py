"""Makes a blocking and an async method of one function that describes a call.

A function under `@unary`, `@paged` or `@streamed` returns a `Call`, and sends nothing. What the
method gives depends on its object: the result on a `Blocking`, something to await on an `Async`,
and the `Call` itself on any other.
"""

import inspect
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterable
from copy import copy
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")

MOST_PAGE_SIZE = 1000
_USUAL_PAGE_SIZE = 100


@dataclass(slots=True)
class Call(Generic[T]):
    request: Any
    read: Callable[[Any], T]
    # By `time.monotonic`.
    deadline: float | None = None
    # The server may answer with a short or empty page, while it is still looking.
    is_search: bool = False

    def time_left(self) -> float | None:
        return None if self.deadline is None else self.deadline - time.monotonic()


@dataclass(frozen=True)
class Page(Generic[T]):
    """One page of a listing. `next_token` is empty on the last."""

    items: list[T]
    next_token: str


def method_name(request: object) -> str:
    return type(request).__name__.removesuffix("Request")


class PageReader(Generic[T]):
    """Collects a page, in as many requests as a search takes to fill it."""

    def __init__(self, listing: Call[Iterable[T]], size: int | None, token: str) -> None:
        self._listing = listing
        self._items: list[T] = []
        self.request = copy(listing.request)
        self.request.page_token = token
        self.request.page_size = self.request.page_size if size is None else size
        self._size = min(self.request.page_size or _USUAL_PAGE_SIZE, MOST_PAGE_SIZE)

    def take(self, response: Any) -> Page[T] | None:
        """Gives the page, or None if `request` is to be sent again."""
        self._items += self._listing.read(response)
        token, missing = response.next_page_token, self._size - len(self._items)
        if not (self._listing.is_search and token and missing > 0):
            return Page(self._items, token)
        self.request.page_token, self.request.page_size = token, missing
        return None


class Blocking(ABC):
    calls: Any

    @abstractmethod
    def _unary(self, call: Call[T]) -> T: ...

    @abstractmethod
    def _paged(self, call: Call[Iterable[T]]) -> Generator[T, None, None]: ...

    @abstractmethod
    def _streamed(self, call: Call[T]) -> Generator[T, None, None]: ...


class Async(ABC):
    calls: Any

    @abstractmethod
    async def _unary(self, call: Call[T]) -> T: ...

    @abstractmethod
    def _paged(self, call: Call[Iterable[T]]) -> AsyncGenerator[T, None]: ...

    @abstractmethod
    def _streamed(self, call: Call[T]) -> AsyncGenerator[T, None]: ...


class _Method:
    def __init__(self, describe: Callable[..., Call[Any]], sender: str) -> None:
        @wraps(describe)
        def send(client: Blocking | Async, /, *args: Any, **kwargs: Any) -> Any:
            return getattr(client, sender)(describe(client.calls, *args, **kwargs))

        self._describe = describe
        self._blocking: Callable[..., Any] = send
        self._async: Callable[..., Any] = send

    def _bind(self, instance: object, owner: type) -> Any:
        if issubclass(owner, Blocking):
            return self._blocking.__get__(instance, owner)
        return (self._async if issubclass(owner, Async) else self._describe).__get__(
            instance, owner
        )


class unary(_Method, Generic[P, T]):
    """One request and one response."""

    def __init__(self, describe: Callable[Concatenate[Any, P], Call[T]]) -> None:
        super().__init__(describe, "_unary")

        # A true coroutine function, which `inspect` and `unittest.mock` can tell.
        @wraps(describe)
        async def send(client: Async, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await client._unary(describe(client.calls, *args, **kwargs))

        self._async = send

    def variant(self, describe: Callable[..., Call[U]]) -> "unary[P, U]":
        """Makes a method with the same parameters as this one."""
        describe.__dict__["__signature__"] = inspect.signature(self._describe)
        return unary(describe)

    @overload
    def __get__(self, instance: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: Async, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, instance: object, owner: type) -> Callable[P, Call[T]]: ...
    def __get__(self, instance: object, owner: type) -> Any:
        return self._bind(instance, owner)


class paged(_Method, Generic[P, T]):
    """A listing, whose request has `page_token` and whose response has `next_page_token`."""

    def __init__(self, describe: Callable[Concatenate[Any, P], Call[Iterable[T]]]) -> None:
        super().__init__(describe, "_paged")

    @overload
    def __get__(self, instance: Blocking, owner: type) -> Callable[P, Generator[T, None, None]]: ...
    @overload
    def __get__(self, instance: Async, owner: type) -> Callable[P, AsyncGenerator[T, None]]: ...
    @overload
    def __get__(self, instance: object, owner: type) -> Callable[P, Call[Iterable[T]]]: ...
    def __get__(self, instance: object, owner: type) -> Any:
        return self._bind(instance, owner)


class streamed(_Method, Generic[P, T]):
    """A stream, which goes on after an outage from the `cursor` of its last message."""

    def __init__(self, describe: Callable[Concatenate[Any, P], Call[T]]) -> None:
        super().__init__(describe, "_streamed")

    @overload
    def __get__(self, instance: Blocking, owner: type) -> Callable[P, Generator[T, None, None]]: ...
    @overload
    def __get__(self, instance: Async, owner: type) -> Callable[P, AsyncGenerator[T, None]]: ...
    @overload
    def __get__(self, instance: object, owner: type) -> Callable[P, Call[T]]: ...
    def __get__(self, instance: object, owner: type) -> Any:
        return self._bind(instance, owner)
