"""A batch: some rows in memory, as named roles with a group, a model and an output axis."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, NoReturn, TypeAlias, TypeVar

import numpy as np

from fastmetrics._data.bad_values import describe_fault, describe_first_bad_value, first_bad_cell
from fastmetrics._data.columns import select_outputs, slice_rows, take_rows
from fastmetrics._data.distributions import is_point, point_of
from fastmetrics._data.grid import Grid
from fastmetrics._data.groups import Groups
from fastmetrics._data.inputs import Input
from fastmetrics._data.layout import Layout
from fastmetrics._data.roles import Role
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.threads import parallel_fold, parallel_map, split_range
from fastmetrics._runtime.typing import Flags, Integers

Result = TypeVar("Result")


# What one model predicts.
Prediction: TypeAlias = Mapping[Role, Input]


class AxisNames(NamedTuple):
    """The caller's names for the models and the outputs, where it gave any."""

    models: Sequence[Hashable] | None = None
    outputs: Sequence[Hashable] | None = None
    grid: Grid | None = None  # the outputs' shape, if the caller chose which axes to reduce


UNNAMED = AxisNames()


def describe_row_number(row: int) -> str:
    return f"row {row}"


@dataclass(slots=True)
class Batch:
    """Every input is rows by outputs. A truth of one output may serve predictions of several."""

    truth: Input
    models: tuple[Prediction, ...]
    weights: Input | None = None
    omit: bool = False  # leave out rows with a missing value, rather than refuse them
    skip: Flags | None = None  # flags further rows as missing
    groups: Groups | None = None
    clusters: Groups | None = None  # rows that are resampled together
    names: AxisNames = UNNAMED
    locate: Callable[[int], str] = describe_row_number  # describes one of its rows to the user
    number: Hashable = 0  # tells it from its source's other batches
    first_row: int = 0  # among all of its source's rows, where that is known
    n_source_rows: int | None = None  # if that and `first_row` are known before any pass
    # A value takes no part where this is False. Like the weights, it has one output or all.
    where: Input | None = None
    # If set, each output keeps its own rows: those that all points and these columns have.
    gaps: tuple[kernels.Column, ...] | None = None
    layout: Layout | None = None  # of the arrays that it views, unless they are plain columns
    tile: int | None = None  # which outputs it has, if its source's batches differ in that
    _points: list[Input] | None = field(default=None, init=False, repr=False)

    @classmethod
    def of_pair(cls, truth: Input, prediction: Input, weights: Input | None = None) -> "Batch":
        return cls(truth, ({Role.POINT: prediction},), weights)

    @property
    def n_rows(self) -> int:
        return self.truth.column.n_rows

    @property
    def n_groups(self) -> int:
        return len(self.groups) if self.groups else 1

    @property
    def n_models(self) -> int:
        return len(self.models)

    @property
    def n_outputs(self) -> int:
        first = next(iter(self.models[0].values()), self.truth)
        return first.column.n_outputs // first.width

    @property
    def points(self) -> list[Input]:
        """Each model's point prediction. That of a distribution is found when first asked for.

        The truth stands in for a model without any input.
        """
        if self._points is None:
            self._points = [
                model.get(Role.POINT, self.truth)
                if is_point(model)
                else point_of(self.truth, model, self.omit)
                for model in self.models
            ]
        return self._points

    def inputs(self) -> Iterator[Input]:
        yield self.truth
        for model in self.models:
            yield from model.values()
        if self.weights:
            yield self.weights
        if self.where:
            yield self.where

    def rows(self) -> kernels.Rows:
        """The truth and the point predictions, as every kernel takes them."""
        groups = self.groups
        codes, first = (groups.codes, groups.first) if groups else (None, 0)
        points = [point.column for point in self.points]
        weights = self.weights.column if self.weights else None
        where = self.where.column if self.where else None
        gaps = self.shared_gaps()
        if gaps is None and self.skip is not None:
            gaps = ()  # `skip` has the rows that any model lacks, so none need look at the others
        return kernels.Rows(
            self.truth.column,
            points,
            weights,
            self.omit,
            self.skip,
            codes,
            first,
            self.n_groups,
            where=where,
            gaps_of=gaps,
        )

    def counted(self, start: int, stop: int) -> Flags:
        """Outputs by rows: whether each takes part, has a weight, and lacks no value."""
        truth = self.truth.column.read(start, stop)
        # In the truth's layout, since NumPy is slow to combine arrays of two layouts.
        flags = np.ones_like(truth, bool, shape=(self.n_outputs, stop - start))
        flags &= ~np.isnan(truth)
        for column in self._all_gaps():
            flags &= ~np.isnan(column.read(start, stop))
        for own in (self.weights, self.where):
            if own:
                flags &= own.column.read(start, stop) > 0
        if self.skip is not None:
            flags &= ~self.skip[start:stop]
        return flags

    def _all_gaps(self) -> tuple[kernels.Column, ...]:
        points = (point.column for point in self.points)
        return tuple(dict.fromkeys([*points, *(self.gaps or ())]))

    def shared_gaps(self) -> tuple[kernels.Column, ...] | None:
        """The `gaps` with which other models keep the rows of these."""
        return None if self.gaps is None else self._all_gaps()

    def with_inputs(self, change: Callable[[Input], Input]) -> "Batch":
        return replace(
            self,
            truth=change(self.truth),
            models=tuple({role: change(own) for role, own in m.items()} for m in self.models),
            weights=change(self.weights) if self.weights else None,
            where=change(self.where) if self.where else None,
        )

    def with_points(self, points: Sequence[Input]) -> "Batch":
        """The same rows with other models. A row that the present ones lack stays missing."""
        skip = self.skip
        if self.omit and skip is None and self.gaps is None:
            skip = missing_rows([point.column for point in self.points])
        models = tuple({Role.POINT: point} for point in points)
        names = self.names._replace(models=None)
        return replace(self, models=models, skip=skip, gaps=self.shared_gaps(), names=names)

    def between(self, start: int, stop: int) -> "Batch":
        """A view of some rows."""
        view = self.with_inputs(lambda own: own.between(start, stop))
        view.skip = None if self.skip is None else self.skip[start:stop]
        view.gaps = self.gaps and tuple(slice_rows(own, start, stop) for own in self.gaps)
        view.groups, view.clusters = (
            replace(own, codes=slice_rows(own.codes, start, stop)) if own else None
            for own in (self.groups, self.clusters)
        )
        view.locate = lambda row: self.locate(start + row)
        view.first_row = self.first_row + start
        return view

    def one_output(self, output: int) -> "Batch":
        """A view of one output."""
        n_outputs = self.n_outputs

        def select(column: kernels.Column, width: int = 1) -> kernels.Column:
            if column.n_outputs == width:
                return column
            return select_outputs(column, range(output, width * n_outputs, n_outputs))

        def select_input(own: Input) -> Input:
            name = own.name_of(output) if own.column.n_outputs > own.width else own.name
            return own._replace(column=select(own.column, own.width), name=name, output_names=())

        view = self.with_inputs(select_input)
        view.gaps = self.gaps and tuple(map(select, self.gaps))
        view.names = AxisNames(self.names.models)
        return view

    def take(self, rows: Integers) -> "Batch":
        """A copy of some rows, without their groups."""
        taken = self.with_inputs(lambda own: own.take(rows))
        taken.skip = None if self.skip is None else self.skip[rows]
        taken.gaps = self.gaps and tuple(take_rows(own, rows) for own in self.gaps)
        taken.groups = taken.clusters = None
        taken.locate = lambda row: self.locate(int(rows[row]))
        return taken

    def partitions(self, at_least: int = 0) -> list[tuple[int, int]]:
        """Ranges of rows for threads. They depend on the shape alone, and so do the results."""
        width = self.n_models * self.n_outputs
        cells = min(max(self.n_rows * width // 32, 1 << 16), 1 << 21)
        return split_range(
            self.n_rows, kernels.even_size(self.n_rows, max(cells // width, at_least, 1))
        )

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

    def refuse(self, start: int, stop: int) -> NoReturn:
        """Explain the first bad row in a range that a kernel rejected."""
        values = [self.truth, *self.points]
        rows = range(start, stop)
        for model, point in zip(self.models, self.points, strict=True):
            cell = None if is_point(model) else first_bad_cell(point, rows, self.omit, self.where)
            if cell and (fault := describe_fault(self.truth, model, cell, self.omit, self.locate)):
                raise ValueError(fault)
        if fault := describe_first_bad_value(
            values, self.weights, rows, self.omit, self.locate, self.where
        ):
            raise ValueError(fault)
        called = " or ".join(point.name for point in self.points[:10])
        raise out_of_range(f"The difference of {self.truth.name} and {called}")


def ungrouped(batch: Batch) -> Batch:
    return replace(batch, groups=None) if batch.groups else batch


def one_model(index: int, batch: Batch) -> Batch:
    """Just one of the models, on the rows that all of them have."""
    names = batch.names._replace(models=None)
    return replace(batch, models=(batch.models[index],), gaps=batch.shared_gaps(), names=names)


def missing_rows(columns: Sequence[kernels.Column]) -> Flags | None:
    """Flags the rows in which any output of any column is missing, if there are such rows."""
    flags = np.zeros(columns[0].n_rows, bool)

    def flag_range(rows: tuple[int, int]) -> None:
        for column in columns:
            column.flag_missing(*rows, flags.view(np.uint8))

    parallel_map(flag_range, split_range(len(flags), 1 << 18))
    return flags if flags.any() else None
