"""The `surefoot` command: the one part that wires the client, server and executors together."""
