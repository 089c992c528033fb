"""Refuses YAML that means something other than it seems to, and explains what is not YAML."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from surefoot_server.flows.messages import shortened
from surefoot_server.flows.source.errors import Unreadable, too_deep

QUOTE_IT = "Put the whole value in quotes."

# A leading zero or plus, another base, a bare point, minus zero, or the look of a commit's hash.
_CODE_OR_NUMBER = re.compile(
    r"\+|-?(0[0-9ox]|\.[0-9]|[0-9]++\.(?![0-9]))|(-0|[0-9]{2,}+[eE][0-9]+)$"
)
_COMMENT = re.compile(r"[ \t]+#")
_COLON = re.compile(r"\s*:")
_NOT_TEXT = re.compile(r"[-0-9.]+|true|false|null", re.IGNORECASE)
_WINDOWS_PATH = re.compile(r'"[A-Za-z]:\\[a-z]{2}')
_COMMENTS_BY_KEY = {"sql": re.compile(r"(?<!\S)--.*"), "script": re.compile(r"(?<!\S)# .*")}
_JAVASCRIPT_COMMENT = re.compile(r"(?<!\S)// .*")


def check_number(text: str, line: int) -> None:
    """Refuses a number that could not be passed on as it is typed."""
    if _CODE_OR_NUMBER.match(text):
        raise Unreadable(
            f"`{shortened(text)}` could be text or a number",
            "Put it in quotes to keep it as it is, or write the number plainly: 7, 0.5, 1.2e+9.",
            line,
        )


def check_value(scalar: Any, source: list[str], keys: Iterable[str | None]) -> None:
    """`keys` lead to the scalar, outermost first, with None for an item of a list."""
    start, end = scalar.start_mark, scalar.end_mark
    line = start.line + 1
    if not scalar.style and end.line < len(source):
        _check_not_cut(scalar.value, source[end.line], end.column, line)
    if scalar.style == '"' and _WINDOWS_PATH.match(source[start.line], start.column):
        raise Unreadable(
            "inside double quotes, YAML reads the backslashes of this path as escapes",
            "Use single quotes.",
            line,
        )
    if scalar.style in ("|", ">") and not scalar.value:
        raise Unreadable(
            f"YAML takes `{scalar.style}` for the start of a block of text, and none follows",
            f"Indent the text below it. If `{scalar.style}` is part of the value, use quotes.",
            line,
        )
    if scalar.style != "|" and end.line > start.line:
        _check_joined_lines(scalar, source, list(keys))


def check_colon(key: str, key_end: Any, source: list[str]) -> None:
    """Refuses a key with no colon, which is what a comma makes of text inside { }."""
    if not _COLON.match(source[key_end.line], key_end.column):
        raise Unreadable(
            f"YAML reads `{shortened(key)}` as a key without a value",
            "Inside { }, put quotes around a value that holds a comma, and a space after a colon.",
            key_end.line + 1,
        )


def check_anchors(unused: Mapping[str, int]) -> None:
    for name, line in unused.items():
        raise Unreadable(
            f"YAML drops `&{shortened(name)}` from this value, taking it for an anchor",
            f"{QUOTE_IT} If it is an anchor, remove it: no alias uses it.",
            line,
        )


def _check_not_cut(text: str, source: str, column: int, line: int) -> None:
    """Refuses an unquoted value whose "comment" looks like the rest of it."""
    if not (found := _COMMENT.match(source, column)):
        return
    comment = source[found.end() :]
    is_tight = comment[:1] not in " \t#"
    if (
        text.rfind("${{") > text.rfind("}}")
        or re.match(r"[0-9]|(\S*|\s+)\$\{\{", comment)
        or (is_tight and not _NOT_TEXT.fullmatch(text))
    ):
        raise Unreadable(
            f"YAML drops `#{shortened(comment, 40)}` from this value, taking it for a comment",
            f"{QUOTE_IT} If it is a comment, move it to a line of its own.",
            line,
        )


def _check_joined_lines(scalar: Any, source: list[str], keys: list[str | None]) -> None:
    """Every style but `|` joins its lines with spaces."""
    first = scalar.start_mark.line
    last = scalar.end_mark.line
    is_bare_item = not scalar.style and keys[-1:] == [None] and "${{" not in scalar.value
    comment_pattern = next(
        (pattern for key, pattern in _COMMENTS_BY_KEY.items() if key in keys), _JAVASCRIPT_COMMENT
    )
    at = 0
    for index in range(first, min(last + 1, len(source))):
        text = source[index].strip()
        if is_bare_item and index > first and text.startswith("- "):
            raise Unreadable(
                "YAML joins this line to the item above",
                "Indent it as far as the other items of its list.",
                index + 1,
            )
        if (comment := comment_pattern.search(text)) and at >= 0:
            at = scalar.value.find(comment[0], at)
            if at >= 0 and scalar.value.startswith(" ", at := at + len(comment[0])):
                raise Unreadable(
                    "YAML joins the next line to this one, which makes it part of the comment",
                    "Begin the text with `|-`, which keeps its lines.",
                    index + 1,
                )


def explain(error: yaml.MarkedYAMLError, source: list[str]) -> Unreadable:
    mark = error.problem_mark
    if error.context_mark and re.search("quoted scalar|simple key", error.context or ""):
        mark = error.context_mark  # The parser notices these only further down.
    number = min(mark.line if mark else 0, len(source) - 1)
    if "nesting depth" in f"{error.problem}":  # libyaml reads ahead, and may meet its limit first.
        return too_deep(number + 1)
    text = source[number]
    if "\t" in text[: len(text) - len(text.lstrip())]:
        hint = "Indent with spaces: YAML allows no tabs there."
    elif text.startswith("```"):
        hint = "Remove the lines of ``` around the text."
    elif "escape" in f"{error.problem}" or "hexdecimal" in f"{error.problem}":
        hint = "Inside double quotes a backslash starts an escape. Double it, or use single quotes."
    elif "${{" in text or re.search(r""":\s+(["'\[!@`%*&]|.*:(\s|$))""", text):
        hint = (
            "Put the whole value in quotes if it holds `: `, starts with a quote or a sign, "
            "or is an expression inside { } or [ ]."
        )
    else:
        hint = "Check the indentation, colons, quotes and brackets, here and just above."
    message = f"not valid YAML: {error.problem} {error.context or ''}".rstrip()
    return Unreadable(message, hint, number + 1)
