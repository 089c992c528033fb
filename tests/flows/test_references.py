import pytest

from tests.flows.building import GET, POST, flow, loop, problem, reads, step, value, words

SETS = value("setter", set={"x": 1})


def branches(left, right):
    return step("both", parallel={"left": [left], "right": [right]})


def choice(then, otherwise):
    return step("choice", if_={"when": True, "then": [then], "else": [otherwise]})


@pytest.mark.parametrize(
    "steps",
    [
        [reads("[inputs.a, vars.from_the_run, secrets.b, run.id, step.key, Math.PI]")],
        [reads("inputs.rows.map(row => nodes[row.id])")],
        [choice(value(), value("b")), reads("[nodes.a, nodes.b]")],
        [branches(value(), value("b")), reads("[nodes.a, nodes.b]")],
        [value(on_error=[reads("[error, nodes.a]", "b")]), reads("nodes.b")],
        [step("group", scope=[value()], stop_if="nodes.a.output === result")],
        [step("group", scope=[value()], with_={"n": 1}, skip_if="n > 1")],
        [loop(value(), reads("[item, index, iter, previous, nodes.a]"))],
        [loop(value(), stop_when="nodes.a.output === result + item + index")],
        [loop(loop(reads("loops.each.item"), id="inner", items="${{ item }}"))],
        [loop(SETS, reads("vars.x"))],
        [value(set={"x": 0}), loop(SETS), reads("vars.x")],
        [loop(choice(SETS, value()), reads("vars.x"))],
        [reads("error + result", with_={"error": 1, "result": 2})],
        [
            step(
                http=POST,
                with_={"order": 1},
                recovery={
                    "ask": step("b", http={**GET, "query": {"id": "${{ [order, error] }}"}}),
                    "took_effect": "result.body.id === order",
                },
            )
        ],
    ],
)
def test_what_can_be_read(steps):
    assert len(flow(*steps).steps) == len(steps)


@pytest.mark.parametrize(
    ("steps", "advice"),
    [
        ([value("fetch"), reads("nodes.fecth")], "Did you mean `fetch`?"),
        ([value("fetch"), reads("fetch.output")], "nodes.fetch.output"),
        ([reads("nodes['a']"), value()], "earlier"),
        ([reads("nodes.reader")], "`result`"),
        ([loop(value()), reads("nodes.a")], "nodes.each.output"),
        ([loop(reads("nodes.each"))], "earlier"),
        ([branches(value(), reads("nodes.a"))], "sibling"),
        ([choice(value(), reads("nodes.a"))], "sibling"),
        ([step("reader", scope=[value()], skip_if="nodes.a.output")], "earlier"),
        ([reads("input.a")], "Did you mean `inputs`?"),
        ([reads("item")], "inside a loop"),
        ([reads("result")], "`set`"),
        ([value(on_error=[value("b")]), reads("error")], "error paths"),
        ([loop(loop(reads("previous"), id="inner", mode="parallel"))], "not parallel"),
        ([loop(reads("loops.other.item"))], "`each`"),
        ([value("reader", with_={"a": 1, "b": "${{ a }}"})], "not defined"),
        ([step(scope=[reads("n")], with_={"n": 1})], "not defined"),
        ([value("reader", skip_if="no")], "true or false"),
        ([loop(SETS), reads("vars.x")], "own copy"),
        ([loop(reads("vars.x"), SETS)], "own copy"),
        ([branches(reads("vars.x"), SETS)], "own copy"),
        ([branches(SETS, value()), reads("vars.x")], "own copy"),
    ],
)
def test_what_cannot_be_read(steps, advice):
    found = problem(*steps)
    assert (found.code, found.step) == ("unknown_reference", "reader")
    assert advice in words(found)


def test_a_variable_with_a_default_can_be_read_anywhere():
    assert flow(loop(SETS), reads("vars.x"), vars={"x": 0})


def test_the_output_and_the_handler_read_any_step_outside_loops():
    steps = [branches(value(), loop(value("inner")))]
    assert flow(*steps, output="${{ nodes.a }}", on_error=[reads("[nodes.a, error]")])
    assert problem(*steps, output="${{ nodes.inner }}").code == "unknown_reference"
