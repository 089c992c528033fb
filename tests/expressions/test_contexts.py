"""An expression has the same outcome in this process, in a shared context and in a fresh one."""

import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot_server import data
from surefoot_server.expressions import UNSET, ExpressionError, kept, parse_condition, pool
from surefoot_server.expressions.context import Context

ROW = '{"id":%d,"total":10.50,"big":12345678901234567890,"by":{"2":"b","1":"a"},"tags":[]}'
NAMES = {
    "n": 3,
    "price": data.parse("2.50"),
    "half": 10.5,
    "s": "Ab é,😀\0\ud800",
    "none": None,
    "unset": UNSET,
    "o": {"a": [2, 1], "__proto__": 1, "constructor": 2, "length": 5},
    "few": data.parse(f"[{ROW % 1}]"),
    "many": data.parse(f"[{','.join(ROW % n for n in range(70))}]"),
    "numbers": [10.5, *range(300, 0, -1)],
    "paged": data.LargeList("id", 10**6),
}
NAMES["again"] = NAMES["many"]


@pytest.fixture
def requests(monkeypatch):
    """What is sent to workers."""
    sent, encode = [], pool.encode
    monkeypatch.setattr(pool, "encode", lambda request: sent.append(request) or encode(request))
    return sent


def outcome(sandbox, expression, names=NAMES):
    try:
        sandbox.evaluate(expression, names, now=1.9e9, seed="seed").send(None)
    except StopIteration as done:
        return "undefined" if done.value is UNSET else data.sketch(done.value)
    except ExpressionError as error:
        return error.code, error.message


def assert_all_agree(sandbox, source):
    usual = replace(parse_condition(source), chain=None)
    in_worker = replace(usual, quick_data_size=-1)
    fresh = outcome(sandbox, replace(in_worker, can_share_context=False))
    # A large value is kept from the second time that it is met.
    assert [outcome(sandbox, it) for it in (usual, in_worker, in_worker)] == [fresh] * 3


QUICK = r"""
n + 1
n > 2 && s !== '' ? price : none ?? unset
`${n}:${price}` + s.trim().toUpperCase()
({id: n, price, list: [half, price, o.a[1]], ...o})
few.map(row => ({id: row.id, total: row.total * 2}))
few.filter(row => row.total > 10).map(row => row.big + 1n).join(', ')
few.reduce((sum, row) => sum + row.total, 0).toFixed(2)
o.a.find(it => it === n - 1) + o.a.includes(n)
[Date.now(), new Date().toISOString(), new Date('Jan 31, 2030').getTime(), new Date(0)]
[Math.random(), Math.round(half), Math.max(n, 1)]
JSON.stringify(few)
JSON.parse('[1.50, 12345678901234567890]')
/^a\w+/i.test(s) && s.replace(/\s/g, '-')
s.split(',')[0]
many.length + many[n].total + paged.length
"""
SHARED = r"""
many.find(row => row.id === n)
many.map(row => row.total).slice(0, 2)
[many.at(0) === again.at(0), many.at(0).by, Object.keys(many.at(1).by)]
[numbers.at(0), price, JSON.parse('10.50')]
[numbers.at(0), many.at(0).total]
[...many].sort((a, b) => b.id - a.id)[0]
many.reduce((all, row) => { all[row.id] = row.total; return all }, {})
(() => { let sum = 0; for (const row of many) sum += row.id; return sum })()
['b', 'a'].sort((a, b) => a.localeCompare(b)).concat((1234.5).toLocaleString())
[new Date(2030, 0, 1).getHours(), new Set(o.a).size, o.a.sort(), 'x'.repeat(n)]
"""
# Each writes to what is shared, or could tell that it is frozen, or fails.
OTHERS = r"""
numbers.sort()[0]
[numbers.reverse()[0], numbers.pop(), numbers.push(1), numbers.length]
numbers.fill(0)[0]
numbers.copyWithin(0, 5)[0]
numbers.splice(0, 2)
numbers.shift()
many.map(row => row.tags.push(1))[0]
many.map(row => (row.by[1] = 0, delete row.id, row))[0]
many.map(row => Object.assign(row, {id: 0}))[1]
many.map(row => Object.getOwnPropertySymbols(row).map(key => row[key].total = '1'))[0]
[Object.isFrozen(many), Object['is' + 'Extensible'](Math), Reflect.set(many, 0, 1)]
Object.getOwnPropertyDescriptor(many, 0).writable
['constructor', 'toString'].reduce((all, key) => (all[key] = 1, all), {})
(() => { try { many[0] = 1 } catch {} return many.at(0) })()
[typeof left, left = 1, typeof Promise, typeof globalThis]
[[].left, Array.prototype.left = 1, [].left]
[[].values().next.left, [].values().next.left = 1]
''.constructor.constructor('Math.left = 1; return Math.left')()
[(function () { return typeof this })(), (function (a) { a = 2; return arguments[0] })(1)]
(() => { { function n() {} } return typeof n })()
[010, s.length = 1, Math['ran' + 'dom']()]
new Error('x').stack
'' + new Date(0)
none.a + 1
missing + 1
[n / 0]
few[0].big + 1
JSON.parse(s)
paged.map(it => it)
(String.prototype.slice = () => 1, s + s)
"""


@pytest.mark.parametrize(
    "source", (QUICK + SHARED + OTHERS).strip().replace("\n\n", "\n").split("\n")
)
def test_every_way_gives_the_same(sandbox, source):
    assert_all_agree(sandbox, source)


def forms(inner):
    templates = [
        *(f"(@ {it} #)" for it in ["+", "*", "/", "<", "===", "&&", "??", "in", "** 2 -"]),
        *("[@, #]", "({a: @, ...#})", "`${@}${#}`", "(@)[#]", "(@)?.a", "!@", "(@ ? # : n)"),
        *("(@).concat(#)", "(@).includes(#)", "(@).join(#)", "(@).map(n => #)", "(@).sort()"),
        *("(@).find(s => #)", "(@).at(0)", "JSON.stringify(@)", "Object.keys(@)", "new Date(@)"),
        *("((@).a = #)", "Object.assign(@, #)"),
    ]
    return st.builds(
        lambda form, a, b: form.replace("@", a).replace("#", b),
        *(st.sampled_from(templates), inner, inner),
    )


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.recursive(st.sampled_from([*NAMES, "0", "1n", "'a'", "Math"]), forms, max_leaves=5))
def test_any_expression_gives_the_same(sandbox, source):
    assert_all_agree(sandbox, source)


@pytest.mark.parametrize("source", QUICK.strip().split("\n"))
def test_a_quick_expression_needs_no_worker(sandbox, requests, source):
    assert isinstance(outcome(sandbox, parse_condition(source)), str)
    assert not requests


@pytest.mark.parametrize("source", SHARED.strip().split("\n"))
def test_most_others_need_no_fresh_context(sandbox, requests, source):
    for _ in range(3):
        outcome(sandbox, parse_condition(source))
    assert [pool.Request(*it).shared for it in requests] == [True] * 3


@pytest.mark.parametrize(
    "source",
    [
        "s.repeat(n)",
        "s.padStart(n)",
        "Array(n).join()",
        "Array.from({length: n})",
        "n ** n",
        "1n >> n",
        "/(a+)+$/.test(s)",
        "/a*a*a*a*a*b/.test(s)",
        "s.match(s)",
        "s.replaceAll('', s)",
        "JSON.stringify(o, null, s)",
        "a.reduce(sum => sum + sum, s)",
        "[f => f(f)].map(f => f(f))",
        "[Array].map(Number => Number(n).join())",
        "({length: n, toString: [].join}) + ''",
        "({...o, trim: [].join}).trim()",
        "({__proto__: [], length: n}).includes(1)",
        "({[s]: [], length: n}) + ''",
        "a.map(x => " * 12 + "1" + ")" * 12,
        "s" + ".split('').join(s)" * 4,
    ],
)
def test_what_could_run_long_never_runs_in_this_process(source):
    assert parse_condition(source).quick_data_size == -1


def test_all_that_a_shared_context_can_reach_is_frozen():
    context = Context()
    find_unfrozen = context.quickjs.eval("""
        ((global, { ownKeys, isExtensible, getPrototypeOf, getOwnPropertyDescriptor }) => () => {
          const made = [[], "", new Map(), new Set()].map((it) => it[Symbol.iterator]());
          made.push("".matchAll(/a/g), () => {}, /a/, new Date(0));
          for (const name of ["map", "filter", "flatMap"]) made.push([].values()[name](Boolean));
          const reached = new Set([global, ...made.map(getPrototypeOf)]);
          let unfrozen = 0;
          for (const it of reached) {
            if (Object(it) !== it) continue;
            reached.add(getPrototypeOf(it));
            const members = ownKeys(it).map((key) => getOwnPropertyDescriptor(it, key));
            unfrozen += isExtensible(it) || members.some((m) => m.writable || m.configurable);
            for (const { value, get, set } of members) reached.add(value).add(get).add(set);
          }
          return unfrozen;
        })(globalThis, Reflect)""")
    assert find_unfrozen() > 300
    context.freeze(in_utc=True)
    assert find_unfrozen() == 0


def test_a_large_value_is_not_sent_for_every_iteration(sandbox, requests):
    rows = [{"id": n} for n in range(2000)]
    for source in (
        "inputs.rows.find(row => row.id === item).id",
        "(it => it.rows[item].id)(inputs)",
    ):
        for item in range(10):
            names = {"inputs": {"rows": rows}, "item": item}
            assert outcome(sandbox, parse_condition(source), names) == str(item)
    assert sum(len(kept.encode(request)) > 1000 for request in requests) <= 2


def test_kept_values_make_room_for_others(sandbox, requests, monkeypatch):
    monkeypatch.setattr(kept, "MOST_VALUES", 2)
    lists = [[n] * 300 for n in range(4)]
    for n in [0, 1, 2, 3] * 4:
        assert outcome(sandbox, parse_condition("a.at(0)"), {"a": lists[n]}) == str(n)
    assert any(pool.Request(*it).drop for it in requests)


def test_the_time_zone_of_this_process_does_not_show():
    program = """
import asyncio
from surefoot_server.expressions import Sandbox, parse_value
value = parse_value("${{ `${new Date(0)}` }} ${{ new Date('2030-01-01T09:00').toISOString() }}")
print(asyncio.run(Sandbox().evaluate(value, {}, now=0, seed="")))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], env={"TZ": "JST-9"})
    assert b" 00:00:00 GMT+0000 " in printed and b"T09:00:00.000Z" in printed
