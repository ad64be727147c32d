"""Scoring each tile of outputs by itself, in shared passes, and joining the results."""

from collections.abc import Sequence

import numpy as np

from fastmetrics._data.labels import Labels, match_rows
from fastmetrics._engine.crossing import check_models
from fastmetrics._engine.measured import Measured
from fastmetrics._engine.request import Measurement
from fastmetrics._reducers.states import missing_counts, row_counts
from fastmetrics._reducers.summary import Summary, check_size
from fastmetrics._runtime.typing import Flags, Floats, Integers
from fastmetrics._sources.source import Tiling


def join_outputs(tiling: Tiling, parts: Sequence[Floats]) -> Floats:
    """Of arrays whose last axis has a tile's outputs."""
    whole = np.empty((*parts[0].shape[:-1], tiling.n_outputs))
    for outputs, part in zip(tiling.outputs, parts, strict=True):
        whole[..., outputs] = part
    return whole


def join_measurements(tiling: Tiling, parts: Sequence[Measurement]) -> Measurement:
    first = parts[0].summary
    places, labels = [np.zeros(1, np.int64)] * len(parts), list[Labels]()
    if first.labels:
        places, labels = match_rows(*(part.summary.labels for part in parts))
    n_groups = len(labels[0].values) if labels else 1
    check_size(n_groups, first.n_models * tiling.n_outputs, first.plan)
    states = first.plan.empty(n_groups, first.n_models, tiling.n_outputs)
    for part, groups, outputs in zip(parts, places, tiling.outputs, strict=True):
        states[np.ix_(groups, np.arange(first.n_models), outputs)] = part.summary.states
    is_used = np.asarray((row_counts(states) + missing_counts(states)).any(axis=(1, 2)))
    summary = Summary(
        first.plan,
        states if is_used.all() else states[is_used],
        [key.take(is_used) for key in labels],
        first.key_names,
        has_input=True,
        names=tiling.names,
        is_masked=first.is_masked,
    )
    summary.check_has_rows()
    one_group = [np.zeros(1, np.int64)] * len(parts)
    overall = _join(tiling, [part.overall for part in parts], one_group, np.ones(1, bool))
    check_models(overall)
    grouped = [part.by_group for part in parts if part.by_group]
    return Measurement(
        summary, overall, _join(tiling, grouped, places, is_used) if labels else None
    )


def _join(
    tiling: Tiling, parts: Sequence[Measured], places: Sequence[Integers], is_used: Flags
) -> Measured:
    """`places` has the number of each part's groups among all. A tile may lack some."""

    def join(arrays: Sequence[Floats], absent: float) -> Floats:
        n_models = max(array.shape[1] for array in arrays)
        whole = np.full((len(is_used), n_models, tiling.n_outputs), absent, np.float64)
        for array, groups, outputs in zip(arrays, places, tiling.outputs, strict=True):
            whole[np.ix_(groups, np.arange(n_models), outputs)] = array
        return np.asarray(whole[is_used])

    return parts[0]._replace(
        values={
            need: join([own.values[need] for own in parts], np.nan) for need in parts[0].values
        },
        n_rows=join([own.n_rows for own in parts], 0),
        n_missing=join([own.n_missing for own in parts], 0),
        has_nan=any(own.has_nan for own in parts),
    )
