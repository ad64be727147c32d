"""Numbers as people write them: decimal commas, grouped digits, currency signs and brackets."""

import math
import re
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from fastmetrics._runtime.errors import require

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "<NA>", "nan", "NaN", "?"]
_MISSING_IN_LOWER_CASE = {word.lower() for word in MISSING} | {"[nan]", "[[nan]]"}

# The patterns below match lower-case text, in a syntax that both Python and Arrow read.
_PADDING = ' \t\u00a0"'
_MINUS = "\u2212"
_SIGN = f"[-+{_MINUS}]"
_GAP = "[ \u00a0\u202f]*"
_GROUP_MARKS = {".": "[, \u00a0\u202f'\u2019]", ",": "[. \u00a0\u202f'\u2019]"}  # by decimal mark
_CURRENCY = "(?:(?:us|au?|ca?|hk|mx|nt|nz|r|s)?[$]|[\u00a2-\u00a5\u0e3f\u20a0-\u20bf\uffe5])"
_EXPONENT = "(?:e[-+]?[0-9]+)?"
_TRAILING_MINUS = "^(.*)-$"
_INFINITY = "[-+]?inf(?:inity)?"


class NotANumberError(Exception):
    def __init__(self, row: int) -> None:
        self.row = row


class DecimalMark(NamedTuple):
    """What a column's cells say about the decimal mark."""

    proven: str | None = None
    doubtful_row: int | None = None  # the first cell that has a different value with each mark


class Printed(NamedTuple):
    value: float
    last_place: float  # 0.01 for 4.50


def _pattern(decimal: str) -> str:
    """A whole cell that holds a number."""
    group = _GROUP_MARKS[decimal]
    grouped = rf"[1-9]\d?\d?(?:{group}\d\d\d)+|[1-9]\d?(?:,\d\d)+{group}\d\d\d"  # also as in India
    digits = rf"(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+){_EXPONENT}"
    amount = f"(?:{_CURRENCY}{_GAP})?{digits}|{digits}{_GAP}{_CURRENCY}"
    forms = [
        f"{_SIGN}?(?:{amount})",
        f"{_CURRENCY}{_GAP}{_SIGN}{digits}",
        # Spreadsheets put negative amounts in parentheses.
        rf"\((?:{amount})\)",
        rf"{_CURRENCY}{_GAP}\({digits}\)",
        rf"\({digits}\){_GAP}{_CURRENCY}",
        f"{digits}-",  # as accounting systems export them
        _INFINITY,
    ]
    if decimal == ".":
        # A printed array of one element. In brackets, a comma or space would part two elements.
        element = rf" *(?:[-+]?(?:\d+(?:[.]\d*)?|[.]\d+){_EXPONENT}|{_INFINITY}) *"
        forms += [r"\[" * depth + element + r"\]" * depth for depth in (1, 2, 3)]
    return f"^(?:{'|'.join(forms)})$"


def _ornaments(decimal: str) -> str:
    """What a number's value does not depend on."""
    return rf"{_CURRENCY}|{_GROUP_MARKS[decimal]}|[+)\[\]]"


@cache
def _compiled(decimal: str) -> re.Pattern[str]:
    return re.compile(_pattern(decimal), re.ASCII)


def _marks_that_read(cell: str) -> list[str]:
    text = cell.strip(_PADDING).lower()
    if re.fullmatch(r"-?[0-9]+", text):  # these two spare a tidy file the long patterns
        return [".", ","]
    if re.fullmatch(r"-?[0-9]+\.([0-9]{1,2}|[0-9]{4,})", text):
        return ["."]
    return [mark for mark in ".," if _compiled(mark).match(text)]


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return bool(_marks_that_read(cell))


def is_missing(cell: str) -> bool:
    return cell.strip(_PADDING).lower() in _MISSING_IN_LOWER_CASE


def is_word(cell: str) -> bool:
    """Whether a cell could not stand in a column of numbers."""
    return not is_missing(cell) and not is_number(cell)


def find_decimal_mark(cells: Iterable[str], separator: str) -> DecimalMark:
    doubtful_row, doubtful, has_integer = None, "", False
    for row, cell in enumerate(cells):
        if "." not in cell and "," not in cell:
            has_integer |= cell.strip(_PADDING).isdecimal()
            continue
        marks = _marks_that_read(cell)
        if len(marks) == 1:
            return DecimalMark(proven=marks[0])
        if marks and doubtful_row is None:
            doubtful_row, doubtful = row, cell
    # 1.234 can be a thousand only where decimal commas are at home, or beside bare integers in a
    # spreadsheet's export.
    could_be_thousands = separator == ";" or (separator not in ", " and has_integer)
    if "." in doubtful and not could_be_thousands:
        return DecimalMark(proven=".")
    return DecimalMark(doubtful_row=doubtful_row)


def _plain_spellings(decimal: str) -> dict[str, str]:
    return {decimal: ".", _MINUS: "-", "(": "-"}


def read_number(cell: str, decimal: str) -> Printed | None:
    """One cell. None if it is not a finite number."""
    if decimal not in _marks_that_read(cell):
        return None
    text = re.sub(_ornaments(decimal), "", cell.strip(_PADDING).lower())
    text = re.sub(_TRAILING_MINUS, r"-\1", text).translate(str.maketrans(_plain_spellings(decimal)))
    if not math.isfinite(value := float(text)):
        return None
    digits, _, exponent = text.partition("e")
    n_decimals = len(digits.partition(".")[2])
    return Printed(value, last_place=float(f"1e{exponent or 0}") * 0.1**n_decimals)


def read_numbers(cells: Any, decimal: str) -> Any:
    """Arrow strings as numbers: integers if they all are, so that large ones keep their digits."""
    arrow, compute = require("pyarrow", "files"), require("pyarrow.compute", "files")
    texts = compute.utf8_lower(compute.utf8_trim(cells, _PADDING))
    texts = compute.if_else(compute.is_in(texts, arrow.array(_MISSING_IN_LOWER_CASE)), None, texts)
    is_valid = compute.match_substring_regex(texts, _pattern(decimal))
    if (row := compute.index(is_valid, False).as_py()) >= 0:
        raise NotANumberError(row)
    texts = compute.replace_substring_regex(texts, _ornaments(decimal), "")
    if compute.any(compute.ends_with(texts, "-")).as_py():
        texts = compute.replace_substring_regex(texts, _TRAILING_MINUS, r"-\1")
    for written, plain in _plain_spellings(decimal).items():
        if written != plain:
            texts = compute.replace_substring(texts, written, plain)
    for dtype in (arrow.int64(), arrow.uint64()):
        try:
            return texts.cast(dtype)
        except arrow.ArrowInvalid:
            continue
    return texts.cast(arrow.float64())
