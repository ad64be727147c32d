"""NPY files, read by memory map with NumPy alone, and never unpickled."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from fastmetrics._data.column_names import find_columns
from fastmetrics._runtime.threads import split_range
from fastmetrics._runtime.typing import Array
from fastmetrics._sources.files.table_file import Section, TableFile, numbered_batch, ready_section

# A map holds its file open, and a folder may have more files than a process may open.
_MIN_MAPPED_BYTES = 1 << 22


class NpyFile(TableFile):
    """One array. Its columns are its fields, or 0, 1, ...; the name `...` is all of it."""

    def column_names(self) -> list[str]:
        return _column_names(self._load())

    def whole_column(self) -> Hashable | None:
        return None if self._load().dtype.names else ...

    def text_keys(self) -> list[Hashable]:
        array = self._load()
        columns = _select(array, self.keys) if len(array) else {}
        return [key for key, values in columns.items() if values.dtype.kind in "SU"]

    def sections(self) -> Iterator[Section]:
        array = self._load()
        if not len(array):
            return
        columns = _select(array, self.wanted)
        # Nothing is decoded, so only the codes of keys limit the size of a batch.
        for start, stop in split_range(len(array), self.batch_rows if self.keys else 1 << 24):
            rows = {name: values[start:stop] for name, values in columns.items()}
            yield ready_section(numbered_batch(rows, start), array[start:stop].nbytes)

    def _load(self) -> Array:
        try:
            mapped = np.lib.format.open_memmap(self.path, "r")
        except ValueError as error:
            raise ValueError(
                f"It is cut off or damaged, or holds pickles, which are never read: {error}"
            ) from None
        if mapped.ndim == 0:
            raise ValueError("It holds one value, not a column.")
        if n_more := self.path.stat().st_size - mapped.offset - mapped.nbytes:
            raise ValueError(
                f"It has {n_more:,} more bytes after the end of its array. "
                "If it holds several arrays, save each in a file of its own, or in an NPZ file."
            )
        return np.array(mapped) if mapped.nbytes < _MIN_MAPPED_BYTES else np.asarray(mapped)


def _column_names(array: Array) -> list[str]:
    n_columns = array.shape[1] if array.ndim > 1 else 1
    return list(array.dtype.names or map(str, range(n_columns)))


def _select(array: Array, wanted: Sequence[Hashable]) -> dict[Hashable, Array]:
    if all(name is ... for name in wanted):
        return dict.fromkeys(wanted, array)
    names = _column_names(array)
    places = find_columns([name for name in wanted if name is not ...], names)
    if array.dtype.names:
        return {name: array[names[i]] for name, i in places.items()}
    table = array[:, None] if array.ndim == 1 else array
    return {name: array if name is ... else table[:, places[name]] for name in wanted}
