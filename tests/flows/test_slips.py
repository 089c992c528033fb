"""Warnings of what is valid but hardly meant, and hints for keys in the wrong place."""

import pytest

from tests.flows.building import GET, flow, loop, problems, reads, step, value, words


@pytest.mark.parametrize(
    ("written", "told"),
    [
        (loop(value(), at_once=3), "Add `mode: parallel`"),
        (step(flow="child.yaml"), "looks like a file"),
        (step(sql={"database": "db", "query": "select :least"}), "no value for `least`"),
        (step(script="def main(days, rest=1): pass"), "no value for `days`"),
    ],
)
def test_a_slip_that_gives_no_wrong_result_is_warned_of(written, told):
    [warning] = flow(written).warnings
    assert told in words(warning)
    assert warning.step == written["id"]


def test_python_that_looks_like_an_expression_is_no_slip():
    assert flow(step(script='def main(): return f"${{{1}}}"')).warnings == ()


def test_an_expression_in_a_script_is_pointed_out():
    [warning] = flow(step(script='def main(): return "${{ inputs.amount }}"')).warnings
    assert "never interpolated" in words(warning)


def test_a_flow_without_inputs_may_read_any():
    assert flow(reads("inputs.anything")).warnings == ()


@pytest.mark.parametrize(
    ("written", "hint"),
    [
        (step(http={**GET, "retry": {}}), "beside `http`"),
        (step(http=GET, headers={}), "inside `http`"),
        (step(http=GET, retry={}, delay="2s"), "inside `retry`"),
        (step(loop={"items": [1]}, steps=[value("b")]), "inside `loop`"),
        (step(if_={"when": True}, then=[value("b")]), "inside `if`"),
        (value(on_error="continue"), "`continue_on_error: true`"),
    ],
)
def test_a_key_in_the_wrong_place_is_shown_its_own(written, hint):
    assert any(hint in problem.hint for problem in problems(flow, written))


def test_the_member_that_does_not_fit_is_named():
    [found] = problems(flow, step(scrape={**GET, "fields": {"name": "h2", "price": 3}}))
    assert found.message.endswith("but `price` is 3")


def hook(when):
    return {"triggers": [{"webhook": "w", "secret": "S", "when": when}]}


def at_end(text, **settings):
    return {"finally": [value("end", text, **settings)]}


@pytest.mark.parametrize(
    ("written", "rest", "hint"),
    [
        (value(), hook("headers['X-Kind'] == 'a'"), "headers['x-kind']"),
        (value(), hook("headers['x-kind'] == 'A'"), None),
        (step(wait_for={"event": "e", "key": "inputs.x"}), {}, "${{ inputs.x }}"),
        (step(http=GET, concurrency={"key": "inputs.x", "limit": 1}), {}, "${{ inputs.x }}"),
        (step(wait_for={"event": "e", "key": "example.com"}), {}, None),
        (value(), at_end("It was ${{ error.code }}"), "error?.code"),
        (value(), at_end("${{ error?.code }}"), None),
        (value(), at_end("${{ error ? error.code : 0 }}"), None),
        (value(), at_end("${{ error.code }}", skip_if="!error"), None),
        (value("a", "${{ run.last_success.id }}"), {}, "run.last_success?.id"),
        (value("a", "${{ run.last_success?.id }}"), {}, None),
    ],
)
def test_a_read_or_key_that_is_hardly_meant_is_warned_of(written, rest, hint):
    warnings = flow(written, **rest).warnings
    assert [hint in words(warning) for warning in warnings] == [True] * bool(hint)
