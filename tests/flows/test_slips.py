"""Warnings of what is valid but hardly meant, and hints for keys in the wrong place."""

import pytest

from tests.flows.building import GET, flow, loop, problems, reads, step, value, words

COUNTS = loop(value(set={"n": 1}))


@pytest.mark.parametrize(
    ("steps", "told"),
    [
        ([reads("inputs.ammount")], "always undefined Did you mean `amount`?"),
        ([value(), reads("nodes.a.body.id")], "under `nodes.a.output`"),
        ([COUNTS, reads("vars.n")], "lacks what an iteration or branch set"),
        ([loop(value(), at_once=3)], "Add `mode: parallel`"),
        ([step(script='def main(): return "${{ inputs.amount }}"')], "never interpolated"),
        ([step(flow="child.yaml")], "looks like a file"),
    ],
)
def test_a_slip_is_warned_of(steps, told):
    [warning] = flow(*steps, inputs={"amount": {}}, vars={"n": 0}).warnings
    assert told in words(warning)
    assert warning.step == steps[-1]["id"]


@pytest.mark.parametrize(
    "steps",
    [
        [reads("[inputs.amount.cents, inputs.hasOwnProperty('x'), inputs[vars.n]]")],
        [value(), reads("[nodes.a, nodes.a.output.body]")],
        [reads("vars.n"), COUNTS],
        [COUNTS, value("b", set={"n": 2}), reads("vars.n")],
        [loop(value(set={"n": 1}), reads("vars.n"), at_once=3, mode="parallel")],
        [step(script='def main(): return f"${{{1}}}"')],
    ],
)
def test_what_may_well_be_meant_is_not(steps):
    assert flow(*steps, inputs={"amount": {}}, vars={"n": 0}).warnings == ()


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
