"""Numbers as people type them: decimal commas, grouped digits, and words for missing."""

import re
from typing import Any

from fastmetrics._runtime.errors import require

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "<NA>", "nan", "NaN"]
_OTHER_MARK = {".": ",", ",": "."}
_MINUS = "\u2212"
_PADDING = ' \t\u00a0"'
_SPACES = " \u00a0\u202f'\u2019"  # between groups of digits


class NotANumberError(Exception):
    """Its arguments are the row and the cell."""


def _pattern(decimal: str) -> str:
    """A finite number in full, in a syntax that both Python and Arrow read."""
    group = f"[{_OTHER_MARK[decimal]}{_SPACES}]"
    whole = rf"(?:\d+|[1-9]\d?\d?(?:{group}\d\d\d)+|[1-9]\d?(?:,\d\d)+{group}\d\d\d)"
    return rf"[-+{_MINUS}]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


_READS_WITH = {mark: re.compile(_pattern(mark)).fullmatch for mark in ".,"}


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return any(reads(cell.strip(_PADDING)) for reads in _READS_WITH.values())


def decide_decimal(cells: list[str], separator: str) -> tuple[str | None, int | None]:
    """The decimal mark that one column's cells prove; else the first that reads two ways."""
    doubtful, has_integer = None, False
    for row, cell in enumerate(cells):
        text = cell.strip(_PADDING)
        if "." not in text and "," not in text:
            has_integer |= text.isdecimal()
            continue
        marks = [mark for mark, reads in _READS_WITH.items() if reads(text)]
        if len(marks) == 1:
            return marks[0], None
        if marks and doubtful is None:
            doubtful = row
    # 1.234 is a thousand only where decimal commas are at home, or beside bare integers.
    could_be_thousands = separator == ";" or (separator != "," and has_integer)
    if doubtful is not None and "." in cells[doubtful] and not could_be_thousands:
        return ".", None
    return None, doubtful


def trim(cells: Any) -> Any:
    return require("pyarrow.compute", "files").utf8_trim(cells, _PADDING)


def read_numbers(cells: Any, decimal: str) -> Any:
    """Arrow strings as numbers: integers if they all are, so that large ones keep their digits."""
    arrow, compute = require("pyarrow", "files"), require("pyarrow.compute", "files")
    texts = compute.utf8_lower(trim(cells))
    is_missing = compute.is_in(texts, arrow.array([word.lower() for word in MISSING]))
    texts = compute.if_else(is_missing, None, texts)
    is_number = compute.match_substring_regex(
        texts, f"^(?:{_pattern(decimal)}|[-+]?inf(?:inity)?)$"
    )
    if (row := compute.index(is_number, False).as_py()) >= 0:
        raise NotANumberError(row, cells[row].as_py())
    texts = compute.replace_substring_regex(texts, rf"^\+|[{_OTHER_MARK[decimal]}{_SPACES}]", "")
    for mark, plain in ((decimal, "."), (_MINUS, "-")):
        texts = compute.replace_substring(texts, mark, plain)
    for dtype in (arrow.int64(), arrow.uint64()):
        try:
            return texts.cast(dtype)
        except arrow.ArrowInvalid:
            continue
    return texts.cast(arrow.float64())
