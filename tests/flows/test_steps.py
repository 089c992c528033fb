import pytest

from surefoot_server.flows.model import Retry
from tests.flows.building import GET, MAIL, POST, flow, loop, problem, problems, step, value, words


def asking(ask, **keys):
    return step(http=POST, recovery={"ask": ask, "took_effect": True}, **keys)


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        (step(), "no kind"),
        ("a", "must be a step"),
        ({"transform": 1}, "needs `id`"),
        (value("my-step"), "identifier"),
        (value(if_="x"), "skip_if"),
        (step(scope=[value()]), "taken"),
        (step(scope=[]), "no steps"),
        (step(parallel=[value("b")]), "branches"),
        (step(flow="../x"), "A-Z"),
        (step(fail={}), "`code`"),
        (value(of={"${{ run.id }}": 1}), "key"),
        (loop(value(), mode="while", stop_when=True), "no `items`"),
        (step(loop={"mode": "while", "steps": [value("b")]}), "stop_when"),
        (loop(value(), items="inputs.rows"), "${{"),
    ],
)
def test_faults_in_a_steps_shape(written, advice):
    found = next(it for it in problems(flow, written) if advice in words(it))
    assert found.code == "invalid_flow"


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        (loop(value(), id="b", max_iterations=5), "while"),
        (value(risk="\ud800"), "`none`, `low`, `medium` or `high`"),
        (value(cache="59s"), "1m to 7d"),
        (value(cache="8d"), "1m to 7d"),
        (value(cache="${{ 60 }}"), "not an expression"),
        (value(timeout=0), "more than 0"),
        (value(total_timeout="soon"), "not a duration"),
        (value(retry=3), "extra_attempts: 3"),
        (value(retry={"extra_attempts": 0}), "1 to 10"),
        (value(retry={"extra_attempts": True}), "1 to 10"),
        (value(retry={"delay": "500ms"}), "1s to 1h"),
        (value(retry={"max_attempts": 2}), "Did you mean `extra_attempts`?"),
        (value(wait_after=0.5), "1s to 30d"),
        (value(wait_after={"until": "tomorrow"}), "ISO 8601"),
        (value(stop_if={"when": True, "as": "failed"}), "`error`"),
        (value(on_error="other_branch"), "Did you mean `other_branches`?"),
        (value(on_error="stop", continue_on_error=True), "never apply"),
        (value(idempotent="yes"), "true or false"),
        (step(email=MAIL, cache="5m"), "email"),
        (step(email=MAIL, idempotent=True), "never"),
        (step(http=POST, recovery="rerun"), "idempotent"),
        (step(http=GET, idempotent=False, recovery="rerun"), "idempotent"),
        (step(scope=[value("b")], cache="5m"), "action"),
        (step(scope=[value("b")], safe_to_retry=True), "action"),
        (step(fail={"code": "x"}, skip_if=True), "wrap it in a `scope`"),
        (step(approval={}, timeout=5), "inside `approval`"),
        (step(approval={}, with_={}), "not allowed"),
        (loop(value("b"), id="a", at_once=0), "1 or more"),
        (step(flow="g", recovery={"ask": step("b", http=GET), "took_effect": True}), "inside"),
        (asking(step("b", http=POST)), "must be idempotent"),
        (asking(value("b")), "must be an action"),
        (asking(step("b", http=GET, cache="5m")), "cannot have `cache`"),
    ],
)
def test_settings_out_of_place_or_range(written, advice):
    found = problem(written)
    assert found.code == "invalid_run_setting"
    assert found.step in ("a", "b")
    assert advice in words(found)


@pytest.mark.parametrize(
    ("written", "meant"),
    [(True, Retry()), ({}, Retry()), (False, False), ({"delay": "1h"}, Retry(2, 3600))],
)
def test_ways_to_write_retry(written, meant):
    assert flow(value(retry=written)).steps[0].retry == meant


def test_no_step_of_the_handler_can_continue_on_error():
    handler = [step("group", scope=[value("b", continue_on_error="true")])]
    found = problem(value(), on_error=handler)
    assert (found.code, found.step) == ("invalid_run_setting", "b")


def test_a_long_wait_is_found_at_any_depth():
    inner = value("b", on_error=[value("c", wait_after=61)])
    assert flow(step(scope=[inner]))
    assert problem(loop(step(scope=[inner]))).code == "long_wait_in_loop"
    assert problem(step(parallel={"x": [inner]})).code == "long_wait_in_branch"


@pytest.mark.parametrize(
    "inner",
    [
        step("unsafe", http=POST),
        step("unsafe", http=POST, retry=True),
        step("unsafe", http=GET, idempotent=False),
        step("unsafe", http={**GET, "method": "${{ 'GET' }}"}),
        step("unsafe", script="def main(): ..."),
        loop(value("b", on_error=[step("unsafe", email=MAIL)])),
    ],
)
def test_a_retried_scope_holds_nothing_unsafe(inner):
    found = problem(step(scope=[inner], retry=True))
    assert (found.code, found.step) == ("unsafe_retry", "unsafe")
    assert flow(step(scope=[inner], retry=False))


def test_a_scopes_own_error_path_is_not_retried():
    assert flow(step(scope=[value("b")], retry=True, on_error=[step("c", email=MAIL)]))


def test_a_fingerprint_follows_the_definition_alone():
    def of(*steps):
        return flow(*steps).steps[-1].fingerprint

    assert of(value()) == of(value("before"), {"transform": 1, "id": "a"})
    assert of(value()) != of(value(of=2))


@pytest.mark.parametrize(
    ("written", "settings"),
    [
        (value(with_={"a": 1}, idempotent=True), set()),
        (value(continue_on_error=False, on_error="propagate", set={}, retry=False), set()),
        (step(http=GET), {"retry"}),
        (step(http=GET, retry=False, timeout="${{ 1 }}"), {"timeout"}),
        (value(retry=True, total_timeout=5, cache="1m"), {"retry", "total_timeout", "cache"}),
        (value(skip_if=False, continue_on_error="true"), {"skip_if", "continue_on_error"}),
        (value(on_error="stop", set={"a": 1}), {"on_error", "set"}),
        (value(stop_if=True, wait_after=1), {"stop_if", "wait_after"}),
    ],
)
def test_a_step_names_the_settings_that_affect_it(written, settings):
    assert flow(written).steps[0].settings == settings
