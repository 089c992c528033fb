"""Playing a case again for every way in which it can go wrong."""

from surefoot_server.testing.exploring.report import Exploration
from surefoot_server.testing.exploring.search import explore

__all__ = ["Exploration", "explore"]
