"""The options that have a SUREFOOT_* variable, in groups."""

from pathlib import Path

from surefoot_cli.options import Setting, duration, filled, network, one_of, path, positive

OUTPUT = (Setting("--json", None, "print one JSON value and nothing else", False),)

CONNECTION = (
    Setting("--data", "DIR", "the folder that holds the state", Path(".surefoot"), path),
    Setting("--token", "TOKEN", "safer as SUREFOOT_TOKEN, which others cannot see", read=filled),
    Setting("--tls-ca", "FILE", "the CA that signs the other side's certificate", read=path),
    Setting("--tls-cert", "FILE", "this side's certificate", read=path),
    Setting("--tls-key", "FILE", "its private key", read=path),
    Setting("--insecure", None, "allow plain text beyond loopback", False),
)

REMOTE = (Setting("--server", "ADDR", "a running orchestrator, as HOST:PORT", read=filled),)

# For any command that may have to run steps itself.
EXECUTION = (
    Setting("--executor", "ADDR", "an executor to use; repeatable", (), filled),
    Setting("--executor-token", "TOKEN", "safer as SUREFOOT_EXECUTOR_TOKEN", read=filled),
    Setting("--executor-tls-ca", "FILE", "the CA that signs executors' certificates", read=path),
    Setting("--executor-tls-cert", "FILE", "the certificate to show executors", read=path),
    Setting("--executor-tls-key", "FILE", "its private key", read=path),
    Setting("--secrets", "DIR", "a folder with one file for each secret", read=path),
    Setting("--deny", "CIDR", "a network that http and scrape refuse; repeatable", (), network),
)

# Of a command that only reads or publishes, and of one that can move a run.
CLIENT = (*REMOTE, *CONNECTION)
DRIVER = (*CLIENT, *EXECUTION)

SERVICE = (
    Setting("--listen", "ADDR", "for the gRPC API", "127.0.0.1:7700", filled),
    Setting("--http", "ADDR", "for console, webhooks and metrics", "127.0.0.1:7701", filled),
    Setting("--local-executors", None, "start the local executors beside --executor", False),
    Setting("--lease", "TIME", "how long an executor works on unheard", 60, duration),
    Setting("--grace", "TIME", "how long an attempt has to stop", 5, duration),
    Setting("--retention", "TIME", "remove runs this long after their end", read=duration),
    Setting("--max-queued", "N", "refuse new runs past this many", 100_000, positive),
    Setting(
        "--log-level",
        "LEVEL",
        "debug, info, warning or error",
        "info",
        one_of("debug", "info", "warning", "error"),
    ),
    Setting(
        "--log-format",
        "FORMAT",
        "text or json (default: text on a terminal)",
        read=one_of("text", "json"),
    ),
)
