import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot_server.data import dump
from surefoot_server.flows import read_document
from tests.flows.building import problems, words

YAML = "name: Zoë\ncode: |\n  a\n  b\nlist:\n  - 1\n  - {x: 2}\n"
DATA = {"name": "Zoë", "code": "a\nb\n", "list": [1, {"x": 2}]}
JSON = '{\n\t"name": "Zoë",\n\t"code": "a\\nb\\n",\n\n\t"list": [\n\t\t1,\n\t\t{"x": 2}]}'


@pytest.mark.parametrize("text", [YAML, JSON])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_encodings_and_line_ends_read_as_a_clean_file(text, encoding, newline):
    document = read_document(text.replace("\n", newline).encode(encoding))
    assert document.data == DATA
    assert document.line(("list", 0)) == 6
    assert document.line(("list", 1, "x")) == 7
    assert document.line(("list", 9, "absent")) == 5


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("no", "no"),
        ("on", "on"),
        ("True", True),
        ("~", None),
        ("2030-01-02", "2030-01-02"),
        ("12:30", "12:30"),
        ("1_000", "1_000"),
        ("1.10.2", "1.10.2"),
        ("'007'", "007"),
        ("!!str 007", "007"),
        ("123456789012345678901234567890", 123456789012345678901234567890),
        ("{200: ok, true: x, 007: y}", {"200": "ok", "true": "x", "007": "y"}),
        ("{when: a?.b, url: http://x/y#z}", {"when": "a?.b", "url": "http://x/y#z"}),
        ("${{ a }} # it's a comment", "${{ a }}"),
        ("5 #five", 5),
        ('"\\0"', "\0"),
    ],
)
def test_scalars(text, expected):
    found = read_document(f"key: {text}\n").data["key"]
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize("form", ["key: %s", '{"key": %s}'])
@pytest.mark.parametrize("text", ["3.10", "2.0", "1e3", "1.5E+30", "0.00001", "0." + "12" * 15])
def test_a_number_keeps_its_digits(form, text):
    found = read_document(form % text).data["key"]
    assert (found, dump(found)) == (float(text), text)


def test_an_item_indented_too_far_is_not_joined_to_the_last():
    [problem] = problems(read_document, "to:\n  - ann\n    - bob\n")
    assert (problem.line, "joins" in problem.message) == (3, True)


def test_written_keys_win_over_merged_ones():
    text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {w: 3, <<: [*a, *b], x: 3}\n"
    assert read_document(text).data["c"] == {"w": 3, "x": 3, "y": 1, "z": 2}


def test_stray_document_markers_are_harmless():
    assert read_document("%YAML 1.2\n---\na: 1\n---\n").data == {"a": 1}


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("first: 2", "already given on line 1"),
        ("a: .inf", "finite"),
        ("a: .nan", "finite"),
        ("a: 12e345", "quotes"),
        ("a: 007", "quotes"),
        *(
            (f"a: {text}", "text or a number")
            for text in ("0x1F", "0o17", ".5", "5.", "01.5", "-0")
        ),
        ("sha: 1234e56", "quotes"),
        ("note: see #releases for more", "quotes"),
        ("a: &co Ltd", "anchor"),
        ("a: {to: Smith, John}", "comma"),
        ("a: {b:1}", "colon"),
        ('a: "C:\\temp"', "single quotes"),
        ("a: >", "block"),
        ("sql: {query: select 1 -- one\n  where false}", "|-"),
        ("script: 'x = 1 # one\n  x = 2'", "|-"),
        ("a: ${{ 1 // one\n  + 1 }}", "|-"),
        ("a: +4930123456", "quotes"),
        ("skip_if: !x", "quotes"),
        ("skip_if: !!x && y", "quotes"),
        ("skip_if: a ? b : c", "quotes"),
        ("skip_if: 'a' === b", "quotes"),
        ("skip_if: x === 'a #b'", "quotes"),
        ("a: ${{ x + ' # ' }}", "quotes"),
        ("subject: Order #${{ item.id }}", "quotes"),
        ("subject: Order # ${{ item.id }}", "quotes"),
        ("subject: Invoice #42", "quotes"),
        ("channel: #ops", "quotes"),
        ("a: ${{ {x: 1} }}", "quotes"),
        ("a: {b: ${{ c }}}", "quotes"),
        ("a: {{ b }}", "${{"),
        ('a: "C:\\data"', "backslash"),
        ("\ta: 1", "tabs"),
        ("a: b:\u00a01", "no-break"),
        ("\u00a0\u00a0a: 1", "no-break"),
        ("a: x\u2028y", "U+2028"),
        ("a: &a [*a]", "anchor"),
        ("<<: 1", "merges"),
        ("--- {a: 1}", "more than one"),
        ("a: " + "[" * 100_000, "nested"),
        ("a: " + "1" * 100_001, "digits"),
    ],
    ids=lambda value: value[:30],
)
def test_a_yaml_fault_says_where_it_is_and_what_to_do(line, advice):
    [problem] = problems(read_document, f"first: [1]\n{line}\n", "x.yaml", code="invalid_input")
    assert (problem.code, problem.file, problem.line) == ("invalid_input", "x.yaml", 2)
    assert advice in words(problem)


@pytest.mark.parametrize(
    ("member", "advice"),
    [
        ('"a": 2', "already given"),
        ('"b": NaN', "finite"),
        ('"b": 1e999', "finite"),
        ('"b": None', "JSON"),
    ],
)
def test_a_json_fault_has_its_line(member, advice):
    [problem] = problems(read_document, f'{{"a": [{{}}, []],\n{member}}}', "x.json")
    assert problem.line == 2
    assert advice in words(problem)


def test_another_encoding_is_named_as_the_cause():
    [problem] = problems(read_document, "a: 1\nb: é".encode("cp1252"))
    assert (problem.line, problem.hint) == (2, "Save it as UTF-8.")


def test_size_is_limited_with_aliases_expanded():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 30)]
    [bomb] = problems(read_document, "\n".join(["l0: &l0 []", *levels]))
    [large] = problems(read_document, b"#" * (4 * 2**20 + 1))
    assert "aliases" in bomb.message
    assert "4 MiB" in bomb.message
    assert "4 MiB" in large.message


TEXT = st.text(st.characters(exclude_categories=["Cs"]))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=10,
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(VALUES, st.booleans())
def test_json_reads_exactly_as_json(value, escaped):
    data = {"k" * 2000: value, "last": "😀"}
    text = json.dumps(data, ensure_ascii=escaped, indent="\t")
    document = read_document(text.encode())
    assert json.dumps(document.data) == json.dumps(data)
    assert document.line(("last",)) == text.count("\n")


@pytest.mark.parametrize(("text", "advice"), [("\n", "empty"), ("```json\n{}\n```", "```")])
def test_a_json_file_that_does_not_begin_with_json(text, advice):
    [problem] = problems(read_document, text, "x.json")
    assert advice in problem.hint
