import pytest

from surefoot_server.flows import outline
from surefoot_server.flows.model import Declarations, PluginKind
from tests.flows.building import GET, MAIL, POST, flow, loop, step, value


def of(written, **keys):
    return outline(flow(written).steps, **keys)[0]


def setting(name, written, **keys):
    return next(it for it in of(written, **keys).settings if it.name == name)


def test_a_written_retry_gives_its_schedule_and_what_it_declares():
    retry = setting("retry", step(http=POST, retry={"extra_attempts": 3, "delay": 2}))
    assert not retry.implied
    assert retry.summary == (
        "Retry: 3 extra attempts, exponential from 2 s "
        "(attempt 2 after 2 s, attempt 3 after 4 s, attempt 4 after 8 s). "
        "Writing `retry` declares the step safe to retry after its own failure"
    )
    assert "attempt 3 after 1 h)" in setting("retry", value(retry={"delay": "40m"})).summary


def test_defaults_are_spelled_out():
    assert "attempt 3 after 1 min" in setting("retry", step(http=GET)).summary
    assert "tried once" in setting("retry", step(http=POST)).summary
    assert "waits for a person" in setting("recovery", step(http=POST)).summary
    assert "`outcome_unknown`" in setting("recovery", step(http=POST, recovery="fail")).summary
    assert all(it.implied for it in of(step(http=GET)).settings)


@pytest.mark.parametrize(
    ("recovery", "advice"),
    [
        ("rerun", "ordinary failure"),
        ("suspend", "waits for a person"),
        ("fail", "fails with `outcome_unknown`"),
        ({"ask": step("check", http=GET), "took_effect": True}, "runs `check`"),
    ],
)
def test_a_written_recovery_holds_for_an_idempotent_step_too(recovery, advice):
    assert advice in setting("recovery", step(http=GET, recovery=recovery)).summary


def test_a_subflow_steps_recovery_is_for_the_actions_inside():
    summary = setting("recovery", step(flow="child", recovery="fail")).summary
    assert "an action inside" in summary and "`outcome_unknown`" in summary


def test_a_plugin_gets_its_executors_declarations():
    written = step(plugin={"kind": "queue"})
    plugins = {"queue": PluginKind({}, Declarations(idempotent=True))}
    assert "unless its executor" in setting("retry", written).summary
    assert of(written, plugins=plugins).declarations == Declarations(
        True, False, "unknown", "rerun"
    )


def test_inner_steps_are_in_blocks():
    drawn = of(loop(step(email=MAIL, on_error=[value("b")]), mode="parallel"))
    [body] = drawn.blocks
    assert (drawn.summary, drawn.declarations) == ("for each of [1], 5 at a time", None)
    assert (body.role, body.steps[0].summary) == ("body", "to b@example.com")
    assert [(it.role, it.steps[0].id) for it in body.steps[0].blocks] == [("on_error", "b")]


@pytest.mark.parametrize(
    "url",
    [
        "https://me:hunter2@example.com/",
        "https://hunter2@example.com/",
        "https://me@corp:a/b@hunter2@example.com/",
        "https://me:hunter2@example.com/${{ run.id }}",
        "${{ 'https://me:hunter2@example.com/' }}",
        "https://example.com/?api_key=hunter2&page=1",
    ],
)
def test_no_summary_shows_a_password(url):
    for written in (step(http={"url": url}), value(of={"url": url})):
        assert "hunter2" not in repr(of(written))
        assert "example.com" in of(written).summary


def test_an_at_sign_in_a_path_is_not_taken_for_credentials():
    url = "http://127.0.0.1:8080/users/a@example.com"
    assert of(step(http={"url": url, "method": "put"})).summary == f"PUT {url}"
