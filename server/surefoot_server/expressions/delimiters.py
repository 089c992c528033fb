"""Finds where each `${{ }}` ends, in one pass over the text."""

import re
from collections.abc import Iterator

from surefoot_server.expressions.errors import ExpressionSyntaxError, quote
from surefoot_server.expressions.words import OPERATOR_WORDS

OPEN, CLOSE = "${{", "}}"

_TOKEN = re.compile(
    r"""
      (?P<blank> \s++ | //[^\r\n]*+ | /\*.*?\*/ )
    | (?P<operand> "(?:[^"\\]++|\\.)*+" | '(?:[^'\\]++|\\.)*+' | \.?[\w$]++
                 | [)\]] | \+\+ | -- )
    | (?!/\*) [^"']
    """,
    re.VERBOSE | re.DOTALL,
)
_REGEX = re.compile(r"/(?:[^/\\\[\n]++|\\.|\[(?:[^\]\\\n]++|\\.)*+\])++/")
_TEMPLATE_TEXT = re.compile(r"(?:[^`\\$]++|\\.|\$(?!\{))*+(`|\$\{)", re.DOTALL)


def split(text: str) -> Iterator[tuple[str, bool]]:
    """The text's pieces in order, each with whether it is the source of an expression."""
    done = 0
    while (start := text.find(OPEN, done)) >= 0:
        if start > done:
            yield text[done:start], False
        end = _find_close(text, start + len(OPEN))
        if end is None:
            raise ExpressionSyntaxError(
                f"{quote(text[start:])} is not closed: check its quotes and braces, "
                f"and end it with {CLOSE}"
            )
        yield text[start + len(OPEN) : end], True
        done = end + len(CLOSE)
    if done < len(text):
        yield text[done:], False


def _find_close(text: str, at: int) -> int | None:
    braces: list[str] = []  # "{", or "${" within a template literal
    after_operand = False
    while token := _TOKEN.match(text, at):
        word, at = token[0], token.end()
        if token["blank"]:
            continue
        if word == "}" and not braces:
            return token.start() if text.startswith(CLOSE, token.start()) else None
        if word == "`" or (word == "}" and braces.pop() == "${"):
            if not (rest := _TEMPLATE_TEXT.match(text, at)):
                return None
            at, after_operand = rest.end(), rest[1] == "`"
            if not after_operand:
                braces.append("${")
        elif word == "/" and not after_operand:
            if not (regex := _REGEX.match(text, token.start())):
                return None
            at, after_operand = regex.end(), True
        else:
            if word == "{":
                braces.append(word)
            after_operand = word == "}" or (bool(token["operand"]) and word not in OPERATOR_WORDS)
    return None
