"""`sensitive`: making parts of a step's output secrets of its run, before they are stored."""

from collections.abc import Callable, Iterator, Sequence

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.ports import RunState

# Masking takes time for each secret in all that a run stores.
MOST_SECRETS = 1000
TOO_MANY = f"a run can hold {MOST_SECRETS:,} sensitive values; name the few that are secret"
# A secret is masked inside any text, so a count or an HTTP status would hide too much.
_FEWEST_DIGITS = 4


def conceal(
    state: RunState, paths: Sequence[str], output: Json, warn: Callable[[str], None]
) -> bool:
    """The empty path is the whole output. If there are too many, it must not be stored."""
    unmatched = [path for path in paths if path and not list(_at(output, path.split(".")))]
    if unmatched and output is not None:
        warn(f"The output has no {', '.join(unmatched)}, so all of it is treated as sensitive.")
        paths = [*paths, ""]
    found = {
        text
        for path in paths
        for part in _at(output, path.split(".") if path else [])
        for text in _texts(part, is_named=bool(path))
    }
    if state.secrets.masker.count_with(found) > MOST_SECRETS:
        return False
    state.secrets.also_mask(found)
    return True


def _at(value: Json, path: list[str]) -> Iterator[Json]:
    if not path or value == []:  # A list with no items does not show the path to be wrong.
        yield value
    elif isinstance(value, dict) and path[0] in value:
        yield from _at(value[path[0]], path[1:])
    elif isinstance(value, list):
        for item in value:
            yield from _at(item, path)


def _texts(value: Json, is_named: bool) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner, is_named=False)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        text = data.dump(value)
        if is_named or sum(map(str.isdigit, text)) >= _FEWEST_DIGITS:
            yield text
