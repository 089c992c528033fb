import pytest

from surefoot_server.flows import load_flow, read_flow, read_flow_file
from tests.flows.building import GET, MAIL, flow, problem, problems, step, words

DATABASE = {"database": "sqlite://"}


def action(**keys):
    return flow(step(**keys)).steps[0].body


@pytest.mark.parametrize(
    ("keys", "idempotent"),
    [
        ({"http": GET}, True),
        ({"http": {**GET, "method": "delete"}}, True),
        ({"http": {**GET, "method": "PATCH"}}, False),
        ({"sql": {**DATABASE, "query": "select 1"}}, True),
        ({"sql": {**DATABASE, "execute": ["delete from a"]}}, False),
        ({"scrape": {**GET, "fields": {"a": "h1"}}}, True),
        ({"email": MAIL}, False),
        ({"script": "def main(): ..."}, None),
    ],
)
def test_what_built_in_actions_declare(keys, idempotent):
    assert action(**keys).defaults.idempotent is idempotent


def test_urls_and_html_are_escaped_and_other_text_is_not():
    text = "a ${{ inputs.a }}"
    request = action(http={"url": text, "body": text, "headers": "${{ inputs.h }}"})
    mail = action(email={**MAIL, "html": text, "text": text}).config.items
    assert [request.config.items[key].escape for key in ("url", "body")] == ["url", None]
    assert [mail[key].escape for key in ("html", "text")] == ["html", None]
    assert request.config.reads == {("inputs", "a"), ("inputs", "h")}
    assert request.required_config == {"url", "body"}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"auth": {"oauth2": {"token_url": "http://h", "client_id": "a"}}}, "client_secret"),
        ({"auth": {"oauth": {}}}, "oauth2"),
        ({"multipart": {"file": [{"filename": "a"}]}}, "base64"),
        ({"multipart": {"a": 1}, "json": 1}, "multipart"),
        ({"read_as": "xml"}, "json, text or bytes"),
    ],
)
def test_mistakes_in_a_request(keys, cause):
    assert cause in str(problems(flow, step(http=GET | keys)))


def test_only_raw_html_is_left_unescaped():
    def html(written):
        return action(email={**MAIL, "html": written}).config.items["html"]

    assert html("${{ inputs.a }}").escape == "html"
    assert html({"raw": "${{ inputs.a }}"}).path == ("inputs", "a")
    assert html({"raw": "<p>${{ inputs.a }}"}).escape is None
    for wrong in ({}, {"raw": 1}, {"raw": "a", "more": "b"}):
        assert "`{raw: TEXT}`" in problem(step(email={**MAIL, "html": wrong})).message


def test_sql_requires_the_with_values_that_it_binds():
    query = "select :a, ':b', x::c -- :d"
    sql = action(sql={**DATABASE, "query": query}, with_=dict.fromkeys("abcde", 1))
    assert sql.required_inputs == {"a"}


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"http": "http://127.0.0.1/"}, "`url`"),
        ({"http": {**GET, "json": {}, "form": {}}}, "together"),
        ({"http": {**GET, "body": {"a": "b"}}}, "`json`"),
        ({"http": {**GET, "accept_status": ["404"]}}, "status"),
        ({"sql": DATABASE}, "`query` or `execute`"),
        ({"sql": {**DATABASE, "execute": ["select 1", "select ${{ 1 }}"]}}, ":name"),
        ({"sql": {**DATABASE, "query": "select 1", "each": []}}, "`execute`"),
        ({"email": {**MAIL, "to": []}}, "recipient"),
        ({"email": {**MAIL, "subject": 1.1}}, "quotes"),
        ({"email": {**MAIL, "attachments": [{"filename": "a"}]}}, "`text` or `base64`"),
        ({"scrape": GET}, "`fields` or `prompt`"),
        ({"scrape": {**GET, "prompt": "a"}}, "`schema` and `model`"),
        ({"scrape": {**GET, "fields": {"a": "b"}, "max_chars": 1}}, "does not go"),
        ({"plugin": {"kind": "email"}}, "built in"),
        ({"script": "def main():\n  return (\n"}, "line 2"),
        ({"script": "def main(): ...\nreturn 1"}, "line 2"),
        ({"script": "def main(): return ${{ x }}"}, "`with`"),
        ({"script": "def main(): \0"}, "not valid Python"),
        ({"script": "def mian(): main()"}, "no `main`"),
        ({"script": "job.py"}, "file: PATH"),
    ],
)
def test_faults_in_a_config(keys, advice):
    found = problem(step(**keys))
    assert (found.code, found.step) == ("invalid_flow", "a")
    assert advice in words(found)


@pytest.mark.parametrize(
    ("code", "required"),
    [
        ("async def main(a, b=1, *rest, c, d=2, **more): return '${{ 1 + }}'", {"a", "c"}),
        ("@wrap\ndef main(a): ...", set()),
        ("def main(a): ...\nmain = wrap(main)", set()),
        ("from job import main", set()),
        ("from job import *", set()),
    ],
)
def test_a_script_requires_the_parameters_without_defaults(code, required):
    script = action(script=code)
    assert (script.config.value, script.required_inputs) == ({"code": code}, required)


FROM_FILE = "name: f\nsteps:\n- {id: a, script: &job {file: job.py}}\n- {id: b, script: *job}"


def test_a_script_file_becomes_part_of_the_flow(tmp_path):
    def read(code):
        (tmp_path / "job.py").write_bytes(code)
        return read_flow_file(tmp_path / "f.yaml")

    (tmp_path / "f.yaml").write_text(FROM_FILE)
    first = read(b"\xef\xbb\xbfdef main():\r\n  return 1\r\n")
    second = read(b"def main(): return 2")
    assert first.steps[0].fingerprint != second.steps[0].fingerprint
    for restored in load_flow(first.document).steps:
        assert restored.body.config.value == {"code": "def main():\n  return 1\n", "file": "job.py"}
    assert "4 MiB" in problems(read, b"def main(): ..." + b"\r\n" * 3 * 2**20)[0].message
    assert "UTF-8" in problems(read, "def main(): ...".encode("utf-16"))[0].hint


def test_a_missing_script_file_is_named_for_the_client_to_send():
    found = problems(read_flow, FROM_FILE)
    assert [(it.step, it.missing_file) for it in found] == [("a", "job.py"), ("b", "job.py")]
