"""Tables of calibration: how often truths fall below quantiles, or their mean by decile."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._data.batch import Batch, one_model, ungrouped
from fastmetrics._data.columns import constant_column
from fastmetrics._data.distributions import Formula
from fastmetrics._data.groups import numbered
from fastmetrics._data.inputs import Input
from fastmetrics._data.parameters import omits_missing
from fastmetrics._data.roles import POINT, Kind, Role
from fastmetrics._engine.arithmetic import average
from fastmetrics._engine.crossing import CROSSED_ROWS, check_crossing
from fastmetrics._engine.executor import applied_to, run, together
from fastmetrics._present.table import Table
from fastmetrics._reducers.moments import Plan, reduce_moments
from fastmetrics._reducers.protocol import Reducer, read
from fastmetrics._reducers.quantiles import error_quantiles
from fastmetrics._reducers.statistics import (
    N_ROWS,
    PREDICTION_MEAN,
    TOTAL_WEIGHT,
    TRUTH_MEAN,
    of_distribution,
)
from fastmetrics._runtime.typing import Array, ArrayLike, Floats
from fastmetrics._sources.arguments import Arguments
from fastmetrics._sources.source import Access
from fastmetrics._tasks.plots.clouds import require_rereadable

_NORMAL_LEVELS = np.arange(1, 20) / 20
# Just short of each tenth, so that rounding never takes a decile one row too far.
_DECILE_ENDS = np.arange(1, 10) / 10 * (1 - 2.0**-48)
_MEANS = Plan([N_ROWS, PREDICTION_MEAN, TRUTH_MEAN])


def calibration(
    y_true: ArrayLike,
    prediction: Any,
    *,
    data: Any = None,
    where: ArrayLike = None,
    sample_weight: ArrayLike = None,
    nan_policy: str = "raise",
) -> Table:
    """Find the share of truths at or below each predicted quantile, which should be its level.

    For an ensemble of M members, this is the cumulative rank histogram at the levels `k / (M + 1)`,
    with ties split equally.

    Args:
        prediction: A predicted distribution, a point prediction, or a mapping from the names of
            models to such predictions.
        where: A boolean mask. It and `sample_weight` repeat as in `evaluate`, and the values of a
            field of any shape are pooled.

    Returns:
        A `Table` of `level` and `share`. For a point prediction, it has `mean_pred` and `mean_true`
        for each decile instead. Several models add the column `model`.

    >>> fm.calibration([1, 2, 3, 4], fm.Quantiles([[1, 2, 3]] * 4, [0.1, 0.5, 0.9]))
    level  share
    0.1     0.25
    0.5      0.5
    0.9     0.75
    """
    omit = omits_missing("calibration", nan_policy)
    arguments = Arguments(y_true, prediction, data, sample_weight, omit=omit, where=where)
    return calibrate("calibration", arguments)


def calibrate(function: str, arguments: Arguments) -> Table:
    kinds, models = arguments.kinds(), arguments.models()
    if POINT in kinds:
        if set(kinds) != {POINT}:
            raise ValueError(
                f"Point predictions have another table than distributions. Call {function} for "
                "each sort."
            )
        arguments = arguments._replace(single_output=function)
    source = arguments._replace(any_shape=True, keeps_axis=True).open()  # it keeps no axis
    require_rereadable(function, source.access)
    names = None if models is None else list(models)
    return run(source, measure_calibration(source.access, kinds, names))


def measure_calibration(
    access: Access, kinds: Sequence[Kind], names: Sequence[Hashable] | None
) -> Reducer[Table]:
    """Of the models that predict a distribution or, if none does, of all."""
    chosen = [model for model, kind in enumerate(kinds) if kind != POINT] or range(len(kinds))
    parts = yield from together(
        applied_to(
            partial(_alone, model),
            _means_by_decile(access) if kinds[model] == POINT else _shares_below(kinds[model]),
        )
        for model in chosen
    )
    if names is None:
        return Table(parts[0])
    sizes = [len(next(iter(part.values()))) for part in parts]
    models = np.fromiter((names[model] for model in chosen), object).repeat(sizes)
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Table({"model": models, **columns})


def _alone(model: int, batch: Batch) -> Batch:
    return one_model(model, ungrouped(batch))


def _shares_below(kind: Kind) -> Reducer[dict[str, Array]]:
    """The outputs are pooled."""
    levels: Floats = np.sort(kind.levels) if kind.levels else _NORMAL_LEVELS
    if Role.MEMBERS in kind.roles:
        n_members = yield from read(_count_members, max)
        levels = np.arange(1, n_members + 1) / (n_members + 1)
    below = [of_distribution(Formula.SHARE_BELOW, level) for level in levels.tolist()]
    plan = Plan([N_ROWS, TOTAL_WEIGHT, CROSSED_ROWS, *below])
    values = plan.read_in_range((yield from reduce_moments(plan)))[:, 0, 0]
    n_rows, weights, n_crossed, *shares = values[:, values[0] > 0]
    check_crossing(n_crossed.sum(), n_rows.sum())
    pooled = np.ravel(shares) if len(weights) == 1 else average(np.array(shares), weights)
    return {"level": levels, "share": np.minimum(pooled, 1.0)}  # sums of weights are rounded


def _count_members(batch: Batch) -> int:
    return batch.models[0][Role.MEMBERS].width


def _means_by_decile(access: Access) -> Reducer[dict[str, Array]]:
    """Equal predictions share a decile, so there may be fewer than ten."""
    found = yield from applied_to(_points_as_errors, error_quantiles(_DECILE_ENDS, False, access))
    by_decile = partial(_group_by_decile, found.lower[0, 0, 0])
    states = yield from applied_to(by_decile, reduce_moments(_MEANS))
    n_rows, mean_pred, mean_true = _MEANS.read_in_range(states)[:, :, 0, 0]
    (used,) = n_rows.nonzero()
    return {
        "decile": used + 1,
        "n": n_rows[used].astype(np.int64),
        "mean_pred": mean_pred[used],
        "mean_true": mean_true[used],
    }


def _points_as_errors(batch: Batch) -> Batch:
    zero = Input(constant_column(np.zeros(1), batch.n_rows), "zero")
    gaps = (batch.truth.column, *(batch.gaps or ())) if batch.omit else None
    return replace(batch, truth=batch.points[0], models=({Role.POINT: zero},), gaps=gaps)


def _group_by_decile(ends: Floats, batch: Batch) -> Batch:
    (points,) = batch.points[0].column.read(0, batch.n_rows)
    deciles = np.zeros(batch.n_rows, np.uint8)
    for end in ends:
        deciles += points > end
    return replace(batch, groups=numbered(deciles, len(ends) + 1))
