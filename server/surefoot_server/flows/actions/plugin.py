"""The config of a `plugin` step, and what it declares."""

from surefoot_server.expressions import Constant
from surefoot_server.flows.actions.config import Pairs
from surefoot_server.flows.kinds import BUILT_IN_ACTIONS
from surefoot_server.flows.model import Action
from surefoot_server.flows.parsing.field_types import Name, Schema, optional, required
from surefoot_server.flows.parsing.namespace import Namespace
from surefoot_server.flows.parsing.nodes import Node


class Plugin(Schema):
    kind: Name = required("A kind that one of your executors serves.")
    config: Pairs = optional("What that executor receives.")


def read(node: Node, namespace: Namespace) -> Action:
    fields = node.fields(Plugin)
    kind = fields["kind"].data if "kind" in fields else "plugin"
    if kind in BUILT_IN_ACTIONS:
        fields["kind"].refuse(
            f"`{kind}` is built in, not a plugin", f"Write the step as `{kind}:`."
        )
    return Action(
        kind, namespace.value(fields["config"]) if "config" in fields else Constant({}), None
    )
