"""Bytes read as the WHATWG Encoding Standard reads them."""

import pytest
import webencodings

from surefoot_executors.http.charsets import Undecodable, decode
from surefoot_executors.http.media_types import media_type


@pytest.mark.parametrize(
    ("label", "content", "text"),
    [
        ("ISO-8859-1", b"\x93Tea\x94 5 \x80\x81", "“Tea” 5 €\x81"),
        ("us-ascii", b"\xfc", "ü"),
        ("latin_1", b"\x80", "€"),
        ("gb2312", b"\xd6\xec\xe9F\xbb\xf9\x80\xa6\xd9", "朱镕基€︐"),
        ("Shift_JIS", b"\x87@\xee\xe0\x8b\xb4", "①髙橋"),
        ("Windows-31J", b"\x87@\xee\xe0\x8b\xb4", "①髙橋"),
        ("euc-jp", b"\xad\xa1\xfc\xe2\xb6\xb6\xa1\xc1", "①髙橋～"),
        ("iso-2022-jp", b"\x1b$B-!|b66\x1b(I1\x1b(B.", "①髙橋ｱ."),
        ("ks_c_5601-1987", b"\x8cc", "똠"),
        ("big5", b"\xa3\xe1\xa1E", "€‧"),
        ("koi8-u", b"\xae", "ў"),
        ("tis-620", b"\xa1\x85", "ก…"),
        ("utf-16", b"a\0", "a"),
        ("'utf-8'", "é".encode(), "é"),
        ("utf8mb4", "é".encode(), "é"),
        ("latin1", "\ufeffé".encode(), "é"),
        ("utf-8", "é".encode("utf-32"), "é"),
    ],
)
def test_labels(label, content, text):
    assert decode(content, media_type(f"text/plain; charset={label}")) == text


def test_every_label_of_the_standard_can_be_read():
    for label, name in webencodings.LABELS.items():
        if not name.startswith("utf-16"):
            assert decode(b"tea", media_type(f"text/plain; charset={label}")) == "tea"


@pytest.mark.parametrize(
    ("content_type", "start"),
    [
        ("application/xml", '<?xml version="1.0" encoding="KOI8-R"?>'),
        ("text/html", "<!-- <meta charset=latin1> --><meta charset=koi8-r>"),
        ("text/html", "<meta http-equiv=Content-Type content='text/html; charset=koi8-r'>"),
        ("text/html", f"<script>{' ' * 5000}</script><meta charset=koi8-r>"),
        ("text/html; charset=nonsense", "<meta charset=koi8-r>"),
    ],
    ids=["xml", "comment", "http-equiv", "late", "unknown label"],
)
def test_a_document_declares_its_encoding(content_type, start):
    assert decode(start.encode() + b"\xd1", media_type(content_type)) == start + "я"


@pytest.mark.parametrize(
    ("label", "content"),
    [("utf-8", b"\xc3"), ("shift_jis", b"\xff"), ("euc-jp", b"\xa9\xa1"), ("utf-16", b"a")],
)
def test_no_byte_is_dropped(label, content):
    with pytest.raises(Undecodable) as raised:
        decode(content, media_type(f"text/plain; charset={label}"))
    assert "\ufffd" in raised.value.damaged_text()
