"""Results on standard output, and progress on standard error."""

import contextlib
import csv
import json
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from fastmetrics._present.result import list_notes
from fastmetrics._present.table import Table
from fastmetrics._present.text import format_label, printable
from fastmetrics._runtime.errors import require
from fastmetrics._tasks.compare.comparison import Comparison
from fastmetrics._tasks.evaluate.report import Report

# What could drive a terminal, break a line or reverse the text after it.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r'[\s"]*[-+=@\uff0d\uff0b\uff1d\uff20]')  # in full width too
_SIGNED_NUMBER = re.compile(r"\s*[-+][0-9.,]*([0-9][eE][-+]?[0-9]+)?%?\s*")


def write_result(result: Report | Comparison, form: str | None) -> None:
    if form == "json":
        print(json.dumps(result.to_dict(), allow_nan=False, indent=2))
    elif form == "csv":
        _write_csv(result.table if isinstance(result, Comparison) else _scores_table(result))
        if result.notes:
            print(list_notes(result.notes), file=sys.stderr)
    else:
        print(result.to_text(max_rows=None))
    sys.stdout.flush()


def _scores_table(report: Report) -> Table:
    if table := report.groups or report.models:
        return table
    overall = {"n": report.n, "n_missing": report.n_missing, **report}
    return Table({name: [value] for name, value in overall.items()}, 0)


def _write_csv(table: Table) -> None:
    columns = [
        values.tolist() if values.dtype.kind in "fiu" else map(_cell, values)
        for values in table.values()
    ]
    writer = csv.writer(sys.stdout, lineterminator="\n")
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


@contextlib.contextmanager
def progress_bar(n_bytes: float) -> Iterator[Callable[[float], object]]:
    """For one pass over the files. It appears only if that takes a while."""
    options = {"unit": "B", "unit_scale": True, "delay": 0.5, "leave": False, "desc": "Reading"}
    with require("tqdm", "files").tqdm(total=n_bytes, file=sys.stderr, **options) as bar:
        yield lambda done: bar.update(min(done, n_bytes - bar.n))
