"""A binding says which of a table's columns play which role, and makes batches of them."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fastmetrics._data.adapters.base import side_by_side
from fastmetrics._data.batch import AxisNames, Batch, Prediction, missing_rows
from fastmetrics._data.columns import as_column, as_paired_column, output_names
from fastmetrics._data.derived_keys import column_of, derive, find_key_values, reads_numbers
from fastmetrics._data.groups import Groups
from fastmetrics._data.inputs import Input
from fastmetrics._data.keys import group_rows
from fastmetrics._data.layout import Axis
from fastmetrics._data.members import read_members
from fastmetrics._data.pairing import align, check_row_order
from fastmetrics._data.roles import POINT, Kind, Role
from fastmetrics._data.shapes import MEMBERS_GO_LAST, check_lengths
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._runtime.wording import on_command_line, shell_word

Columns = Mapping[Hashable, ArrayLike]


class Bound(NamedTuple):
    """One of the table's columns, and what messages call it."""

    column: Hashable
    name: str


# One array of any width, or a column for each output.
BoundInput = Sequence[Bound]


@dataclass(frozen=True)
class Binding:
    truth: BoundInput
    models: Sequence[Mapping[Role, BoundInput]]
    weights: Bound | None = None
    keys: Mapping[str, Hashable] = field(default_factory=dict)  # their columns, by their names
    cluster_keys: Mapping[str, Hashable] = field(default_factory=dict)
    names: AxisNames = field(default_factory=AxisNames)
    omit: bool = False
    # The plain functions pair by position, as scikit-learn does. All else refuses doubtful labels.
    strict: bool = True
    single_output: str | None = None  # the name of the function, if it takes only one output
    kinds: Sequence[Kind] = ()  # of the models, unless their roles say all
    # Whether the caller takes arrays of any shape, with rows of its own for each output.
    any_shape: bool = False
    axis: Axis = None
    keeps_axis: bool = False  # then `axis` names the axes to keep, and all others are reduced
    where: Bound | None = None

    @cached_property
    def number_columns(self) -> list[Hashable]:
        binned = [column_of(key) for _, key in self._keys() if reads_numbers(key)]
        return list(dict.fromkeys([*(bound.column for bound in self.numbers()), *binned]))

    @cached_property
    def key_columns(self) -> list[Hashable]:
        return list(dict.fromkeys(column_of(k) for _, k in self._keys() if not reads_numbers(k)))

    def read(self, columns: Columns, keys: Columns | None = None) -> Batch:
        """`keys` holds the columns of keys, if they were read apart from the others."""
        truth_names = output_names(columns[self.truth[0].column]) if len(self.truth) == 1 else None
        numbers = {bound: columns[bound.column] for bound in self.numbers()}
        key_values = {
            column: find_key_values(column, columns, keys or columns) for _, column in self._keys()
        }
        if set(map(type, [*numbers.values(), *key_values.values()])) != {np.ndarray}:
            numbers, key_values = self._paired(numbers, key_values)

        def read_input(bounds: BoundInput, wanted: Sequence[Hashable] | None = None) -> Input:
            values = [numbers[bound] for bound in bounds]
            if len(bounds) == 1:
                return Input(as_paired_column(values[0], bounds[0].name, wanted), bounds[0].name)
            return read_side_by_side(values, [bound.name for bound in bounds])

        def read_model(model: Mapping[Role, BoundInput], kind: Kind) -> Prediction:
            inputs = {}
            for role, bounds in model.items():
                levels = kind.levels_of(role)
                if role.is_wide:
                    inputs[role] = read_wide([numbers[b] for b in bounds], bounds, levels)
                elif levels:
                    inputs[role] = read_input(bounds, truth_names)._replace(levels=levels)
                else:
                    inputs[role] = read_input(bounds, truth_names)
            return inputs

        def read_groups(named: Mapping[str, Hashable]) -> Groups:
            derived = {name: derive(key, key_values[key], name) for name, key in named.items()}
            return group_rows(derived, batch.n_rows)

        batch = Batch(
            read_input(self.truth),
            tuple(map(read_model, self.models, self.kinds or itertools.repeat(POINT))),
            read_input([self.weights]) if self.weights else None,
            self.omit,
            names=AxisNames(self.names.models, self.names.outputs or truth_names),
        )
        self._check_shapes(batch)
        if self.keys:
            batch.groups = read_groups(self.keys)
        if self.cluster_keys:
            batch.clusters = read_groups(self.cluster_keys)
        if self.omit and self.any_shape and batch.n_outputs > 1:
            batch.gaps = ()
        elif self.omit and batch.n_models * batch.n_outputs > 1:  # all are scored on the same rows
            batch.skip = missing_rows([own.column for own in (batch.truth, *batch.points)])
        return batch

    def _paired(
        self, numbers: Mapping[Bound, ArrayLike], keys: Columns
    ) -> tuple[dict[Bound, ArrayLike], dict[Hashable, ArrayLike]]:
        """In the order of the truth's labels, as far as their libraries pair by label."""
        pair = partial(align, truth=numbers[self.truth[0]], strict=self.strict)
        numbers = {bound: pair(value, name=bound.name) for bound, value in numbers.items()}
        called = {column: f"the key {name!r}" for name, column in self._keys()}
        keys = {column: pair(value, name=called[column]) for column, value in keys.items()}
        if self.strict:
            per_row = (self.weights, self.where)
            scored = [(own.name, value) for own, value in numbers.items() if own not in per_row]
            others = [(own.name, value) for own, value in numbers.items() if own in per_row]
            others += [(called[column], value) for column, value in keys.items()]
            check_row_order(scored, others)
        return numbers, keys

    def numbers(self) -> list[Bound]:
        predicted = [bound for model in self.models for own in model.values() for bound in own]
        return [*self.truth, *predicted, *filter(None, (self.weights, self.where))]

    def _keys(self) -> list[tuple[str, Hashable]]:
        return [*self.keys.items(), *self.cluster_keys.items()]

    def _check_shapes(self, batch: Batch) -> None:
        truth, weights = batch.truth, batch.weights
        for model, bounds in zip(batch.models, self.models, strict=True):
            for role, own in model.items():
                if not truth.column.n_rows == own.column.n_rows == (weights or own).column.n_rows:
                    inputs = [truth, own, weights] if weights else [truth, own]
                    lengths = [each.column.n_rows for each in inputs]
                    is_misfit = role.is_wide and own.column.n_rows != truth.column.n_rows
                    advice = MEMBERS_GO_LAST if is_misfit else ""
                    check_lengths(lengths, " and ".join(each.name for each in inputs), advice)
                self._check_outputs(truth, own, bounds[role][0].column)
        if weights and weights.column.ndim != 1:
            raise ValueError(
                "Sample weights must be 1D array or scalar, got 2D array. "
                f"Give {weights.name} one weight for each of the {batch.n_rows} rows."
            )

    def _check_outputs(self, truth: Input, prediction: Input, column: Hashable) -> None:
        ours, theirs = truth.column.n_outputs, prediction.column.n_outputs // prediction.width
        if ours != theirs:
            advice = (
                "Several models go to evaluate as a mapping from their names to their predictions."
            )
            if on_command_line():
                ensemble = shell_word(f"ensemble({column})")
                advice = f"For the members of an ensemble, write --pred {ensemble}."
            raise ValueError(
                f"{truth.name} and {prediction.name} have different number of output "
                f"({ours}!={theirs}). Give them the same columns. {advice}"
            )
        if self.single_output and ours > 1:
            advice = "Score each column by itself."
            if self.single_output == "compare" and not on_command_line():
                advice += " To pool the columns, name the axis of time, as in along=0."
            raise ValueError(f"Multioutput not supported in {self.single_output}. {advice}")


def read_wide(values: list[ArrayLike], bounds: BoundInput, levels: tuple[float, ...]) -> Input:
    if len(bounds) == 1:
        wide = read_members(values[0], bounds[0].name, len(levels))
    else:
        wide = read_side_by_side(values, [bound.name for bound in bounds])._replace(
            width=len(bounds)
        )
    if levels and wide.width != len(levels) and wide.column.n_rows:
        advice = f" {MEMBERS_GO_LAST}" if wide.column.n_rows == len(levels) else ""
        raise ValueError(
            f"{wide.name} has {wide.width} column(s) for {len(levels)} level(s).{advice}"
        )
    return wide._replace(levels=levels)


def read_side_by_side(values: list[ArrayLike], names: list[str]) -> Input:
    columns = [as_column(value, name) for value, name in zip(values, names, strict=True)]
    for column, name in zip(columns, names, strict=True):
        if column.n_outputs != 1:
            raise ValueError(f"{name} must be one column, not {column.n_outputs}.")
        check_lengths([columns[0].n_rows, column.n_rows], f"{names[0]} and {name}")
    called = " and ".join(names) if len(names) <= 3 else f"{names[0]} to {names[-1]}"
    return Input(side_by_side(columns, called), called, tuple(names))
