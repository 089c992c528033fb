"""What a Content-Type header says about a body."""

import re
from dataclasses import dataclass
from functools import lru_cache

TOKEN = r"[0-9A-Za-z!#$%&'*+.^_`|~-]+"

_VALUE = re.compile(r'(?:[^,"]|"[^"]*"?)+')
_ESSENCE = re.compile(rf"\s*({TOKEN}/{TOKEN})")
_PARAMETER = re.compile(rf""";\s*({TOKEN})=(?:"([^"]*)|'?([^;'\s]*))""")
_JSON = re.compile(
    r"(application|text)/(x-)?json|(?!application/stream\+).+\+json"
    r"|application/(x-amz-json-[\d.]+|json-rpc|json-patch|jsonrequest|csp-report)"
)
_XML = re.compile(r"(application|text)/xml|.+\+xml")
_TEXT = re.compile(
    r"text/.+|.+\+(csv|json|json-seq|jwt|ndjson|toml|xml|yaml)|application/(x-)?("
    r"csv|ecmascript|graphql|javascript|json5|jsonl|json-?lines|json-seq|jwt|latex|ldjson|mpegurl"
    r"|n-quads|n-triples|ndjson|openmetrics-text|pem-certificate-chain|pem-file|sh|sparql-query"
    r"|sql|subrip|tex|toml|trig|vnd\.apple\.mpegurl|www-form-urlencoded|xml|xml-dtd|yaml|yml)"
)


@dataclass(frozen=True)
class MediaType:
    essence: str  # Such as `text/html`, or empty if there is none.
    charset: str | None
    is_json: bool
    is_xml: bool
    is_text: bool  # JSON and XML are text too.

    @property
    def is_html(self) -> bool:
        return self.essence in ("text/html", "application/xhtml+xml", "")


@lru_cache(maxsize=256)
def media_type(header: str) -> MediaType:
    """Of several values the last counts, as in the Fetch Standard."""
    essence, charset = "", None
    for value in _VALUE.findall(header):
        if (match := _ESSENCE.match(value)) and match[1] != "*/*":
            if essence != match[1].lower():
                essence, charset = match[1].lower(), None
            parameters = _PARAMETER.findall(value)
            labels = (quoted or bare for n, quoted, bare in parameters if n.lower() == "charset")
            charset = next(labels, charset)
    is_json = bool(_JSON.fullmatch(essence))
    is_text = is_json or bool(_TEXT.fullmatch(essence))
    return MediaType(essence, charset, is_json, bool(_XML.fullmatch(essence)), is_text)
