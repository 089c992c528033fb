"""Private PostgreSQL and MariaDB servers, each started once per test process.

Every fixture gives a new, empty database.
"""

import atexit
import itertools
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from urllib.parse import quote

import psycopg
import pymysql
import pytest
import trustme

from tests.services.ports import free_port
from tests.services.programs import program

USER = "surefoot"
PASSWORD = "s3cr3t/p@ss"
_numbers = itertools.count()
AUTHORITY = trustme.CA()  # Of the servers with TLS, whose certificate is for 127.0.0.1 alone.


@dataclass
class Database:
    kind: str
    url: str
    connect: Callable  # Opens a connection of the test's own, in autocommit mode.
    port: int = 0

    def run(self, *statements):
        """Runs the statements behind the executor's back, and returns the last one's rows."""
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else None

    def url_at(self, port):
        return self.url.replace(f":{self.port}/", f":{port}/")


@pytest.fixture
def sqlite(tmp_path):
    path = tmp_path / "test.db"
    path.touch()
    connect = partial(sqlite3.connect, path, isolation_level=None)
    return Database("sqlite", f"sqlite:///{path}", connect)


@pytest.fixture
def postgres():
    return new_postgres()


def new_postgres():
    return _new_database("postgresql", _postgres_port(), _connect_postgres)


@pytest.fixture
def mariadb():
    return _new_database("mariadb", _mariadb_port(), _connect_mariadb)


@pytest.fixture
def postgres_with_tls():
    return _new_database("postgresql", _postgres_port(tls=True), _connect_postgres)


@pytest.fixture
def mariadb_with_tls():
    return _new_database("mariadb", _mariadb_port(tls=True), _connect_mariadb)


def _new_database(kind, port, connect):
    name = f"test{next(_numbers)}"
    with closing(connect(port)) as connection:
        connection.cursor().execute(f"CREATE DATABASE {name}")
    url = f"{kind}://{USER}:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/{name}"
    return Database(kind, url, partial(connect, port, name), port)


def _connect_postgres(port, name="postgres"):
    return psycopg.connect(
        host="127.0.0.1", port=port, user=USER, password=PASSWORD, dbname=name, autocommit=True
    )


def _connect_mariadb(port, name=None):
    return pymysql.connect(
        host="127.0.0.1", port=port, user=USER, password=PASSWORD, database=name, autocommit=True
    )


@cache
def _postgres_port(tls=False):
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    initdb, server = program("initdb", *debian), program("postgres", *debian)
    folder, port = _folder(), free_port()
    (folder / "password").write_text(PASSWORD)
    setup = f"-D data -U {USER} --pwfile=password -A password -E UTF8 --no-locale --no-sync"
    options = f"-D data -h 127.0.0.1 -p {port} -F -c unix_socket_directories= -c timezone=UTC"
    if tls:
        pem = _certificate(folder)
        options += f" -c ssl=on -c ssl_cert_file={pem} -c ssl_key_file={pem}"
    connect = partial(_connect_postgres, port)
    _start(folder, [initdb, *setup.split()], [server, *options.split()], connect, signal.SIGQUIT)
    return port


@cache
def _mariadb_port(tls=False):
    install, server = program("mariadb-install-db"), program("mariadbd", "/usr/sbin")
    folder, port = _folder(), free_port()
    (folder / "init.sql").write_text(
        f"CREATE USER {USER}@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n"
        f"GRANT ALL ON *.* TO {USER}@'127.0.0.1' WITH GRANT OPTION;\n"
    )
    shared = [
        *("--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}"),
        *("--skip-name-resolve", "--innodb-log-file-size=8M", "--character-set-server=utf8mb4"),
    ]
    options = [
        *("--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"),
        *(f"--init-file={folder}/init.sql", "--innodb-flush-log-at-trx-commit=0"),
    ]
    if tls:
        pem = _certificate(folder)
        options += [f"--ssl-cert={pem}", f"--ssl-key={pem}"]
    else:
        options.append("--skip-ssl")  # From 11.4 on, MariaDB makes a certificate by itself.
    setup, connect = [install, *shared, "--skip-test-db"], partial(_connect_mariadb, port)
    _start(folder, setup, [server, *shared, *options], connect, signal.SIGKILL)
    return port


def _folder():
    folder = Path(tempfile.mkdtemp(prefix="surefoot-database-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _certificate(folder):
    path = folder / "server.pem"
    AUTHORITY.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(path)
    path.chmod(0o600)
    return path


def _start(folder, setup, command, connect, stop_signal):
    user = "nobody" if os.geteuid() == 0 else None  # Neither server runs as root.
    if user:
        for path in [folder, *folder.iterdir()]:
            shutil.chown(path, user)
    with (folder / "log").open("w") as log:
        how = {"cwd": folder, "user": user, "stdout": log, "stderr": log}
        if subprocess.run(setup, **how).returncode:
            pytest.fail((folder / "log").read_text())
        process = subprocess.Popen(command, **how)
    atexit.register(lambda: (process.send_signal(stop_signal), process.wait()))
    while process.poll() is None:
        try:
            return connect().close()
        except (psycopg.OperationalError, pymysql.OperationalError):
            time.sleep(0.05)  # Neither announces that it is ready.
    return pytest.fail((folder / "log").read_text())
