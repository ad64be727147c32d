"""What every source has in common: pieces of named columns, and a recipe for their batches."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

from fastmetrics._engine.keys import group_rows
from fastmetrics._inputs.batch import Batch, Names, Result, make_batch
from fastmetrics._inputs.columns import Stack
from fastmetrics._runtime.typing import ArrayLike


class Piece(NamedTuple):
    """Some rows of a table."""

    columns: Mapping[Hashable, ArrayLike]
    locate: Callable[[int], str] | None = None  # describes one of its rows to the user


class Pieces(Protocol):
    rereadable: bool
    notes: list[str]  # on what reading found

    def fold(
        self, task: Callable[[Piece], Result], merge: Callable[[Result, Result], Result]
    ) -> Result: ...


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

    @property
    def numbers(self) -> list[Hashable]:
        weights = () if self.weights is None else (self.weights,)
        return list(dict.fromkeys((*self.y_true, *self.y_pred, *weights)))

    def __call__(self, piece: Piece, allow_empty: bool = True) -> Batch:
        def gather(names: tuple[Hashable, ...]) -> ArrayLike:
            columns = [piece.columns[name] for name in names]
            return columns[0] if len(columns) == 1 else Stack(columns)

        batch = make_batch(
            gather(self.y_true),
            gather(self.y_pred),
            None if self.weights is None else piece.columns[self.weights],
            omit=self.omit,
            names=self.names,
            shared_truth=self.shared_truth,
            allow_empty=allow_empty,
        )
        batch.locate = piece.locate or batch.locate
        if self.keys:
            keys = {name: piece.columns[column] for name, column in self.keys.items()}
            batch.groups = group_rows(keys, batch.y_pred.n_rows)
        return batch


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
