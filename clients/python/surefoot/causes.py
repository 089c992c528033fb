"""Why a connection failed, in an operator's words. gRPC tells the causes apart only in its text."""

import re

_CAUSES = {
    "Connection refused": "the connection is refused",
    "Failed parsing HTTP/2": "what listens there speaks HTTP, and not gRPC",
    "WRONG_VERSION_NUMBER": "what listens there does not use TLS",
    r"CERTIFICATE_VERIFY_FAILED: ([^:]+)": r"its certificate is not trusted (\1)",
    "Hostname Verification|is not in peer certificate": "its certificate does not name this host",
    "^failed to connect.*(Socket closed|reset by peer|Broken pipe)": (
        "it closes the connection at once, as it would if it needs TLS or a client certificate"
    ),
    "Socket closed|reset by peer": "the connection broke",
    "ping timeout": "it does not answer in time",
}


def in_words(details: str) -> str:
    for pattern, words in _CAUSES.items():
        if found := re.search(pattern, details):
            return found.expand(words)
    return details.rpartition("last error: ")[2]
