"""Parquet files, read by row group."""

import contextlib
import mmap
from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

from fastmetrics._runtime.errors import require
from fastmetrics._runtime.threads import get_num_threads
from fastmetrics._sources.files.arrow_ipc import holds_text, names_in, select
from fastmetrics._sources.files.table_file import Section, TableFile, numbered_batch
from fastmetrics._sources.source import RawBatch

_READ_BUFFER = 1 << 20  # without one, Parquet reads a whole column of a row group at once
_PLAIN_STRINGS = {"string", "large_string", "string_view", "binary", "large_binary"}
_FOOTER_END_BYTES = 8  # the footer's length, and "PAR1"


class ParquetFile(TableFile):
    def column_names(self) -> list[str]:
        with self._open() as file:
            return list(file.schema_arrow.names)

    def text_keys(self) -> list[Hashable]:
        with self._open() as file:
            schema, n_rows = file.schema_arrow, file.metadata.num_rows
        names = names_in(schema, self.keys) if n_rows else {}
        return [key for key, name in names.items() if holds_text(schema.field(name).type)]

    def sections(self) -> Iterator[Section]:
        with self._open() as file:
            metadata, schema = file.metadata, file.schema_arrow
            leaves = {column.path: i for i, column in enumerate(file.schema)}
        groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
        if (n_rows := sum(group.num_rows for group in groups)) != metadata.num_rows:
            raise ValueError(
                f"It is damaged: its footer counts {metadata.num_rows:,} rows, "
                f"but its row groups count {n_rows:,}."
            )
        size = self.path.stat().st_size
        if groups and metadata.num_columns:
            self._check_is_one_file(groups[-1], size - metadata.serialized_size - _FOOTER_END_BYTES)
        if n_rows == 0:
            return
        names = names_in(schema, self.wanted)
        keys = [] if self.keys_are_ids else [names[key] for key in self.keys]
        # A column that Arrow saved as a dictionary returns as one; asking would lose its order.
        keys = [key for key in keys if str(schema.field(key).type) in _PLAIN_STRINGS]
        first_row = 0
        for number, group in enumerate(groups):
            chunks = {n: group.column(leaves[n]) for n in names.values() if n in leaves}
            if any(chunk.num_values != group.num_rows for chunk in chunks.values()):
                raise _miscounted(number)
            dictionaries = [key for key in keys if key in chunks and _is_dictionary(chunks[key])]
            if group.num_rows:
                read = partial(self._read_group, metadata, names, dictionaries, number, first_row)
                yield Section(read, size * group.num_rows / n_rows)
            first_row += group.num_rows

    @contextlib.contextmanager
    def _open(self, metadata: Any = None, dictionaries: list[str] | None = None) -> Iterator[Any]:
        # Given a path, pyarrow would first work out which file system it belongs to.
        with require("pyarrow", "files").OSFile(str(self.path)) as source:
            yield require("pyarrow.parquet", "files").ParquetFile(
                source,
                metadata=metadata,
                read_dictionary=dictionaries,
                buffer_size=_READ_BUFFER,
                pre_buffer=False,
                page_checksum_verification=True,
            )

    def _check_is_one_file(self, last_group: Any, footer_start: int) -> None:
        """In files joined by `cat`, the last footer would be applied to the first file's data."""
        chunk = last_group.column(last_group.num_columns - 1)
        chunk_start = chunk.dictionary_page_offset or chunk.data_page_offset
        data_end = chunk_start + chunk.total_compressed_size
        if data_end >= footer_start:
            return
        with (
            self.path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            if content.find(b"PAR1PAR1", data_end, footer_start) >= 0:
                raise ValueError("It is several Parquet files joined end to end. Give each one.")

    def _read_group(
        self,
        metadata: Any,
        names: dict[Hashable, str],
        dictionaries: list[str],
        number: int,
        first_row: int,
    ) -> Iterator[RawBatch]:
        thread_for_each_column = metadata.num_row_groups < get_num_threads()
        stop = first_row + metadata.row_group(number).num_rows
        columns = list(dict.fromkeys(names.values()))
        with self._open(metadata, dictionaries) as file:
            for batch in file.iter_batches(
                self.batch_rows, [number], columns, use_threads=thread_for_each_column
            ):
                yield numbered_batch(select(batch, names), first_row)
                first_row += batch.num_rows
        if first_row != stop:
            raise _miscounted(number)


def _is_dictionary(chunk: Any) -> bool:
    """Whether strings are stored as a dictionary, which pyarrow can keep as one."""
    encodings = " ".join(chunk.encodings)
    return "DICTIONARY" in encodings and "DELTA" not in encodings


def _miscounted(group: int) -> ValueError:
    return ValueError(
        f"It is damaged: row group {group + 1} does not hold the rows that the footer counts."
    )
