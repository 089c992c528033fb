"""The editor's edits of a text, run in Node and judged by the server's own reader."""

import copy
import json
import re
import subprocess
from difflib import SequenceMatcher
from functools import cache, reduce
from operator import getitem
from pathlib import Path

import pytest

from surefoot_server.flows import flow_schema, read_document, read_flow
from surefoot_server.flows.kinds import KINDS
from tests.console.editor.generating import generated_flow
from tests.services.programs import program

HERE = Path(__file__).parent
EXAMPLES = [
    path.read_text()
    for path in sorted(HERE.parents[2].glob("examples/*/*.yaml"))
    if not path.name.endswith(".test.yaml")
]
GENERATED = [generated_flow(seed) for seed in range(40)]
FLOWS = EXAMPLES + GENERATED


def in_node(script, **request):
    done = subprocess.run(
        [program("node"), HERE / script], input=json.dumps(request), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def edited(cases):
    """Each case is a text and the edits to make. Gives the new texts."""
    return in_node("edit.mjs", schema=flow_schema(), kinds=list(KINDS), cases=cases)


@cache
def as_json(text):
    return json.dumps(read_document(text).data)


def data(text):
    """A copy in which aliases share nothing."""
    return json.loads(as_json(text))


def at(document, path):
    return reduce(getitem, path, document)


def values(value, path=()):
    yield list(path), value
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from values(value[key], (*path, key))


def steps_of(text):
    def is_step(path, value):
        return isinstance(value, dict) and "id" in value and KINDS.keys() & value

    return [path for path, it in values(data(text)) if is_step(path, it) and path[-1] != "ask"]


def changed_lines(old, new):
    """The numbers of the old lines that went, from 1, and how many places changed."""
    lines = [text.splitlines() for text in (old, new)]
    changes = [it for it in SequenceMatcher(None, *lines, False).get_opcodes() if it[0] != "equal"]
    return [n + 1 for _, start, end, *_ in changes for n in range(start, end)], len(changes)


def comments(text):
    return sorted(line[line.index("# ") :] for line in text.splitlines() if "# " in line)


def test_a_setting_that_is_switched_on_and_off_leaves_no_trace():
    cases = [(text, [*path, "cache"]) for text in FLOWS for path in steps_of(text)]
    cases = [(text, path) for text, path in cases if "cache" not in at(data(text), path[:-1])]
    value = {"when": "a: b # c", "lines": "one\n  two\n"}
    on = edited([[text, ["set", path, value, ["id", "cache"]]] for text, path in cases])
    off = edited([[text, ["remove", path]] for text, (_, path) in zip(on, cases, strict=True)])
    for (text, path), after, back in zip(cases, on, off, strict=True):
        expected = data(text)
        at(expected, path[:-1])["cache"] = value
        assert data(after) == expected
        lost, places = changed_lines(text, after)
        assert (places, len(lost)) == (1, "{id:" in text.splitlines()[lost[0] - 1] if lost else 0)
        assert back == text


@pytest.mark.parametrize("flows", [EXAMPLES, GENERATED[:15]], ids=["examples", "generated"])
def test_changing_one_value_changes_only_its_lines(flows):
    cases = [
        (text, path)
        for text in flows
        for path, value in values(data(text))
        if path[:1] == ["steps"] and not isinstance(value, dict | list)
    ]
    results = edited([[text, ["set", path, "new"]] for text, path in cases])
    for (text, path), after in zip(cases, results, strict=True):
        expected = data(text)
        at(expected, path[:-1])[path[-1]] = "new"
        assert data(after) == expected
        lost, places = changed_lines(text, after)
        assert places == 1, after
        old = at(data(text), path)
        assert len(lost) <= 1 or isinstance(old, str), after
        for line in (text.splitlines()[number - 1].strip() for number in lost[1:]):
            assert line in old, after
        assert set(comments(text)) - set(comments(after)) <= set(comments(str(old)))
        assert ("\r\n" in text) == (after.count("\n") == after.count("\r\n"))


def test_any_key_can_be_removed():
    cases = [
        (text, path)
        for text in EXAMPLES + GENERATED[15:25]
        for path, _ in values(data(text))
        if len(path) > 2 and path[0] == "steps"
    ]
    for (text, path), after in zip(
        cases, edited([[t, ["remove", p]] for t, p in cases]), strict=True
    ):
        expected = data(text)
        del at(expected, path[:-1])[path[-1]]
        assert data(after) == expected, after


def test_steps_are_moved_and_wrapped_with_their_comments():
    cases = [(text, path) for text in FLOWS for path in steps_of(text)]
    moved = edited([[text, ["move", path, ["steps", 0]]] for text, path in cases])
    wrapped = edited([[text, ["wrapInScope", path]] for text, path in cases])
    for (text, path), first, inside in zip(cases, moved, wrapped, strict=True):
        expected = data(text)
        expected["steps"].insert(0, at(expected, path[:-1]).pop(path[-1]))
        assert data(first) == expected
        expected = data(text)
        at(expected, path[:-1])[path[-1]] = {"id": "scope1", "scope": [at(expected, path)]}
        assert data(inside) == expected
        assert comments(first) == comments(text), first
        assert comments(inside) == comments(text), inside


def test_a_duplicate_is_valid_and_can_be_deleted_without_trace():
    cases = [(text, path) for text in GENERATED for path in steps_of(text)]
    doubled = edited([[text, ["duplicate", path]] for text, path in cases])
    copies = [[*path[:-1], path[-1] + 1] for _, path in cases]
    back = edited([[text, ["remove", path]] for text, path in zip(doubled, copies, strict=True)])
    for (text, _), after, undone in zip(cases, doubled, back, strict=True):
        assert len(list(read_flow(after).all_steps())) > len(steps_of(text))
        assert undone == text


def test_renaming_changes_the_id_and_its_reads_and_nothing_else():
    cases = [(text, path) for text in GENERATED for path in steps_of(text)]
    results = edited([[text, ["rename", path, "other"]] for text, path in cases])
    for (text, path), after in zip(cases, results, strict=True):
        old = at(data(text), path)["id"]
        expected = text.replace(f"nodes.{old}.output", "nodes.other.output")
        for end in (",", "\r", "\n"):
            expected = expected.replace(f"id: {old}{end}", f"id: other{end}")
        assert after == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (
            "skip_if: nodes.a.output && nodes.ab.output",
            "skip_if: nodes.z.output && nodes.ab.output",
        ),
        (
            "skip_if: x.nodes.a || 'nodes.a' || loops?.a",
            "skip_if: x.nodes.a || 'nodes.a' || loops?.z",
        ),
        ("name: nodes.a ${{ `${nodes['a']}}}` }} a", "name: nodes.a ${{ `${nodes['z']}}}` }} a"),
        ('name: "a\\n${{ nodes[\\"\\x61\\"] }}"', 'name: |-\n      a\n      ${{ nodes["z"] }}'),
        ("script: print('${{ nodes.a }}')", "script: print('${{ nodes.a }}')"),
    ],
)
def test_only_true_reads_are_renamed(written, expected):
    flow = "steps:\n  - id: {}\n  - id: b\n    {}\n"
    case = [flow.format("a", written), ["rename", ["steps", 0], "z"]]
    assert edited([case]) == [flow.format("z", expected)]


@pytest.mark.parametrize("root", ["inputs", "vars"])
def test_what_reads_or_gives_an_input_or_a_variable_follows_its_name(root):
    flow = """\
inputs: {INPUTS: {}}
vars: {VARS: 1}
triggers: [{schedule: "@daily", inputs: {INPUTS: 1}}]
steps:
  - {id: n, transform: "${{ inputs.INPUTS + vars.VARS + nodes.n }}", set: {VARS: 2}}
"""
    old, new = (re.sub("INPUTS|VARS", "n", it) for it in (flow, flow.replace(root.upper(), "z")))
    assert edited([[old, ["renameEntry", [root, "n"], "z"]]]) == [new]


TEXTS = ["", " ", "007", "+49", "1e5", "1234e56", "0x1F", ".5", "5.", "null", "no", "~", "True"]
TEXTS += ["a: b", "a #b", "#", "- a", "? a", "*a", "&a", "!a", "a:", "{a}", "a, b", "'", '"', "<<"]
TEXTS += ["C:\\temp", 'it\'s "so"', "\t", "a\tb", "a\n", "\na", " a\nb", "a\n\n", "a\n \n", "a \nb"]
TEXTS += [
    "\0",
    "\x85",
    "\u2028",
    "a\u00a0",
    "\r\n",
    "é😀",
    "---",
    "${{ a ? {b: 1} : 2 }}",
    "a\n# b",
]


def test_any_text_is_read_back_as_it_was_typed():
    places = ["a: 1\nb: 2\n", "a: 'x' # Note.\n", "{a: 1}", '{"a": 1}', "a: |\n  x\nb: 2", "a:\n"]
    places.append("a: 1\n    # Indented.\nb: 2\n")
    cases = [(it, value) for it in places for text in TEXTS for value in (text, {text: [text]})]
    results = edited([[text, ["set", ["a"], value]] for text, value in cases])
    for (text, value), after in zip(cases, results, strict=True):
        assert data(after) == data(text) | {"a": value}, after
        if text.startswith('{"'):
            assert json.loads(after) == {"a": value}


def test_an_anchor_that_goes_leaves_its_value_with_its_aliases():
    text = "steps:\n- {id: a, timeout: &t 5s, retry: &r {delay: 2s}}\n"
    text += "- {id: b, timeout: *t, retry: *r}\n"
    first, second = data(text)["steps"]
    cases = [
        ["remove", ["steps", 0]],
        ["remove", ["steps", 1]],
        ["move", ["steps", 1], ["steps", 0]],
    ]
    results = edited([[text, case] for case in cases])
    assert [data(it)["steps"] for it in results] == [[second], [first], [second, first]]

    own, shared = edited([[text, ["set", ["steps", n, "retry", "delay"], "9s"]] for n in (1, 0)])
    assert [step["retry"]["delay"] for step in data(own)["steps"]] == ["2s", "9s"]
    assert shared == text.replace("2s", "9s")


def test_a_flow_whose_file_was_not_kept_is_written_out_with_the_same_meaning():
    documents = [copy.deepcopy(data(text)) for text in FLOWS]
    results = edited([[json.dumps(document), ["rewrite"]] for document in documents])
    assert list(map(data, results)) == documents
    assert edited([['{"a": [3.10, 123456789012345678901]}', ["rewrite"]]]) == [
        "a:\n  - 3.10\n  - 123456789012345678901\n"
    ]


def test_parsing_only_what_changed_gives_the_same_tree():
    assert in_node("reparse.mjs", texts=FLOWS, changes=10) > len(FLOWS)
