"""Pairing the rows of separate files: by position as they are read, or by id in memory."""

import contextlib
import itertools
import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastmetrics._data.batch import Result
from fastmetrics._data.columns import as_column, slice_rows, take_rows
from fastmetrics._data.groups import Groups
from fastmetrics._engine.kept import join_columns
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import parallel_fold
from fastmetrics._runtime.typing import ArrayLike, Integers
from fastmetrics._runtime.wording import option
from fastmetrics._sources.files.file_pieces import MAX_KEPT_BYTES, FilePieces, count_rows
from fastmetrics._sources.files.file_set import Files
from fastmetrics._sources.files.ids import Ids, encode_ids, join_chunks, match_rows
from fastmetrics._sources.files.table_file import numbered_piece, spelling
from fastmetrics._sources.pieces import Piece, Pieces

_MAX_COMPARED_COLUMNS = 8


@dataclass
class Side:
    """One of the files to pair. Its mappings go from the caller's names to the file's columns."""

    files: Files
    numbers: dict[Hashable, Hashable] = field(default_factory=dict)
    keys: dict[Hashable, Hashable] = field(default_factory=dict)

    def open(self, ids: Sequence[str] = ()) -> FilePieces:
        """Its numbers, with its keys or else with `ids`."""
        numbers, keys = self.numbers.values(), ids or self.keys.values()
        return self.files.open(list(dict.fromkeys(numbers)), list(dict.fromkeys(keys)), bool(ids))

    def renamed(self, piece: Piece) -> Piece:
        keys = piece.keys or {}
        return Piece(
            {name: piece.columns[column] for name, column in self.numbers.items()},
            keys={name: keys[column] for name, column in self.keys.items()},
        )


class _Paired(Pieces):
    def __init__(self, sides: Sequence[Side], sources: Sequence[FilePieces]) -> None:
        self._sides, self._sources = sides, sources
        self.worth_keeping = sum(source.n_bytes for source in sources) <= MAX_KEPT_BYTES

    def notes(self) -> list[str]:
        return [note for source in self._sources for note in source.notes()]

    def text_keys(self) -> list[str]:
        return [
            str(name)
            for side, source in zip(self._sides, self._sources, strict=True)
            for name, column in side.keys.items()
            if str(column) in source.text_keys()
        ]


class PairedByPosition(_Paired):
    """The files are read in step, so memory does not follow their size."""

    def __init__(self, sides: Sequence[Side]) -> None:
        super().__init__(sides, [side.open() for side in sides])
        for source in self._sources[1:]:
            source.progress = None  # the first file's stands for all
        self._order_notes = [note for side in sides[1:] for note in _check_order(sides[0], side)]

    def notes(self) -> list[str]:
        return [*super().notes(), *self._order_notes]

    def fold(
        self, task: Callable[[Piece], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        with contextlib.ExitStack() as stack:
            cursors = [
                _Cursor(side, stack.enter_context(contextlib.closing(source.stream())))
                for side, source in zip(self._sides, self._sources, strict=True)
            ]
            try:
                return parallel_fold(task, _in_step(cursors), merge)
            finally:
                for source in self._sources:
                    source.check_unchanged()


class _Cursor:
    """Hands out a file's rows in runs of any length."""

    def __init__(self, side: Side, pieces: Iterator[Piece]) -> None:
        self.side, self._pieces = side, pieces
        self._piece, self._start, self._stop = Piece({}), 0, 0

    def n_ready(self) -> int:
        """How many rows can be taken at once. It is 0 only at the end."""
        while self._start == self._stop and (piece := next(self._pieces, None)):
            self._piece, self._start, self._stop = self.side.renamed(piece), 0, count_rows(piece)
        return self._stop - self._start

    def take(self, n_rows: int) -> Piece:
        start, stop = self._start, self._start + n_rows
        self._start = stop
        return Piece(
            {name: _slice(values, start, stop) for name, values in self._piece.columns.items()},
            keys={name: _slice(key, start, stop) for name, key in (self._piece.keys or {}).items()},
        )

    def count_rest(self) -> int:
        return self._stop - self._start + sum(map(count_rows, self._pieces))


def _slice(values: Any, start: int, stop: int) -> ArrayLike:
    if isinstance(values, Groups):
        return replace(values, codes=slice_rows(values.codes, start, stop))
    return values[start:stop]


def _in_step(cursors: list[_Cursor]) -> Iterator[Piece]:
    n_done = 0
    while n_rows := min(cursor.n_ready() for cursor in cursors):
        parts = [cursor.take(n_rows) for cursor in cursors]
        columns = {name: values for part in parts for name, values in part.columns.items()}
        keys = {name: key for part in parts for name, key in (part.keys or {}).items()}
        yield numbered_piece(columns, n_done)._replace(keys=keys, number=n_done)
        n_done += n_rows
    n_first, *lengths = (n_done + cursor.count_rest() for cursor in cursors)
    for cursor, length in zip(cursors[1:], lengths, strict=True):
        if length != n_first:
            raise ValueError(
                f"The files have different numbers of rows: {n_first:,} in {cursors[0].side.files} "
                f"and {length:,} in {cursor.side.files}. Without --on, rows pair by position."
            )
    if n_done == 0:
        raise ValueError(f"{cursors[0].side.files}: It has no rows.")


def _check_order(truth: Side, other: Side) -> list[str]:
    """Refuse to pair by position if a column of both files shows their rows in different orders.

    Returns notes on columns of ids that disagree in another way.
    """
    shared = _shared_columns(truth, other)
    if not shared:
        return []
    ours, theirs = (_load_ids(side, shared)[0] for side in (truth, other))
    notes = []
    for name in shared:
        our_ids, their_ids = (Ids(ids.file, {name: ids.columns[name]}) for ids in (ours, theirs))
        try:
            codes = encode_ids(our_ids, their_ids)
        except (TypeError, ValueError):
            continue  # such a column holds no ids
        if len(codes.ours) != len(codes.theirs) or (codes.ours == codes.theirs).all():
            continue
        row = int((codes.ours != codes.theirs).argmax())
        difference = (
            f"row {row + 1} has {our_ids.describe(row)} in {ours.file}, "
            f"but {their_ids.describe(row)} in {theirs.file}"
        )
        our_counts, their_counts = codes.counts()
        are_ids = max(our_counts.max(), their_counts.max()) == 1
        partners = codes.partners()
        partners = partners[partners >= 0]
        mostly_shuffled = 2 * len(partners) > len(codes.ours) and (np.diff(partners) < 0).any()
        if (our_counts == their_counts).all() or (are_ids and mostly_shuffled):
            raise ValueError(
                f"The files hold their rows in different orders: {difference}. Pair them with "
                f"{option('on', name)}, or remove that column from one file to pair by position."
            )
        if are_ids:
            notes.append(f"Rows are paired by position, although {difference}.")
    return notes[:1]


def _shared_columns(truth: Side, other: Side) -> list[str]:
    """Those that both files have, other than the predictions. Likely ids come first."""
    ours, theirs = (side.files.layout(list(side.numbers.values())) for side in (truth, other))
    if ours.whole_column or theirs.whole_column:
        return []  # an array's columns have no names
    our_names, their_names = (Counter(map(spelling, own.columns)) for own in (ours, theirs))
    predictions = set(map(spelling, other.numbers.values()))
    shared = [
        name
        for name in ours.columns
        if our_names[spelling(name)] == their_names[spelling(name)] == 1
        and spelling(name) not in predictions
    ]
    shared.sort(key=lambda name: not spelling(name).endswith("id"))
    return shared[:_MAX_COMPARED_COLUMNS]


class PairedById(_Paired):
    """The columns in use are held in memory, and scored in the order of the truth's rows."""

    def __init__(self, sides: Sequence[Side], on: Sequence[str]) -> None:
        truth, *others = sides
        self._ids, source, pieces = _load_ids(truth, on)
        if truth.keys:
            source = truth.open()
            pieces = _load(source)
        self._bounds = list(itertools.accumulate(map(count_rows, pieces), initial=0))
        if self._bounds[-1] != len(self._ids.columns[on[0]]):
            raise ValueError(f"{truth.files}: It changed while it was being read.")
        self._pieces = [truth.renamed(piece) for piece in pieces]
        # Each column of the other files, and its row for each row of the truth.
        self._columns: dict[Hashable, tuple[kernels.Column, Integers]] = {}
        sources = [source]
        for side in others:
            ids, source, pieces = _load_ids(side, on)
            rows = match_rows(self._ids, ids)
            for name, column in side.numbers.items():
                parts = [as_column(piece.columns[column], f"column {name!r}") for piece in pieces]
                # Rows in any order are taken faster from one array than from many.
                self._columns[name] = take_rows(join_columns(parts), np.arange(len(rows))), rows
            sources.append(source)
        super().__init__(sides, sources)

    def fold(
        self, task: Callable[[Piece], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return parallel_fold(lambda i: task(self._piece(i)), range(len(self._pieces)), merge)

    def _piece(self, number: int) -> Piece:
        piece, (start, stop) = self._pieces[number], self._bounds[number : number + 2]
        others = {
            name: take_rows(column, rows[start:stop])
            for name, (column, rows) in self._columns.items()
        }
        return piece._replace(
            columns={**piece.columns, **others},
            locate=lambda row: self._ids.describe(start + row),
            number=number,
        )


def _load(source: FilePieces) -> list[Piece]:
    # Without `locate`, which may hold a file's text.
    pieces = source.fold(lambda piece: [piece._replace(locate=None)], operator.iadd)
    return [piece for piece in pieces if count_rows(piece)]


def _load_ids(side: Side, names: Sequence[str]) -> tuple[Ids, FilePieces, list[Piece]]:
    source = side.open(names)
    pieces = _load(source)
    columns = {name: join_chunks([(piece.keys or {})[name] for piece in pieces]) for name in names}
    return Ids(str(side.files), columns), source, pieces
