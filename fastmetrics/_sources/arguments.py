"""From the arguments of a call, with or without `data=`, to a source of batches."""

import os
from collections.abc import Hashable, KeysView, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.batch import AxisNames, Batch
from fastmetrics._data.binding import Binding, Bound, Columns
from fastmetrics._data.columns import is_dask
from fastmetrics._data.derived_keys import column_of, with_column
from fastmetrics._data.distributions import has_point
from fastmetrics._data.grid_binding import needs_axes, read_arrays, read_batch
from fastmetrics._data.keys import name_key_columns, name_keys
from fastmetrics._data.layout import Axis
from fastmetrics._data.operands import is_held_by_dask
from fastmetrics._data.predictions import inputs_of, kind_of
from fastmetrics._data.roles import POINT, Kind, Role
from fastmetrics._data.shapes import empty_input
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.dask import DaskColumns, DaskFrame, has_unknown_length
from fastmetrics._sources.dask_arrays import DaskArrays
from fastmetrics._sources.derived_keys import open_with_keys
from fastmetrics._sources.files.file_set import Files
from fastmetrics._sources.frames import ArrowStream, read_frame
from fastmetrics._sources.slabs import with_first_axis_tiled
from fastmetrics._sources.source import InMemory, Source, TableReader, TableSource

_TRUTH, _WEIGHTS = Bound("y_true", "y_true"), Bound("sample_weight", "sample_weight")
_WHERE = Bound("where", "where")
_ROLE_NAMES = {
    Role.POINT: "mean",
    Role.SD: "sd",
    Role.LOWER: "lower bound",
    Role.UPPER: "upper bound",
}


class Arguments(NamedTuple):
    """What a call says about its rows. With `data`, the others name its columns.

    `y_pred` is several models if it is a mapping, or a list of names for a single truth.
    """

    y_true: Any
    y_pred: Any
    data: Any = None
    sample_weight: Any = None
    by: Any = None
    cluster: Any = None
    omit: bool = False
    single_output: str | None = None  # the name of the function, if it takes only one output
    any_shape: bool = False  # see Binding
    axis: Axis = None
    where: Any = None

    def open(self) -> Source:
        if self.data is None:
            binding, columns = self._bind_arrays()
            return open_with_keys(binding, lambda own: open_columns(own, columns))
        date_format = self.data.date_format if isinstance(self.data, Files) else None
        return open_with_keys(
            self._bind_names(), lambda own: open_data(own, self.data), date_format
        )

    def read(self) -> Batch:
        """All rows, which must be in memory. There may be none."""
        if self.data is None:
            binding, columns = self._bind_arrays()
            return read_batch(binding, columns, is_whole=True)
        binding = self._bind_names()
        frame = read_frame(self.data, [*binding.number_columns, *binding.key_columns])
        if frame is None:
            kind = type(self.data).__name__
            raise TypeError(f"Here data must be a data frame or a mapping, not {kind}.")
        return read_batch(binding, frame, is_whole=True)

    def models(self) -> dict[Hashable, Any] | None:
        """Each model's prediction by its name; None if there is one prediction without a name."""
        if isinstance(self.y_pred, Mapping):
            if not self.y_pred:
                raise ValueError("The mapping of models is empty.")
            _check_model_names(list(self.y_pred))
            return dict(self.y_pred)
        if self.data is None or not _lists_names(self.y_pred):
            return None
        names = column_names(self.y_pred, "y_pred")
        if _lists_names(self.y_true) and (len(self.y_true) > 1 or len(names) == 1):
            return None  # a column for each output
        _check_model_names(names)
        return {name: name for name in names}

    def kinds(self) -> tuple[Kind, ...]:
        """What each model predicts."""
        models = self.models()
        return tuple(map(kind_of, [self.y_pred] if models is None else models.values()))

    def _bind_arrays(self) -> tuple[Binding, Columns]:
        if isinstance(self.y_true, str):
            raise TypeError(f"y_true={self.y_true!r} names a column, which needs data=.")
        columns: dict[Hashable, ArrayLike] = {_TRUTH.column: self.y_true}

        def bind(column: Hashable, value: ArrayLike) -> Hashable:
            columns[column] = value
            return column

        def bind_keys(argument: str, by: Any) -> dict[str, Hashable]:
            keys = {} if by is None else name_keys(by)
            return {
                name: with_column(key, bind((argument, name), column_of(key)))
                for name, key in keys.items()
            }

        def bind_model(prediction: Any, name: str) -> dict[Role, list[Bound]]:
            inputs = inputs_of(prediction)
            bound = {}
            for role, value in inputs.items():
                called = name if len(inputs) == 1 else f"the {_ROLE_NAMES[role]} of {name}"
                bound[role] = [Bound(bind((len(columns), called), value), called)]
            return bound

        models = self.models()
        if models is None:
            predictions = [bind_model(self.y_pred, "y_pred")]
        else:
            predictions = [bind_model(own, f"model {name!r}") for name, own in models.items()]
        if self.sample_weight is not None:
            bind(_WEIGHTS.column, self.sample_weight)
        if self.where is not None:
            if isinstance(self.where, str):
                raise TypeError(f"where={self.where!r} names a column, which needs data=.")
            bind(_WHERE.column, self.where)
        binding = Binding(
            [_TRUTH],
            predictions,
            None if self.sample_weight is None else _WEIGHTS,
            bind_keys("by", self.by),
            bind_keys("cluster", self.cluster),
            AxisNames(models=None if models is None else tuple(models)),
            self.omit,
            single_output=self.single_output,
            kinds=self.kinds(),
            any_shape=self.any_shape,
            axis=self.axis,
            where=None if self.where is None else _WHERE,
        )
        return binding, columns

    def _bind_names(self) -> Binding:
        def bind(value: Any, argument: str) -> list[Bound]:
            return [Bound(name, f"column {name!r}") for name in column_names(value, argument)]

        def bind_keys(value: Any, argument: str) -> dict[str, Hashable]:
            return (
                {}
                if value is None
                else name_key_columns(list(value) if _lists_names(value) else value, argument)
            )

        truth, models = bind(self.y_true, "y_true"), self.models()
        predictions = [
            {role: bind(names, "y_pred") for role, names in inputs_of(prediction).items()}
            for prediction in (models.values() if models else [self.y_pred])
        ]
        for prediction in predictions:
            for role, bounds in prediction.items():
                _check_distinct(truth * len(bounds) if role.is_wide else truth, bounds)
        return Binding(
            truth,
            predictions,
            None if self.sample_weight is None else bind([self.sample_weight], "sample_weight")[0],
            bind_keys(self.by, "by"),
            bind_keys(self.cluster, "cluster"),
            AxisNames(
                models=None if models is None else tuple(models),
                outputs=[bound.column for bound in truth] if len(truth) > 1 else None,
            ),
            self.omit,
            single_output=self.single_output,
            kinds=self.kinds(),
            any_shape=self.any_shape,
            axis=self.axis,
            where=None if self.where is None else bind([self.where], "where")[0],
        )


def open_pair(
    y_true: ArrayLike, y_pred: ArrayLike, weights: ArrayLike, single_output: str | None = None
) -> Source:
    """The rows of a plain function's arguments. See `Binding.single_output`."""
    return open_plain(y_true, {Role.POINT: ("y_pred", y_pred)}, weights, single_output)


def open_plain(
    y_true: ArrayLike,
    prediction: Mapping[Role, tuple[str, ArrayLike]],
    weights: ArrayLike,
    single_output: str | None = None,
    kind: Kind = POINT,
) -> Source:
    """`open_pair` for any roles, each given as the name of its argument and its value."""
    columns: dict[Hashable, ArrayLike] = {_TRUTH.column: y_true}
    columns.update(prediction.values())
    if weights is not None:
        columns[_WEIGHTS.column] = weights
    binding = Binding(
        [_TRUTH],
        [{role: [Bound(name, name)] for role, (name, _) in prediction.items()}],
        None if weights is None else _WEIGHTS,
        strict=False,
        single_output=single_output,
        kinds=[kind],
    )
    return open_columns(binding, columns)


def open_columns(binding: Binding, columns: Columns) -> Source:
    values = columns.values()
    if needs_axes(binding, columns) and not any(map(has_unknown_length, values)):
        is_lazy = any(is_held_by_dask(columns[name]) for name in binding.number_columns)
        arrays = read_arrays(binding, columns, is_lazy=is_lazy)
        if is_lazy:
            return DaskArrays(arrays)
        batch = arrays.in_memory_order(outputs_too=True).batch()
    elif any(map(is_dask, values)):
        return _open_table(DaskColumns(columns), binding)
    else:
        batch = binding.read(columns)
    if batch.n_rows == 0:
        raise empty_input(batch.truth.name)
    return InMemory(batch)


def open_data(binding: Binding, data: Any) -> Source:
    """This is where a new kind of `data` is recognised, and given its TableReader."""
    numbers, keys = binding.number_columns, binding.key_columns
    wanted = list(dict.fromkeys([*numbers, *keys]))
    if isinstance(data, str | os.PathLike | list | tuple | Files):
        files = data if isinstance(data, Files) else Files(data)
        return _open_table(files.reader(numbers, keys), binding)
    if is_dask(data):
        return _open_table(DaskFrame(data, wanted), binding)
    if (frame := read_frame(data, wanted)) is not None:
        return open_columns(binding, frame)
    return _open_table(ArrowStream(data, wanted), binding)


def _open_table(reader: TableReader, binding: Binding) -> Source:
    return with_first_axis_tiled(TableSource(reader, binding), binding)


def require_one_model(function: str, arguments: Arguments) -> Arguments:
    """The arguments of a function that looks at one column of truth and one of predictions."""
    if len(arguments.models() or [None]) > 1:
        raise TypeError(f"{function} takes one model. Call it for each.")
    if not all(map(has_point, arguments.kinds())):
        raise ValueError(
            f"{function} needs a point prediction, an Ensemble, a Normal or Quantiles with the "
            "level 0.5."
        )
    return arguments._replace(single_output=function)


def require_models(arguments: Arguments) -> list[Hashable]:
    """The names of the models, for a function that is about several."""
    models = arguments.models()
    if models is None:
        raise TypeError(
            "Give the models as a mapping from their names to their predictions or, with data=, "
            "as a list of columns."
        )
    return list(models)


def column_names(value: Any, argument: str) -> tuple[Hashable, ...]:
    names = tuple(value) if _lists_names(value) else (value,)
    if not names or not all(isinstance(name, str | int) for name in names):
        raise TypeError(f"With data=, {argument} must name columns. Got {value!r:.80} instead.")
    return names


def _lists_names(value: object) -> bool:
    """Whether it is a list, or text in the other forms in which a frame's columns come."""
    if isinstance(value, list | tuple | KeysView):
        return True
    is_index = hasattr(value, "get_indexer") or isinstance(value, np.ndarray)
    return is_index and all(isinstance(name, str) for name in np.array(value, object, ndmin=1))


def _check_model_names(names: Sequence[Hashable]) -> None:
    """As text, which is how tables print them and JSON stores them."""
    if len(set(map(str, names))) < len(names):
        raise ValueError(f"A model is named twice in {list(names)}.")


def _check_distinct(truth: Sequence[Bound], prediction: Sequence[Bound]) -> None:
    """Refuse to score a column against itself, which any metric would call perfect."""
    for ours, theirs in zip(truth, prediction, strict=False):
        if ours.column == theirs.column:
            raise ValueError(
                f"Column {ours.column!r} is named as both the truth and the prediction. If they "
                "are in two tables, join those on their id first."
            )
