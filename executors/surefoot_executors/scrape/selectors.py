"""Extraction with CSS selectors."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from surefoot_executors.kit import Failure
from surefoot_executors.scrape.page import Page, failure

ATTRIBUTE = re.compile(r"(?<!\\)@([\w:.-]+)$")
LINKS = {"action", "cite", "data-src", "formaction", "href", "poster", "src"}
UNSEEN = {"script", "style", "template"}
# Elements whose edges part words on the screen.
BLOCK = re.compile(
    "address|article|aside|blockquote|br|caption|d[dlt]|details|div|fieldset|figcaption|figure"
    "|footer|form|h[1-6r]|header|li|main|nav|[ou]l|option|p|pre|section|summary|table|t[dhr]"
)

Record = dict[str, str | None]


@dataclass(frozen=True)
class Field:
    css: str  # Empty for the element that `each` matched.
    attribute: str | None

    @classmethod
    def parse(cls, text: str) -> Self:
        css, *attribute = ATTRIBUTE.split(text.strip())
        return cls(css.strip(), attribute[0] if attribute else None)

    def read(self, scopes: list[LexborNode], page: Page) -> list[str | None]:
        """The field's value in each scope."""
        matches = [scope.css(self.css) if self.css else [scope] for scope in scopes]
        inside = [
            [node for node in nodes if node.mem_id != scope.mem_id]
            for scope, nodes in zip(scopes, matches, strict=True)
        ]
        # Decided once for the page: a record that lacks the field must not stand in for it.
        chosen = inside if any(inside) else matches
        return [self._value(nodes[0], page) if nodes else None for nodes in chosen]

    def _value(self, node: LexborNode, page: Page) -> str | None:
        if self.attribute is None:
            return _text(node) if page.is_html or not page.is_xml else " ".join(node.text().split())
        attributes = {name.lower(): value or "" for name, value in node.attributes.items()}
        value = attributes.get(self.attribute.lower())
        is_link = value is not None and self.attribute.lower() in LINKS
        return page.absolute(value or "", node) if is_link else value


class Selection:
    """What to take from a page. Its selectors are checked before any page is fetched."""

    def __init__(self, fields: dict[str, str], each: str | None, allow_empty: bool) -> None:
        self._fields = {name: Field.parse(text) for name, text in fields.items()}
        self._each = each
        self._allow_empty = allow_empty
        for name, field in self._fields.items():
            _check(field.css or "*", f"the field {name!r}")
        if each is not None:
            _check(each, "each")

    def extract(self, page: Page) -> Record | list[Record]:
        scopes = page.root.css(self._each) if self._each else [page.root]
        columns = [field.read(scopes, page) for field in self._fields.values()]
        records = [dict(zip(self._fields, row, strict=True)) for row in zip(*columns, strict=True)]
        page.check("".join(value for column in columns for value in column if value))
        found = any(value is not None for record in records for value in record.values())
        if not found and not self._allow_empty:
            missed = "any field" if records else repr(self._each)
            message = f"nothing on the page matches {missed}; set allow_empty if that is expected"
            raise failure(message)
        return records if self._each else records[0]


@lru_cache(maxsize=1024)
def _check(css: str, owner: str) -> None:
    try:
        LexborHTMLParser("").css(css)
    except SelectolaxError:
        message = f"{owner} has an invalid CSS selector: {css!r}"
        raise Failure("scrape_failed", message, effect="none") from None


def _text(element: LexborNode) -> str:
    """The text as a reader sees it, on one line."""
    if element.tag in UNSEEN:  # Asked for by name, as for JSON-LD.
        return element.text().strip()
    pieces = []
    pending: list[LexborNode | str] = [element]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif node.is_text_node:
            pieces.append(node.text_content or "")
        elif node.is_element_node and node.tag not in UNSEEN:
            edge = " " if BLOCK.fullmatch(node.tag or "") else ""
            pending += reversed([edge, *node.iter(include_text=True), edge])
    return " ".join("".join(pieces).split())
