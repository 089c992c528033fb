"""A number that is passed on keeps its digits, and one that is computed has its own."""

import pytest

from surefoot_server import data
from surefoot_server.expressions import ExpressionError

ETH = "1.234567890123456789"
ROWS = f'[{{"id":1,"total":10.50,"eth":{ETH}}},{{"id":2,"total":9.25,"eth":2.00}}]'


@pytest.mark.parametrize("text", ["10.50", "2.0", "1e3", "0.00001", "1e-05", ETH, "9" * 30])
def test_a_number_is_written_as_it_came(evaluate, text):
    names = {"x": data.parse(text), "o": data.parse(f'{{"x":{text}}}')}
    assert evaluate("${{ x }} ${{ o }} ${{ JSON.stringify(o) }}", names) == (
        f'{text} {{"x":{text}}} {{"x":{text}}}'
    )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("rows.reduce((sum, row) => sum + row.total, 0)", "19.75"),
        ("[rows[0].total > rows[1].total, typeof rows[0].eth]", '[true,"number"]'),
        ("rows.filter(row => row.total === 10.5 || row.id > 1)", ROWS),
        ("rows.map(row => row.total)", "[10.50,9.25]"),
        ("Object.fromEntries(rows.slice(0, 1).map(row => [row.id, row.eth]))", f'{{"1":{ETH}}}'),
        ("rows.filter(row => row.eth).length", "2"),
        ("{...rows[1], eth: Math.round(rows[1].eth)}", '{"id":2,"total":9.25,"eth":2}'),
        ("JSON.parse(JSON.stringify(rows))", ROWS),
    ],
)
def test_passing_on_and_computing(js, source, expected):
    assert data.dump(js(source, rows=data.parse(ROWS))) == expected


def test_numbers_that_javascript_cannot_tell_apart_are_not_swapped(js):
    rows = data.parse(f'[{{"n":{ETH}1}},{{"n":{ETH}2}}]')
    assert data.dump(js("rows.toReversed()", rows=rows)) == data.dump(rows[::-1])
    with pytest.raises(ExpressionError, match="cannot tell"):
        js("rows.map(row => row.n)", rows=rows)
