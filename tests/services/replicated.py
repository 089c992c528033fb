"""A PostgreSQL primary with a synchronous replica, which can be killed and failed over."""

import asyncio
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from tests.services.polling import eventually
from tests.services.ports import free_port
from tests.services.programs import program

_DEBIAN = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
_USER = "nobody" if os.geteuid() == 0 else None  # PostgreSQL does not run as root.


class Replicated:
    name = address = "PostgreSQL"

    def __init__(self, folder):
        self.ports = [free_port(), free_port()]
        self._folder = folder
        self._primary = 0
        self._processes = {}

    async def create(self):
        await self._run(
            "initdb",
            "-D",
            "0",
            "-U",
            "surefoot",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        )
        await self._start(0)
        source = "-h", "127.0.0.1", "-p", str(self.ports[0]), "-U", "surefoot"
        await self._run("pg_basebackup", "-D", "1", "-R", "-c", "fast", "--no-sync", *source)
        await self._start(1)
        await self._set_standbys("*")

    async def kill(self):
        await asyncio.to_thread(self.end, self._primary)

    async def start(self):
        await self._start(self._primary)

    async def promote(self):
        """The replica becomes the primary, with no replica of its own."""
        self._primary = 1
        await self._execute(1, "SELECT pg_promote()")

    def end(self, number):
        if process := self._processes.pop(number, None):
            process.send_signal(signal.SIGSTOP)  # So that it starts no more children.
            family = [*psutil.Process(process.pid).children(), psutil.Process(process.pid)]
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()

    async def _start(self, number):
        options = f"-D {number} -h 127.0.0.1 -p {self.ports[number]} -c unix_socket_directories="
        command = [
            program("postgres", *_DEBIAN),
            *options.split(),
            "-c",
            "wal_retrieve_retry_interval=100",
        ]

        async def answers():
            # It refuses to start for as long as a killed process still has its shared memory.
            if number not in self._processes or self._processes[number].poll() is not None:
                with (self._folder / "log").open("a") as log:
                    self._processes[number] = subprocess.Popen(
                        command, cwd=self._folder, user=_USER, stdout=log, stderr=log
                    )
            with suppress(psycopg.OperationalError):
                await self._execute(number, "SELECT 1")
                return True
            return False

        await eventually(answers)

    async def _set_standbys(self, names):
        await self._execute(
            0, f"ALTER SYSTEM SET synchronous_standby_names = '{names}'", "SELECT pg_reload_conf()"
        )

    async def _execute(self, number, *statements):
        url = f"postgresql://surefoot@127.0.0.1:{self.ports[number]}/postgres"
        async with await psycopg.AsyncConnection.connect(url, autocommit=True) as connection:
            for statement in statements:
                await connection.execute(statement)

    async def _run(self, name, *arguments):
        command = [program(name, *_DEBIAN), *arguments]
        await asyncio.to_thread(
            subprocess.run, command, cwd=self._folder, user=_USER, check=True, capture_output=True
        )


@asynccontextmanager
async def replicated_postgres():
    with tempfile.TemporaryDirectory(prefix="surefoot-database-") as folder:
        if _USER:
            shutil.chown(folder, _USER)
        database = Replicated(Path(folder))
        try:
            await database.create()
            yield database
        finally:
            for number in (0, 1):
                database.end(number)
