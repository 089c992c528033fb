"""Turns bytes into text by the WHATWG Encoding Standard, and text into bytes."""

import codecs
import functools
import re
from collections.abc import Iterator
from contextlib import suppress

import webencodings

from surefoot_executors.http.media_types import MediaType

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # Before UTF-16's, with which it begins.
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16le",
    codecs.BOM_UTF16_BE: "utf-16be",
}
_ANY_MARK = tuple(_BYTE_ORDER_MARKS)
_XML_DECLARATION = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_META_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_META_BYTES = 64 * 2**10  # A browser also obeys a <meta> that comes after the first 1,024.
# Character sets that only Python knows. Its other codecs, such as `unicode_escape`, are none.
_OTHER_CHARSET = re.compile(r"cp\d|euc|hz|iso|koi|mac|shift|tis|utf-(16|32)")

# Python's tables are older than the standard's. These name the nearest one, and the letters
# that it reads otherwise. `_read_missing` adds those that it lacks.
_CODECS = {"gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext"}
_JIS = str.maketrans("\u301c\u2016\u2212\xa2\xa3\xac", "\uff5e\u2225\uff0d\uffe0\uffe1\uffe2")
_GB = str.maketrans(
    "\ue5e5\ue78d\ue78e\ue78f\ue790\ue791\ue792\ue793\ue794\ue795\ue796"
    "\ue81e\ue826\ue82b\ue82c\ue832\ue843\ue854\ue864\ue7c7",
    "\u3000\ufe10\ufe12\ufe11\ufe13\ufe14\ufe15\ufe16\ufe17\ufe18\ufe19"
    "\u9fb4\u9fb5\u9fb6\u9fb7\u9fb8\u9fb9\u9fba\u9fbb\u1e3f",
)
_NOT_SHIFT_JIS = re.compile("[\uf8f0-\uf8f3]")  # Python's reading of four bytes that are invalid.
_CORRECTIONS = {
    "big5": str.maketrans(
        "\u2022\uff64\u203e\u223c\u2641\u2609\xa5\xa2\xa3",
        "\u2027\ufe51\xaf\uff5e\u2295\u2299\uffe5\uffe0\uffe1",
    ),
    "euc-jp": _JIS,
    "gb18030": _GB,
    "gbk": _GB,
    "iso-2022-jp": _JIS,
    "koi8-u": str.maketrans("\u255d\u256c", "\u045e\u040e"),
}


class Undecodable(ValueError):
    """Completes the sentence "the body …"."""

    def __init__(self, content: bytes, encoding: str) -> None:
        super().__init__(f"is not valid {encoding} text; name its encoding with `charset`")
        self._content = content
        self._encoding = encoding

    def damaged_text(self) -> str:
        """The text with U+FFFD for what cannot be read, as a browser shows it."""
        text = self._content.decode(_codec(self._encoding), _handler(self._encoding, "\ufffd"))
        return _NOT_SHIFT_JIS.sub("\ufffd", text).translate(_CORRECTIONS.get(self._encoding, {}))


def encoding_named(label: str | None) -> str | None:
    """The standard's name for a label, or else Python's, or None for an unknown one."""
    if not label or not (label.isascii() and label.isprintable()):
        return None
    if (encoding := webencodings.lookup(label)) and encoding.name != "replacement":
        return encoding.name
    try:
        name = codecs.lookup(label).name
    except LookupError:
        return None
    if (encoding := webencodings.lookup(name)) and encoding.name != "replacement":
        return encoding.name
    return name if _OTHER_CHARSET.match(name) else None


def decode(content: bytes, media_type: MediaType, charset: str | None = None) -> str:
    """Goes by a byte order mark, `charset`, the header, the document itself, and else UTF-8."""
    if content.startswith(_ANY_MARK):
        mark = next(filter(content.startswith, _ANY_MARK))
        return decode_as(content[len(mark) :], _BYTE_ORDER_MARKS[mark])
    encoding = encoding_named(charset) or encoding_named(media_type.charset)
    if media_type.is_json and not charset and b"\0" not in content[:2]:
        try:  # JSON is UTF-8, whatever charset the server adds to every answer.
            return content.decode()
        except UnicodeDecodeError:
            pass
    encoding = encoding or _declared_encoding(content, media_type)
    if not encoding and b"\0" in content[:2]:  # UTF-16 with no mark would pass for UTF-8.
        raise Undecodable(content, "utf-8")
    return decode_as(content, encoding or "utf-8")


def decode_as(content: bytes, encoding: str) -> str:
    try:
        text = content.decode(_codec(encoding), _handler(encoding))
    except UnicodeError:
        raise Undecodable(content, encoding) from None
    if encoding == "shift_jis" and _NOT_SHIFT_JIS.search(text):
        raise Undecodable(content, encoding)
    return text.translate(_CORRECTIONS[encoding]) if encoding in _CORRECTIONS else text


def encode(text: str, media_type: MediaType) -> bytes:
    """In the charset that the type or an XML declaration names. Raises ValueError."""
    label = media_type.charset
    if not label and (declared := _XML_DECLARATION.match(text[:200].encode(errors="replace"))):
        label = declared[1].decode()
    codec = codec_for_writing(label)
    try:
        return text.encode(codec)
    except UnicodeEncodeError as error:
        raise unwritable(error) from None


def codec_for_writing(label: str | None) -> str:
    """The label's own table, not the wider one by which it is read: a reader may be strict."""
    if not label:
        return "utf-8"
    if not (encoding := encoding_named(label)):
        raise ValueError(f"the charset {label!r} is not known")
    try:
        return codecs.lookup(label).name
    except LookupError:
        return _codec(encoding)


def unwritable(error: UnicodeEncodeError) -> ValueError:
    return ValueError(f"the text holds {error.object[error.start]!a}, which its charset lacks")


def _codec(encoding: str) -> str:
    if encoding == "x-user-defined":  # As HTML reads it.
        return "cp1252"
    standard = webencodings.lookup(encoding)
    if standard and standard.name == encoding:
        return _CODECS.get(encoding, standard.codec_info.name)
    return encoding


def _declared_encoding(content: bytes, media_type: MediaType) -> str | None:
    for label in _declared_labels(content, media_type):
        if encoding := encoding_named(label):
            # A declaration that could be read as ASCII is not in UTF-16.
            return "utf-8" if encoding.startswith("utf-") else encoding
    return None


def _declared_labels(content: bytes, media_type: MediaType) -> Iterator[str]:
    if media_type.is_html:
        from selectolax.lexbor import LexborHTMLParser

        for meta in LexborHTMLParser(content[:_META_BYTES].decode("latin-1")).css("meta"):
            attributes = {name: value or "" for name, value in meta.attributes.items()}
            yield attributes.get("charset", "")
            if attributes.get("http-equiv", "").lower() == "content-type":
                yield from _META_CHARSET.findall(attributes.get("content", ""))
    if declared := _XML_DECLARATION.match(content[:1024]):
        yield declared[1].decode()


def _read_missing(encoding: str, ahead: bytes) -> tuple[str, int] | None:
    """A letter that the standard has and Python lacks, and its length in bytes."""
    first = ahead[0]
    if encoding.startswith("windows-") and first < 0xA0:
        return chr(first), 1
    if encoding == "windows-1255" and first == 0xCA:
        return "\u05ba", 1
    if encoding in ("gbk", "gb18030") and first == 0x80:
        return "€", 1
    if encoding == "big5" and ahead == b"\xa3\xe1":
        return "€", 2
    if encoding in ("euc-jp", "iso-2022-jp") and len(ahead) == 2:
        # The NEC and IBM letters, which Python has at the same places in Shift_JIS.
        row, cell = (byte - (0xA1 if encoding == "euc-jp" else 0x21) for byte in ahead)
        if 0 <= row < 94 and 0 <= cell < 94:
            lead, trail = divmod(row * 94 + cell, 188)
            pair = lead + (0x81 if lead < 0x1F else 0xC1), trail + (0x40 if trail < 0x3F else 0x41)
            with suppress(UnicodeDecodeError):
                return bytes(pair).decode("cp932"), 2
    return None


@functools.cache
def _handler(encoding: str, replacement: str = "") -> str:
    """The name of an error handler that reads this encoding's missing letters."""

    def handle(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeDecodeError)
        found = _read_missing(encoding, error.object[error.start : error.start + 2])
        if found:
            return found[0], error.start + found[1]
        if replacement:
            return replacement, error.end
        raise error

    if not encoding.startswith(("windows-", "gb", "big5", "euc-jp", "iso-2022-jp")):
        return "replace" if replacement else "strict"  # These are much faster.
    codecs.register_error(name := f"surefoot.{encoding}{replacement}", handle)
    return name
