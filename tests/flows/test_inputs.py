import pytest

from surefoot_server.flows.inputs import bind_inputs, input_from_text
from tests.flows.building import flow, problems, value

DECLARED = {
    "days": {"type": "integer", "default": 30},
    "rate": {"type": "number"},
    "note": {"type": "string", "default": None},
}


def test_defaults_fill_the_gaps_and_bound_inputs_bind_again():
    main = flow(value(), inputs=DECLARED)
    bound = bind_inputs(main, {"rate": 2})
    assert bound == {"rate": 2, "days": 30, "note": None} == bind_inputs(main, bound)


def test_all_faults_come_at_once():
    found = problems(bind_inputs, flow(value(), inputs=DECLARED), {"days": True, "Note": ""})
    assert {it.code for it in found} == {"invalid_input"}
    assert [it.message for it in found] == [
        "the input `days` must be an integer, but it is true or false",
        "the input `rate` is required",
        "the flow has no input `Note`",
    ]
    assert found[-1].hint == "Did you mean `note`?"


def test_only_a_flow_without_inputs_accepts_any():
    assert bind_inputs(flow(value()), {"a": 1}) == {"a": 1}
    assert bind_inputs(flow(value()), None) == {}
    assert "object" in problems(bind_inputs, flow(value()), [1])[0].message
    many = {f"key{n}": n for n in range(10_000)}
    assert len(problems(bind_inputs, flow(value(), inputs={}), many)) == 21


@pytest.mark.parametrize(
    ("type_name", "text", "meant"),
    [
        (None, "007", "007"),
        ("string", "true", "true"),
        ("integer", "9007199254740993", 9007199254740993),
        ("number", "1.5", 1.5),
        ("boolean", "False", False),
        ("array", '[1, "a"]', [1, "a"]),
    ],
)
def test_text_is_read_by_the_declared_type(type_name, text, meant):
    assert input_from_text(type_name, text) == meant


@pytest.mark.parametrize(
    ("type_name", "text"),
    [("integer", "1.5"), ("number", "NaN"), ("number", "1,5"), ("boolean", "1"), ("object", "[]")],
)
def test_text_of_another_type_is_refused(type_name, text):
    [found] = problems(input_from_text, type_name, text)
    assert found.code == "invalid_input"


def test_an_integer_written_with_a_point_arrives_as_an_integer():
    declared = {"a": {"type": "integer"}, "b": {"type": "integer", "default": 2.0}, "c": None}
    bound = bind_inputs(flow(value(), inputs=declared), {"a": 12.0, "c": 3.0})
    assert repr(bound) == "{'a': 12, 'c': 3.0, 'b': 2}"
