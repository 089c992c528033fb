"""URLs as providers give them, and the TLS that a connection needs."""

import pytest
import trustme

from surefoot_executors.sql import tls
from tests.services.databases import AUTHORITY

CIPHER = {
    "postgresql": "select cipher as value from pg_stat_ssl where pid = pg_backend_pid()",
    "mariadb": "select variable_value as value from information_schema.session_status"
    " where variable_name = 'ssl_cipher'",
}
CA_OPTION = {"postgresql": "sslrootcert", "mariadb": "ssl_ca"}


@pytest.fixture(params=["postgres_with_tls", "mariadb_with_tls"])
def tls_server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def remote(monkeypatch):
    """Has the test's servers pass for ones beyond loopback."""
    monkeypatch.setattr(tls, "is_loopback", lambda _: False)


@pytest.fixture
def authority(tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tmp_path / "ca.pem"


async def is_encrypted(sql, server, url):
    return bool(
        (await sql.output({"database": url, "query": CIPHER[server.kind]}))["rows"][0]["value"]
    )


async def assert_refused(sql, url):
    failure = await sql.failure({"database": url, "query": "select 1"})
    assert failure.verdict == ("sql_failed", "none", "final")
    assert "sslmode=" in failure.message


@pytest.mark.parametrize(
    ("hosts", "mode"),
    [
        (["127.0.0.1", "localhost", "::1", "/run/postgresql", ""], None),
        (["db.example.com"], "verify-full"),
        (["127.0.0.1", "192.0.2.1"], "verify-full"),
        (["localhost.example.com"], "verify-full"),
    ],
)
def test_only_loopback_needs_no_tls(hosts, mode):
    assert tls.take_tls_mode({}, hosts) == mode


async def test_a_remote_server_without_tls_needs_leave(sql, server, remote):
    for options in ("", "?sslmode=require", "?ssl-mode=REQUIRED", "?ssl=true"):
        await assert_refused(sql, server.url + options)
    for options in ("?sslmode=disable", "?ssl-mode=PREFERRED", "?useSSL=false"):
        assert not await is_encrypted(sql, server, server.url + options)


async def test_a_remote_certificate_is_verified(sql, tls_server, remote, authority, tmp_path):
    url, option = tls_server.url, CA_OPTION[tls_server.kind]
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    await assert_refused(sql, url)
    await assert_refused(sql, f"{url}?{option}={tmp_path}/other.pem")
    assert await is_encrypted(sql, tls_server, f"{url}?{option}={authority}")
    assert await is_encrypted(sql, tls_server, f"{url}?ssl-mode=REQUIRED")
    misnamed = f"{url.replace('127.0.0.1', 'localhost')}?{option}={authority}"
    await assert_refused(sql, misnamed)
    assert await is_encrypted(sql, tls_server, f"{misnamed}&sslmode=verify-ca")


async def test_ssl_cert_file_applies(sql, tls_server, remote, authority, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    for options in ("", '?ssl={"rejectUnauthorized":true}', "?sslaccept=strict"):
        assert await is_encrypted(sql, tls_server, tls_server.url + options)


async def test_a_server_on_loopback_may_have_its_own_certificate(sql, tls_server):
    assert await is_encrypted(sql, tls_server, tls_server.url)


async def test_the_forms_that_providers_and_other_libraries_use(sql, server, closed_port):
    host = f"127.0.0.1:{server.port}"
    for url in (
        server.url.replace(host, f"127.0.0.1:{closed_port},{host}"),
        server.url.replace("://", "+driver://"),
        f"jdbc:{server.url}",
        f" {server.url}\n",
        f"{server.url}?pgbouncer=true&connection_limit=1&connect_timeout=5",
    ):
        assert (await sql.output({"database": url, "query": "select * from t"}))["row_count"] == 1


async def test_a_postgres_url_can_name_a_schema(sql, postgres):
    postgres.run('create schema "Shop"', 'create table "Shop".a as select 1')
    for options in ("schema=Shop", "options=-csearch_path%3D%22Shop%22"):
        config = {"database": f"{postgres.url}?{options}", "query": "select * from a"}
        assert (await sql.output(config))["row_count"] == 1
