"""The web console, a client of the gRPC API. docs/console.md is its manual."""

from surefoot_console.app import create_app

__all__ = ["create_app"]
