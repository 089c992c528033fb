"""What an orchestrator gives its steps, in a form that others can compare but not read."""

import hmac
import os
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from surefoot_server.settings import Settings

VAR_PREFIX = "SUREFOOT_VAR_"
VALUE_PREFIXES = ("SUREFOOT_SECRET_", VAR_PREFIX)

# These differ between two terminals, shells or jobs that are set up alike.
_OF_THE_SESSION = re.compile(
    r"_|SHLVL|(OLD)?PWD|COLUMNS|LINES|STY|WINDOW(ID)?|GPG_TTY|SSH_(TTY|CLIENT|CONNECTION)"
    r"|(TERM|TMUX|ITERM|KITTY|KONSOLE|WEZTERM|ALACRITTY|GNOME_TERMINAL|VSCODE|WT|XDG_SESSION)(_.*)?"
    r"|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID"
    # And these say how a command reaches the orchestrator, or are compared as settings.
    r"|SUREFOOT_(JSON|DATA|SERVER|TOKEN|TLS_.*|SECRETS|DENY|PROXY|EXECUTOR(_.*)?)"
)


def own_values() -> dict[str, str]:
    """The secrets and variables in this process's environment, by their names there."""
    return {name: value for name, value in os.environ.items() if name.startswith(VALUE_PREFIXES)}


def secrets_folder(settings: Settings) -> Path:
    return settings.secrets or settings.data / "secrets"


def of_steps(settings: Settings) -> dict[str, str]:
    """All that may change what a step does here, by names that a user knows.

    Scripts and database drivers read the environment, so all of it counts.
    """
    environment = {k: v for k, v in os.environ.items() if not _OF_THE_SESSION.fullmatch(k)}
    executors = settings.executors, settings.executor_token, settings.executor_tls
    return environment | {
        "the working folder": str(Path.cwd()),
        "--secrets": str(secrets_folder(settings).resolve()),
        "--deny": repr(sorted(set(settings.deny))),
        "--proxy": settings.proxy or "",
        "--executor": repr(executors),
    }


@dataclass(frozen=True)
class Fingerprint:
    """Salted digests of named values. The API's token is their key, so guessing needs that too."""

    salt: str = ""
    digests: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, values: Mapping[str, str], token: str) -> Self:
        salt = secrets.token_hex(16)
        # The digest of nothing tells a wrong token from values that differ.
        return cls(salt, {k: _digest(token, salt, k, v) for k, v in {"": "", **values}.items()})

    def has(self, name: str, value: str, token: str) -> bool:
        return self.digests.get(name) == _digest(token, self.salt, name, value)

    def is_keyed_by(self, token: str) -> bool:
        return self.has("", "", token)

    def differences(self, values: Mapping[str, str], token: str) -> list[str]:
        """The names that have another value, or that only one side has."""
        names = {*values, *self.digests} - {""}
        return sorted(k for k in names if k not in values or not self.has(k, values[k], token))


def _digest(token: str, salt: str, name: str, value: str) -> str:
    message = os.fsencode(f"{salt}\0{name}\0{value}")
    return hmac.digest(os.fsencode(token), message, "sha256")[:12].hex()
