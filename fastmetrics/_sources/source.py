"""The protocol of every source of rows, and its two kinds: in memory, or read from a table."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from fastmetrics._data.adapters.base import NotANumberError
from fastmetrics._data.batch import AxisNames, Batch, Result
from fastmetrics._data.binding import Binding
from fastmetrics._data.grid_binding import read_batch
from fastmetrics._runtime.typing import ArrayLike, Integers


class Access(NamedTuple):
    """What reading a source costs, which decides how many passes a job may ask for."""

    in_memory: bool = False  # it is a single batch
    rereadable: bool = True
    worth_caching: bool = False  # its rows take long to read again, and probably fit in memory


IN_MEMORY, READ_ONCE = Access(in_memory=True), Access(rereadable=False)


class Tiling(NamedTuple):
    """How the outputs are divided into tiles. A batch has all outputs of its `tile`."""

    names: AxisNames  # of all tiles together
    outputs: Sequence[Integers]  # for each tile, the numbers of its outputs among all
    access: Access  # to one tile

    @property
    def n_outputs(self) -> int:
        return sum(map(len, self.outputs))


class Source:
    access = Access()
    tiling: Tiling | None = None  # None if every batch has every output

    def fold(
        self, update: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Make one pass: merge the results of `update` on every batch, in the batches' order.

        There is at least one batch, which may be empty. `merge` may reuse its first argument.
        """
        raise NotImplementedError

    def notes(self) -> list[str]:
        """What the passes so far have found that the user should know."""
        return []

    def untyped_keys(self) -> Sequence[str]:
        """The keys that were read as text only because their file has no types."""
        return ()

    def with_whole_outputs(self) -> "Source":
        """With each output's rows in one batch, if that makes finding quantiles cheaper."""
        return self


class InMemory(Source):
    access = IN_MEMORY

    def __init__(self, batch: Batch) -> None:
        self.batch = batch

    def fold(
        self, update: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return update(self.batch)


class AlreadyRead(Source):
    """Rows that have gone by, of which only a summary is left."""

    access = READ_ONCE


class RawBatch(NamedTuple):
    """Some rows of a table, as its own library holds them."""

    columns: Mapping[Hashable, ArrayLike]
    locate: Callable[[int], str] | None = None  # describes one of its rows to the user
    number: Hashable = 0  # tells it from the table's other batches
    keys: Mapping[Hashable, ArrayLike] | None = None  # if they are read apart from `columns`
    repeated: tuple[Hashable, ...] = ()  # the columns that have one row, for all batches
    first_row: int = 0  # see Batch
    n_source_rows: int | None = None


class TableReader:
    """Reads some columns of one kind of table. Its members mean what those of Source do.

    One that can read only once must call `update` on one batch after another.
    """

    access = Access()

    def fold(
        self, update: Callable[[RawBatch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        raise NotImplementedError

    def notes(self) -> list[str]:
        return []

    def untyped_keys(self) -> Sequence[str]:
        return ()


class TableSource(Source):
    def __init__(self, reader: TableReader, binding: Binding) -> None:
        self._reader, self._binding, self.access = reader, binding, reader.access

    def fold(
        self, update: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        if not self.access.rereadable:
            update = _with_first_rows(update)
        return self._reader.fold(partial(_bind_and_update, self._binding, update), merge)

    def notes(self) -> list[str]:
        return self._reader.notes()

    def untyped_keys(self) -> Sequence[str]:
        return self._reader.untyped_keys()


def _with_first_rows(update: Callable[[Batch], Result]) -> Callable[[Batch], Result]:
    """No earlier pass can count the rows of a stream, but its batches come one after another."""
    n_before = 0

    def count_and_update(batch: Batch) -> Result:
        nonlocal n_before
        batch.first_row, n_before = n_before, n_before + batch.n_rows
        return update(batch)

    return count_and_update


def _bind_and_update(binding: Binding, update: Callable[[Batch], Result], raw: RawBatch) -> Result:
    for own in binding.numbers():
        if own.column in raw.repeated and own not in (binding.weights, binding.where):
            raise ValueError(f"{own.name} has only one row. Give it the rows of the truth.")
    try:
        batch = read_batch(binding, raw.columns, raw.keys)
    except NotANumberError as error:
        place = raw.locate(error.row) if raw.locate else None
        raise NotANumberError(error.complaint, error.row, place) from None
    if raw.locate:
        batch.locate = batch.layout.located_by(raw.locate) if batch.layout else raw.locate
    batch.number, batch.first_row = raw.number, raw.first_row
    batch.n_source_rows = raw.n_source_rows
    return update(batch)
