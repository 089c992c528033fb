"""Works out the request that follows a redirect."""

import aiohttp
from yarl import URL

from surefoot_executors.http.messages import HeaderValues, Request, Response
from surefoot_executors.http.urls import Origin, origin, resolve, with_login_of

STATUSES = (301, 302, 303, 307, 308)
MAX_REDIRECTS = 10

# What describes a write, and so is left out of the GET that follows it.
_WRITE_HEADERS = {
    *("content-disposition", "content-encoding", "content-language", "content-location"),
    *("content-digest", "content-md5", "content-range", "content-type", "expect"),
    *("idempotency-key", "if-match", "if-none-match", "if-unmodified-since"),
}
# Any header may hold a key, so only these follow a redirect to another origin.
_PUBLIC_HEADERS = _WRITE_HEADERS | {
    *("accept", "accept-encoding", "accept-language", "user-agent"),
    *("if-modified-since", "if-range", "range"),
}


class Chain:
    """The redirects of one request, and the cookies that they set."""

    def __init__(self, first: Request) -> None:
        self._last = first  # Without the cookies of the jars.
        self._count = 0
        self._jars: dict[Origin, aiohttp.CookieJar] = {}
        self._writes = [(first.url, first.headers.get("cookie"))]

    def follow(self, response: Response) -> Request:
        """A ValueError completes the sentence "the request …"."""
        self._count += 1
        if self._count > MAX_REDIRECTS:
            raise ValueError(f"was redirected more than {MAX_REDIRECTS} times")
        if cookies := response.headers.get("set-cookie"):
            if (key := _site(response.url)) not in self._jars:
                # `unsafe` keeps the cookies of IP addresses too.
                self._jars[key] = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
            self._jars[key].update_cookies_from_headers(cookies, response.url)
        self._last = request = _redirected(self._last, response)
        headers = self._with_cookies(request)
        if not request.only_reads:
            if (write := (request.url, headers.get("cookie"))) in self._writes:
                raise ValueError("was redirected to a URL to which it had been sent already")
            self._writes.append(write)
        return Request(request.method, request.url, headers, request.content)

    def _with_cookies(self, request: Request) -> HeaderValues:
        jar = self._jars.get(_site(request.url))
        if not jar or not (cookies := jar.filter_cookies(request.url)):
            return request.headers
        given = (pair.strip() for pair in (request.headers.get("cookie") or "").split(";"))
        pairs = [pair for pair in given if pair and pair.partition("=")[0] not in cookies]
        as_set = {(cookie.key, cookie.value): cookie.coded_value for cookie in jar}  # With quotes.
        pairs += [f"{name}={as_set[name, cookie.value]}" for name, cookie in cookies.items()]
        return request.headers | {"cookie": "; ".join(pairs)}


def _redirected(request: Request, response: Response) -> Request:
    try:
        url = resolve(request.url, response.headers["location"])
    except ValueError as error:
        raise ValueError(f"was redirected to a URL that {error}") from None
    status = response.status
    method, headers, content = request.method, request.headers, request.content
    if status == 301 and not request.only_reads:
        address = f"{url.origin()}{url.raw_path}"
        raise ValueError(f"answered 301: it has moved to {address}. Use that address in `url`")
    if (status == 303 and method != "HEAD") or (status == 302 and not request.only_reads):
        dropped = _WRITE_HEADERS - ({"if-none-match"} if request.only_reads else set())
        method, content = "GET", None
        headers = {name: value for name, value in headers.items() if name not in dropped}
    is_downgrade = request.url.scheme == "https" and url.scheme == "http"
    if is_downgrade and content:
        raise ValueError("was redirected to http://, where its body would be sent unencrypted")
    if _site(url) == _site(request.url) and not is_downgrade:
        return Request(method, with_login_of(request.url, url), headers, content)
    public = {name: it for name, it in headers.items() if it is None or name in _PUBLIC_HEADERS}
    return Request(method, url, public, content)


def _site(url: URL) -> Origin:
    """The origin, with a host's usual `http://` counting as its `https://`."""
    return ("https", url.raw_host, 443) if url.is_default_port() else origin(url)
