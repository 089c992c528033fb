"""One request to a webhook, and reading its body."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from email import policy
from email.parser import BytesParser
from urllib.parse import parse_qsl

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.problems import refusal

_MOST_FIELDS = 10_000


@dataclass(frozen=True, slots=True)
class Delivery:
    # Their names are in lower case.
    headers: Mapping[str, str]
    query: Mapping[str, Json]
    raw: bytes

    def header(self, name: str) -> str:
        return self.headers.get(name, "").strip()

    @property
    def is_form(self) -> bool:
        kind = self.header("content-type").partition(";")[0].strip().lower()
        # curl calls whatever `-d` sends a form, JSON too.
        is_json = self.raw[:64].lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"{", b"[", b'"')
        return kind == "multipart/form-data" or (
            kind == "application/x-www-form-urlencoded" and not is_json
        )

    def body(self) -> Json:
        if not self.is_form:
            return parse_json(self.raw)
        try:
            if self.header("content-type").lower().startswith("multipart/"):
                return fields(self._parts())
            text = self.raw.decode()
            return fields(parse_qsl(text, True, errors="strict", max_num_fields=_MOST_FIELDS))
        except (ValueError, LookupError):
            message = f"the body is not a form of at most {_MOST_FIELDS:,} text fields"
            raise refusal("invalid_input", message, "Send text in UTF-8, and no files.") from None

    def _parts(self) -> Iterator[tuple[str, str]]:
        head = f"Content-Type: {self.header('content-type')}\r\n\r\n".encode()
        if self.raw.count(b"\n--") > _MOST_FIELDS:
            raise ValueError
        message = BytesParser(policy=policy.HTTP).parsebytes(head + self.raw)
        if message.defects:
            raise ValueError
        for part in message.iter_parts():
            name, content = (
                part.get_param("name", header="content-disposition"),
                part.get_payload(decode=True),
            )
            if not (isinstance(name, str) and isinstance(content, bytes)):
                raise ValueError
            yield name, content.decode(part.get_content_charset("utf-8"))


def fields(pairs: Iterable[tuple[str, str]]) -> dict[str, Json]:
    """A name that comes more than once has a list of its values."""
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return {name: given if given[1:] else given[0] for name, given in values.items()}


def parse_json(raw: bytes | str) -> Json:
    try:
        return data.parse(raw) if raw.strip() else {}
    except data.TooLarge as error:
        raise refusal("too_large", f"the body: {error}") from None
    except data.InvalidData as error:
        raise refusal("invalid_input", f"the body is {error}") from None
