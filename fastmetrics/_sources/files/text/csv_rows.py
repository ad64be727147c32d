"""The rows of delimited text, found without parsing their cells."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fastmetrics._sources.files.text.stream import Slice


class Tidied(NamedTuple):
    text: bytes
    n_empty_rows: int


class Rows:
    """Finds rows by Arrow's rule: a quote opens a cell only as its first byte."""

    def __init__(self, separator: str, n_fields: int) -> None:
        self._separator, self._n_fields = separator.encode(), n_fields
        self._blank = b' \t\r\n"' + self._separator
        self._quoted = rb'(?<![^%b\r\n])"[^"]*(?:""[^"]*)*"' % re.escape(self._separator)
        # Python's csv module ends lines with two carriage returns on Windows, unless told not to.
        self._row = rb'(?!\Z)[^"\r\n]*(?:(?:%b|")[^"\r\n]*)*(?:\r{0,2}\n|\r|\Z)' % self._quoted

    def is_mostly_blank(self, part: Slice) -> bool:
        """Whether a parser that fills a blank line with cells would make far more cells than bytes.

        A sample of the bytes tells. Its step is a prime, so as not to keep time with the rows.
        """
        sample = part.text[::251]
        n_breaks = max(sample.count(b"\n"), sample.count(b"\r"))
        return n_breaks * self._n_fields > 8 * len(sample)

    def tidy(self, part: Slice) -> Tidied:
        """A slice without its empty rows, and with single spaces between aligned columns."""
        rows = self._split(part)
        if self._n_fields == 1:
            n_kept = self._count_up_to_last_value(part, rows)
            kept = [row if row.strip() else b'""\n' for row in rows[:n_kept]]
        else:
            kept = [row for row in rows if row.strip(self._blank)]
        if self._separator == b" ":
            kept = list(map(self._with_single_spaces, kept))
        return Tidied(b"".join(kept), len(rows) - len(kept))

    def offsets(self, part: Slice) -> Iterator[int]:
        """Where each of the rows that `tidy` keeps begins in the whole text."""
        offset = part.offset
        for row in self._split(part):
            if self._n_fields == 1 or row.strip(self._blank):
                yield offset
            offset += len(row)

    def count_fields(self, text: bytes) -> Iterator[tuple[int, bytes]]:
        """Each row of tidied text, after its number of fields."""
        for row in re.findall(self._row, text):
            yield re.sub(self._quoted, b"", row).count(self._separator) + 1, row

    def _split(self, part: Slice) -> list[bytes]:
        text = bytes(part.text)
        if b'"' in text or b"\r\r\n" in text:
            return re.findall(self._row, text)
        return text.splitlines(keepends=True)

    def _count_up_to_last_value(self, part: Slice, rows: list[bytes]) -> int:
        """In a single column, a blank line is how a missing value is written, except at the end.

        Skipping it would pair all later values with the wrong rows of another file.
        """
        n_rows = len(rows)
        while part.is_last and n_rows and not rows[n_rows - 1].strip():
            n_rows -= 1
        return n_rows

    def _with_single_spaces(self, row: bytes) -> bytes:
        if row.count(b" ") == self._n_fields - 1 and b"\t" not in row:
            return row  # two spaces in a row enclose an empty cell
        cells = re.findall(rb'"[^"]*"\S*|\S+', row) if b'"' in row else row.split()
        return b" ".join(cells) + b"\n"
