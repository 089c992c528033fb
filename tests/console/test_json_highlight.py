import json

from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot_console.json_highlight import MOST_CHARACTERS, MOST_LINES, highlight

TEXT = st.text('a "\\:,{}[]\né', max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=12,
)


def shown(text):
    return "".join(piece for _, piece in highlight(text).pieces)


@settings(derandomize=True, database=None, deadline=None)
@given(VALUES)
def test_the_layout_is_the_usual_one(value):
    for separators in ((",", ":"), (", ", ": ")):
        assert shown(json.dumps(value, separators=separators)) == json.dumps(value, indent=2)


def test_long_values_are_cut():
    for value in ("\\" * MOST_CHARACTERS, list(range(MOST_LINES + 1))):
        text = json.dumps(value)
        assert highlight(text).is_cut
        assert json.dumps(value, indent=2).startswith(shown(text))
        assert MOST_LINES < len(shown(text)) <= MOST_CHARACTERS
