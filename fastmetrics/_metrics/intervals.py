"""Scores of prediction intervals, quantile forecasts, ensembles and normal distributions."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fastmetrics._data.distributions import Recipe, RowScore, make_recipe
from fastmetrics._data.parameters import check_flag, check_share
from fastmetrics._data.predictions import (
    Distribution,
    Interval,
    Quantiles,
    kind_of,
    kind_of_interval,
)
from fastmetrics._data.roles import Kind, Role
from fastmetrics._engine.arithmetic import any_of
from fastmetrics._engine.crossing import CROSSED_ROWS, check_crossing
from fastmetrics._engine.definition import Definition
from fastmetrics._metrics import uncertainty
from fastmetrics._metrics.scoring import check_multioutput, combine, measure_source
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.statistics import N_ROWS
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import ArrayLike, Floats, Value
from fastmetrics._sources.opening import open_plain

_SMALL, _LARGE = 1e-150, 1e150
_BOUNDS = ("lower", "upper")
# An interval's level makes no difference to what it covers.
_COVERAGE, _ANY_INTERVAL = uncertainty.coverage(Interval.level), kind_of_interval(Interval.level)


def crps(
    y_true: ArrayLike,
    prediction: Distribution,
    *,
    fair: bool = False,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The continuous ranked probability score (CRPS) of a predicted distribution.

    For an ensemble of M members x, it is `mean(|x - y_true|) - sum(|xi - xj|) / (2 M²)`, averaged
    over the rows. For quantiles, it is that of `quantile_crps`.

    Args:
        prediction: An `Ensemble`, a `Normal` or `Quantiles`.
        fair: If True, an ensemble's sum is divided by `2 M (M - 1)` instead, so that the score does
            not favour larger ensembles.

    >>> fm.crps([2], fm.Ensemble([[1, 3, 6]]))
    0.8888...
    >>> fm.crps([2], fm.Normal([3], [2]))
    0.6628...
    """
    name = "crps_fair" if check_flag("crps", "fair", fair) else "crps"
    checked = check_multioutput("crps", multioutput, y_true)
    metric = uncertainty.DEFINITIONS[name]
    uncertainty.check_kinds({name: metric}, (kind_of(prediction),))
    scores = _score(metric, y_true, prediction.kind, [*prediction.inputs().values()], sample_weight)
    return combine(scores, checked)


def interval_coverage(
    y_true: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The share of rows with `lower <= y_true <= upper`.

    Args:
        lower: The lower bound of each interval, which may be -inf.
        upper: The upper bound of each interval, which may be inf.

    >>> fm.interval_coverage([1, 2, 3, 4], [1, 1, 1, 1], [3, 3, 3, 3])
    0.75
    """
    checked = check_multioutput("interval_coverage", multioutput, y_true)
    scores = _score(_COVERAGE, y_true, _ANY_INTERVAL, (lower, upper), sample_weight, _BOUNDS)
    return combine(scores, checked)


def mean_interval_score(
    y_true: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    level: float,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """Winkler's interval score: `mean(upper - lower + 2 / (1 - level) × distance)`.

    The distance is how far the truth lies outside its interval, and is 0 inside it.

    Args:
        lower: The lower bound of each interval.
        upper: The upper bound of each interval.
        level: The share of truths that the central intervals should hold, such as 0.8.

    >>> fm.mean_interval_score([1, 2, 3, 4], [1, 1, 1, 1], [3, 3, 3, 3], level=0.75)
    4.0
    """
    level = check_share("mean_interval_score", "level", level, closed=False)
    checked = check_multioutput("mean_interval_score", multioutput, y_true)
    metric, kind = uncertainty.interval_score(level), kind_of_interval(level)
    return combine(_score(metric, y_true, kind, (lower, upper), sample_weight, _BOUNDS), checked)


def quantile_crps(
    y_true: ArrayLike, y_quantiles: ArrayLike, *, levels: ArrayLike, sample_weight: ArrayLike = None
) -> float:
    """The CRPS of predicted quantiles, which is twice the mean pinball loss over their levels.

    Args:
        y_quantiles: The predicted quantiles, with a column for each level.
        levels: The level of each column, such as `[0.1, 0.5, 0.9]`.

    >>> fm.quantile_crps([1, 2, 3, 4], [[1, 2, 3]] * 4, levels=[0.1, 0.5, 0.9])
    0.6333...
    """
    kind = Quantiles(y_quantiles, levels).kind
    scores = _score(uncertainty.CRPS, y_true, kind, [y_quantiles], sample_weight, ["y_quantiles"])
    return float(combine(scores, "uniform_average"))


def _score(
    metric: Definition,
    y_true: ArrayLike,
    kind: Kind,
    inputs: Sequence[ArrayLike],
    weights: ArrayLike,
    names: Sequence[str] = (),
) -> Value:
    """There is an input for each of the kind's roles. `names` are those of their arguments."""
    found = _try_to_measure(metric, kind, y_true, inputs, weights)
    if found is None:
        names = names or [f"the {role.value} of the prediction" for role in kind.roles]
        named = dict(zip(kind.roles, zip(names, inputs, strict=True), strict=True))
        source = open_plain(y_true, named, weights, kind=kind)
        found = measure_source(_plan_with_crossing(metric), source)
    *needs, n_crossed, n_rows = found
    if any_of(n_crossed > 0):
        check_crossing(float(np.sum(n_crossed)), float(np.sum(n_rows)))
    return metric.finish(*needs)


def _try_to_measure(
    metric: Definition, kind: Kind, y_true: object, inputs: Sequence[object], weights: object
) -> list[Value] | None:
    """One compiled call for arrays of one output. None if they need more care or an explanation."""
    truth = _plain_column(y_true, 1)
    if truth is None:
        return None
    columns = []
    for values in inputs:
        column = _plain_column(values, 2 if kind.roles[0].is_wide else 1)
        if column is None or column.n_rows != truth.n_rows:
            return None
        columns.append(column)
    if Role.QUANTILES in kind.roles and columns[0].n_outputs != len(kind.levels):
        return None
    weighing = None if weights is None else _plain_column(weights, 1)
    if weights is not None and (weighing is None or weighing.n_rows != truth.n_rows):
        return None
    recipe, are_flags = _recipe(metric, kind)
    found = recipe.scorer(truth, columns, 1, False).add_up(0, truth.n_rows, weighing, False)
    if found is None:
        return None
    *sums, n_rows, weight = found[0].tolist()[0]
    # The ordinary way judges what is near the ends of float64's range.
    if not _SMALL < weight < _LARGE:
        return None
    needs: list[Value] = []
    for place, total in enumerate(sums):
        if 0 < abs(total) < _SMALL:
            return None
        needs.append(total if are_flags[place] else total / weight)
    return [*needs, n_rows]


def _plain_column(values: object, ndim: int) -> kernels.Column | None:
    if type(values) is not np.ndarray or values.ndim != ndim or values.dtype.kind not in "fiu":
        return None
    return kernels.Column([[values]]) if values.size else None


@lru_cache
def _recipe(metric: Definition, kind: Kind) -> tuple[Recipe, list[bool]]:
    steps = [statistic.step for statistic in (*metric.statistics, CROSSED_ROWS)]
    scores = tuple(step for step in steps if isinstance(step, RowScore))
    return make_recipe(kind, scores), [score.is_flag for score in scores]


@lru_cache
def _plan_with_crossing(metric: Definition) -> Plan:
    return Plan([*metric.statistics, CROSSED_ROWS, N_ROWS])
