"""A batch: truth, prediction and weights in memory, checked for shape and ready for a kernel."""

import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, NoReturn, Protocol, TypeVar

import numpy as np

from fastmetrics._data.chunks import EXACT_INTEGERS
from fastmetrics._data.columns import (
    as_column,
    as_paired_column,
    constant_column,
    output_names,
    take_rows,
)
from fastmetrics._data.groups import Groups
from fastmetrics._data.shapes import check_lengths
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.threads import cut, parallel_fold, parallel_map
from fastmetrics._runtime.typing import Array, ArrayLike, Floats, Integers
from fastmetrics._runtime.wording import option

Result = TypeVar("Result")

_SCAN_CELLS = 1 << 16


class Names(NamedTuple):
    """What error messages call the columns."""

    y_true: str = "y_true"
    y_pred: str = "y_pred"
    weights: str = "sample_weight"
    outputs: tuple[str, ...] = ()  # of y_pred, if they have their own


ARGUMENT_NAMES = Names()


class Source(Protocol):
    """Rows that can be read more than once: one batch, files, or a Dask collection."""

    def fold(
        self, task: Callable[["Batch"], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Merge the results of `task` on every batch. `merge` may reuse its first argument."""

    def map(self, change: Callable[["Batch"], "Batch"]) -> "Source": ...


def _row_number(row: int) -> str:
    return f"row {row}"


@dataclass(slots=True)
class Batch:
    y_true: kernels.Column
    y_pred: kernels.Column
    weights: kernels.Column | None = None
    omit: bool = False  # leave out rows with a missing value, rather than refuse them
    names: Names = ARGUMENT_NAMES
    skip: Array | None = None  # flags further rows as missing
    groups: Groups | None = None
    locate: Callable[[int], str] = _row_number
    piece: Hashable = 0  # which of its source's batches this is
    first_row: int = 0  # among all of its source's rows, where a task needs to know
    output_names: Sequence[Hashable] | None = None  # of the truth's columns

    def fold(
        self, task: Callable[["Batch"], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return task(self)

    def map(self, change: Callable[["Batch"], "Batch"]) -> "Batch":
        return change(self)

    def rows(self) -> kernels.Rows:
        codes = (self.groups.codes, self.groups.first, len(self.groups)) if self.groups else ()
        return kernels.Rows(self.y_true, self.y_pred, self.weights, self.omit, self.skip, *codes)

    def partitions(self, at_least: int = 0) -> list[tuple[int, int]]:
        """Ranges of rows for threads. They depend on the shape alone, and so do the results."""
        n_rows, n_outputs = self.y_pred.n_rows, self.y_pred.n_outputs
        cells = min(max(n_rows * n_outputs // 32, 1 << 16), 1 << 21)
        return cut(n_rows, kernels.even_size(n_rows, max(cells // n_outputs, at_least, 1)))

    def run(
        self,
        kernel: Callable[[int, int], Result | None],
        merge: Callable[[Result, Result], Result],
        partitions: list[tuple[int, int]] | None = None,
    ) -> Result:
        """Fold a kernel over ranges of rows, in parallel. It returns None on bad input."""

        def checked(rows: tuple[int, int]) -> Result:
            result = kernel(*rows)
            return self.refuse(*rows) if result is None else result

        return parallel_fold(checked, partitions or self.partitions(), merge)

    def take(self, rows: Integers) -> "Batch":
        """A copy of some rows, without groups."""
        return Batch(
            take_rows(self.y_true, rows),
            take_rows(self.y_pred, rows),
            None if self.weights is None else take_rows(self.weights, rows),
            self.omit,
            self.names,
            None if self.skip is None else self.skip[rows],
            locate=lambda row: self.locate(int(rows[row])),
        )

    def scan(self, start: int, stop: int) -> Iterator[tuple[int, Floats, Floats, Floats]]:
        """Slowly, in pieces: the first row's number, then y_true, y_pred and weights by output."""
        step = max(_SCAN_CELLS // self.y_pred.n_outputs, 1)
        for first in range(start, stop, step):
            rows = np.arange(first, min(first + step, stop))
            weights = self.weights.take(rows)[0] if self.weights else np.ones((1, len(rows)))
            yield first, self.y_true.take(rows)[0], self.y_pred.take(rows)[0], weights

    def refuse(self, start: int, stop: int) -> NoReturn:
        """Explain the first bad row in a range that a kernel rejected."""
        for first, *columns in self.scan(start, stop):
            bad = [np.isinf(values) if self.omit else ~np.isfinite(values) for values in columns]
            bad[2] |= columns[2] < 0
            if found := [(f.any(0).argmax(), i) for i, f in enumerate(bad) if f.any()]:
                row, which = min(found)
                output = bad[which][:, row].argmax()
                value, names = columns[which][output, row], self.names
                name = names.outputs[output] if which == 1 and names.outputs else names[which]
                where = f"{name} at {self.locate(first + int(row))}"
                raise ValueError(_describe_bad_value(value, where, is_weight=which == 2))
        raise out_of_range(f"The difference of {self.names.y_true} and {self.names.y_pred}")

    def find(self, is_wrong: Callable[[Floats, Floats], Array]) -> str | None:
        """Where the first value is that counts, and for which is_wrong(y_true, y_pred)."""
        for first, y_true, y_pred, weights in self.scan(0, self.y_pred.n_rows):
            counts = (weights > 0) & ~np.isnan(y_true) & ~np.isnan(y_pred)
            wrong = is_wrong(y_true, y_pred) & counts
            if self.skip is not None:
                wrong &= ~self.skip[first : first + y_true.shape[1]]
            if wrong.any():
                row = int(wrong.any(axis=0).argmax())
                if len(self.names.outputs) < 2:
                    return self.locate(first + row)
                return f"{self.names.outputs[wrong[:, row].argmax()]} at {self.locate(first + row)}"
        return None


def _describe_bad_value(value: float, where: str, is_weight: bool) -> str:
    subject = "Input sample_weight" if is_weight else "Input"
    if np.isnan(value):
        return (
            f"{subject} contains NaN. A value is missing in {where}. Fill or drop such rows, "
            f"or have evaluate leave them out with {option('nan_policy', 'omit')}."
        )
    if np.isinf(value):
        return (
            f"{subject} contains infinity or a value too large for dtype('float64'). "
            f"Drop or rescale what is outside float64's range, first in {where}."
        )
    return f"Negative values in data passed to `sample_weight`: {value} in {where}. Use 0 or more."


def missing_rows(columns: list[kernels.Column]) -> Array | None:
    """Flags the rows in which any output of any column is missing, if there are such rows."""
    flags = np.zeros(columns[0].n_rows, bool)

    def flag_range(rows: tuple[int, int]) -> None:
        for column in columns:
            column.flag_missing(*rows, flags.view(np.uint8))

    parallel_map(flag_range, cut(len(flags), 1 << 18))
    return flags if flags.any() else None


def predict_constant(batch: Batch, high: Floats, low: Floats | None = None) -> Batch:
    """The same rows with one prediction, high + low, for each output."""
    skip = missing_rows([batch.y_pred]) if batch.omit and batch.skip is None else batch.skip
    return replace(batch, y_pred=constant_column(high, batch.y_pred.n_rows, low), skip=skip)


def may_be_rounded(source: Source, values: Floats) -> bool:
    """Whether these values of y_true may have digits that float64 has lost."""
    is_large = bool(abs(values).max() >= EXACT_INTEGERS)
    return is_large or source.fold(_has_long_doubles, operator.or_)


def _has_long_doubles(batch: Batch) -> bool:
    return batch.y_true.has_long_doubles


def ungrouped(batch: Batch) -> Batch:
    return replace(batch, groups=None) if batch.groups else batch


def one_model(index: int, batch: Batch) -> Batch:
    """Of several predictions of one truth, just one, on the rows that all of them have."""
    name = batch.names.outputs[index]
    return replace(
        batch,
        y_pred=kernels.Column([batch.y_pred.parts[index]]),
        names=batch.names._replace(y_pred=name, outputs=()),
    )


def make_batch(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: ArrayLike = None,
    *,
    omit: bool = False,
    names: Names = ARGUMENT_NAMES,
    shared_truth: bool = False,
    allow_empty: bool = False,
) -> Batch:
    """With `shared_truth`, one column of truth may serve several of predictions."""
    truth, truth_names = as_column(y_true, names.y_true), output_names(y_true)
    prediction = as_paired_column(y_pred, names.y_pred, truth_names, names.outputs)
    weights = None if sample_weight is None else as_column(sample_weight, names.weights)
    if not truth.n_rows == prediction.n_rows == (weights or truth).n_rows:
        lengths = [column.n_rows for column in (truth, prediction, weights) if column]
        called = [names.y_true, names.outputs[0] if names.outputs else names.y_pred, names.weights]
        check_lengths(lengths, " and ".join(called[: len(lengths)]))
    if truth.n_rows == 0 and not allow_empty:
        raise empty_input(names)
    if weights and weights.ndim != 1:
        raise ValueError(
            "Sample weights must be 1D array or scalar, got 2D array. "
            f"Give {names.weights} one weight for each of the {truth.n_rows} rows."
        )
    if truth.n_outputs != (1 if shared_truth else prediction.n_outputs):
        raise ValueError(
            f"{names.y_true} must be one column, not {truth.n_outputs}."
            if shared_truth
            else f"{names.y_true} and {names.y_pred} have different number of output "
            f"({truth.n_outputs}!={prediction.n_outputs}). Give them the same columns."
        )
    if shared_truth and names.outputs and len(names.outputs) != prediction.n_outputs:
        raise ValueError(f"{names.outputs[0]} must be one column, not {prediction.n_outputs}.")
    # All outputs are scored on the same rows.
    skip = missing_rows([truth, prediction]) if omit and prediction.n_outputs > 1 else None
    return Batch(truth, prediction, weights, omit, names, skip, output_names=truth_names)


def empty_input(names: Names) -> ValueError:
    return ValueError(
        "Found array with 0 sample(s) (shape=(0,)) while a minimum of 1 is required. "
        f"Give {names.y_true} and {names.y_pred} at least one row."
    )
