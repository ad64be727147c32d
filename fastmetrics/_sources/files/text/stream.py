"""A file's text as UTF-8, unpacked if need be, in slices of whole rows."""

import codecs
import contextlib
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from fastmetrics._runtime.errors import require
from fastmetrics._runtime.wording import option

MAX_ROW_BYTES = 1 << 24
BLANK = b' \t\r\n",;|'  # what an empty row may hold
_HEAD_BYTES, _MIN_HEAD_LINES = 1 << 18, 20
_FIRST_SLICE_BYTES, _SLICE_BYTES = 1 << 16, 1 << 21

# Arrow knows a compression only by the suffix, which standard input and many files lack.
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",  # a first block, or the end of an empty stream
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # pzstd begins with a skippable frame
    "lz4": rb"\x04\x22\x4d\x18",
}


class Slice(NamedTuple):
    """Some whole rows."""

    text: bytearray
    offset: int  # in the whole text
    is_last: bool = False
    n_file_bytes: int = 0  # read to get it, for showing progress

    def before(self, offset: int) -> "Slice":
        """The part that lies before an offset in the whole text."""
        if offset >= self.offset + len(self.text):
            return self
        return self._replace(text=self.text[: max(offset - self.offset, 0)])


class Text:
    """Text in a file or in memory. It can be read any number of times, from any thread."""

    def __init__(self, source: Path | bytes, encoding: str | None = None) -> None:
        self._source, self._encoding = source, encoding

    def read_head(self) -> bytes:
        """The first lines, in which to look for the names of the columns."""
        with self._open() as (stream, _):
            head: bytes = stream.read(_HEAD_BYTES)
            if len(head) == _HEAD_BYTES and len(head.splitlines()) < _MIN_HEAD_LINES:
                head += stream.read(MAX_ROW_BYTES)
                if max(map(len, head.splitlines())) > MAX_ROW_BYTES:
                    raise _too_long("A line")
            if stream.read(1):  # the last line may be incomplete
                return head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]
        return head

    @cached_property
    def first_bytes(self) -> bytes:
        with self._open() as (stream, _):
            return bytes(stream.read(1 << 12))

    @cached_property
    def newline(self) -> bytes:
        """The byte that ends a line."""
        first_break = re.search(rb"\r\r?\n|[\r\n]", self.read_head())
        return first_break[0][-1:] if first_break else b"\n"

    def slices(self, offset: int, end_of_rows: Callable[[Slice], int]) -> Iterator[Slice]:
        """At least one slice, from `offset` on. `end_of_rows` says where some text may be cut.

        Slices grow from small, because a look at the first one often answers a question.
        """
        if offset == 0 and self.first_bytes.startswith(codecs.BOM_UTF8):
            offset = len(codecs.BOM_UTF8)
        size, rest, n_file_bytes = _FIRST_SLICE_BYTES, bytearray(), 0
        with self._open() as (stream, file):
            stream.read(offset)
            while True:
                text = _read_after(rest, stream, size)
                is_last = len(text) < len(rest) + size
                part = Slice(text, offset, is_last, file.tell() - n_file_bytes)
                end = end_of_rows(part)
                if is_last:
                    yield part
                    return
                rest = text[end:]
                del text[end:]
                if text:
                    n_file_bytes += part.n_file_bytes
                    yield part
                offset, size = offset + end, min(4 * size, _SLICE_BYTES)
                if len(rest) > MAX_ROW_BYTES:
                    raise _too_long(f"The row at line {self.line_number(offset)}")

    def is_blank(self) -> bool:
        parts = self.slices(0, lambda part: len(part.text))
        return not any(part.text.strip(BLANK) for part in parts)

    def line_number(self, offset: int) -> int:
        """Only messages need it, so it is counted by reading the text again."""
        n_breaks = 0
        with self._open() as (stream, _):
            while offset > 0 and (text := stream.read(min(offset, _SLICE_BYTES))):
                n_breaks += text.count(self.newline)
                offset -= len(text)
        return n_breaks + 1

    @contextlib.contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        """A stream of the text, and the file under it."""
        arrow = require("pyarrow", "files")
        source = self._source
        file = arrow.OSFile(str(source)) if isinstance(source, Path) else arrow.BufferReader(source)
        with file:
            start, stream = file.read(10), file
            file.seek(0)
            for compression, signature in _SIGNATURES.items():
                if re.match(signature, start):
                    stream = arrow.CompressedInputStream(file, compression)
            try:
                yield arrow.transcoding_input_stream(stream, self._encoding or "utf8", "utf8"), file
            except UnicodeError as error:
                encoding = option("encoding", of="Files")
                raise ValueError(
                    f"It is not {self._encoding} text. Check {encoding}: {error}"
                ) from None


def not_utf8() -> ValueError:
    return ValueError(
        "It is not UTF-8 text. Name its encoding, such as cp1252 or utf-16, "
        f"with {option('encoding', of='Files')}."
    )


def _too_long(what: str) -> ValueError:
    return ValueError(
        f"{what} is longer than the limit of {MAX_ROW_BYTES >> 20} MiB. Is a quote left open?"
    )


def _read_after(start: bytearray, stream: Any, n_bytes: int) -> bytearray:
    """`start`, followed by the next bytes of the stream, which are read in place."""
    text = bytearray(len(start) + n_bytes)
    text[: len(start)] = start
    filled = len(start)
    while filled < len(text) and (n_read := stream.readinto(memoryview(text)[filled:])):
        filled += n_read
    del text[filled:]
    return text
