"""What `engine.ports.store` promises of undos, of every store."""

from tests.store.conftest import SECRET
from tests.store.test_contract import accepted, new_step


async def test_armed_undos_come_latest_first_by_part_with_their_true_values(open_store):
    store = await open_store()
    root = await accepted(store, secret_names=["KEY"])
    async with store.open(root) as state:
        steps = {path: new_step(root, path) for path in "abcde"}
        for path, part in zip(steps, ["1/", "1/2/", "12/", "1/3/", "1/"], strict=True):
            state.prepare_undo(steps[path], part, [path, SECRET])
        for path in "bacd":
            state.arm_undo(steps[path], SECRET)
            state.save_step(steps[path])
        state.disarm_undos("1/3/", 0)
        await state.commit()

    store, found = await open_store(), []
    async with store.open(root) as state:
        while armed := await state.next_undo("1/", 0, None):
            found.append((armed.seen, armed.result))
            state.disarm_undo(steps[armed.path])
            await state.commit()
    assert found == [(["a", SECRET], SECRET), (["b", SECRET], SECRET)]
    assert SECRET not in str(await store.database.fetch("SELECT * FROM undos"))
