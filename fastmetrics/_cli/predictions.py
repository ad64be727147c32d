"""How --pred spells a prediction with uncertainty, such as `new=interval(lo,hi,0.8)`."""

import csv
import re
from typing import NamedTuple

from fastmetrics._cli.paths import names_files
from fastmetrics._data.predictions import Distribution, Ensemble, Interval, Normal, Quantiles
from fastmetrics._runtime.errors import InvalidParameterError

MAX_COLUMNS_IN_A_RANGE = 100_000

_FORMS = {
    "interval": "interval(LO,HI,0.8)",
    "quantiles": "quantiles(Q10,Q50,Q90,[0.1,0.5,0.9])",
    "ensemble": "ensemble(A,B,C) or ensemble(M1..M50)",
    "normal": "normal(MEAN,SD)",
}
_CALL = re.compile(
    rf"(?:(?P<name>[^=]+)=)?(?P<file>.+:)?\s*(?P<kind>{'|'.join(_FORMS)})\((?P<arguments>.*)\)",
    re.IGNORECASE,
)
_LEVELS = re.compile(r"(?P<columns>.*),\s*\[(?P<levels>[^\[\]]*)\]\s*")
_RANGE = re.compile(r"(?P<file>.*:)?(?P<stem>.*?)(?P<first>\d+)\.\.(?P=stem)(?P<last>\d+)")


class Predicted(NamedTuple):
    """What one --pred says."""

    value: str | Distribution  # as `evaluate` takes it beside data=
    columns: list[str]
    name: str | None = None

    @classmethod
    def point(cls, column: str) -> "Predicted":
        return cls(column, [column])


def is_distribution(text: str) -> bool:
    return _CALL.fullmatch(text) is not None


def parse_prediction(text: str) -> Predicted:
    """Text that is not one of the four forms is a column of point predictions.

    >>> parse_prediction("runs.csv:ensemble(m08..m10, control)").columns
    ['runs.csv:m08', 'runs.csv:m09', 'runs.csv:m10', 'runs.csv:control']
    """
    if (call := _CALL.fullmatch(text)) is None:
        return Predicted.point(text)
    name, file, kind = call["name"], call["file"] or "", call["kind"].lower()
    if name and file and names_files(f"{name}={file[:-1]}"):  # a folder such as run=3
        name, file = None, f"{name}={file}"
    try:
        columns, levels = _split_arguments(kind, call["arguments"])
        columns = [file + column for word in columns for column in _expand_range(word)]
        return Predicted(_distribution(kind, columns, levels), columns, name and name.strip())
    except ValueError as error:
        message = f"--pred {text!r}: {error} The form is {_FORMS[kind]}."
        raise InvalidParameterError(message) from None


def _split_arguments(kind: str, arguments: str) -> tuple[list[str], list[float]]:
    """The columns, and the levels that follow them."""
    if kind == "quantiles":
        if (parts := _LEVELS.fullmatch(arguments)) is None:
            raise ValueError("The levels are missing.")
        return _words(parts["columns"]), [_level(word) for word in _words(parts["levels"])]
    words = _words(arguments)
    if kind == "interval":
        return words[:-1], [_level(words[-1])]
    return words, []


def _distribution(kind: str, columns: list[str], levels: list[float]) -> Distribution:
    if len(set(columns)) < len(columns):
        raise ValueError("A column is named twice.")
    if kind in ("interval", "normal"):
        if len(columns) != 2:
            raise ValueError(f"It needs 2 columns, not {len(columns)}.")
        first, second = columns
        return Interval(first, second, levels[0]) if kind == "interval" else Normal(first, second)
    if len(columns) == 1:  # a list column, or an array that has the values along its last axis
        return Quantiles(columns[0], levels) if kind == "quantiles" else Ensemble(columns[0])
    if kind == "ensemble":
        return Ensemble(columns)
    if len(columns) != len(levels):
        raise ValueError(f"It has {len(columns)} columns, but {len(levels)} level(s).")
    return Quantiles(columns, levels)


def _words(text: str) -> list[str]:
    """They are separated as a CSV row's cells are, so double quotes protect a comma."""
    words = [word.strip() for row in csv.reader([text], skipinitialspace=True) for word in row]
    if not words or not all(words):
        raise ValueError("An argument is empty.")
    return words


def _level(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise ValueError(f"{word!r} is not a level.") from None


def _expand_range(word: str) -> list[str]:
    if (ends := _RANGE.fullmatch(word)) is None:
        return [word]
    first, last = int(ends["first"]), int(ends["last"])
    if not first <= last < first + MAX_COLUMNS_IN_A_RANGE:
        raise ValueError(f"A range must rise, and hold at most {MAX_COLUMNS_IN_A_RANGE:,} columns.")
    start, n_digits = (ends["file"] or "") + ends["stem"], len(ends["first"])
    return [f"{start}{number:0{n_digits}}" for number in range(first, last + 1)]
