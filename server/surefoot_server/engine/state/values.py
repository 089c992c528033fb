"""Values that are too large to keep in memory while their run is busy with other things."""

from surefoot_server.data import LargeList, Reference

# A value with more JSON than this is stored once, apart from the records that refer to it.
INLINE_BYTES = 256 * 1024


class StoredValue(Reference):
    """A whole output, variable or set of inputs, whose JSON has this `length`. Users never see one.

    Unlike a LargeList it is never part of another value, and is loaded whole when it is read.
    """

    __slots__ = ()


def paged_list(name: str, length: int) -> LargeList:
    """The list that the pages saved under this name make up."""
    return LargeList(f"rows-{name}-{length}", length)


def loop_output(loop_id: str, length: int) -> LargeList:
    """The list of the outputs of a loop's first iterations."""
    return LargeList(f"loop-{loop_id}-{length}", length)
