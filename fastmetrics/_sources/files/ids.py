"""Matching the rows of two files by their ids."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.chunks import EXACT_INTEGERS
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.typing import Array, Integers
from fastmetrics._sources.files.arrow_ipc import holds_text

IdColumn = Any  # a NumPy array, or an Arrow chunked array
Converter = Callable[[IdColumn, IdColumn], list[IdColumn]]


@dataclass(frozen=True)
class Ids:
    """The columns that together tell a file's rows apart."""

    file: str
    columns: dict[str, IdColumn]

    def only(self, name: str) -> "Ids":
        return Ids(self.file, {name: self.columns[name]})

    def describe(self, row: int) -> str:
        def show(value: Any) -> str:
            value = value.item() if isinstance(value, np.generic) else value.as_py()
            return f"{value!r:.80}" if isinstance(value, str) else str(value)

        return ", ".join(f"{name}={show(column[row])}" for name, column in self.columns.items())


class Codes(NamedTuple):
    """A number for each row of two files, equal where their ids are."""

    ours: Integers
    theirs: Integers
    n_codes: int

    def counts(self) -> tuple[Integers, Integers]:
        return (
            np.bincount(self.ours, minlength=self.n_codes),
            np.bincount(self.theirs, minlength=self.n_codes),
        )

    def n_unmatched(self) -> int:
        """The ids that are not in each file exactly once."""
        ours, theirs = self.counts()
        return int(np.count_nonzero((ours != theirs) | (ours > 1)))

    def partners(self) -> Integers:
        """For each of our rows, one of theirs with the same id, or else -1."""
        rows = np.full(self.n_codes, -1, np.int64)
        rows[self.theirs] = np.arange(len(self.theirs))
        return rows[self.ours]


def join_chunks(name: str, chunks: Sequence[Any]) -> IdColumn:
    """One column from those of several batches, which may come from files of different types."""
    for chunk in chunks:
        if not _is_plain(chunk):
            raise TypeError(f"The column {name!r} must hold one number, text or time in each row.")
    if all(isinstance(c, np.ndarray) and c.dtype.kind == chunks[0].dtype.kind for c in chunks):
        return np.concatenate(chunks)
    arrow = require("pyarrow", "files")
    columns = [_as_arrow(chunk) for chunk in chunks]
    if len({column.type for column in columns}) > 1:
        columns = [column.cast(arrow.large_string()) for column in columns]
    return arrow.chunked_array([c for column in columns for c in column.chunks], columns[0].type)


def _is_plain(column: IdColumn) -> bool:
    if isinstance(column, np.ndarray):
        return column.ndim == 1 and column.dtype.kind != "V"
    return not require("pyarrow", "files").types.is_nested(column.type)


def match_rows(truth: Ids, other: Ids) -> Integers:
    """For each row of the truth, the other file's row with the same id. All must pair off."""
    for ids in (truth, other):
        for name, column in ids.columns.items():
            if (missing := _missing(column)).any():
                raise ValueError(
                    f"{ids.file}: The {name} of row {missing.argmax() + 1} is missing."
                )
    # By value, 7, 7.0 and 007 are one id. As text they are three, if the files need them to be.
    attempts = []
    for convert in (_by_value, _by_text):
        codes = encode_ids(truth, other, convert)
        if not codes.n_unmatched():
            return codes.partners()
        attempts.append(codes)
    raise ValueError(_describe_mismatch(truth, other, min(attempts, key=Codes.n_unmatched)))


def _describe_mismatch(truth: Ids, other: Ids, codes: Codes) -> str:
    in_truth, in_other = codes.counts()
    for ids, own, counts in ((truth, codes.ours, in_truth), (other, codes.theirs, in_other)):
        if (is_repeated := counts[own] > 1).any():
            first, second = np.flatnonzero(own == own[is_repeated.argmax()])[:2]
            return (
                f"{ids.file}: {ids.describe(first)} is repeated, in rows {first + 1} and "
                f"{second + 1}. If several columns make up the id, give --on for each."
            )
    holder, lacker, absent = truth, other, np.flatnonzero(in_other[codes.ours] == 0)
    if not len(absent):
        holder, lacker, absent = other, truth, np.flatnonzero(in_truth[codes.theirs] == 0)
    more = f", and so are {len(absent) - 1:,} more" if len(absent) > 1 else ""
    return f"{holder.describe(absent[0])} of {holder.file} is absent from {lacker.file}{more}."


def encode_ids(ours: Ids, theirs: Ids, convert: Converter | None = None) -> Codes:
    combined = None
    for name, column in ours.columns.items():
        try:
            codes = _encode((convert or _by_value)(column, theirs.columns[name]))
        except NotImplementedError:  # pyarrow lacks a cast or a hash for this type
            raise TypeError(f"The ids in column {name!r} cannot be compared.") from None
        if combined is not None:
            codes = _encode([combined * (codes.max() + 1) + codes])
        combined = codes
    assert combined is not None
    n_ours = len(next(iter(ours.columns.values())))
    return Codes(combined[:n_ours], combined[n_ours:], int(combined.max()) + 1)


def _encode(columns: list[IdColumn]) -> Integers:
    """Codes from 0, for the rows of these columns one after another."""
    if isinstance(columns[0], np.ndarray):
        values = np.concatenate(columns)
        if values.dtype == np.int64 and int(values.max()) - int(values.min()) < 2 * len(values):
            return np.asarray(values - values.min())  # close enough together to be their own codes
        return np.unique(values, return_inverse=True)[1].astype(np.int64)
    arrow = require("pyarrow", "files")
    joined = arrow.chunked_array([chunk for column in columns for chunk in column.chunks])
    encoded = joined.dictionary_encode(null_encoding="encode")
    return np.concatenate([_as_numpy(chunk.indices) for chunk in encoded.chunks], dtype=np.int64)


def _by_value(ours: IdColumn, theirs: IdColumn) -> list[IdColumn]:
    """Both as the first type that holds all their ids: integers, floats, times or else text."""
    if _are_alike_arrays(ours, theirs):
        return [ours, theirs]
    columns = [_as_arrow(ours), _as_arrow(theirs)]
    for convert in (_as_integers, _as_floats, _as_local_times, _as_zoned_times):
        with contextlib.suppress(ValueError, NotImplementedError):
            # A conversion that fails on the first ids is not tried on millions.
            for column in columns:
                convert(column[:100])
            return [convert(column) for column in columns]
    if columns[0].type == columns[1].type:
        return columns
    return _by_text(*columns)


def _by_text(ours: IdColumn, theirs: IdColumn) -> list[IdColumn]:
    if _are_alike_arrays(ours, theirs):
        return [ours, theirs]
    columns = [_as_arrow(ours), _as_arrow(theirs)]
    if columns[0].type == columns[1].type:
        return columns
    return [column.cast("large_string") for column in columns]


def _are_alike_arrays(ours: IdColumn, theirs: IdColumn) -> bool:
    """Whether NumPy alone can compare them exactly."""
    if not isinstance(ours, np.ndarray) or not isinstance(theirs, np.ndarray):
        return False
    kinds = {ours.dtype.kind, theirs.dtype.kind}
    if len(kinds) > 1 and kinds <= set("iuf"):
        return all(abs(column.astype(float)).max() < EXACT_INTEGERS for column in (ours, theirs))
    return len(kinds) == 1


def _as_integers(column: Any) -> Array:
    if column.null_count or _is_time(column):
        raise ValueError
    return np.concatenate([_as_numpy(c) for c in column.cast("int64").chunks], dtype=np.int64)


def _as_floats(column: Any) -> Array:
    if column.null_count or _is_time(column):
        raise ValueError
    if column.type == "float32":
        column = column.cast("string")  # so that its 0.1 is the 0.1 of a text file
    values = np.concatenate([_as_numpy(chunk) for chunk in column.cast("float64").chunks])
    if not abs(values).max() < EXACT_INTEGERS:  # different ids may have been rounded to one
        raise ValueError
    return values


def _as_local_times(column: Any) -> IdColumn:
    if not holds_text(column.type) and (not _is_time(column) or getattr(column.type, "tz", None)):
        raise ValueError
    return column.cast("timestamp[ns]")


def _as_zoned_times(column: Any) -> IdColumn:
    if not holds_text(column.type) and not getattr(column.type, "tz", None):
        raise ValueError
    return column.cast(require("pyarrow", "files").timestamp("ns", "UTC"))


def _is_time(column: Any) -> bool:
    return bool(require("pyarrow", "files").types.is_temporal(column.type))


def _as_numpy(chunk: Any) -> Array:
    """Of numbers without nulls. `to_numpy` would import pandas."""
    return np.frombuffer(chunk.buffers()[1], str(chunk.type), chunk.offset + len(chunk))[
        chunk.offset :
    ]


def _as_arrow(column: IdColumn) -> Any:
    """A chunked array of plain values."""
    arrow = require("pyarrow", "files")
    if isinstance(column, np.ndarray):
        column = arrow.array(column.astype(column.dtype.newbyteorder("="), copy=False))
    if not isinstance(column, arrow.ChunkedArray):
        column = arrow.chunked_array([column])
    if arrow.types.is_dictionary(column.type):
        decoded = [_as_arrow(c.dictionary).take(c.indices) for c in column.chunks]
        return arrow.chunked_array([chunk for part in decoded for chunk in part.chunks])
    if column.type == "string_view" and int(arrow.__version__.split(".")[0]) < 18:  # no cast yet
        return arrow.chunked_array([column.to_pylist()], arrow.large_string())
    return column.cast("large_string") if holds_text(column.type) else column


def _missing(column: IdColumn) -> Array:
    if isinstance(column, np.ndarray):
        return np.asarray(column != column)
    if not column.null_count and not require("pyarrow", "files").types.is_floating(column.type):
        return np.zeros(0, bool)
    return np.asarray(column.is_null(nan_is_null=True))
