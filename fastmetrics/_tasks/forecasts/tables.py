"""The two tables of a panel, held in memory whether they came as frames or as files."""

import operator
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.adapters import adapter_for
from fastmetrics._data.column_names import find_columns
from fastmetrics._data.columns import as_column, join_columns
from fastmetrics._data.groups import Groups
from fastmetrics._data.keys import encode
from fastmetrics._data.label_types import as_integers_if_plain
from fastmetrics._data.labels import match_rows
from fastmetrics._data.pairing import check_row_order
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import UnknownNameError, require
from fastmetrics._runtime.typing import ArrayLike, Integers
from fastmetrics._sources.files.file_set import Files
from fastmetrics._sources.files.reader import count_rows
from fastmetrics._sources.frames import read_frame
from fastmetrics._sources.queries.libraries import as_query
from fastmetrics._sources.source import RawBatch, TableReader


class KeyColumns(NamedTuple):
    """The columns that say where a row belongs."""

    by: tuple[Hashable, ...]
    time: Hashable | None
    cutoff: Hashable | None


@dataclass(frozen=True)
class Frame:
    name: str  # of its argument, for messages
    numbers: Mapping[Hashable, ArrayLike]
    keys: Mapping[Hashable, ArrayLike]  # of the series, and the times
    locate: Callable[[int], str] = "row {}".format  # describes one of its rows to the user
    untyped_keys: Sequence[str] = ()  # those that are text only because their file has no types
    date_format: str | None = None
    notes: list[str] = field(default_factory=list)


def read_tables(
    data: Any, history: Any, y_true: Hashable, numbers: list[Hashable], keys: KeyColumns
) -> list[Frame]:
    """`numbers` are the further columns of `data`. No history is read as one without rows."""
    shared = [*keys.by] if keys.time is None else [*keys.by, keys.time]
    if history is None:
        history = dict.fromkeys([y_true, *shared], np.zeros(0))
    own_keys = shared if keys.cutoff is None else [*shared, keys.cutoff]
    frames = [
        _read_table(data, "data", [y_true, *numbers], own_keys),
        _read_table(history, "history", [y_true], shared),
    ]
    return _type_keys_alike(frames, keys.by)


def find_absent_column(table: Any, y_true: Hashable, numbers: list[Hashable]) -> Hashable | None:
    """The first of these columns that the table lacks, if there is one."""
    files, query = _as_files(table), as_query(table)
    for name in (y_true, *numbers):
        try:
            if query:
                find_columns([name], query.column_names())
            elif files is None:
                read_frame(table, [name])
            else:
                find_columns([name], files.layout([y_true]).columns)
        except UnknownNameError:
            return name
    return None


def _as_files(table: Any) -> Files | None:
    if isinstance(table, Files):
        return table
    return Files(table) if isinstance(table, str | os.PathLike | list | tuple) else None


def _read_table(table: Any, name: str, numbers: list[Hashable], keys: list[Hashable]) -> Frame:
    numbers, keys = list(dict.fromkeys(numbers)), list(dict.fromkeys(keys))
    try:
        if (files := _as_files(table)) is not None:
            frame = _read_files(files.reader(numbers, keys), name, numbers, keys)
            return replace(frame, date_format=files.date_format)
        columns = read_frame(table, dict.fromkeys([*numbers, *keys]))
    except UnknownNameError as error:
        raise UnknownNameError(f"In {name}: {error}") from None
    if columns is None:
        raise TypeError(
            f"{name} must be a data frame, a mapping of arrays, a query or paths, "
            f"not {type(table).__name__}."
        )
    check_row_order((f"column {column!r} of {name}", own) for column, own in columns.items())
    return Frame(name, {n: columns[n] for n in numbers}, {key: columns[key] for key in keys})


def _type_keys_alike(frames: Sequence[Frame], by: Sequence[Hashable]) -> list[Frame]:
    """Keys from text files become integers, unless that key is text in some row of either table."""
    keys = [dict(frame.keys) for frame in frames]
    for key in by:
        if not any(str(key) in frame.untyped_keys for frame in frames):
            continue
        groups = [encode(frame.keys[key], str(key)) for frame in frames]
        typed = [
            own.relabelled(as_integers_if_plain(own.labels[0]))
            if str(key) in frame.untyped_keys
            else own
            for own, frame in zip(groups, frames, strict=True)
        ]
        is_text = any(own.labels[0].family() == "text" for own in typed)
        for columns, own in zip(keys, groups if is_text else typed, strict=True):
            columns[key] = own
    return [replace(frame, keys=own) for frame, own in zip(frames, keys, strict=True)]


def _read_files(
    reader: TableReader, name: str, numbers: list[Hashable], keys: list[Hashable]
) -> Frame:
    batches: list[RawBatch] = reader.fold(lambda batch: [batch], operator.iadd)
    batches = [batch for batch in batches if count_rows(batch)]
    starts = np.cumsum([0, *map(count_rows, batches)])
    return Frame(
        name,
        {n: _join_numbers([batch.columns[n] for batch in batches], n) for n in numbers},
        {key: _join_keys([(b.keys or b.columns)[key] for b in batches], key) for key in keys},
        partial(_locate, batches, starts),
        reader.untyped_keys(),
        notes=reader.notes(),
    )


def _locate(batches: list[RawBatch], starts: Integers, row: int) -> str:
    index = int(starts.searchsorted(row, side="right")) - 1
    locate = batches[index].locate
    return locate(row - int(starts[index])) if locate else f"row {row}"


def _join_numbers(parts: list[ArrayLike], column: Hashable) -> ArrayLike:
    name = f"column {column!r}"
    if adapter_for(parts[0]).as_lists(parts[0], name) is None:
        return join_columns(as_column(part, name) for part in parts)
    chunks = [chunk for part in parts for chunk in getattr(part, "chunks", [part])]
    return require("pyarrow", "files").chunked_array(chunks)


def _join_keys(parts: list[ArrayLike], key: Hashable) -> Groups:
    groups = [encode(part, str(key)) for part in parts]
    places, labels = match_rows(*(own.labels for own in groups))
    codes = [own.slots(renamed) for own, renamed in zip(groups, places, strict=True)]
    return Groups(kernels.Column([codes]), 0, labels)
