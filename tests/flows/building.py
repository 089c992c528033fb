"""Short ways for tests to write flows and read refusals."""

import pytest

from surefoot_server.flows import flow_from_data
from surefoot_server.problems import Refused

GET = {"url": "http://127.0.0.1/"}
POST = {**GET, "method": "POST"}
MAIL = {"server": "smtp://127.0.0.1", "from": "a@example.com", "to": "b@example.com"}


def step(id="a", **keys):
    """A step. Write `with_` for `with`, and `if_` for `if`."""
    return {"id": id, **{key.rstrip("_"): value for key, value in keys.items()}}


def value(id="a", of=1, **keys):
    return step(id, transform=of, **keys)


def reads(source, id="reader", **keys):
    return value(id, f"${{{{ {source} }}}}", **keys)


def loop(*steps, id="each", **keys):
    return step(id, loop={"items": [1], "steps": list(steps), **keys})


def flow(*steps, name="f", **top):
    return flow_from_data({"name": name, "steps": list(steps), **top})


def problems(call, *arguments, **keys):
    with pytest.raises(Refused) as refused:
        call(*arguments, **keys)
    return refused.value.problems


def problem(*steps, **top):
    """The one problem of a flow."""
    [found] = problems(flow, *steps, **top)
    return found


def words(problem):
    return f"{problem.message} {problem.hint}"
