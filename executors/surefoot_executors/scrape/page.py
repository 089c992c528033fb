"""A fetched page, parsed."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Literal

from selectolax.lexbor import LexborHTMLParser, LexborNode
from yarl import URL

from surefoot_executors.http import charsets
from surefoot_executors.http.messages import Response
from surefoot_executors.http.urls import join
from surefoot_executors.kit import Failure
from surefoot_executors.scrape.xml_tree import parse_xml

Markup = Literal["html", "xml"]

# Feeds and sitemaps are often served as text/html or text/plain.
_FEED = re.compile(
    r"\s*+(?:<\?[^>]*>\s*|<!--.*?-->\s*)*+<(rss|feed|rdf:RDF|urlset|sitemapindex)[\s>]", re.DOTALL
)


class Page:
    def __init__(self, response: Response, read_as: Markup | None, charset: str | None) -> None:
        kind = response.media_type
        if kind.essence and not (kind.is_text or read_as):
            raise failure(f"the URL gave {kind.essence}, which is not a page; see `read_as`")
        self._url = response.url
        self._damage: charsets.Undecodable | None = None
        try:
            self.text = charsets.decode(response.content, kind, charset)
        except charsets.Undecodable as error:
            self.text, self._damage = error.damaged_text(), error
        is_feed = _FEED.match(self.text[:4096]) is not None
        self.is_xml = read_as == "xml" if read_as else kind.is_xml or is_feed
        self.is_html = read_as == "html" if read_as else kind.is_html and not is_feed

    @cached_property
    def root(self) -> LexborNode:
        if not self.is_xml:
            root = LexborHTMLParser(self.text).root
            assert root
            return root
        try:
            return parse_xml(self.text)
        except ValueError as error:
            message = f"the page is not well-formed XML: {error}; `read_as: html` is more lenient"
            raise failure(message, retryable=True) from None

    @cached_property
    def base_url(self) -> URL:
        base = self.root.css_first("base[href]")
        return _rebased(self._url, base.attributes["href"]) if base else self._url

    def absolute(self, link: str, element: LexborNode) -> str:
        base, inner_bases = self.base_url, []
        ancestor = element if self.is_xml else None
        while ancestor and ancestor.is_element_node:
            inner_bases.append(ancestor.attributes.get("xml:base"))
            ancestor = ancestor.parent
        while inner_bases:
            base = _rebased(base, inner_bases.pop())
        try:
            return str(join(base, URL(link.strip(), encoded=True)))
        except ValueError:  # A browser, too, leaves a broken link as it is.
            return link

    def check(self, text: str) -> None:
        """Bytes that could not be read matter only in what is taken from the page."""
        if self._damage and ("\ufffd" in text or "\0" in self.text[:2]):
            raise failure(f"the page {self._damage}")


def failure(message: str, *, retryable: bool = False) -> Failure:
    return Failure("scrape_failed", message, retryable=retryable, effect="possible")


def _rebased(base: URL, link: str | None) -> URL:
    with suppress(ValueError):
        return join(base, URL((link or "").strip(), encoded=True)).with_fragment(None)
    return base
