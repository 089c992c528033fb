import pytest

from surefoot import exact_json
from tests.executors.kit.caller import output

IMPORTS = "from decimal import Decimal\nfrom typing import *\n"
LONG = "0.123456789012345678901234567890"


async def written(caller, code, inputs):
    request = caller.request({"code": code})
    request.inputs_json = inputs
    return (await caller.execute(request)).success.output_json


@pytest.mark.parametrize("future", ["", "from __future__ import annotations\n"])
async def test_a_number_is_a_decimal_where_it_is_so_annotated(caller, future):
    code = f"""{future}{IMPORTS}
class Line(TypedDict): price: Decimal
def main(a: Decimal, b: list[Decimal], c: Optional[Decimal], d: dict[str, Line], e: float):
    return [repr(it) for it in (a, *b, c, d["x"]["price"], e)]
"""
    inputs = f'{{"a":10.50,"b":[{LONG},3,"1.0"],"c":null,"d":{{"x":{{"price":0.1}}}},"e":1.50}}'
    decimals = [f"Decimal('{it}')" for it in ("10.50", LONG, "3", "1.0")]
    found = exact_json.loads(await written(caller, code, inputs))
    assert found == [*decimals, "None", "Decimal('0.1')", "1.5"]


async def test_a_number_that_is_passed_on_keeps_its_digits(caller):
    code = "def main(a, b): return [a, b, a + 9.25]"
    assert await written(caller, code, f'{{"a":10.50,"b":{LONG}}}') == f"[10.50,{LONG},19.75]"


@pytest.mark.parametrize("value", ["ten", True, [1], {"a": 1}, "NaN"])
async def test_what_cannot_be_a_decimal_is_refused(run, value):
    failure = (await run(f"{IMPORTS}def main(a: Decimal): pass", a=value)).failure
    assert failure.code == "invalid_input"


async def test_what_pandas_gives_is_converted(run):
    code = """
import numpy as np, pandas as pd
def main():
    table = pd.DataFrame({"a": [1, 2], "b": [0.5, None]})
    return [pd.Series([1, 2]).sum(), pd.Series([True]).any(), list(pd.to_datetime([None])),
            pd.Series([200, 200]).value_counts().to_dict(), table, np.float32(0.1), np.arange(2)]
"""
    table = [{"a": 1, "b": 0.5}, {"a": 2, "b": None}]
    assert output(await run(code)) == [3, True, [None], {"200": 2}, table, 0.1, [0, 1]]


async def test_keys_that_would_collide_are_refused(run):
    response = await run("def main(): return {1: 'a', '1': 'b'}")
    assert response.success.unusable_output.code == "invalid_output"


async def test_a_log_line_has_its_own_level(run):
    code = """
import logging, warnings
logging.basicConfig(level="DEBUG", format="%(message)s")
def main():
    logging.debug("a"), print("b"), logging.critical("c\\nd"), warnings.warn("e")
"""
    for _ in range(2):
        lines = [(line.text, line.level) for line in (await run(code)).log]
        assert lines[:4] == [("a", "debug"), ("b", "info"), ("c", "error"), ("d", "error")]
        assert lines[4][1] == "warning"


async def test_a_file_written_beside_the_script_is_no_success(run):
    response = await run("def main(): open(__file__ + '.csv', 'w').close()")
    assert "not kept" in response.success.unusable_output.message
