import pytest

from surefoot.v1 import executor_pb2 as pb
from surefoot_executors.kit.log import MAX_BYTES, Log


@pytest.mark.parametrize(
    "middle", [["x" * 100] * 20_000, [""] * 50_000, ["😀" * 2**20], ["\ud800" * 2**20]]
)
async def test_a_long_log_keeps_its_start_and_end(middle):
    log = Log()
    for text in ("first", *middle, "last"):
        log.add(text, "info")
    lines = log.close()
    assert (lines[0].text, lines[-1].text) == ("first", "last")
    assert sum("lines cut here" in line.text for line in lines) == 1
    assert MAX_BYTES // 2 < pb.ExecuteResponse(log=lines).ByteSize() <= MAX_BYTES
    numbers = [line.number for line in lines]
    assert numbers == sorted(set(numbers))
    followed = [line async for part in log.follow() for line in part]
    assert followed and followed == lines[: len(followed)]


def test_a_log_within_the_limit_is_whole():
    log = Log()
    for number in range(900):
        log.add(f"{number:1000}", "info")
    assert [int(line.text) for line in log.close()] == list(range(900))
