"""Time columns, read as one sorted list of distinct times and each row's index in that list."""

import datetime
import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics._data.groups import numbered
from fastmetrics._data.keys import encode
from fastmetrics._data.labels import Labels, match_rows
from fastmetrics._data.text_times import parse_times
from fastmetrics._data.zones import utc_offsets
from fastmetrics._present.text import format_label, format_zoned_time
from fastmetrics._runtime.threads import parallel_map, split_range
from fastmetrics._runtime.typing import Array, Flags, Integers
from fastmetrics._tasks.forecasts.tables import Frame

_INTEGER_OR_CODE = re.compile(r"-?\d{1,18}|\d{4}-?(W\d\d|Q\d)")  # 202752, 2027-W52 or 2027Q4
_DECIMAL = re.compile(r"(?!\d\d?\.\d{4}$)-?\d+(\.\d+)?")  # but not a month such as 01.2027


class Times(NamedTuple):
    values: Array  # numbers, timedelta64, or datetime64 (in UTC, if they have a zone)
    utc_offsets: Integers  # in seconds; 0 without a zone
    zone: datetime.tzinfo | None = None  # in which messages show them
    are_weeks: bool = False  # text such as 2027-W05 has become 202705, which is not May

    def describe(self, index: int) -> str:
        time = self.values[index]
        return format_label(time) if self.zone is None else format_zoned_time(time, self.zone)

    def labels(self, indices: Array) -> Labels:
        return Labels(self.values[indices], np.zeros(len(indices), bool), self.zone)

    def take(self, indices: Array) -> "Times":
        return self._replace(values=self.values[indices], utc_offsets=self.utc_offsets[indices])


class TimeColumn:
    """One column of times, as a slot for each row and a label for each slot that is used."""

    def __init__(self, frame: Frame, name: Hashable) -> None:
        groups = encode(frame.keys[name], str(name))
        self.frame, self.name, self._slots = frame, name, groups.slots()
        self._is_used = _find_used(self._slots, len(groups))
        self.labels = groups.labels[0].take(self._is_used)
        self.refuse_missing(self.labels.missing)

    def refuse_missing(self, is_missing: Flags) -> None:
        """`is_missing` has a flag for each label."""
        if is_missing.any():
            row = np.isin(self._slots, np.flatnonzero(self._is_used)[is_missing]).argmax()
            raise ValueError(
                f"In {self.frame.name}, column {self.name!r} is missing at "
                f"{self.frame.locate(int(row))}."
            )

    def indices(self, ranks: Integers) -> Array:
        """For each row, the one of `ranks` that belongs to its label."""
        if np.array_equal(ranks, np.flatnonzero(self._is_used)):
            return self._slots
        rank_of_slot = np.zeros(len(self._is_used), np.int32)
        rank_of_slot[self._is_used] = ranks
        return numbered(self._slots, len(self._is_used)).slots(rank_of_slot)


def read_times(columns: Sequence[TimeColumn], date_format: str | None) -> tuple[Times, list[Array]]:
    """The distinct times of several columns in order, and for each column its rows' indices."""
    parts = _parse_text_columns(columns, date_format)
    for column in columns:
        if column not in parts:
            values, zone = column.labels.values, column.labels.zone
            offsets = np.zeros(len(values), np.int64) if zone is None else utc_offsets(values, zone)
            parts[column] = Times(values, offsets, zone)
        column.refuse_missing(~np.isfinite(parts[column].values))
    labels = [parts[column].labels(np.arange(len(column.labels.values))) for column in columns]
    try:
        ranks, (distinct,) = match_rows(*([own] for own in labels))
    except ValueError as error:
        names = " and ".join(dict.fromkeys(repr(column.name) for column in columns))
        raise ValueError(f"In column {names} of data and history: {error}") from None
    offsets = np.zeros(len(distinct.values), np.int64)
    for column, own_ranks in zip(columns, ranks, strict=True):
        offsets[own_ranks] = parts[column].utc_offsets
    are_weeks = any(part.are_weeks for part in parts.values())
    indices = [column.indices(own) for column, own in zip(columns, ranks, strict=True)]
    return Times(distinct.values, offsets, distinct.zone, are_weeks), indices


def _find_used(slots: Array, n_slots: int) -> Array:
    is_used = np.zeros(n_slots, bool)

    def mark(rows: tuple[int, int]) -> None:
        is_used[slots[slice(*rows)].astype(np.intp)] = True

    parallel_map(mark, split_range(len(slots), 1 << 17))
    return is_used


def _parse_text_columns(
    columns: Sequence[TimeColumn], date_format: str | None
) -> dict[TimeColumn, Times]:
    """Columns are parsed together, so that any row of any of them can tell days from months."""
    by_format: dict[str | None, list[TimeColumn]] = {}
    for column in columns:
        if column.labels.values.dtype.kind == "O":
            by_format.setdefault(column.frame.date_format or date_format, []).append(column)
    parsed = {}
    for own_format, alike in by_format.items():
        texts = [str(value).strip() for column in alike for value in column.labels.values]
        try:  # any other text would sort by its letters
            times = _parse_texts(texts, own_format)
        except ValueError as error:
            names = " and ".join(dict.fromkeys(repr(column.name) for column in alike))
            raise ValueError(f"Column {names} must hold numbers or dates: {error}") from None
        stops = np.cumsum([len(column.labels.values) for column in alike])
        for column, indices in zip(alike, np.split(np.arange(len(texts)), stops), strict=False):
            parsed[column] = times.take(indices)
    return parsed


def _parse_texts(texts: list[str], date_format: str | None) -> Times:
    no_offsets = np.zeros(len(texts), np.int64)
    if date_format is None and all(map(_INTEGER_OR_CODE.fullmatch, texts)):
        codes = np.array([int(re.sub(r"-?[WQ]", "", text)) for text in texts], np.int64)
        return Times(codes, no_offsets, are_weeks=any("W" in text for text in texts))
    if date_format is None and all(map(_DECIMAL.fullmatch, texts)):
        return Times(np.array(texts, np.float64), no_offsets)
    local, offsets = parse_times(texts, date_format)
    if offsets is None:
        return Times(local, no_offsets)
    return Times(local - offsets.astype("m8[s]"), offsets, datetime.UTC)
