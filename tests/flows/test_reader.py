import copy
import random

import jsonschema
import pytest

from surefoot_server.expressions import Constant
from surefoot_server.flows import (
    check_links,
    flow_from_data,
    flow_schema,
    model,
    outline,
    read_document,
    read_flow,
    read_flow_file,
    read_with_subflows,
)
from surefoot_server.problems import Refused
from tests.flows.building import flow, problem, problems, reads, step, value, words

EVERYTHING = """\
name: everything
description: Uses every kind of step.
inputs: {days: {type: integer, default: 30}, note: }
vars: {seen: 0}
timeout: 1h
log_level: debug
circuit_breaker: {failures: 3, cooldown: 5m}
triggers:
  - {schedule: 0 9 * * MON, timezone: Europe/Berlin, inputs: {note: weekly}}
  - {webhook: paid, secret: "${{ secrets.HOOK }}", dedupe: body.id}
steps:
  - id: rows
    sql: {database: "sqlite://", query: "select :days"}
    with: {days: "${{ inputs.days }}"}
    cache: 5m
    set: {seen: "${{ result.row_count }}"}
    stop_if: {when: result.row_count === 0, as: skipped}
    wait_after: {until: 2030-01-01}
  - id: each
    loop:
      items: ${{ nodes.rows.output }}
      mode: parallel
      at_once: 50
      stop_when: index > 3
      steps:
        - id: mail
          email:
            server: smtp://127.0.0.1
            from: a@example.com
            to: ["${{ item.email }}"]
            attachments: [{filename: a.txt, text: a}]
          continue_on_error: true
  - id: both
    parallel:
      left:
        - id: pay
          http: {url: "http://127.0.0.1/", method: post, json: {}, accept_status: 409}
          retry: {extra_attempts: 3, delay: 2s, backoff: constant, only_if: error.attempt < 3}
          recovery: {ask: {id: look, http: {url: "http://127.0.0.1/"}}, took_effect: result.body}
      right:
        - {id: page, scrape: {url: "http://127.0.0.1/", fields: {title: h1}}, on_error: stop}
        - {id: own, plugin: {kind: queue, config: {topic: a}}, timeout: "${{ inputs.days }}"}
  - id: group
    total_timeout: 1m
    scope:
      - {id: child, flow: other, wait_after: 2s}
      - {id: code, script: "def main(): ...", skip_if: false, risk: low}
    on_error: {steps: [{id: sorry, transform: "${{ error.code }}"}], then: continue}
  - id: choice
    if:
      when: vars.seen > 1
      then: [{id: ok, approval: {message: Go on, timeout: 2d}}]
      else: [{id: no, fail: {code: too_few}}]
output: ${{ nodes.ok.output }}
on_error: {steps: [{id: note, transform: 1}], retry_if: error.stepId === 'rows'}
"""


def test_a_flow_means_what_it_says():
    read = read_flow(EVERYTHING, "everything.yaml")
    steps = {step.id: step for step in read.all_steps()}
    assert (read.timeout, read.log_level, read.vars) == (3600, "debug", {"seen": 0})
    assert read.inputs == {
        "days": model.Input("integer", False, 30),
        "note": model.Input(None, True),
    }
    assert read.circuit_breaker == model.CircuitBreaker(3, 300)
    weekly = model.Schedule("0 9 * * MON", "Europe/Berlin", Constant({"note": "weekly"}), "latest")
    assert read.schedules == (weekly,)
    assert [(it.name, it.secret, it.dedupe.source) for it in read.webhooks] == [
        ("paid", "HOOK", "body.id")
    ]
    assert (steps["rows"].line, steps["rows"].cache) == (12, 300)
    assert steps["rows"].stop_if.outcome == "skipped"
    assert steps["each"].body.at_once == 20
    assert (steps["pay"].retry.delay, steps["pay"].retry.backoff) == (2, "constant")
    assert (steps["pay"].declarations.recovery, steps["pay"].ask.step.id) == ("ask", "look")
    assert steps["group"].on_error.rejoins
    assert steps["ok"].body.timeout == 172_800
    assert read.handler.retry_if.source == "error.stepId === 'rows'"


def test_the_schema_accepts_a_valid_flow_and_refuses_a_misshapen_one():
    schema = flow_schema()
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    validator.validate(read_flow(EVERYTHING).document)
    for bad in (step(), value(retyr=1), value(retry={"extra_attempts": 11}), step(http={})):
        assert not validator.is_valid({"name": "f", "steps": [bad]})


def test_all_problems_come_at_once_in_the_order_of_the_file():
    text = """\
name: no/slashes
steps:
  - id: a
    http:
      ulr: x
      headers:
        one: ${{ 1 + }}
        two: ${{ nodes.b.output }}
    retry:
      delay: 2h
      only_if: eror.code
  - id: b
    transform: 1
    timeuot: 5
"""
    found = problems(read_flow, text, "f.yaml")
    assert [(it.line, it.step, it.code) for it in found] == [
        (1, None, "invalid_flow"),
        (4, "a", "invalid_flow"),
        (5, "a", "invalid_flow"),
        (7, "a", "expression_error"),
        (8, "a", "unknown_reference"),
        (10, "a", "invalid_run_setting"),
        (11, "a", "unknown_reference"),
        (14, "b", "invalid_flow"),
    ]
    assert all(it.file == "f.yaml" and it.hint for it in found)
    assert [it.hint for it in found if it.hint.startswith("Did")] == [
        f"Did you mean `{meant}`?" for meant in ("url", "error", "timeout")
    ]


@pytest.mark.parametrize(
    ("top", "advice"),
    [
        ({"timeout": 0}, "more than 0"),
        ({"log_level": "warn"}, "Did you mean `warning`?"),
        ({"inputs": {"n": {"type": "int"}}}, "`integer`"),
        ({"inputs": {"n": {"type": "string", "default": 1.1}}}, "quotes"),
        ({"circuit_breaker": {"failures": 2}}, "cooldown"),
        ({"triggers": [{"schedule": "every day"}]}, "cron"),
        ({"triggers": [{"schedule": "0 0 30 2 *"}]}, "day"),
        ({"triggers": [{"schedule": "0 0 * * *", "timezone": "Europe/Berln"}]}, "Europe/Berlin"),
        ({"triggers": [{"schedule": "0 0 * * *"}], "inputs": {"n": {}}}, "`n` is required"),
        ({"triggers": [{"webhook": "a"}]}, "secret"),
        ({"triggers": [{"webhook": "a", "secret": "A"}] * 2}, "two webhooks"),
    ],
)
def test_faults_at_the_top_level(top, advice):
    found = problem(value(), **top)
    assert found.code == "invalid_flow"
    assert advice in words(found)


@pytest.mark.parametrize("secret", ["hunter-2", "${{ 'hunter' }}", "${{ hunter", 1234])
def test_a_webhook_secret_is_never_a_value_and_is_not_repeated(secret):
    found = problem(value(), triggers=[{"webhook": "a", "secret": secret}])
    assert "secrets.NAME" in found.hint
    assert "hunter" not in words(found)


def nested(data, levels, wrap):
    for level in range(levels):
        data = wrap(data, level)
    return data


def test_the_limits_on_steps_and_depth():
    def deep(levels, inner):
        return nested(inner, levels - 1, lambda it, n: step(f"s{n}", parallel={"x": [it]}))

    def lists(levels):
        return nested("${{ run.id }}", levels, lambda it, _: [it])

    many = [value(f"s{n}") for n in range(5000)]
    assert len(flow(*many).steps) == 5000
    assert "5,000 steps" in problem(*many, value()).message
    assert outline(flow(deep(64, value(of=lists(200)))).steps)
    assert "64 levels" in problem(deep(65, value())).message
    assert "200 levels" in problem(value(of=lists(201))).message
    assert "200 levels" in problem(value(of=lists(5000))).message


def test_subflows_are_found_beside_the_file(tmp_path):
    def write(file, name, *calls):
        steps = ", ".join(f"{{id: call_{call}, flow: {call}}}" for call in calls)
        (tmp_path / file).write_text(f"name: {name}\nsteps: [{steps}]")

    write("main.yaml", "a", "b", "elsewhere")
    write("b.yml", "b", "a", "c")
    write("c.yaml", "c", "b")
    assert [it.name for it in read_with_subflows(tmp_path / "main.yaml")] == ["a", "b", "c"]
    write("c.yaml", "other", "b")
    [found] = problems(read_with_subflows, tmp_path / "main.yaml")
    assert found.file == str(tmp_path / "c.yaml")


@pytest.mark.parametrize("content", [None, "", "just text", "[1]"])
def test_a_file_that_holds_no_flow(tmp_path, content):
    if content is not None:
        (tmp_path / "f.yaml").write_text(content)
    [found] = problems(read_flow_file, tmp_path / "f.yaml")
    assert (found.code, found.file) == ("invalid_flow", str(tmp_path / "f.yaml"))


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], list | dict):
            yield from places(data[key])


ODD = [None, True, -1, 1.5, 10**400, "", "x", "\ud800", "${{", [], [[]], {}, {"x": {}}, reads("x")]


def damage(original, chance):
    data = copy.deepcopy(original)
    for parent, key in chance.sample(list(places(data)), 2):
        if isinstance(parent, dict) and chance.random() < 0.2:
            del parent[key]
        else:
            parent[key] = chance.choice(ODD)
    return data


def test_a_damaged_flow_is_refused_with_advice_or_is_still_sound():
    original, chance = read_document(EVERYTHING).data, random.Random(1)
    validator = jsonschema.Draft202012Validator(flow_schema())
    for _ in range(400):
        data = damage(original, chance)
        try:
            read = flow_from_data(data)
        except Refused as refused:
            assert all(it.hint and words(it).encode() for it in refused.problems)
        else:
            validator.validate(data)
            assert outline(read.steps)
            assert check_links(read, {}, {}) == []
