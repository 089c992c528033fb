"""Users' data to JSON text and back, exactly."""

from collections.abc import Callable, Collection
from typing import TypeAlias

from surefoot import exact_json
from surefoot.errors import InvalidRequest
from surefoot.records import Json, Problem

# Given a large list's id and length, makes the object that reads it.
OpenLarge: TypeAlias = Callable[[str, int], object]


def dump(value: Json, what: str) -> str:
    """Writes JSON that a proto string can carry. `what` names the value in a refusal."""
    try:
        return exact_json.dumps(value)
    except (TypeError, ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        message = f"{what} cannot be sent as JSON: {cause}"
        raise InvalidRequest(Problem(code="invalid_input", message=message)) from None


def load(text: str, large_ids: Collection[str], open_large: OpenLarge) -> Json:
    """Reads JSON from the server. Only `large_ids` are references: a look-alike is users' data."""
    if not large_ids:
        return exact_json.loads(text)

    def resolve(members: dict[str, Json]) -> Json:
        reference = members.get("$large")
        if isinstance(reference, str) and reference in large_ids:
            return open_large(reference, members["length"])
        return members

    return exact_json.loads(text, resolve)
