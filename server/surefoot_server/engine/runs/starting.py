"""What is settled when a run is made, and when it begins to work."""

from collections.abc import Mapping

from surefoot_server.data import Json
from surefoot_server.engine.ports import Ports
from surefoot_server.engine.state import Claim, flow_key
from surefoot_server.engine.walk import ActiveRun, key_text, quoted
from surefoot_server.expressions import UNSET, ExpressionError, Value
from surefoot_server.flows.durations import format_time
from surefoot_server.flows.limits import MAX_LABEL_LENGTH
from surefoot_server.flows.model import Flow
from surefoot_server.problems import refusal


async def labels_and_claim(
    ports: Ports, flow: Flow, inputs: Json, variables: Mapping[str, Json], now: float, seed: str
) -> tuple[dict[str, str], Claim | None]:
    """The flow's `labels` and `concurrency` for these inputs. Raises Refused."""
    names = {"inputs": inputs, "vars": {**flow.vars, **variables}}

    async def text(value: Value, what: str, is_optional: bool) -> str | None:
        try:
            found = await ports.sandbox.evaluate(value, names, now=now, seed=f"{seed} {what}")
            return None if is_optional and (found is None or found is UNSET) else key_text(found)
        except ExpressionError as error:
            raise refusal("invalid_input", f"{what}: {error.message}") from None
        except ValueError as error:
            raise refusal("invalid_input", f"{what}: {error}") from None

    labels = {}
    for name, value in flow.labels.items():
        if (label := await text(value, f"the label '{name}'", is_optional=True)) is not None:
            labels[name] = label_text(ports, label)
    if (limit := flow.concurrency) is None:
        return labels, None
    key = await text(limit.key, "`concurrency`", is_optional=False) or ""
    name = quoted(ports.secrets.mask_text(key))
    return labels, Claim(flow_key(flow.name, key), limit.limit, limit.overflow, name)


def label_text(ports: Ports, text: str) -> str:
    """Labels are stored in clear, to be searched. PostgreSQL's text cannot hold a NUL."""
    return ports.secrets.mask_text(text).replace("\0", "\\0")[:MAX_LABEL_LENGTH]


async def begin(run: ActiveRun) -> None:
    """Fixes what `run` holds for expressions, before any of them reads it."""
    record, state = run.record, run.walk.state
    if run.flow.reads_last_success and record.last_success is None:
        # A copy, so that retention is free to remove that run once another has succeeded.
        last = await state.last_success(record)
        record.last_success = state.store_value(
            last
            and {
                "id": last.id,
                "started_at": format_time(last.started_at or last.created_at),
                "scheduled_for": format_time(last.scheduled_for),
                "output": await state.load(last.output),
            }
        )
        run.save()
    if record.started_at is None and not record.cancelling:
        record.started_at = run.walk.ports.clock.now()
        run.save()
