"""Executors: the kit for writing one, the five built-in kinds and the conformance suite."""

import os

# gRPC reads this when it is imported. Its fork handlers crash subprocesses at random.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
