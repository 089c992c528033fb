"""A statement as tokens: enough of its structure to check it and to bind its parameters."""

from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache

from surefoot.sql_scanner import Dialect, scan

TOP_LEVEL = -1
WRITING_VERBS = ("insert", "update", "delete", "merge", "replace")
READING_VERBS = ("select", "values", "table")


class Statement:
    """Tokens are addressed by their index. One instance serves many steps, so it never changes."""

    def __init__(self, source: str, dialect: Dialect) -> None:
        self.source = source.removeprefix("\ufeff")
        self.tokens = list(scan(self.source, dialect))
        while self.tokens and self.tokens[-1].text == ";":
            self.tokens.pop()
        # In lower case, and with every string emptied, so that no keyword is found inside one.
        self.words = ["''" if it.kind == "text" else it.text.lower() for it in self.tokens]
        # The words from the verb on, with one space between them, for regular expressions.
        self.code = " ".join(self.words).lstrip("(; ")
        self.verb = self.code.partition(" ")[0]
        self.parameters = {
            index: it.text[1:] for index, it in enumerate(self.tokens) if it.kind == "parameter"
        }

    def word(self, index: int) -> str:
        """Empty past either end."""
        return self.words[index] if 0 <= index < len(self.words) else ""

    def identifier(self, index: int) -> str:
        """A word or a quoted name, as the catalog spells it."""
        kind, text, _ = self.tokens[index]
        return text if kind == "word" else text[1:-1].replace(text[-1] * 2, text[-1])

    @cached_property
    def parents(self) -> list[int]:
        """For each token, the `(` that it is directly inside. A `)` counts as inside."""
        parents, opened = [], [TOP_LEVEL]
        for index, word in enumerate(self.words):
            parents.append(opened[-1])
            if word == "(":
                opened.append(index)
            elif word == ")" and len(opened) > 1:
                opened.pop()
        return parents

    def children(self, parent: int) -> Iterator[int]:
        for index in range(parent + 1, len(self.words)):
            if self.parents[index] == parent:
                yield index
                if self.words[index] == ")":
                    return

    @cached_property
    def main(self) -> int | None:
        """The verb that says what the statement does, after any WITH clause or other prefix."""
        for index in self.children(TOP_LEVEL):
            names_a_table = self.word(index - 1) in ("with", "recursive", ",")
            if self.words[index] in WRITING_VERBS + READING_VERBS and not names_a_table:
                return index
        return None

    @cached_property
    def main_verb(self) -> str:
        prefixed = self.code.startswith(("with ", "set statement "))
        return self.words[self.main] if prefixed and self.main is not None else self.verb

    def argument_of(self, index: int) -> str | None:
        """The word before the parentheses, if this token is by itself an item of their list."""
        if self.word(index - 1) in ("(", ",") and self.word(index + 1) in (")", ","):
            return self.word(self.parents[index] - 1)
        return None

    def in_list(self, index: int) -> range | None:
        """The tokens of `in (:name)` or `in :name`, if that is where this parameter stands."""
        if self.word(index - 1) == "in":
            return range(index - 1, index + 1)
        if (self.word(index - 2), self.word(index - 1), self.word(index + 1)) == ("in", "(", ")"):
            return range(index - 2, index + 2)
        return None

    def replace(self, texts: Mapping[int, str]) -> str:
        """The source, with these texts in place of the tokens at their indexes."""
        pieces, position = [], 0
        for index in sorted(texts):
            token = self.tokens[index]
            pieces += [self.source[position : token.start], texts[index]]
            position = token.start + len(token.text)
        return "".join([*pieces, self.source[position:]])


@lru_cache(maxsize=256)
def parse(source: str, dialect: Dialect) -> Statement:
    return Statement(source, dialect)
