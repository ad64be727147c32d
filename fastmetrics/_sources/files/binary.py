"""Parquet, Arrow IPC and NPY files."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics._data.columns import check_lengths
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.threads import cut, get_num_threads
from fastmetrics._runtime.typing import Array
from fastmetrics._sources.files.table_file import Section, TableFile, find_columns
from fastmetrics._sources.pieces import Piece

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
_READ_BUFFER = 1 << 20  # without one, Parquet reads a whole column of a row group at once


def _piece(columns: Mapping[Hashable, Any], first_row: int) -> Piece:
    return Piece(columns, lambda row: f"row {first_row + row + 1}")


def _select(batch: Any, names: Mapping[Hashable, str]) -> dict[Hashable, Any]:
    return {wanted: batch.column(name) for wanted, name in names.items()}


def _names_in(schema: Any, wanted: list[Hashable]) -> dict[Hashable, str]:
    return {name: schema.names[i] for name, i in find_columns(wanted, schema.names).items()}


class ParquetFile(TableFile):
    def sections(self) -> Iterator[Section]:
        with self._open() as file:
            metadata, schema = file.metadata, file.schema_arrow
        names = _names_in(schema, self.wanted)
        if metadata.num_rows == 0:
            yield Section(lambda: iter([_piece(_select(schema.empty_table(), names), 0)]), 0)
        first_row, size = 0, self.path.stat().st_size
        for group in range(metadata.num_row_groups):
            if n_rows := metadata.row_group(group).num_rows:
                read = partial(self._read_row_group, metadata, names, group, first_row)
                yield Section(read, size * n_rows / metadata.num_rows)
            first_row += n_rows

    def _open(self, metadata: Any = None) -> Any:
        return require("pyarrow.parquet", "files").ParquetFile(
            self.path,
            metadata=metadata,
            buffer_size=_READ_BUFFER,
            pre_buffer=False,
            page_checksum_verification=True,
        )

    def _read_row_group(
        self, metadata: Any, names: dict[Hashable, str], group: int, first_row: int
    ) -> Iterator[Piece]:
        by_column = metadata.num_row_groups < get_num_threads()
        stop = first_row + metadata.row_group(group).num_rows
        with self._open(metadata) as file:
            columns = list(dict.fromkeys(names.values()))
            for batch in file.iter_batches(self.piece_rows, [group], columns, by_column):
                yield _piece(_select(batch, names), first_row)
                first_row += batch.num_rows
        if first_row != stop:
            raise ValueError(f"It is damaged: rows are lost after row {first_row}.")


class ArrowFile(TableFile):
    """The IPC file format (Feather 2) or the IPC stream format."""

    def sections(self) -> Iterator[Section]:
        arrow = require("pyarrow", "files")
        with arrow.memory_map(str(self.path)) as memory:
            data = memory.read_buffer()
        is_file = data[:6].to_pybytes() == b"ARROW1"
        open_reader = arrow.ipc.open_file if is_file else arrow.ipc.open_stream
        schema = open_reader(data).schema
        names = _names_in(schema, self.wanted)
        fields = sorted({schema.names.index(name) for name in names.values()})
        reader = open_reader(data, options=arrow.ipc.IpcReadOptions(included_fields=fields))
        batches = map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
        first_row = 0
        for batch in batches:
            batch.validate()
            for start, stop in cut(batch.num_rows, 8 * self.piece_rows):
                rows = batch[start:stop]
                piece = _piece(_select(rows, names), first_row + start)
                yield Section(partial(iter, [piece]), rows.nbytes * len(schema) / len(fields))
            first_row += batch.num_rows
        if not is_file and data[-8:].to_pybytes() != _END_OF_STREAM:
            raise ValueError(f"It is cut off after row {first_row}: the stream has no end marker.")
        if first_row == 0:
            yield Section(partial(iter, [_piece(_select(schema.empty_table(), names), 0)]), 0)


def map_npy(path: Path) -> Array:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise ValueError(
            f"It is cut off or damaged, or holds pickles, which are never read: {error}"
        ) from None
    if array.ndim == 0:
        raise ValueError("It holds one value, not a column.")
    return np.asarray(array)


@dataclass
class NpyFile(TableFile):
    """One array whose fields or numbered columns are the columns; or else a file for each."""

    by_column: Mapping[Hashable, Array] = field(default_factory=dict)

    def sections(self) -> Iterator[Section]:
        columns = self.by_column or self._split(map_npy(self.path))
        lengths = [len(values) for values in columns.values()]
        check_lengths(lengths, "the files")
        for start, stop in cut(lengths[0], self.piece_rows * (1 if self.keys else 128)):
            rows = {name: values[start:stop] for name, values in columns.items()}
            yield Section(
                partial(iter, [_piece(rows, start)]), sum(v.nbytes for v in rows.values())
            )

    def _split(self, array: Array) -> dict[Hashable, Array]:
        if array.dtype.names:
            places = find_columns(self.wanted, array.dtype.names)
            return {name: array[array.dtype.names[i]] for name, i in places.items()}
        table = array.reshape(len(array), 1) if array.ndim == 1 else array
        places = find_columns(self.wanted, [str(i) for i in range(table.shape[1])])
        return {name: table[:, i] for name, i in places.items()}
