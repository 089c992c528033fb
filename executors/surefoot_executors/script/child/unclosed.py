"""Notices the loss of what a script wrote to a file that it left open.

Python flushes such a file when it finalizes it, and ignores an error in doing so.
"""

from __future__ import annotations

import builtins
import io
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class UnclosedFiles:
    """Takes the place of `open`. It is no function, which a class would make a method of."""

    def __init__(self) -> None:
        self.loss: str | None = None
        self._channel: int | None = None
        # Held here, since Python's exit may empty the modules before it finalizes a file.
        self._open, self._write = io.open, os.write
        builtins.open = io.open = self

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        file = self._open(*arguments, **named)
        buffer = getattr(file, "buffer", file)
        if isinstance(buffer, (io.BufferedWriter, io.BufferedRandom)):
            # A finalizer calls this before it closes the file. Holding the file instead would
            # delay the flush, which scripts count on, as in `open(name, "w").write(text)`.
            buffer.raw._dealloc_warn = self._watch  # type: ignore[union-attr]
        return file

    def report_to(self, channel: int) -> None:
        """For Python's exit, which comes after the reply."""
        self._channel = channel
        self._report()

    def _watch(self, file: Any) -> None:
        """The buffer is locked by now, so this cannot flush it, and watches the last writes."""
        raw = getattr(file, "buffer", file).raw
        write = raw.write

        def watched(data: bytes) -> Any:
            try:
                return write(data)
            except OSError as error:
                if self.loss is None:
                    self.loss = f"the script left {raw.name!r} open, and writing it failed: {error}"
                    self._report()
                raise

        raw.write = watched

    def _report(self) -> None:
        if self.loss is not None and self._channel is not None:
            self._write(self._channel, f"lost {self.loss}\n".encode())
