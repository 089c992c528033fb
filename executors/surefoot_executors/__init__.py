"""Executors: the kit for writing one, the five built-in kinds and the conformance suite."""

import surefoot.transport  # noqa: F401 (it sets variables that gRPC reads when first imported)
