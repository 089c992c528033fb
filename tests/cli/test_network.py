"""A run from behind a proxy, to a partner with a private authority and OAuth2."""

import asyncio

from tests.services.certificates import server_tls
from tests.services.forward_proxy import forward_proxy
from tests.services.web import answer_json, serving_site


async def test_a_partner_is_reached(shell, tmp_path):
    oauth2 = {"token_url": "https://${{ vars.HOST }}/token", "client_id": "shop"}
    auth = {"oauth2": oauth2 | {"client_secret": "${{ secrets.CLIENT }}"}}
    link = {"base_url": "${{ nodes.first.output.url }}", "url": "${{ nodes.first.output.body }}"}
    file = shell.flow(
        "partner",
        {"id": "first", "http": {"url": "https://${{ vars.HOST }}/orders", "auth": auth}},
        {"id": "second", "http": link | {"auth": auth}},
        vars={"HOST": ""},
        output="${{ nodes.second.output.url }}",
    )
    trusted = tmp_path / "ca.pem"
    env = {"SSL_CERT_FILE": str(trusted), "SUREFOOT_SECRET_CLIENT": "hunter2", "no_proxy": ""}
    async with serving_site(server_tls(trusted)) as site, forward_proxy(site.port) as proxy:
        site.route("/token", answer_json({"access_token": "the-bearer-token"}))
        site.route("/orders", answer_json("?page=2"))
        options = ["--proxy", proxy.url.replace("//", "//me:pw@")]
        options += ["--var", f"HOST=127.0.0.1:{site.port}"]
        done = await asyncio.to_thread(shell.run, "run", file, *options, env=env)
    assert f'"{site.url}/orders?page=2"' in done.stdout
    assert [seen.target for seen in site.requests] == ["/token", "/orders", "/orders?page=2"]
    assert site.requests[2].headers["authorization"] == "Bearer the-bearer-token"
    assert proxy.heads and all("Basic bWU6cHc=" in head for head in proxy.heads)
    assert not any("proxy-authorization" in seen.headers for seen in site.requests)


def test_a_bad_proxy_is_named_but_not_shown(shell):
    message = shell.refusal("serve", "--proxy", "me:hunter2@127.0.0.1:3128")["message"]
    assert "--proxy" in message and "hunter2" not in message
