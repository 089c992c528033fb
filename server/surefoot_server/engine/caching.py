"""The `cache` layer. Of the steps that miss on one key, one claims it and the others wait."""

import hashlib

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.exits import Exit
from surefoot_server.engine.records import CacheEntry, StepRecord, Wait
from surefoot_server.engine.visits import Visit, Work
from surefoot_server.engine.walks import Host
from surefoot_server.expressions import UNSET
from surefoot_server.flows.model import Action, Transform


def cache(inner: Work) -> Work:
    async def layer(visit: Visit) -> Json:
        record, lifetime, host = visit.record, visit.step.cache, visit.run.walk.host
        if lifetime is None:
            return await inner(visit)
        if not visit.attempts and (kept := await _find_or_claim(visit)):
            record.succeeded = "cached"
            if kept.root != record.root and any(data.large_lists(kept.output)):
                visit.world.records.borrow(record.root, kept.root)
            return kept.output

        try:
            output = await inner(visit)
        except Exit:
            if not record.undecided:
                release_claim(host, record)
            raise
        if visit.frame.effects.tolerated or record.unusable_output:
            release_claim(host, record)
        else:
            _write(host, record, visit.world.clock.now() + lifetime, output)
        return output

    return layer


def release_claim(host: Host, step: StepRecord) -> None:
    entry = host.world.records.cache_entry(step.cache_key) if step.cache_key else None
    if entry and entry.expires_at is None and _is_claim_of(entry, step):
        _write(host, step, expires_at=0)


def topic(key: str) -> str:
    return f"cache {key}"


async def _find_or_claim(visit: Visit) -> CacheEntry | None:
    record, world = visit.record, visit.world
    record.cache_key = key = await _key(visit)
    visit.save()
    if visit.run.walk.root.no_cache:
        return None
    while wait := _wait_for_claim(visit):
        await visit.wait(wait, lambda: _wait_for_claim(visit) != wait, topic=topic(key))
    entry = world.records.cache_entry(key)
    if entry and entry.expires_at is not None and entry.expires_at > world.clock.now():
        return entry
    world.records.save_cache_entry(CacheEntry(key, record.root, record.path, record.tries))
    return None


def _wait_for_claim(visit: Visit) -> Wait | None:
    """What there is to wait for, if another step has claimed the key."""
    records, host, record = visit.world.records, visit.run.walk.host, visit.record
    claim = records.cache_entry(record.cache_key)
    if claim is None or claim.expires_at is not None or _is_claim_of(claim, record):
        return None
    holder = records.step(claim.root, claim.path, claim.tries)
    if holder is None or (holder.exit and not holder.undecided):
        return None
    if holder.root == record.root and record.path.startswith(f"{holder.path}/"):
        return None  # A flow that calls itself would wait for itself.
    dormant = host.solo and not host.is_walking(claim.root)
    if dormant and (
        not holder.attempts or (holder.declarations and holder.declarations.idempotent)
    ):
        return None
    message = f"step {claim.path} of run {claim.root} is working out the same result"
    wait = Wait("cache", record.path, message=message, needs_person=holder.undecided or dormant)
    wait.follows = holder.root == record.root and not holder.undecided
    return wait


async def _key(visit: Visit) -> str:
    step, walk = visit.step, visit.run.walk
    inputs = await visit.inputs()
    match step.body:
        case Action(config=value) | Transform(value):
            config = await visit.config(value)
        case _:  # All that a subflow's result depends on, besides its inputs.
            variables = [walk.arguments.vars, walk.arguments.server_vars]
            secrets = [[name, secret] for name, secret in sorted(visit.world.secrets.items())]
            config = [walk.root.subflow_versions, variables, secrets]
    config = [] if config is UNSET else [config]
    parts = [visit.run.flow.name, step.id, step.fingerprint, visit.dump(inputs), visit.dump(config)]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def _is_claim_of(entry: CacheEntry, step: StepRecord) -> bool:
    return (entry.root, entry.path, entry.tries) == (step.root, step.path, step.tries)


def _write(host: Host, step: StepRecord, expires_at: float, output: Json = None) -> None:
    entry = CacheEntry(step.cache_key, step.root, step.path, step.tries, expires_at, output)
    host.world.records.save_cache_entry(entry)
    host.announce(topic(step.cache_key))
