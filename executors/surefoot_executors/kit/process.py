"""An executor as a process: its start, its signals and its exit."""

import asyncio
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import uvloop

from surefoot.open_files import raise_open_file_limit
from surefoot.options import program, run_program
from surefoot_executors.kit import options
from surefoot_executors.kit.kind import Kind
from surefoot_executors.kit.ledger import Ledger
from surefoot_executors.kit.server import Server
from surefoot_executors.kit.settings import Settings

# How long an executor whose supervisor has gone may take to end its work in good order.
_ORPHAN_SECONDS = 1.0


def serve(*kinds: Kind) -> None:
    """The `main` of a plug-in: reads the command line and serves until told to stop."""
    served = False

    @program(*options.EXECUTOR)
    def executor(supervised: bool, **values: Any) -> int:
        """Run steps for an orchestrator that presents the token in SUREFOOT_EXECUTOR_TOKEN.

        Options can be set as SUREFOOT_LISTEN, SUREFOOT_TLS_CERT and so on.
        """
        nonlocal served
        run(kinds, options.settings(**values), supervised)
        served = True
        return 0

    status = run_program(executor)
    if not served:  # After a mistake or `--help`, the rest of the plug-in's file must not run.
        sys.exit(status)


def run(kinds: Sequence[Kind], settings: Settings, supervised: bool, linger: float = 0) -> None:
    """With `linger`, it outlives its supervisor by that many seconds if it may be needed."""
    raise_open_file_limit()
    uvloop.run(_serve(kinds, settings, supervised, linger))


async def _serve(
    kinds: Sequence[Kind], settings: Settings, supervised: bool, linger: float
) -> None:
    loop = asyncio.get_running_loop()
    server = Server(kinds, settings)
    drain, stop = asyncio.Event(), asyncio.Event()

    async def drain_when_asked() -> None:
        await drain.wait()
        await server.drain()
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, lambda: (stop if drain.is_set() else drain).set())
    stopped = threading.Event()
    if supervised:
        ask_to_stop = partial(loop.call_soon_threadsafe, stop.set)
        watch = partial(_exit_with_supervisor, server.ledger, linger, ask_to_stop, stopped)
        threading.Thread(target=watch, daemon=True).start()

    await server.start()
    with suppress(BrokenPipeError):  # The supervisor died while this was starting.
        instance = f" as {server.ledger.instance_id}" if linger else ""
        os.write(1, f"listening on {server.address}{instance}\n".encode())
    gc.freeze()  # What was imported lives for good, so collections need not walk it.
    gc.set_threshold(20_000)
    draining = asyncio.create_task(drain_when_asked())
    await stop.wait()
    draining.cancel()
    await server.stop()
    stopped.set()


def _exit_with_supervisor(
    ledger: Ledger, linger: float, ask_to_stop: Callable[[], object], stopped: threading.Event
) -> None:
    """Runs in a thread, so that it works even if a kind has blocked the event loop."""
    with suppress(OSError):
        while os.read(0, 4096):
            pass
    if linger and ledger.orchestrators.need_it():
        _wait_for_a_successor(ledger, linger)
    with suppress(RuntimeError):  # The loop has closed already.
        ask_to_stop()
    stopped.wait(_ORPHAN_SECONDS)
    os._exit(0)


def _wait_for_a_successor(ledger: Ledger, linger: float) -> None:
    """Lasts until no orchestrator with an attempt here has been heard for `linger` seconds."""
    ledger.draining = (
        True  # Its environment and settings are those of an orchestrator that is gone.
    )
    with suppress(OSError):
        os.write(1, b"staying\n")
    with suppress(OSError):  # Whoever reads the orchestrator's output must see it end.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, 1)
        os.dup2(nowhere, 2)
    heard = time.monotonic()
    while time.monotonic() < heard + linger:
        time.sleep(min(linger / 10, 1))
        heard = max(heard, ledger.orchestrators.last_heard_from_an_owner())
