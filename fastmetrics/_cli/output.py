"""Results on standard output, and notes on standard error."""

import csv
import errno
import io
import json
import os
import re
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from fastmetrics._present.result import list_notes
from fastmetrics._present.table import Table
from fastmetrics._present.text import format_label, printable

# What could drive a terminal, break a line or reverse the text after it.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r'[\s"]*[-+=@\uff0d\uff0b\uff1d\uff20]')  # in full width too
_SIGNED_NUMBER = re.compile(r"\s*[-+][0-9.,]*([0-9][eE][-+]?[0-9]+)?%?\s*")


class _Printable(Protocol):
    @property
    def notes(self) -> list[str]: ...
    def to_dict(self) -> Mapping[str, object]: ...
    def to_text(self, max_rows: int | None) -> str: ...


class Outcome(NamedTuple):
    """What a command found."""

    result: _Printable
    table: Table  # the one that CSV shows
    failure: str | None = None  # why a gate fails
    table_only: bool = False  # the other formats show just that table too


def set_up_streams() -> None:
    """Let any label be printed."""
    # For a file or a pipe, Windows would choose a code page that lacks most of the world's letters.
    uses_code_page = sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = "utf-8" if uses_code_page else None
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def write_outcome(outcome: Outcome, form: str | None) -> None:
    """Raises BrokenPipeError if the program that reads the output has gone."""
    try:
        _write_result(outcome, form)
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL:  # its word for a closed pipe
            raise BrokenPipeError from None
        raise
    if outcome.result.notes and (form == "csv" or outcome.table_only):
        print(list_notes(outcome.result.notes), file=sys.stderr)


def _write_result(outcome: Outcome, form: str | None) -> None:
    shown = outcome.table if outcome.table_only else outcome.result
    if form == "csv":
        _write_csv(outcome.table)
    elif form == "json":
        print(json.dumps(shown.to_dict(), allow_nan=False, indent=2))
    else:
        print(shown.to_text(max_rows=None))
    sys.stdout.flush()


def _write_csv(table: Table) -> None:
    columns = [
        values.tolist() if values.dtype.kind in "fiu" else map(_cell, values)
        for values in table.values()
    ]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    writer = csv.writer(sys.stdout, lineterminator="\n")  # the stream makes it the system's own
    writer.writerow(map(_cell, table))
    writer.writerows(zip(*columns, strict=True))


def _cell(label: Any) -> str:
    if not isinstance(label, str):
        return "" if label is None or label != label else format_label(label)
    text = _CONTROLS.sub(lambda match: printable(match[0]), label)
    # A spreadsheet set to semicolons would begin a new cell after each one.
    return ";".join(f"'{part}" if _is_formula(part) else part for part in text.split(";"))


def _is_formula(cell: str) -> bool:
    return bool(_FORMULA.match(cell)) and not _SIGNED_NUMBER.fullmatch(cell)
