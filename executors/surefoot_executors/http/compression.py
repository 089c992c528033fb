"""Undoes a Content-Encoding. aiohttp would take a stream that is cut off for a whole one."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator

import brotli

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_CHUNK = 64 * 2**10
_MAX_CODINGS = 5


def decompress(content: bytes, content_encoding: str, limit: int) -> bytes | None:
    """None if it comes to more than `limit` bytes. A ValueError completes "the body …"."""
    # Like a browser, this passes over what is no coding, such as `none` or `utf-8`.
    named = (name.strip() for name in content_encoding.lower().replace("x-", "").split(","))
    codings = [name for name in named if name in _DECODERS or name in ("compress", "dcb", "dcz")]
    if len(codings) > _MAX_CODINGS or not _DECODERS.keys() >= set(codings):
        raise ValueError("has a Content-Encoding that is not supported")
    for coding in reversed(codings):
        plain = io.BytesIO()
        try:
            for chunk in _DECODERS[coding](content):
                plain.write(chunk)
                if plain.tell() > limit:
                    return None
        except (EOFError, gzip.BadGzipFile, zlib.error, brotli.error, zstd.ZstdError):
            raise ValueError(f"is cut off, or is not the {coding} that it claims") from None
        content = plain.getvalue()
    return content


def _chunks(file: io.BufferedIOBase) -> Iterator[bytes]:
    with file:
        while chunk := file.read(_CHUNK):
            yield chunk


def _deflate(content: bytes) -> Iterator[bytes]:
    has_header = content[:1] != b"" and content[0] & 0xF == 8  # Some servers leave it out.
    stream = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    source = io.BytesIO(content)
    while not stream.eof:
        piece = stream.unconsumed_tail or source.read(_CHUNK)
        yield (chunk := stream.decompress(piece, _CHUNK))
        if not (piece or chunk or stream.eof):
            raise EOFError


def _brotli(content: bytes) -> Iterator[bytes]:
    stream = brotli.Decompressor()
    yield stream.process(content, output_buffer_limit=_CHUNK)
    while not stream.is_finished():
        yield (chunk := stream.process(b"", output_buffer_limit=_CHUNK))
        if not (chunk or stream.is_finished()):
            raise EOFError


_DECODERS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "br": _brotli,
    "deflate": _deflate,
    "gzip": lambda content: _chunks(gzip.GzipFile(fileobj=io.BytesIO(content))),
    "zstd": lambda content: _chunks(zstd.ZstdFile(io.BytesIO(content))),
}
