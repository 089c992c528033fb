"""A stored version loads as it was accepted, whatever publishing refuses by now."""

import json
from pathlib import Path

import pytest

from surefoot_server import data
from surefoot_server.expressions import Constant, ExpressionError, Sandbox
from surefoot_server.flows import flow_from_data, flow_schema, load_flow, read_flow
from tests.flows.building import POST, loop, problems, reads, step, value
from tests.flows.test_reader import EVERYTHING


def document(*steps, **top):
    return {"name": "f", "steps": list(steps) or [value()], **top}


def test_a_loaded_flow_equals_the_published_one():
    published = flow_from_data(read_flow(EVERYTHING).document)
    assert load_flow(data.load(data.dump(published.document))) == published


@pytest.mark.parametrize(
    "stored",
    [
        document(reads("inputs.ammount"), inputs={"amount": {}}),
        document(value(), reads("[nodes.a.body, run.name]")),
        document(loop(value(set={"n": "${{ vars.n + 1 }}"})), reads("vars.n"), vars={"n": 0}),
        document(triggers=[{"schedule": "*/90 * * * *"}]),
        document(step("group", retry=True, scope=[step(http=POST)])),
    ],
)
def test_what_publishing_refuses_still_loads(stored):
    assert problems(flow_from_data, stored)
    assert [it.id for it in load_flow(stored).steps] == [it["id"] for it in stored["steps"]]


def test_a_value_that_publishing_refuses_is_not_dropped_from_a_stored_flow():
    stored = document(
        value(retry={"extra_attempts": 70}, cache=1, on_error="stop", continue_on_error=True)
    )
    assert len(problems(flow_from_data, stored)) == 3
    [loaded] = load_flow(stored).steps
    assert (loaded.retry.extra_attempts, loaded.cache, loaded.on_error) == (70, 1, "stop")


async def test_a_stored_expression_that_no_longer_parses_fails_its_step():
    broken = load_flow(document(reads("1 +"))).steps[0].body.value
    sandbox = Sandbox()
    try:
        with pytest.raises(ExpressionError):
            await sandbox.evaluate(broken, {}, now=0, seed="")
    finally:
        sandbox.close()


@pytest.mark.parametrize("text", ["${{ unclosed", "${{ inputs.day }}"])
def test_a_stored_schedule_keeps_text_that_cannot_be_worked_out(text):
    stored = document(triggers=[{"schedule": "0 * * * *", "inputs": {"a": text}}])
    assert load_flow(stored).schedules[0].inputs == Constant({"a": text})


def test_a_key_from_a_later_release_is_not_ignored():
    [found] = problems(load_flow, document(value(quorum=3)))
    assert (found.code, "`quorum`" in found.message) == ("newer_database", True)


def test_no_released_key_is_ever_removed():
    released = json.loads(Path(__file__).with_name("released_keys.json").read_text())
    schema = flow_schema()
    current = {"Flow": schema, **schema["$defs"]}
    for name, keys in released.items():
        assert set(keys) <= set(current[name]["properties"]), name


def test_a_number_keeps_its_digits():
    digits = "0.12345678901234567890123"
    published = flow_from_data(document(value(of=data.parse(digits))))
    for each in (published, load_flow(data.load(data.dump(published.document)))):
        assert data.dump(each.steps[0].body.value.value) == digits
