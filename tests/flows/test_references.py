import pytest

from surefoot_server.flows import flow_from_data, load_flow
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
        ([loop(SETS), reads("vars.x")], "`nodes.each.output`"),
        ([loop(reads("vars.x"), SETS)], "own copy"),
        ([branches(reads("vars.x"), SETS)], "own copy"),
        ([branches(SETS, value()), reads("vars.x")], "own copy"),
    ],
)
def test_what_cannot_be_read(steps, advice):
    found = problem(*steps)
    assert (found.code, found.step) == ("unknown_reference", "reader")
    assert advice in words(found)


@pytest.mark.parametrize(
    ("steps", "advice"),
    [
        ([reads("inputs.ammount")], "always undefined Did you mean `amount`?"),
        ([value(), reads("nodes.a.body.id")], "under `nodes.a.output`"),
        ([reads("run.name")], "`run` has `id`"),
        ([reads("step.id")], "`step` has `key`"),
        ([loop(reads("iter.item"))], "`value` and `index`"),
        ([loop(reads("loops.each.value"))], "`item` and `index`"),
        ([value("reader", retry={"only_if": "error.status === 503"})], "`error.details`"),
        ([value(on_error=[reads("error.step_id")])], "Did you mean `stepId`?"),
        ([loop(SETS), reads("vars.x")], "`nodes.each.output`"),
        ([value(set={"x": 0}), loop(SETS), reads("vars.x")], "`nodes.each.output`"),
        ([loop(SETS, mode="parallel"), loop(reads("vars.x"), id="next")], "the loop `each`"),
        ([loop(loop(SETS, id="inner"), reads("vars.x"))], "the loop `inner`"),
        ([loop(loop(SETS, id="inner")), reads("vars.x")], "the loop `each`"),
        ([choice(loop(SETS), value(set={"x": 2})), reads("vars.x")], "the loop `each`"),
        ([branches(SETS, value()), reads("vars.x")], "`nodes.ID.output`"),
        ([loop(value("reader", set={"x": "${{ vars.x + item }}"}))], "`previous`"),
        ([loop(reads("vars.x"), SETS)], "`previous`"),
        ([loop(choice(SETS, reads("vars.x")))], "`previous`"),
        ([loop(loop(reads("vars.x"), id="inner"), SETS)], "the last iteration of `each`"),
    ],
)
def test_a_read_that_would_give_a_wrong_value_is_refused(steps, advice):
    found = problem(*steps, inputs={"amount": {}}, vars={"x": 0})
    assert (found.code, found.step) == ("unknown_reference", "reader")
    assert advice in words(found)


@pytest.mark.parametrize(
    "steps",
    [
        [reads("[inputs.amount.cents, inputs.hasOwnProperty('x'), inputs[vars.x]]")],
        [value(), reads("[nodes.a, nodes.a.output.body]")],
        [value(on_error=[reads("[error.details.status, error.code.length, error]")])],
        [reads("error.status + iter.n", with_={"error": {"status": 1}, "iter": {"n": 1}})],
        [reads("vars.x"), loop(SETS)],
        [loop(SETS), value("b", set={"x": 2}), reads("vars.x")],
        [loop(SETS), loop(value("b", set={"x": 2}), reads("vars.x"), id="next")],
        [loop(SETS, loop(reads("vars.x"), id="inner"), stop_when="vars.x > 0")],
        [loop(value(set={"x": "${{ vars.x * item }}"}), reads("vars.x"), mode="parallel")],
        [branches(SETS, reads("vars.x"))],
    ],
)
def test_a_read_that_gives_what_was_meant_is_not(steps):
    assert flow(*steps, inputs={"amount": {}}, vars={"x": 0}).warnings == ()


def test_the_output_and_the_handler_do_not_get_what_a_loop_set():
    for top in ({"output": "${{ vars.x }}"}, {"on_error": [reads("vars.x")]}):
        assert "the loop `each`" in problem(loop(SETS), vars={"x": 0}, **top).message


@pytest.mark.parametrize(
    ("written", "names"),
    [
        ({"steps": [value()]}, set()),
        ({"steps": [value(of={"a": ["${{ secrets.A }}", "x ${{ secrets['B'] }}"]})]}, {"A", "B"}),
        ({"steps": [loop(value(skip_if="secrets.A.length > 3"))]}, {"A"}),
        (
            {"steps": [step(http={"url": "${{ secrets.A }}"})], "output": "${{ secrets.B }}"},
            {"A", "B"},
        ),
        ({"triggers": [{"schedule": "@daily", "inputs": {"a": "${{ secrets.A }}"}}]}, {"A"}),
        ({"triggers": [{"webhook": "w", "secret": "${{ secrets.A }}"}]}, set()),
        ({"steps": [reads("secrets[inputs.which]")]}, None),
        ({"steps": [reads("[secrets.A, Object.keys(secrets)]")]}, None),
    ],
)
def test_a_flow_knows_the_secrets_that_it_names(written, names):
    published = flow_from_data({"name": "f", "steps": [value()], **written})
    assert published.secret_names == load_flow(published.document).secret_names == names


def test_the_output_and_the_handler_read_any_step_outside_loops():
    steps = [branches(value(), loop(value("inner")))]
    assert flow(*steps, output="${{ nodes.a }}", on_error=[reads("[nodes.a, error]")])
    assert problem(*steps, output="${{ nodes.inner }}").code == "unknown_reference"
