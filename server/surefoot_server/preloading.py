"""What a command loads only if it needs it, and a server loads at its start.

Later it may have no file descriptors left, and a library's import that fails half way cannot always
be repeated.
"""

from importlib import import_module

from surefoot_server import flows

_LIBRARIES = ("cryptography.exceptions", "cryptography.hazmat.primitives.ciphers.aead", "tenacity")
_ANY_FLOW = {"name": "any", "steps": [{"id": "sum", "transform": "${{ 1 + 1 }}"}]}


def preload() -> None:
    for name in _LIBRARIES:
        import_module(name)
    flows.check_links(flows.load_flow(_ANY_FLOW), {}, {})
