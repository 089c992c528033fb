"""How much TLS a connection needs, as one of libpq's values of `sslmode`."""

import re
from collections.abc import Iterable

from surefoot.transport import is_loopback
from surefoot_executors.sql.url import bad_url

ADVICE = (
    "Beyond loopback, the server must have a certificate that can be verified. Name its authority "
    "with ?{ca_option}=FILE or SSL_CERT_FILE, or do without the check with ?sslmode=require, "
    "or without TLS with ?sslmode=disable"
)
# Each client library has its own spelling. Both tables are without case and punctuation.
# Where a URL has several of the options, the first one here decides.
OPTIONS = ("sslmode", "sslaccept", "ssl", "tls", "usessl", "sslverifyidentity", "sslverifycert")
SPELLINGS = {
    "disable": ("disable", "disabled", "false", "0"),
    "allow": ("allow",),
    "prefer": ("prefer", "preferred"),
    "require": (
        *("require", "required", "noverify", "skipverify"),
        *("acceptinvalidcerts", "rejectunauthorizedfalse"),
    ),
    "verify-ca": ("verifyca",),
    "verify-full": (
        "verifyfull",
        "verifyidentity",
        "true",
        "1",
        "strict",
        "rejectunauthorizedtrue",
    ),
}
MODES = {spelling: mode for mode, spellings in SPELLINGS.items() for spelling in spellings}


def take_tls_mode(options: dict[str, str], hosts: Iterable[str]) -> str | None:
    """Removes the options that set the mode. None means that the hosts need no TLS."""
    given = {_bare(key): options.pop(key) for key in list(options) if _bare(key) in OPTIONS}
    for option in OPTIONS:
        if option in given:
            mode = MODES.get(_bare(given[option]))
            # Not to verify is no leave to drop TLS.
            if mode == "disable" and option.startswith("sslverify"):
                return "verify-ca" if _bare(given.get("sslverifycert", "")) == "true" else "require"
            if mode is None:
                raise bad_url(f"has an unknown TLS mode; give sslmode={' or '.join(SPELLINGS)}")
            return mode
    return None if all(map(is_local, hosts)) else "verify-full"


def is_local(host: str) -> bool:
    """A path, or no host at all, stands for a Unix socket."""
    return host[:1] in ("", "/", "@") or is_loopback(f"{host}:0")


def _bare(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()
