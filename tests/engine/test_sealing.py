"""A secret changes nothing in a run that did not read it, and is not stored in clear."""

import pytest

from surefoot_server import data
from surefoot_server.problems import Refused
from tests.engine.rig import fails, gives, virtual
from tests.flows.building import GET, POST, flow, loop, reads, step, value

SECRET = "Zq7xK9mW-the-key"
READ = "${{ secrets.KEY }}"
ASKS = step("ask", approval={"message": "m"})


async def with_secrets(rig, **secrets):
    rig.secrets.update(secrets)
    await rig.restart()


async def shown(rig, run):
    stored = await rig.store.history.run(run)
    return data.load(stored.output_json), stored.masked


@virtual
async def test_a_run_that_reads_no_secret_is_not_masked(rig):
    await with_secrets(rig, PIN="4821", DB="postgresql://u:postgres@h/d")
    echo = {"order": 4821, "ref": "INV-48210", "postgres": 1}
    run = await rig.start(flow(reads("inputs")), inputs=echo)
    await rig.rest()
    assert await shown(rig, run) == (echo, False)


@virtual
async def test_a_masked_answer_says_so_and_loses_no_key(rig):
    await with_secrets(rig, A="first-secret", B="second-secret")
    run = await rig.start(flow(reads("({[secrets.A]: 1, [secrets.B]: 2})")))
    await rig.rest()
    assert await shown(rig, run) == ({"***": 1, "*** (2)": 2}, True)


@virtual
async def test_conditions_and_error_paths_see_true_values_after_a_restart(rig):
    await with_secrets(rig, KEY=SECRET)
    rig.answers["a"] = [fails(message=f'no "{SECRET}"', details={"key": SECRET})]
    path = [ASKS, reads("[error.message.includes(secrets.KEY), error.details.key === secrets.KEY]")]
    run = await rig.start(flow(step(http=POST, with_={"key": READ}, on_error=path)))
    await rig.rest()
    await rig.restart()
    await rig.commands.approve(run, "ask")
    await rig.rest()
    assert rig.run(run).output == [True, True]


@virtual
async def test_no_stored_value_holds_a_secret_in_clear(rig):
    await with_secrets(rig, KEY=SECRET)
    rig.answers.update(echo=[gives(SECRET)], large=[gives(SECRET + "x" * 2**19)])
    steps = [
        step("echo", http=GET, cache="1h", set={"K": READ}),
        step("large", http=GET),
        loop(reads("item", id="copy"), items=[READ]),
        step("call", flow="child", with_={"key": READ}),
        ASKS,
        reads("[vars.K, nodes.large.output.slice(0, 16), nodes.each.output[0], nodes.call.output]"),
    ]
    child = flow(reads("inputs.key"), name="child")
    run = await rig.start(flow(*steps), child, inputs={"k": SECRET}, vars={"v": SECRET})
    await rig.rest()
    await rig.restart()
    await rig.commands.approve(run, "ask", comment=SECRET)
    await rig.rest()
    replay = await rig.commands.replay(run)
    await rig.rest()
    assert rig.run(run).output == [SECRET] * 4
    assert rig.steps(replay)["echo"].status == "cached"
    assert SECRET not in "\n".join(rig.sql.iterdump())


@virtual
async def test_a_secret_that_is_read_by_a_computed_name_is_masked_too(rig):
    await with_secrets(rig, KEY=SECRET)
    run = await rig.start(flow(reads("secrets[inputs.name]")), inputs={"name": "KEY"})
    await rig.rest()
    assert await shown(rig, run) == ("***", True)


@virtual
async def test_without_the_key_a_run_waits_or_can_be_cancelled(rig):
    await with_secrets(rig, KEY=SECRET)
    keeps = flow(value(of=READ, wait_after="1h"), reads("nodes.a.output.length"))
    patient, cancelled = await rig.start(keeps), await rig.start(keeps)
    await rig.rest(1)
    rig.key = "another"
    await rig.restart()
    await rig.rest()
    assert (rig.run(patient).hold, rig.run(patient).needs_person) == ("missing_key", True)
    await rig.commands.cancel(cancelled)
    await rig.rest()
    assert rig.run(cancelled).status == "cancelled"
    with pytest.raises(Refused, match="another key"):
        await rig.commands.approve(patient, "a")

    rig.key = "k"
    await rig.restart()
    await rig.rest()
    assert rig.run(patient).output == len(SECRET)


@pytest.mark.parametrize(
    ("secret", "part"),
    [
        ("https://hooks.example.com/services/T0AB12CD3/xoK39dkw02LmZq81", "xoK39dkw02LmZq81"),
        ("https://example.com/v1?api_key=abcdefgh&page=2", "abcdefgh"),
        ('{"type": "account", "private_key": "MIIEvQIBADANBg"}', "MIIEvQIBADANBg"),
    ],
)
@virtual
async def test_the_telling_part_of_a_secret_is_masked_and_no_other(rig, secret, part):
    await with_secrets(rig, KEY=secret)
    harmless = ["example.com", "services", "account", "page"]
    run = await rig.start(flow(value(of=READ), value("b", [part, *harmless])))
    await rig.rest()
    assert await shown(rig, run) == (["***", *harmless], True)
