"""Checks the executor contract over gRPC, on an executor written in any language."""

import asyncio
import sys
from functools import partial
from pathlib import Path

import grpc

from surefoot import transport
from surefoot_executors.conformance import samples
from surefoot_executors.conformance.checks import CHECKS, Check
from surefoot_executors.conformance.subject import Broken, Subject
from surefoot_executors.kit import options

CHECK_SECONDS = 60


def main(argv: list[str]) -> int:
    """Exits 0 if every check passes, 1 if any fails, and 2 if they cannot be run."""
    parser = options.Parser(
        prog="surefoot conformance",
        description=f"Checks an executor that accepts the token in {options.TOKEN_VARIABLE}.",
    )
    parser.add_argument("address", metavar="ADDR", help="the executor's HOST:PORT")
    parser.add_argument(
        "--cases", required=True, type=Path, metavar="FILE", help="sample attempts, as JSON"
    )
    options.add_tls(parser)
    try:
        arguments = parser.parse_args(argv)
        connect = partial(
            transport.open_channel,
            arguments.address,
            options.tls(arguments),
            options.insecure(arguments),
        )
        subject = Subject(connect, options.token(), samples.read(arguments.cases))
        return asyncio.run(_report(subject, arguments.address))
    except ValueError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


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
