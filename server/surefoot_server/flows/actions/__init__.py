"""Actions, the steps that an executor runs. Each kind has a module with its schema and checks."""

from collections.abc import Callable

from surefoot_server.flows.actions import email, http, plugin, scrape, sql
from surefoot_server.flows.model import Action
from surefoot_server.flows.parsing.namespace import Namespace
from surefoot_server.flows.parsing.nodes import Node

READERS: dict[str, Callable[[Node, Namespace], Action]] = {
    "http": http.read,
    "sql": sql.read,
    "email": email.read,
    "scrape": scrape.read,
    "plugin": plugin.read,
}
