"""The commands that look after an orchestrator."""

from argparse import Namespace

from surefoot import words
from surefoot.records import ExecutorInfo
from surefoot_cli import reports
from surefoot_cli.connection import connect, has_state
from surefoot_cli.display.text import line, notice, print_table
from surefoot_server.problems import refusal


async def executors(args: Namespace) -> int:
    listed, queued = [], {}
    if has_state(args):
        async with connect(args) as client:
            listed = [executor async for executor in client.executors()]
            queued = await client.queued()
    if args.json:
        await reports.print_json({"executors": listed, "queued": queued})
        return 0
    if listed:
        print_table(("EXECUTOR", "KINDS", "BUSY", "STATUS"), list(map(_row, listed)))
    else:
        notice("No executors are running.")
    for kind, count in sorted(queued.items()):
        if count:
            print(line(f"{words.count(count, 'step')} queued for {kind}"))
    return 0


async def backup(args: Namespace) -> int:
    async with connect(args) as client:
        try:
            size = await client.backup(args.file)
        except FileExistsError:
            hint = "A backup never overwrites a file. Choose another name."
            raise refusal("file_exists", f"{args.file} already exists", hint) from None
        except OSError as error:
            raise refusal("io_error", f"cannot write {args.file}: {error.strerror}") from None
    if args.json:
        await reports.print_json({"file": str(args.file), "bytes": size})
    else:
        print(line(f"Wrote {words.count(size, 'byte')} to {args.file}"))
    return 0


def _row(executor: ExecutorInfo) -> tuple[str, ...]:
    status = executor.status + (f": {executor.problem}" if executor.problem else "")
    busy = f"{executor.running} of {executor.capacity}"
    return executor.address, ", ".join(executor.kinds), busy, status
