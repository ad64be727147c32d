"""From a long table of scores to a matrix of tasks by models."""

from collections.abc import Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.binding import Binding, Bound
from fastmetrics._data.labels import rank_rows
from fastmetrics._data.roles import Role
from fastmetrics._engine.baselines import Constant, predict_constants
from fastmetrics._engine.executor import applied_to, run
from fastmetrics._present.table import keyed_table
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.states import missing_counts, row_counts
from fastmetrics._reducers.statistics import MEAN_RESIDUAL
from fastmetrics._reducers.summary import summarise_rows
from fastmetrics._runtime.typing import Floats
from fastmetrics._sources.arguments import column_names
from fastmetrics._sources.opening import open_data

_MEAN = Plan([MEAN_RESIDUAL])  # from a prediction of 0, the mean residual is the mean


class Scores(NamedTuple):
    models: list[Hashable]
    values: Floats  # tasks by models
    n_repeats: Floats  # how many scores each value is the mean of


def read_scores(data: Any, task: Any, model: Hashable, score: Hashable) -> Scores:
    """The mean of each model's scores on each task. Every model must have one on every task."""
    for parameter, column in {"model": model, "score": score}.items():
        if isinstance(column, list):
            raise TypeError(f"{parameter} must name one column, not a list. Rank by each in turn.")
    tasks = column_names(task, "task")
    columns = [*tasks, *column_names([model], "model"), *column_names([score], "score")]
    if len(set(columns)) < len(columns):
        raise ValueError(f"task, model and score must be different columns, not {columns}.")
    values = [Bound(score, f"column {score!r}")]
    keys = {str(name): name for name in (*tasks, model)}
    binding = Binding(
        values, [{Role.POINT: values}], keys=keys, omit=True, single_output="rank_models"
    )
    from_zero = partial(predict_constants, [Constant(np.zeros((1, 1)))])
    summary = run(open_data(binding, data), applied_to(from_zero, summarise_rows(_MEAN)))
    for name, key in zip(keys, summary.labels, strict=True):
        if key.missing.any():
            raise ValueError(f"Column {name!r} has a missing value. Every score needs a label.")

    *task_keys, model_key = summary.labels
    task_of, task_labels = rank_rows(task_keys)
    model_of, model_labels = model_key.ranks()
    models = model_labels.as_array().tolist()
    (means,) = _MEAN.read(summary.states).statistics[:, :, 0, 0]
    is_whole = missing_counts(summary.states)[:, 0, 0] == 0
    n_scores = np.bincount(task_of, is_whole)
    if (n_scores < len(models)).any():
        first = int(np.argmax(n_scores < len(models)))
        absent = np.setdiff1d(np.arange(len(models)), model_of[is_whole & (task_of == first)])
        labels = keyed_table(dict(zip(keys, task_labels, strict=False)), {})
        called = ", ".join(labels.formatter(name)(own[first]) for name, own in labels.items())
        raise ValueError(
            f"A score of model {models[absent[0]]!r} is missing on the task '{called}'. Give every "
            "model a score on every task, or leave that task or that model out."
        )
    matrix, n_repeats = np.empty((2, len(n_scores), len(models)))
    matrix[task_of, model_of] = means
    n_repeats[task_of, model_of] = row_counts(summary.states)[:, 0, 0]
    return Scores(models, matrix, n_repeats)
