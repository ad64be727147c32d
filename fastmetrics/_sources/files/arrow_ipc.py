"""Arrow IPC files (Feather 2) and streams, read by memory map."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from fastmetrics._data.adapters.pyarrow import column_of
from fastmetrics._data.column_names import find_columns
from fastmetrics._runtime.errors import require
from fastmetrics._runtime.threads import split_range
from fastmetrics._sources.files.table_file import Section, TableFile, numbered_batch, ready_section

FILE_START, MESSAGE_START = b"ARROW1", b"\xff\xff\xff\xff"
_END_OF_STREAM = MESSAGE_START + bytes(4)
_MAX_PADDING = 64


def names_in(schema: Any, wanted: Sequence[Hashable]) -> dict[Hashable, str]:
    """The schema's own spelling of each wanted column."""
    found = schema.names
    return {name: found[i] for name, i in find_columns(wanted, found).items()}


def select(batch: Any, names: Mapping[Hashable, str]) -> dict[Hashable, Any]:
    return {wanted: column_of(batch, name) for wanted, name in names.items()}


def holds_text(arrow_type: Any) -> bool:
    if require("pyarrow", "files").types.is_dictionary(arrow_type):
        arrow_type = arrow_type.value_type
    return str(arrow_type) in ("string", "large_string", "string_view")


class ArrowFile(TableFile):
    def column_names(self) -> list[str]:
        return list(_open_reader(self._map()).schema.names)

    def text_keys(self) -> list[Hashable]:
        schema = _open_reader(self._map()).schema
        names = names_in(schema, self.keys) if schema.names else {}
        return [key for key, name in names.items() if holds_text(schema.field(name).type)]

    def sections(self) -> Iterator[Section]:
        first_row = 0
        for batch, n_columns in self._batches():
            batch.validate()
            if not batch.num_rows:
                continue
            names = names_in(batch.schema, self.wanted)
            for start, stop in split_range(batch.num_rows, 8 * self.batch_rows):
                rows = numbered_batch(select(batch[start:stop], names), first_row + start)
                share = (stop - start) / batch.num_rows * n_columns / batch.num_columns
                yield ready_section(rows, batch.get_total_buffer_size() * share)
            first_row += batch.num_rows

    def _map(self) -> Any:
        with require("pyarrow", "files").memory_map(str(self.path)) as memory:
            return memory.read_buffer()

    def _batches(self) -> Iterator[tuple[Any, int]]:
        """The wanted columns of each record batch, and how many columns it has in all."""
        arrow, data = require("pyarrow", "files"), self._map()
        # Streams may follow one another, as a program that appends to a file writes them.
        while len(data):
            schema = _open_reader(data).schema
            names = names_in(schema, self.wanted).values() if schema.names else ()
            fields = sorted({schema.names.index(name) for name in names})
            options = arrow.ipc.IpcReadOptions(included_fields=fields)
            if _starts_with(data, FILE_START):
                _check_is_one_file(data)
                reader = arrow.ipc.open_file(data, options=options)
                for number in range(reader.num_record_batches):
                    yield reader.get_batch(number), len(schema)
                return
            source = arrow.BufferReader(data)
            for batch in arrow.ipc.open_stream(source, options=options):
                yield batch, len(schema)
            end = source.tell()
            if data[end - len(_END_OF_STREAM) : end].to_pybytes() != _END_OF_STREAM:
                raise ValueError("It is cut off: the stream has no end marker.")
            data = data[end:]
            if len(data) and not _starts_with(data, MESSAGE_START):
                raise ValueError(f"It has {len(data):,} more bytes after the end of its stream.")


def _starts_with(data: Any, start: bytes) -> bool:
    return bool(data[: len(start)].to_pybytes() == start)


def _open_reader(data: Any) -> Any:
    ipc = require("pyarrow", "files").ipc
    return ipc.open_file(data) if _starts_with(data, FILE_START) else ipc.open_stream(data)


def _check_is_one_file(data: Any) -> None:
    """In files joined by `cat`, the last footer would be applied to the first file's data.

    A file is "ARROW1", padding, a stream, a footer, the footer's length and "ARROW1" again.
    """
    arrow = require("pyarrow", "files")
    footer_length = int.from_bytes(data[-10:-6].to_pybytes(), "little")
    footer_start = len(data) - 10 - footer_length
    # Not every writer frames the schema as a message, so look for the first that is framed.
    head = data[: footer_length + 2 * _MAX_PADDING].to_pybytes()
    source = arrow.BufferReader(data[max(head.find(MESSAGE_START), 0) : footer_start])
    try:
        for _ in arrow.ipc.MessageReader.open_stream(source):
            pass
    except (arrow.ArrowInvalid, OSError):
        return  # the footer alone says where this file's batches are
    if source.size() - source.tell() > _MAX_PADDING:
        raise ValueError("It is several Arrow files joined end to end. Give each one.")
