"""Reads URLs. Messages leave the URL out, since any part of it may be secret."""

import re
from urllib.parse import quote, urlsplit

from yarl import URL

from surefoot_executors.kit import Failure

CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_NO_BASE = URL()

Origin = tuple[str, str | None, int | None]


def parse_url(text: str, *, code: str, query: str = "", base: str | None = None) -> URL:
    """The URL with `query` added. With a `base`, it is a link that must stay at that origin."""
    try:
        if base is None:
            return resolve(_NO_BASE, text, query)
        base_url = resolve(_NO_BASE, base)
        url = resolve(base_url, text, query)
        if origin(url) != origin(base_url):
            raise ValueError(f"leads to {url.origin()}, away from base_url")
    except ValueError as error:
        raise Failure(code, f"the URL {error}", effect="none") from None
    return with_login_of(base_url, url)


def resolve(base: URL, text: str, query: str = "") -> URL:
    """A ValueError completes the sentence "the URL …"."""
    text = text.strip()
    if CONTROL.search(text):
        raise ValueError("holds a line break or another control character")
    try:
        parts = urlsplit(text)
        # Only the host is normalised: a signed URL breaks if its escapes are rewritten.
        url = URL.build(
            scheme=parts.scheme,
            authority=URL(f"//{parts.netloc}").raw_authority,
            path=_escape(parts.path),
            query_string=_escape(parts.query),
            encoded=True,
        )
        if not (parts.scheme and parts.netloc):
            url = join(base, url)
    except ValueError:
        raise ValueError("has an invalid host or port") from None
    if url.scheme not in ("http", "https") or not url.raw_host:
        hint = "; for a relative link, give base_url" if not (base or parts.scheme) else ""
        raise ValueError(f"does not begin with http:// or https:// and a host{hint}")
    if query:
        return URL(f"{url}{'&' if url.raw_query_string else '?'}{query}", encoded=True)
    return url


def join(base: URL, link: URL) -> URL:
    """`URL.join` alone would decode escapes in the base's folders, and `urljoin` merges `//`."""
    if link.raw_path[:1] not in ("", "/"):
        base = base.with_path(base.raw_path.rpartition("/")[0] + "/", encoded=True)
    return base.join(link)


def origin(url: URL) -> Origin:
    return url.scheme, url.raw_host, url.port


def with_login_of(source: URL, url: URL) -> URL:
    if url.user or url.password or not (source.user or source.password):
        return url
    return url.with_user(source.user).with_password(source.password)


def _escape(part: str) -> str:
    """Escapes what a URL cannot hold, and leaves alone what is escaped already."""
    return quote(_STRAY_PERCENT.sub("%25", part), "%/:?@!$&'()*+,;=[]", errors="surrogateescape")
