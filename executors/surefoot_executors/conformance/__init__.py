"""Checks the executor contract over gRPC, on an executor written in any language."""

import asyncio
from functools import partial
from pathlib import Path

import click
import grpc

from surefoot import transport
from surefoot.options import FILE, TRANSPORT, nonempty, program, run_program
from surefoot_executors.conformance import checks, samples, sharing
from surefoot_executors.conformance.checks import Check
from surefoot_executors.conformance.subject import Broken, Subject
from surefoot_executors.kit import options

CHECKS = [*checks.CHECKS, *sharing.CHECKS]
CHECK_SECONDS = 60


@program(*TRANSPORT)
@click.argument("address", type=nonempty, metavar="ADDR")
@click.option("--cases", required=True, type=FILE, metavar="FILE", help="Sample attempts, as JSON.")
def conformance(
    address: str,
    cases: Path,
    tls_cert: Path | None,
    tls_key: Path | None,
    tls_ca: Path | None,
    insecure: bool,
) -> int:
    """Check the executor at ADDR, which accepts the token in SUREFOOT_EXECUTOR_TOKEN.

    Exits 0 if every check passes, 1 if any fails, and 2 if they cannot be run.
    """
    tls = transport.Tls.if_any(tls_cert, tls_key, tls_ca)
    connect = partial(transport.open_channel, address, tls, insecure)
    subject = Subject(connect, options.token(), samples.read(cases))
    return asyncio.run(_report(subject, address))


def main(argv: list[str]) -> int:
    return run_program(conformance, argv, "surefoot conformance")


async def _report(subject: Subject, address: str) -> int:
    failed = 0
    try:
        async with subject.connected():
            for check in CHECKS:
                problem = await run_check(check, subject)
                name = check.__name__.replace("_", " ")
                print(f"FAIL  {name}: {problem}" if problem else f"ok    {name}", flush=True)
                failed += problem is not None
    except grpc.aio.AioRpcError as error:
        raise ValueError(f"cannot call Describe at {address}: {_status(error)}") from None
    print(f"{len(CHECKS) - failed} passed, {failed} failed")
    return 1 if failed else 0


async def run_check(check: Check, subject: Subject) -> str | None:
    """What the executor did wrong, or None."""
    try:
        await asyncio.wait_for(check(subject), CHECK_SECONDS)
    except Broken as problem:
        return str(problem)
    except grpc.aio.AioRpcError as error:
        return f"a call ended with {_status(error)}"
    except TimeoutError:
        return f"no answer in {CHECK_SECONDS} s"
    finally:
        await subject.clean_up()
    return None


def _status(error: grpc.aio.AioRpcError) -> str:
    return f"{error.code().name} ({error.details()})"
