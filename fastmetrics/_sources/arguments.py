"""From the arguments of a call, with or without `data=`, to a source of batches."""

import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from fastmetrics._data.batch import ARGUMENT_NAMES, Batch, Names, Source, make_batch
from fastmetrics._data.columns import is_dask
from fastmetrics._data.keys import name_keys
from fastmetrics._data.pairing import align
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.dask import DaskColumns, DaskFrame, count_outputs
from fastmetrics._sources.files.file_set import Files
from fastmetrics._sources.frames import ArrowStream, read_frame
from fastmetrics._sources.pieces import Piece, PiecewiseSource, Recipe


def open_arguments(
    y_true: Any, y_pred: Any, weights: Any, by: Any, data: Any, omit: bool, models: bool = False
) -> Source:
    """With `models`, y_pred holds several predictions of one truth: a mapping, or column names."""
    if data is None:
        recipe, columns = _recipe_for_arrays(y_true, y_pred, weights, by, omit, models)
        if any(map(is_dask, columns.values())):
            return PiecewiseSource(DaskColumns(columns), recipe)
        return recipe(Piece(columns), allow_empty=False)
    recipe = _recipe_for_names(y_true, y_pred, weights, by, omit, models)
    keys = list(recipe.keys.values())
    wanted = list(dict.fromkeys([*recipe.numbers, *keys]))
    if isinstance(data, str | os.PathLike | list | tuple | Files):
        files = data if isinstance(data, Files) else Files(data)
        return PiecewiseSource(files.pieces(recipe.numbers, keys), recipe)
    if is_dask(data):
        return PiecewiseSource(DaskFrame(data, wanted), recipe)
    if (frame := read_frame(data, wanted)) is None:
        return PiecewiseSource(ArrowStream(data, wanted), recipe)
    if any(map(is_dask, frame.values())):
        return PiecewiseSource(DaskColumns(frame), recipe)
    return recipe(Piece(frame), allow_empty=False)


def open_batch(y_true: Any, y_pred: Any, weights: Any, by: Any, data: Any, omit: bool) -> Batch:
    """`open_arguments` for rows that must be in memory. There may be none."""
    if data is None:
        recipe, columns = _recipe_for_arrays(y_true, y_pred, weights, by, omit, models=False)
        return recipe(Piece(columns))
    recipe = _recipe_for_names(y_true, y_pred, weights, by, omit, models=False)
    frame = read_frame(data, dict.fromkeys([*recipe.numbers, *recipe.keys.values()]))
    if frame is None:
        raise TypeError(f"Here data must be a data frame or a mapping, not {type(data).__name__}.")
    return recipe(Piece(frame))


def open_arrays(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    weights: ArrayLike,
    names: Names = ARGUMENT_NAMES,
    shared_truth: bool = False,
    omit: bool = False,
) -> tuple[Source, int]:
    """The rows of a function's arguments, and their number of outputs."""
    if not (is_dask(y_true) or is_dask(y_pred) or is_dask(weights)):
        y_pred = align(y_pred, y_true, names.y_pred, strict=False)
        weights = align(weights, y_true, names.weights, strict=False)
        batch = make_batch(
            y_true, y_pred, weights, omit=omit, names=names, shared_truth=shared_truth
        )
        return batch, batch.y_pred.n_outputs
    columns: dict[Hashable, Any] = {0: y_true, 1: y_pred} | (
        {} if weights is None else {2: weights}
    )
    recipe = Recipe(
        (0,), (1,), None if weights is None else 2, {}, names, omit, shared_truth, strict=False
    )
    return PiecewiseSource(DaskColumns(columns), recipe), count_outputs(y_pred)


def model_names(models: Any) -> list[Hashable]:
    """Of a mapping from names to predictions, or of a list of columns."""
    names = list(models) if isinstance(models, Mapping) else list(column_names(models, "models"))
    if len(set(names)) < len(names):
        raise ValueError(f"A model is named twice in {names}.")
    return names


def column_names(value: Any, argument: str) -> tuple[Hashable, ...]:
    names = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not names or not all(isinstance(name, str | int) for name in names):
        raise TypeError(f"With data=, {argument} must name columns. Got {value!r:.80} instead.")
    return names


def check_distinct_columns(truths: Iterable[Hashable], predictions: Iterable[Hashable]) -> None:
    """Refuse to score a column against itself, which any metric would call perfect."""
    for truth, prediction in zip(truths, predictions, strict=False):
        if truth == prediction:
            raise ValueError(
                f"Column {truth!r} is named as both the truth and the prediction. If they are in "
                "two tables, join those on their id first."
            )


def _recipe_for_arrays(
    y_true: ArrayLike, y_pred: Any, weights: ArrayLike, by: Any, omit: bool, models: bool
) -> tuple[Recipe, dict[Hashable, ArrayLike]]:
    if isinstance(y_true, str):
        raise TypeError(f"y_true={y_true!r} names a column, which needs data=.")
    if models and not (isinstance(y_pred, Mapping) and y_pred):
        raise TypeError("Give the models as a mapping from their names to their predictions.")
    predictions = list(y_pred.values()) if models else [y_pred]
    keys = {} if by is None else name_keys(by)
    columns: dict[Hashable, ArrayLike] = {"y_true": y_true, **dict(enumerate(predictions))}
    columns |= {("key", name): key for name, key in keys.items()}
    if weights is not None:
        columns["weights"] = weights
    recipe = Recipe(
        ("y_true",),
        tuple(range(len(predictions))),
        None if weights is None else "weights",
        {name: ("key", name) for name in keys},
        Names(y_pred="the models", outputs=tuple(map(repr, y_pred))) if models else ARGUMENT_NAMES,
        omit,
        models,
    )
    return recipe, columns


def _recipe_for_names(
    y_true: Any, y_pred: Any, weights: Any, by: Any, omit: bool, models: bool
) -> Recipe:
    truth = column_names(y_true, "y_true")
    is_mapping = models and isinstance(y_pred, Mapping)
    predictions = column_names(list(y_pred.values()) if is_mapping else y_pred, "y_pred")
    keys = () if by is None else column_names(by, "by")
    if weights is not None:
        (weights,) = column_names([weights], "sample_weight")
    names = Names(
        f"column {' or '.join(map(repr, truth))}",
        f"column {' and '.join(map(repr, predictions))}",
        f"column {weights!r}",
        tuple(f"column {name!r}" for name in predictions),
    )
    check_distinct_columns(truth * len(predictions) if models else truth, predictions)
    named_keys = {str(key): key for key in keys}
    output_names = truth if len(truth) > 1 else None
    return Recipe(truth, predictions, weights, named_keys, names, omit, models, True, output_names)
