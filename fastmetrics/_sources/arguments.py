"""From the arguments of a call, with or without `data=`, to a source of batches."""

from collections.abc import Callable, Hashable, KeysView, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.batch import AxisNames, Batch, Result
from fastmetrics._data.binding import Binding, Bound, Columns
from fastmetrics._data.derived_keys import column_of, with_column
from fastmetrics._data.distributions import has_point
from fastmetrics._data.grid_binding import read_batch
from fastmetrics._data.keys import name_key_columns, name_keys
from fastmetrics._data.layout import Axis
from fastmetrics._data.periods import Every
from fastmetrics._data.predictions import inputs_of, kind_of
from fastmetrics._data.roles import Kind, Role
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.derived_keys import open_with_keys
from fastmetrics._sources.files.file_set import Files
from fastmetrics._sources.frames import read_frame, wrong_data
from fastmetrics._sources.opening import TRUTH, WEIGHTS, open_columns, open_data, wanted_columns
from fastmetrics._sources.queries.kept import keep_rows
from fastmetrics._sources.queries.libraries import as_query
from fastmetrics._sources.queries.opening import check_has_rows, fold_query, open_query
from fastmetrics._sources.source import Source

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
    keeps_axis: bool = False

    def open(self, one_pass: bool = False) -> Source:
        """`one_pass` promises to read the source only once, so a query's rows need not be kept."""
        if self.data is None:
            binding, columns = self._bind_arrays()
            return open_with_keys(binding, lambda own: open_columns(own, columns))
        if query := as_query(self.data):
            return open_query(query, self._bind_names(), one_pass)
        date_format = self.data.date_format if isinstance(self.data, Files) else None
        return open_with_keys(
            self._bind_names(), lambda own: open_data(own, self.data), date_format
        )

    @property
    def is_query(self) -> bool:
        return self.data is not None and as_query(self.data) is not None

    def time_column_of_query(self) -> str | None:
        query = as_query(self.data)
        return query.first_time_column() if query else None

    def period_keys(self) -> tuple[str, ...]:
        """The names of the keys in `by` that `every` made."""
        if self.by is None:
            return ()
        keys = name_keys(self.by) if self.data is None else self._bind_names().keys
        return tuple(name for name, key in keys.items() if isinstance(key, Every))

    def fold_query(
        self, update: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """What `read` gives, a batch at a time."""
        query = as_query(self.data)
        assert query
        return fold_query(query, self._bind_names(), update, merge)

    def read(self) -> Batch:
        """All rows, which must be in memory or come from a query. There may be none."""
        if self.data is None:
            binding, columns = self._bind_arrays()
            return read_batch(binding, columns, is_whole=True)
        binding = self._bind_names()
        frame = read_frame(self.data, [*binding.number_columns, *binding.key_columns])
        if frame is None:
            raise wrong_data(self.data, "Here data must be a data frame, a mapping or a query")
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
        columns: dict[Hashable, ArrayLike] = {TRUTH.column: self.y_true}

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
            bind(WEIGHTS.column, self.sample_weight)
        if self.where is not None:
            if isinstance(self.where, str):
                raise TypeError(f"where={self.where!r} names a column, which needs data=.")
            bind(_WHERE.column, self.where)
        binding = Binding(
            [TRUTH],
            predictions,
            None if self.sample_weight is None else WEIGHTS,
            bind_keys("by", self.by),
            bind_keys("cluster", self.cluster),
            AxisNames(models=None if models is None else tuple(models)),
            self.omit,
            single_output=self.single_output,
            kinds=self.kinds(),
            any_shape=self.any_shape,
            axis=self.axis,
            keeps_axis=self.keeps_axis,
            where=None if self.where is None else _WHERE,
        )
        return binding, columns

    def _bind_names(self) -> Binding:
        """Calls in a loop name the same columns, so a binding of plain names is made only once."""
        given = (self.y_true, self.y_pred, self.sample_weight, self.by, self.cluster, self.where)
        if not all(map(_is_plain_text, given)):
            return self._bind_names_afresh()
        frozen = (tuple(own) if type(own) is list else own for own in self._replace(data=True))
        return _bind_plain_names(Arguments._make(frozen))

    def _bind_names_afresh(self) -> Binding:
        def bind(value: Any, argument: str) -> list[Bound]:
            return [Bound(name, f"column {name!r}") for name in column_names(value, argument)]

        def bind_keys(value: Any, argument: str) -> dict[str, Hashable]:
            if value is None:
                return {}
            return name_key_columns(list(value) if _lists_names(value) else value, argument)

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
            keeps_axis=self.keeps_axis,
            where=None if self.where is None else bind([self.where], "where")[0],
        )


_bind_plain_names = lru_cache(maxsize=64)(Arguments._bind_names_afresh)


def _is_plain_text(value: object) -> bool:
    if type(value) is list:
        return all(type(name) is str for name in value)
    return value is None or type(value) is str


def open_together(calls: Sequence[Arguments]) -> list[Source]:
    """For columns of the same `data`, which must come from the same run if it is a query."""
    if query := as_query(calls[0].data):
        wanted = [name for call in calls for name in wanted_columns(call._bind_names())]
        rows = keep_rows(query, wanted)
        check_has_rows(rows)
        calls = [call._replace(data=rows) for call in calls]
    return [call.open() for call in calls]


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
    if isinstance(value, str):
        return False
    if isinstance(value, (list, tuple, KeysView)):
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
