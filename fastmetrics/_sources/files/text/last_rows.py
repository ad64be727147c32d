"""The last rows of a table, among which may be totals and a footer."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from fastmetrics._sources.files.text.numbers import is_missing, is_number
from fastmetrics._sources.files.text.stream import BLANK, Slice

MAX_LAST_ROWS = 20
_SHORT_SLICE_BYTES = 1 << 15

Place = int | str  # of a cell in its row: a column's number, or a field's name

# Such as "Source: ...", "* Estimated" and "(12 rows)".
_REMARK = re.compile(r"[^\W\d][^:]*:(\s|$)|[*#©†]+\s|[*©†]+[^\W\d]|\(\d+ \w+.*\)$")
_MANY_LINES = re.compile(rb"[\r\n]*(?:[^\r\n]+[\r\n]+){%d}" % MAX_LAST_ROWS)
_SENTENCE = re.compile(r"(\S+\s+){3}\S")


class LastRow(NamedTuple):
    line: Slice
    cells: Mapping[Place, str]

    @property
    def filled(self) -> dict[Place, str]:
        return {place: cell for place, cell in self.cells.items() if not is_missing(cell)}

    @property
    def text(self) -> str:
        return self.line.text.decode(errors="replace").strip()

    @property
    def is_text_alone(self) -> bool:
        return bool(self.filled) and not any(map(is_number, self.filled.values()))

    def starts_with(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.match(next(iter(self.filled.values()), "")))


def count_text_rows(rows: Sequence[LastRow]) -> int:
    """How many rows at the end hold no values. They are a footer, or data that is missing."""
    widths = [len(row.cells) for row in rows]

    def is_text(row: LastRow) -> bool:
        # "Source: Grunfeld, 1958" splits into cells, but not into as many as the table has.
        return row.is_text_alone or (len(row.cells) != widths[0] and row.starts_with(_REMARK))

    return len(list(itertools.takewhile(is_text, reversed(rows))))


def find_footer(rows: Sequence[LastRow], scored: Collection[Place]) -> int:
    """The first row of text that is unlike a row of data, or else the number of rows."""
    n_data = len(rows) - count_text_rows(rows)
    if not n_data:
        return len(rows)
    for i in range(n_data, len(rows)):
        row = rows[i]
        for prose in (_REMARK, _SENTENCE):
            if row.starts_with(prose) and not any(own.starts_with(prose) for own in rows[:n_data]):
                return i
        is_one_label = list(row.filled) == [0] and 0 not in scored
        if is_one_label and _ends_in_gap(rows[: i + 1]) and not _ends_in_gap(rows[:i]):
            return i
    return len(rows)


def _ends_in_gap(rows: Sequence[LastRow]) -> bool:
    """Whether an empty row parts the last two."""
    if len(rows) < 2:
        return False
    above, below = rows[-2].line, rows[-1].line
    return below.offset > above.offset + len(above.text)


def marking_the_end(parts: Iterator[Slice]) -> Iterator[tuple[Slice, bool]]:
    """Each slice, and whether it may hold some of the last rows. A short one is joined on."""
    part = next(parts)
    for following in parts:
        if following.is_last and len(following.text) < _SHORT_SLICE_BYTES:
            n_file_bytes = part.n_file_bytes + following.n_file_bytes
            part = Slice(part.text + following.text, part.offset, True, n_file_bytes)
        else:
            is_sparse = _ends_blank(following) or not _MANY_LINES.match(following.text)
            yield part, is_sparse or _ends_blank(part)
            part = following
    yield part, True


def _ends_blank(part: Slice) -> bool:
    return not part.text[-256:].strip(BLANK)


def last_lines(parts: Iterable[Slice], newline: bytes, n_lines: int) -> list[Slice]:
    """The last lines that are not empty, from the bottom up."""
    found: list[Slice] = []
    for part in parts:
        lines: list[Slice] = []
        stop = len(part.text)
        while stop and len(lines) < n_lines:
            line = _line_around(part, stop - 1, newline)
            stop = line.offset - part.offset
            if line.text.strip(BLANK):
                lines.append(line)
            else:
                stop = len(part.text[:stop].rstrip(BLANK))
        found = (lines + found)[:n_lines]
    return found


def lines_with(word: str, part: Slice, newline: bytes) -> Iterator[Slice]:
    start = 0
    while (at := part.text.find(word.encode(errors="replace"), start)) >= 0:
        line = _line_around(part, at, newline)
        yield line
        start = line.offset - part.offset + len(line.text)


def _line_around(part: Slice, at: int, newline: bytes) -> Slice:
    start = part.text.rfind(newline, 0, at) + 1
    stop = part.text.find(newline, at) + 1 or len(part.text)
    return Slice(part.text[start:stop], part.offset + start)
