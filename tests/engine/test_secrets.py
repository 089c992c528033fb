import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest

from surefoot_server.engine.ports import LogLine, Outcome
from surefoot_server.secrets import Masker, MissingSecret, Secrets
from surefoot_server.testing.mocks import Answer
from tests.engine.rig import fails, gives, virtual
from tests.flows.building import POST, flow, loop, step, value

CORE = "Zq7xK9mW"
SECRET = f'{CORE} "é/+&<\\{CORE}'
READ = "${{ secrets.KEY }}"


def b64(text, encode=base64.b64encode):
    return encode(text.encode()).decode()


@pytest.mark.parametrize(
    "encoded",
    [
        SECRET,
        quote(SECRET),
        quote(SECRET, safe=""),
        quote_plus(SECRET),
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET, ensure_ascii=False)[1:-1],
        html.escape(SECRET),
        repr(SECRET)[1:-1],
        ascii(SECRET)[1:-1],
        repr(SECRET.encode())[2:-1],
        b64(SECRET),
        b64(SECRET, base64.urlsafe_b64encode),
    ],
)
def test_each_encoding_is_masked_in_text_data_and_json(encoded):
    masker = Masker([SECRET])
    assert masker.text(f"({encoded})") == "(***)"
    assert masker.value({encoded: [encoded, 1]}) == {"***": ["***", 1]}
    assert masker.json(json.dumps([encoded], ensure_ascii=False)) == '["***"]'


@pytest.mark.parametrize("user", ["a:", "ab:", "abc:"])
def test_a_secret_is_masked_at_any_offset_within_base64(user):
    masked = Secrets({"KEY": SECRET}).mask_text(b64(user + SECRET))
    assert len(masked.replace("***", "")) <= len(b64(user)) + 4


def test_the_password_of_a_url_and_the_lines_of_a_key_are_masked_on_their_own():
    key = "-----BEGIN-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n-----END-----"
    secrets = Secrets({"DB": "postgres://app:p%40ssword@db/app", "PEM": key, "PIN": "90210"})
    assert secrets.masker.value(["wrong p@ssword", key.splitlines()[1], 90210]) == [
        "wrong ***",
        "***",
        "***",
    ]


def test_a_file_is_read_when_asked_for_and_stays_masked_once_it_is_gone(tmp_path):
    secrets = Secrets.from_environment({"SUREFOOT_SECRET_BOTH": "set", "HOME": "/"}, tmp_path)
    for name in ("KEY", "BOTH"):
        (tmp_path / name).write_text(f"{CORE}\n")
    assert dict(secrets) == {"KEY": CORE, "BOTH": "set"}
    (tmp_path / "KEY").unlink()
    for name in ("../KEY", "KEY"):
        with pytest.raises(MissingSecret):
            secrets[name]
    assert secrets.mask_text(CORE) == "***"


@virtual
async def test_no_input_log_or_error_stores_a_secret(rig):
    rig.secrets["KEY"] = SECRET
    await rig.restart()
    told = {"message": f"refused {SECRET}", "details": {SECRET: quote(SECRET)}}
    abandoned = Answer(Outcome("abandoned", code="timeout", may_report=True, **told))
    rig.answers.update(send=[fails(**told), fails(**told)], late=[abandoned], cached=[gives()])
    rig.executors.log = [LogLine(1, 0, "info", f"printed {SECRET}")]
    rig.executors.late["late"].put_nowait(Outcome("failure", code="no", effect="none", **told))
    request = POST | {"url": f"http://127.0.0.1/{READ}", "json": {"key": READ}}
    goes_on = {"continue_on_error": True}
    steps = [
        step("send", http=request, with_={"key": READ}, retry={"extra_attempts": 1}, **goes_on),
        step("cached", http=request, cache="1h"),
        step("late", http=request, **goes_on),
        loop(value(), items=[READ]),
        step("call", flow="child", with_={"key": READ}, **goes_on),
        value("throws", "${{ (() => { throw new Error(secrets.KEY) })() }}", **goes_on),
        value("tests", skip_if="secrets.KEY", **goes_on),
        value("waits", wait_after={"until": READ}, **goes_on),
        step("ok", approval={"message": READ, "timeout": 9}),
    ]
    refuses = step("no", fail={"code": "${{ inputs.key }}", "message": "${{ inputs.key }}"})
    handler = [step("worse", fail={"code": "worse", "message": READ})]
    run = await rig.start(flow(*steps, on_error=handler), flow(refuses, name="child"))
    await rig.rest(35)
    waiting = "\n".join(rig.sql.iterdump())
    await rig.rest()

    assert (rig.run(run).error.code, rig.steps(run)["worse"].status) == (
        "approval_timeout",
        "failed",
    )
    assert json.loads(rig.executors.sent["send"][0].assignment.inputs_json) == {"key": SECRET}
    assert CORE not in waiting + "\n".join(rig.sql.iterdump())
