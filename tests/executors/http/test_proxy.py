from ipaddress import ip_network

import pytest

from surefoot_executors.http import KIND
from tests.services.executor import executor_of
from tests.services.forward_proxy import forward_proxy

FAILED = "http_request_failed"


@pytest.fixture
async def proxy(site, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    async with forward_proxy(site.port) as proxy:
        yield proxy


async def test_requests_go_through_it_unless_no_proxy_names_them(site, proxy, monkeypatch):
    async with executor_of(KIND, proxy=proxy.url) as http:
        await http.output({"url": f"{site.url}/a", "method": "POST"})
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        await http.output({"url": f"{site.url}/b", "method": "POST"})
    assert [head.split()[1] for head in proxy.heads] == [f"{site.url}/a"]
    assert len(site.requests) == 2


@pytest.mark.parametrize(("status", "retry"), [(407, "final"), (502, "retryable")])
async def test_a_refused_tunnel_had_no_effect(site, proxy, status, retry):
    proxy.refusal = status
    async with executor_of(KIND, proxy=proxy.url.replace("//", "//me:hunter2@")) as http:
        failure = await http.failure({"url": f"https://127.0.0.1:{site.port}", "method": "POST"})
    assert failure.verdict == (FAILED, "none", retry)
    assert f"proxy answered {status}" in failure.message and "hunter2" not in failure.message


async def test_a_proxy_that_is_down(site, proxy, closed_port):
    async with executor_of(KIND, proxy=f"http://127.0.0.1:{closed_port}") as http:
        failure = await http.failure({"url": site.url, "method": "POST"})
    assert failure.verdict == (FAILED, "none", "retryable") and "proxy" in failure.message


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433"])
async def test_a_denied_address_is_not_asked_for(site, proxy, host):
    async with executor_of(KIND, proxy=proxy.url, deny=(ip_network("127.0.0.1"),)) as http:
        failure = await http.failure({"url": f"http://{host}:{site.port}"})
    assert failure.verdict == (FAILED, "none", "final") and "is denied" in failure.message
    assert proxy.heads == []
