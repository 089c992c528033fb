"""An executor's command line, the same for built-in kinds and plug-ins."""

import os
import re
from pathlib import Path
from typing import Any

import click

from surefoot.options import DENY, PROXY, TRANSPORT, Setting, nonempty, positive
from surefoot.tags import TAG_PATTERN, TAG_RULE
from surefoot.transport import Tls
from surefoot_executors.kit.settings import Settings

TOKEN_VARIABLE = "SUREFOOT_EXECUTOR_TOKEN"


def _tag(value: str) -> str:
    if not re.fullmatch(TAG_PATTERN, value):
        raise click.BadParameter(f"{value!r} is not {TAG_RULE}")
    return value


CAPACITY = Setting(
    "--capacity",
    type=positive,
    metavar="N",
    help="Attempts to take at once. The default suits the kind.",
)
TAG = Setting(
    "--tag",
    type=_tag,
    multiple=True,
    metavar="TAG",
    help="Also take steps with this `runs_on`. Repeatable.",
)
SCRIPT_MEMORY = Setting(
    "--script-memory",
    type=positive,
    default=Settings.script_memory_mib,
    metavar="MIB",
    help="The memory limit of a script.",
)
EXECUTOR = (
    Setting("--listen", type=nonempty, default=Settings.listen, metavar="HOST:PORT"),
    CAPACITY,
    TAG,
    DENY,
    PROXY,
    *TRANSPORT,
    click.Option(["--supervised"], is_flag=True, help="Exit when standard input ends."),
)


def settings(
    tls_cert: Path | None,
    tls_key: Path | None,
    tls_ca: Path | None,
    tag: tuple[str, ...],
    script_memory: int = Settings.script_memory_mib,
    **same_names: Any,
) -> Settings:
    """Takes the parsed options. One that is named like a field of Settings needs no code here."""
    return Settings(
        tls=Tls.if_any(tls_cert, tls_key, tls_ca),
        script_memory_mib=script_memory,
        tags=tag,
        token=token(),
        **same_names,
    )


def token() -> str:
    value = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not value:
        raise ValueError(f"set {TOKEN_VARIABLE} to the token that executor and orchestrator share")
    if not (value.isascii() and value.isprintable()):
        raise ValueError(f"{TOKEN_VARIABLE} must be printable ASCII")
    return value
