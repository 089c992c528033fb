import pytest

from surefoot_server.flows import check_links
from surefoot_server.flows.model import Declarations, PluginKind
from tests.flows.building import GET, MAIL, POST, flow, loop, step, value

SCHEMA = {
    "type": "object",
    "properties": {
        "topic": {"type": "string"},
        "keys": {"anyOf": [{"type": "array", "items": {"type": "integer"}}, {"type": "null"}]},
    },
    "required": ["topic"],
    "additionalProperties": False,
}


def found(main, *subflows, plugins=None):
    problems = check_links(main, {it.name: it for it in subflows}, plugins or {})
    return [(it.code, it.step) for it in problems]


def calls(name, **keys):
    return step("call", flow=name, **keys)


def plugin(config=None, **keys):
    return step("own", plugin={"kind": "queue", "config": config or {"topic": "a"}}, **keys)


def queue(schema=SCHEMA, **declared):
    return {"queue": PluginKind(schema, Declarations(**declared))}


def test_an_unsafe_step_is_found_through_subflows_unless_a_caller_vouches():
    pays = flow(step("pay", http=POST), name="pays")
    middle = flow(calls("pays"), name="middle")
    direct = flow(calls("middle", retry=True))
    in_scope = flow(step(scope=[calls("middle")], retry=True))
    for main in (direct, in_scope):
        [problem] = check_links(main, {"middle": middle, "pays": pays}, {})
        assert (problem.code, problem.step) == ("unsafe_retry", "call")
        assert "`pay` in the flow `pays`" in problem.message
        assert found(main, middle) == []
        assert found(main, middle, flow(step(http=GET), name="pays")) == []
        assert found(main, flow(calls("pays", safe_to_retry=True), name="middle"), pays) == []
    assert found(flow(calls("pays", retry=True, idempotent=True)), pays) == []
    assert found(flow(calls("pays")), pays) == []


def test_the_retries_of_a_subflow_are_checked_too():
    middle = flow(calls("pays", retry=True), name="middle")
    main = flow(step(flow="middle"))
    assert found(main, middle, flow(step(email=MAIL), name="pays")) == [("unsafe_retry", "call")]


def test_cycles_and_many_routes_are_walked_once():
    chain = [
        flow(calls(f"n{n + 1}"), step(flow=f"n{n + 1}"), step("back", flow="n0"), name=f"n{n}")
        for n in range(60)
    ]
    last = flow(step(email=MAIL), name="n60")
    assert found(flow(calls("n0", retry=True)), *chain, last) == [("unsafe_retry", "call")]
    assert found(flow(calls("n0", cache="5m")), *chain, last) == [("invalid_run_setting", "call")]
    assert found(flow(calls("n0", retry=True, cache="5m")), *chain) == []


def test_a_subflows_wait_counts_where_it_is_called():
    others = [flow(calls("slow"), name="middle"), flow(value(wait_after=61), name="slow")]
    in_branch = flow(step(parallel={"x": [calls("middle")]}))
    assert found(flow(calls("middle")), *others) == []
    assert found(flow(loop(calls("middle"))), *others) == [("long_wait_in_loop", "call")]
    assert found(in_branch, *others) == [("long_wait_in_branch", "call")]


def test_a_plugin_in_a_retried_scope_needs_someones_word():
    def scoped(inner):
        return flow(step(scope=[inner], retry=True))

    assert found(scoped(plugin())) == [("unsafe_retry", "own")]
    assert found(scoped(plugin()), plugins=queue()) == [("unsafe_retry", "own")]
    assert found(scoped(plugin()), plugins=queue(idempotent=True)) == []
    assert found(scoped(plugin(safe_to_retry=True))) == []


def test_rerun_of_a_plugin_is_judged_once_its_executor_is_known():
    main = flow(plugin(recovery="rerun"))
    assert found(main) == found(main, plugins=queue(idempotent=True)) == []
    assert found(main, plugins=queue()) == [("invalid_run_setting", "own")]


@pytest.mark.parametrize(
    ("config", "faults"),
    [
        ("${{ inputs.config }}", 0),
        ({"topic": "${{ inputs.a }}", "keys": [1, "${{ 2 }}"]}, 0),
        ({"topic": 1, "keys": "${{ [] }}"}, 1),
        ({"topic": ["${{ 1 }}"]}, 1),
        ({"topci": "${{ inputs.a }}"}, 2),
    ],
)
def test_a_plugins_config_is_checked_as_far_as_it_is_known(config, faults):
    assert found(flow(plugin(config)), plugins=queue()) == [("invalid_flow", "own")] * faults


@pytest.mark.parametrize("schema", [None, {"type": 5}, {"$ref": "#/$defs/absent"}])
def test_an_executors_faulty_schema_refuses_no_flow(schema):
    assert found(flow(plugin()), plugins=queue(schema)) == []
