import pytest

from surefoot_server.expressions import Sandbox, parse_value


@pytest.fixture(scope="session")
def sandbox():
    sandbox = Sandbox(blocking=True)
    yield sandbox
    sandbox.close()


@pytest.fixture(scope="session")
def evaluate(sandbox):
    """Works out a value with no event loop, which also shows that the sandbox never yields."""

    def evaluate(data, names=None, *, escape=None, now=0.0, seed="seed"):
        value = parse_value(data, escape)
        with pytest.raises(StopIteration) as done:
            sandbox.evaluate(value, {} if names is None else names, now=now, seed=seed).send(None)
        return done.value.value

    return evaluate


@pytest.fixture(scope="session")
def js(evaluate):
    return lambda source, **names: evaluate("${{ " + source + " }}", names)
