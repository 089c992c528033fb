"""Holding a new run back: behind the runs before it, a pause, or a circuit breaker."""

from surefoot_server.engine.runs.ending import end_run
from surefoot_server.engine.state import Claim, RunRecord, Standing, Wait, breaker_key, pause_key
from surefoot_server.engine.walk import Walk

# A run holds its own permits under this name.
_RUN = ""


async def admit(walk: Walk) -> Wait | None:
    """Gives what the run has to wait for, if anything. One that was superseded is ended here."""
    root = walk.root
    while not (root.admitted or _leaves_queue(root) or root.ended_at is not None):
        walk.permits_changed.discard(_RUN)
        wait = await _pass_claims(walk) or await _pass_pause(walk) or await _pass_breaker(walk)
        if wait is None:
            root.admitted = root.ended_at is None
            walk.state.save_run(root)
        elif _RUN not in walk.permits_changed and not _leaves_queue(root):
            return wait
    return None


def _leaves_queue(root: RunRecord) -> bool:
    """A resumed run that is cancelled may have work to undo, for which it needs its place."""
    return root.cancelling and (root.no_undo or not root.has_undos)


async def _pass_claims(walk: Walk) -> Wait | None:
    for claim in walk.root.claims:
        standing = await _acquire(walk, claim)
        if standing.status == "superseded":
            end_run(walk.ports, walk.state, walk.root, "skipped")
            return None
        if standing.status == "waiting" and claim.name:
            lead = f"the key {claim.name} is taken by run {{}}"
            return _behind(walk, claim.key, standing, "concurrency", lead)
        if standing.status == "waiting":
            return _behind(walk, claim.key, standing, "previous_run", "run {} has not ended")
    return None


async def _pass_pause(walk: Walk) -> Wait | None:
    root, store, key = walk.root, walk.ports.store, pause_key(walk.root.flow)
    if root.version < 0 or root.ended_at is not None or root.resumes:
        return None
    if (await store.flow_status(root.flow)).paused:
        await _acquire(walk, Claim(key, limit=0))
        # Read again: had it been unpaused just before the run joined, nobody would say so.
        if (await store.flow_status(root.flow)).paused:
            is_solo = not walk.host.advances("")  # Then no command is left waiting for ever.
            return Wait("paused", message=f"flow '{root.flow}' is paused", needs_person=is_solo)
    _leave(walk, key)
    return None


async def _pass_breaker(walk: Walk) -> Wait | None:
    """While the breaker is open, only the run that has its permit goes, after the cooldown."""
    root, store, key = walk.root, walk.ports.store, breaker_key(walk.root.flow)
    if root.breaker is None or root.ended_at is not None or root.started_at is not None:
        return None
    if (await store.breaker(root.flow)).open_until is not None:
        standing = await _acquire(walk, Claim(key))
        # Read again: had it closed just before the run joined the queue, nobody would say so.
        breaker = await store.breaker(root.flow)
        if breaker.open_until is not None:
            if standing.status == "waiting":
                why = "run {} has to succeed first"
                return _behind(walk, key, standing, "circuit_breaker", why)
            if breaker.open_until <= walk.ports.clock.now():
                return None
            message = f"{breaker.failures} runs in a row have failed"
            return Wait("circuit_breaker", until=breaker.open_until, message=message)
    _leave(walk, key)
    return None


def _leave(walk: Walk, key: str) -> None:
    if key in walk.root.permits:
        walk.root.permits.remove(key)
        walk.state.release(key, _RUN)


async def _acquire(walk: Walk, claim: Claim) -> Standing:
    if claim.key not in walk.root.permits:
        walk.root.permits.append(claim.key)
        walk.state.save_run(walk.root)
    return await walk.state.acquire(claim, _RUN)


def _behind(walk: Walk, key: str, standing: Standing, reason: str, why: str) -> Wait:
    """The last `{}` in `why` stands for the run ahead."""
    blocker = standing.blocker.root if standing.blocker else ""
    is_dormant = not walk.host.advances(blocker)
    message = blocker.join(why.rsplit("{}", 1))
    return Wait(reason, message=message, needs_person=is_dormant, queue=key, behind=blocker)
