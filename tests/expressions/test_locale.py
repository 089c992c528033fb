"""Locale methods and dates give what Node gives, or an error."""

import json
import os
import random
import subprocess

import pytest

from surefoot_server.expressions import ExpressionError
from tests.services.programs import program

_random = random.Random(1)
LETTERS = "aAbBeEéÉèêoOöøsSßzZæłñçğıİ 0129_-.,'’/@€αΩάеёЕйиЯ"
WORDS = ["".join(_random.choices(LETTERS, k=_random.randint(0, 4))) for _ in range(1500)]
NUMBERS = [0, 1234.5, -0.0004, 0.0005, 1.0005, 999.9995, 1e21, 1e-7, -1234567.891, 2**53]
DATES = [
    "2030-01-31",
    "2030-02-31",
    "2030-13-01",
    "2030-01-31 09:05",
    "2030-01-31 09:05:07.123456+02",
    "2030-01-31T09:05:07+0200",
    "2030-01-31T24:00:00Z",
    "0050-01-01",
    "2030/1/31",
    "1/31/2030, 12:05:07 AM",
    "31/1/2030",
    "Thu, 31 Jan 2030 09:05:07 GMT",
    "31 Jan 2030 09:05 EST",
    "January 31, 2030",
    "Thu Jan 31 2030 09:05:07 GMT+0100 (Central European Time)",
    "soon",
]
SOURCES = [
    "words.toSorted((a, b) => a.localeCompare(b))",
    "words.toSorted((a, b) => a.localeCompare(b, 'en', {numeric: true}))",
    "words.toSorted((a, b) => a.localeCompare(b, undefined, {sensitivity: 'base'}))",
    "words.toSorted((a, b) => a.localeCompare(b, 'en-US', {sensitivity: 'accent'}))",
    "words.map(word => word.toLocaleUpperCase() + word.toLocaleLowerCase())",
    "[numbers.map(n => n.toLocaleString()), numbers.toLocaleString(), (9n**30n).toLocaleString()]",
    "dates.map(text => String(Date.parse(text)))",
    "dates.map(text => new Date(text)).map(d => [`${d}`, d.toTimeString(), d.toLocaleString()])",
    "dates.map(text => new Date(text)).map(d => [d.toLocaleDateString(), d.toLocaleTimeString()])",
]


@pytest.mark.parametrize("source", SOURCES)
def test_as_in_node(js, source):
    names = {"words": WORDS, "numbers": NUMBERS, "dates": DATES}
    script = f"const {{words, numbers, dates}} = {json.dumps(names)};"
    node = subprocess.run(
        [program("node"), "-"],
        input=f"{script} console.log(JSON.stringify({source}))".encode(),
        env=os.environ | {"TZ": "UTC", "LC_ALL": "en_US.UTF-8"},
        stdout=subprocess.PIPE,
        check=True,
    )
    assert js(source, **names) == json.loads(node.stdout)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("(1234.5).toLocaleString('de-DE')", "locale"),
        ("(1234n).toLocaleString('de-DE')", "locale"),
        ("[1].toLocaleString('de-DE')", "locale"),
        ("(1).toLocaleString('en', {style: 'percent'})", "style"),
        ("new Date().toLocaleDateString('en-GB')", "locale"),
        ("new Date().toLocaleString('en-US', {timeZone: 'Asia/Tokyo'})", "timeZone"),
        ("'i'.toLocaleUpperCase('tr')", "locale"),
        ("'a'.localeCompare('ä', 'sv')", "locale"),
        ("'a'.localeCompare('A', 'en', {caseFirst: 'upper'})", "caseFirst"),
        ("'朱'.localeCompare('基')", "Latin"),
        ("new Date('31.01.2030')", "2030-01-31T09:00:00Z"),
    ],
)
def test_what_is_not_known_is_refused_and_not_ignored(js, source, cause):
    with pytest.raises(ExpressionError, match=f"RangeError: .*{cause}"):
        js(source)
