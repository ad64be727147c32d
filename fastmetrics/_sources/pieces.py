"""What every source has in common: pieces of named columns, and a recipe for their batches."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from fastmetrics._data.batch import Batch, Names, Result, Source, make_batch
from fastmetrics._data.columns import Stack
from fastmetrics._data.keys import group_rows
from fastmetrics._data.pairing import align, check_row_order
from fastmetrics._runtime.typing import ArrayLike


class Piece(NamedTuple):
    """Some rows of a table."""

    columns: Mapping[Hashable, ArrayLike]
    locate: Callable[[int], str] | None = None  # describes one of its rows to the user
    number: Hashable = 0  # tells it from the source's other pieces
    first_row: int = 0  # set only by sources that can be read just once
    keys: Mapping[Hashable, ArrayLike] | None = None  # if they are read apart from `columns`


class Pieces:
    rereadable = True
    worth_keeping = False  # its rows take long to read again, and are likely to fit in memory

    def fold(
        self, task: Callable[[Piece], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        raise NotImplementedError

    def notes(self) -> list[str]:
        """On what reading has found."""
        return []

    def text_keys(self) -> list[str]:
        """The keys that were read as text only because their file has no types."""
        return []


@dataclass(frozen=True)
class Recipe:
    """Which columns of a piece play which part."""

    y_true: tuple[Hashable, ...]
    y_pred: tuple[Hashable, ...]
    weights: Hashable | None
    keys: Mapping[str, Hashable]
    names: Names
    omit: bool = False
    shared_truth: bool = False
    # The plain functions pair by position, as scikit-learn does. All else refuses doubtful labels.
    strict: bool = True
    output_names: tuple[Hashable, ...] | None = None  # if the truth is several named columns

    @property
    def numbers(self) -> list[Hashable]:
        weights = () if self.weights is None else (self.weights,)
        return list(dict.fromkeys((*self.y_true, *self.y_pred, *weights)))

    def __call__(self, piece: Piece, allow_empty: bool = True) -> Batch:
        truths = [piece.columns[column] for column in self.y_true]
        prediction_names = self.names.outputs or (self.names.y_pred,)
        arguments = [
            *((self.names.y_true, truth) for truth in truths),
            *zip(prediction_names, (piece.columns[c] for c in self.y_pred), strict=True),
            *((f"the key {n!r}", (piece.keys or piece.columns)[c]) for n, c in self.keys.items()),
        ]
        if self.weights is not None:
            arguments.append((self.names.weights, piece.columns[self.weights]))
        arguments = [(n, align(value, truths[0], n, strict=self.strict)) for n, value in arguments]
        if self.strict:
            check_row_order(arguments)
        values = (value for _, value in arguments)
        truth = _as_one([next(values) for _ in self.y_true])
        prediction = _as_one([next(values) for _ in self.y_pred])
        keys = {name: next(values) for name in self.keys}
        batch = make_batch(
            truth,
            prediction,
            next(values, None),
            omit=self.omit,
            names=self.names,
            shared_truth=self.shared_truth,
            allow_empty=allow_empty,
        )
        batch.locate = piece.locate or batch.locate
        batch.piece, batch.first_row = piece.number, piece.first_row
        batch.output_names = self.output_names or batch.output_names
        if keys:
            batch.groups = group_rows(keys, batch.y_pred.n_rows)
        return batch


def _as_one(columns: list[ArrayLike]) -> ArrayLike:
    return columns[0] if len(columns) == 1 else Stack(columns)


@dataclass(frozen=True)
class PiecewiseSource:
    pieces: Pieces
    recipe: Recipe
    changes: tuple[Callable[[Batch], Batch], ...] = field(default=())

    def fold(
        self, task: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return self.pieces.fold(partial(_chain, (self.recipe, *self.changes, task)), merge)

    def map(self, change: Callable[[Batch], Batch]) -> "PiecewiseSource":
        return replace(self, changes=(*self.changes, change))


def _chain(functions: tuple[Callable[[Any], Any], ...], value: Any) -> Any:
    for function in functions:
        value = function(value)
    return value


def is_rereadable(source: Source) -> bool:
    return not isinstance(source, PiecewiseSource) or source.pieces.rereadable


def is_worth_keeping(source: Source) -> bool:
    return isinstance(source, PiecewiseSource) and source.pieces.worth_keeping


def notes_of(source: Source) -> list[str]:
    return source.pieces.notes() if isinstance(source, PiecewiseSource) else []


def text_keys_of(source: Source) -> list[str]:
    return source.pieces.text_keys() if isinstance(source, PiecewiseSource) else []
