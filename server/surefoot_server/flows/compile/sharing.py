"""The settings by which runs affect each other: keys, limits and labels."""

from surefoot_server.expressions import Constant, Value
from surefoot_server.flows import schema
from surefoot_server.flows.durations import parse_duration
from surefoot_server.flows.limits import MAX_LABELS, check_label_name
from surefoot_server.flows.model import Concurrency, RateLimit, WaitFor
from surefoot_server.flows.parsing.namespace import Namespace
from surefoot_server.flows.parsing.nodes import Fields, Node, plain


def read_wait_for(node: Node, namespace: Namespace, timeout_code: str) -> WaitFor:
    fields = node.fields(schema.WaitFor, {"timeout": timeout_code})
    event = plain(fields, "event").get("event", "")
    return WaitFor(event, _key(fields, namespace), namespace.duration(fields.get("timeout")))


def read_concurrency(
    node: Node | None, namespace: Namespace, of_flow: bool = False
) -> Concurrency | None:
    if node is None:
        return None
    fields = node.fields(schema.FlowConcurrency if of_flow else schema.Concurrency)
    return Concurrency(_key(fields, namespace), **plain(fields, "limit", "overflow"))


def read_rate_limit(node: Node | None, namespace: Namespace) -> RateLimit | None:
    fields = node.fields(schema.RateLimit) if node else {}
    key = _key(fields, namespace)
    if "max" in fields and "per" in fields:
        return RateLimit(key, fields["max"].data, parse_duration(fields["per"].data))
    return None


def read_labels(node: Node | None, namespace: Namespace) -> dict[str, Value]:
    hint = "Such as `order: ${{ inputs.order }}`."
    written = node.members("an object with a key for each label", hint) if node else {}
    if node and len(written) > MAX_LABELS:
        node.refuse(f"a run may have {MAX_LABELS} labels", "Keep those that people search by.")
    for name, value in written.items():
        if fault := check_label_name(name):
            value.refuse(fault, hint)
        if isinstance(value.data, list | dict):
            value.expected("text, a number or an expression", hint)
    return {name: namespace.value(value) for name, value in written.items()}


def _key(fields: Fields, namespace: Namespace) -> Value:
    return namespace.key(fields["key"]) if "key" in fields else Constant("")
