"""A fetched page, parsed."""

from urllib.parse import urljoin

from selectolax.lexbor import LexborHTMLParser

from surefoot_executors.http.messages import Response
from surefoot_executors.kit import Failure


class Page:
    def __init__(self, response: Response) -> None:
        if "content-type" in response.headers and not response.is_text:
            message = f"the URL gave {response.media_type}, which is not a page"
            raise Failure("scrape_failed", message, effect="possible")
        content, charset = response.content, response.charset
        try:
            html = content.decode(charset, "replace").removeprefix("\ufeff") if charset else content
        except LookupError:
            message = f"the page has the unknown charset {charset!r}"
            raise Failure("scrape_failed", message, effect="possible") from None
        self.document = LexborHTMLParser(html, encoding=True)  # Bytes follow their <meta>.

        self.base_url = str(response.url.with_user(None))
        if base := self.document.css_first("base[href]"):
            self.base_url = self.absolute(base.attributes["href"] or "")

    def absolute(self, link: str) -> str:
        try:
            return urljoin(self.base_url, link.strip())
        except ValueError:  # A browser, too, leaves a broken link as it is.
            return link
