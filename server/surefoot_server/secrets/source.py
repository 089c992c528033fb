"""The server's secrets, and the view of them that one run has."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from surefoot_server.secrets.masking import Masker

PREFIX = "SUREFOOT_SECRET_"

_FOLDER_FRESH_FOR = 1.0
# These say that a file is no secret. Any other error, such as a lack of descriptors, may pass.
_NO_SECRET = (
    FileNotFoundError,
    IsADirectoryError,
    NotADirectoryError,
    PermissionError,
    UnicodeDecodeError,
)


class MissingSecret(Exception):
    code = "missing_secret"

    def __init__(self, name: str) -> None:
        self.message = (
            f"there is no secret '{name}': set {PREFIX}{name} for the orchestrator, "
            "or put a file of that name in its secrets folder"
        )
        super().__init__(self.message)


class Secrets(Mapping[str, str]):
    """The given values, and then the files of a folder, which may change at any time.

    Any lookup of another name raises MissingSecret, since KeyError would read as `undefined`.
    """

    def __init__(self, values: Mapping[str, str], folder: Path | None = None) -> None:
        self._values = dict(values)
        self._folder = folder
        self._files: dict[str, str] = {}
        self._files_read_at = -_FOLDER_FRESH_FOR
        self._masker = Masker(self._values.values())

    @classmethod
    def from_environment(cls, environment: Mapping[str, str], folder: Path) -> "Secrets":
        names = (name for name in environment if name.startswith(PREFIX))
        return cls({name.removeprefix(PREFIX): environment[name] for name in names}, folder)

    def __getitem__(self, name: str) -> str:
        if name in self._values:
            return self._values[name]
        self._read_folder(force=name not in self._files)
        if name not in self._files:
            raise MissingSecret(name)
        return self._files[name]

    def __iter__(self) -> Iterator[str]:
        self._read_folder()
        return iter(self._files | self._values)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def existing(self, names: Iterable[str]) -> dict[str, str]:
        """The values of those of the names that are secrets."""
        found = {}
        for name in names:
            with suppress(MissingSecret):
                found[name] = self[name]
        return found

    @property
    def masker(self) -> Masker:
        """For every value seen since the start. It is for what belongs to no run."""
        with suppress(OSError):
            self._read_folder()
        return self._masker

    def mask_text(self, text: str) -> str:
        return self.masker.text(text)

    def _read_folder(self, force: bool = False) -> None:
        now = time.monotonic()
        if self._folder is None or not (force or now - self._files_read_at >= _FOLDER_FRESH_FOR):
            return
        files = {}
        with suppress(*_NO_SECRET), os.scandir(self._folder) as entries:
            for entry in entries:
                with suppress(*_NO_SECRET):
                    if not entry.name.startswith("."):
                        files[entry.name] = Path(entry).read_text("utf-8-sig").rstrip("\r\n")
        self._files, self._files_read_at = files, now
        self._masker = self._masker.extended(files.values())


class RunSecrets(Mapping[str, str]):
    """Notes which secrets a run reads. Only those are masked and sealed in it."""

    def __init__(
        self, source: Secrets, names: Iterable[str], on_first_read: Callable[[str], None]
    ) -> None:
        self._source = source
        self._on_first_read = on_first_read
        self._read = source.existing(names)
        self.masker = Masker(self._read.values())

    def __getitem__(self, name: str) -> str:
        value = self._source[name]
        if self._read.get(name) != value:
            self._read[name] = value
            self.also_mask([value])
            self._on_first_read(name)
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._source)

    def __len__(self) -> int:
        return len(self._source)

    def also_mask(self, values: Iterable[str]) -> None:
        """For those found in a sealed value, which the server may have changed or lost since."""
        self.masker = self.masker.extended(values)
