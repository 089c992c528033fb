"""`cache`. Of the steps that miss on one key, one gets its permit and the others wait."""

import hashlib
from functools import partial

from surefoot_server.data import Json
from surefoot_server.engine.state import CacheEntry, Claim, Standing, SuccessState, Wait, cache_key
from surefoot_server.engine.walk import Exit, StepContext, Work, acquire, release
from surefoot_server.expressions import UNSET
from surefoot_server.flows.kinds import FOLDER_DEPENDENT
from surefoot_server.flows.model import Action, Transform


async def cache(context: StepContext, inner: Work) -> Json:
    record, state, lifetime = context.record, context.state, context.step.cache
    assert lifetime is not None
    if not record.current_attempts and (entry := await _find_or_claim(context)):
        record.layers.success = SuccessState(cached=True)
        if entry.has_references and entry.root != record.root:
            state.borrow(entry.root)
        return entry.output

    key = cache_key(record.layers.cache_key)
    try:
        output = await inner(context)
    except Exit:
        if not record.undecided:
            release(state, record, key)
        raise
    if not (context.frame.propagated.tolerated or record.unusable_output):
        expires_at = context.ports.clock.now() + lifetime
        digest, folder = record.layers.cache_key, _folder(context)
        state.save_cache_entry(CacheEntry(digest, record.root, expires_at, output, folder))
        state.dismiss(key)
    release(state, record, key)
    return output


async def _find_or_claim(context: StepContext) -> CacheEntry | None:
    record = context.record
    record.layers.cache_key = await _digest(context)
    context.save()
    if context.walk.root.no_cache or record.layers.repaired:
        return None
    key = cache_key(record.layers.cache_key)
    if not (entry := await _find(context)):
        await acquire(context, Claim(key), partial(_reason_to_wait, context))
        entry = await _find(context)
    if entry:
        release(context.state, record, key)
    return entry


async def _find(context: StepContext) -> CacheEntry | None:
    entry = await context.state.cache_entry(context.record.layers.cache_key)
    is_valid = entry and entry.expires_at > context.ports.clock.now()
    return entry if entry and is_valid and entry.folder == _folder(context) else None


async def _reason_to_wait(context: StepContext, standing: Standing) -> Wait | None:
    record, blocker = context.record, standing.blocker
    holder = await context.ports.store.peek_step(blocker) if blocker else None
    if holder is None or await _find(context):
        return None
    if holder.root == record.root and record.path.startswith(f"{holder.path}/"):
        return None  # A flow that calls itself would wait for itself.
    is_dormant = not context.walk.host.advances(holder.root)
    is_idempotent = holder.declarations and holder.declarations.idempotent
    if is_dormant and (is_idempotent or not holder.attempts):
        return None
    message = f"step {holder.path} of run {holder.root} is working out the same result"
    wait = Wait("cache", message=message, needs_person=holder.undecided or is_dormant)
    wait.follows = holder.root == record.root and not holder.undecided
    return wait


def _folder(context: StepContext) -> str:
    return context.ports.working_folder if context.step.kind in FOLDER_DEPENDENT else ""


async def _digest(context: StepContext) -> str:
    step, values = context.step, context.values
    inputs = await values.inputs()
    match step.body:
        case Action(config=value) | Transform(value):
            config = await values.config(value)
        case _:
            config = await _subflow_dependencies(context)
    config = [] if config is UNSET else [config]
    parts = context.run.flow.name, step.id, step.fingerprint, *map(values.dump, (inputs, config))
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


async def _subflow_dependencies(context: StepContext) -> Json:
    """All that a subflow's result depends on, besides its inputs."""
    ports, arguments = context.ports, context.walk.arguments
    versions = context.walk.root.subflow_versions
    names: set[str] = set()
    for name, version in versions.items():
        named = (await ports.store.flow(name, version)).secret_names
        names.update(ports.secrets if named is None else named)
    secrets = [list(pair) for pair in sorted(ports.secrets.existing(names).items())]
    return [versions, [arguments.vars, arguments.server_vars], secrets]
