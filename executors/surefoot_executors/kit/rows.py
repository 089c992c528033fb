"""A list that may be too large for memory."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator

from surefoot_executors.kit.values import to_json

LARGE_BYTES = 8 * 2**20
PAGE_BYTES = 2**20


class Rows:
    """Return one as a top-level value of the output. Past 8 MiB it is sent in pages."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # It has to outlive the attempt, so it is closed when the outcome is dropped.
        self._file = tempfile.SpooledTemporaryFile(LARGE_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._pages: list[tuple[int, int, int]] = []  # The offset, bytes and items of each.
        self._open_page: list[bytes] = []
        self._open_bytes = 0
        self._length = 0
        self.size = 1  # Of the list as JSON: one bracket, and each item with what follows it.

    def __len__(self) -> int:
        return self._length

    def append(self, item: object) -> None:
        """Converts the item as `to_json` does, so it may raise UnusableOutput."""
        encoded = to_json(item, depth=2).encode()
        with self._lock:
            if self._open_bytes + len(encoded) > PAGE_BYTES:
                self._end_page()
            self._open_page.append(encoded)
            self._open_bytes += len(encoded) + 1
            self.size += len(encoded) + 1
            self._length += 1

    def extend(self, items: Iterable[object]) -> None:
        for item in items:
            self.append(item)

    def pages(self) -> Iterator[tuple[str, int]]:
        """Each page as a JSON list, with the number of items in it."""
        with self._lock:
            self._end_page()
        for offset, size, count in self._pages:
            with self._lock:
                self._file.seek(offset)
                page = self._file.read(size)
            yield f"[{page.decode()}]", count

    def json(self) -> str:
        return f"[{','.join(page[1:-1] for page, _ in self.pages())}]"

    def _end_page(self) -> None:
        if self._open_page:
            offset = self._file.seek(0, os.SEEK_END)
            size = self._file.write(b",".join(self._open_page))
            self._pages.append((offset, size, len(self._open_page)))
            self._open_page, self._open_bytes = [], 0
