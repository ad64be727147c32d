"""The regression ROC curve of Hernández-Orallo (2013): what shifting all predictions trades."""

import math
import sys

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.parameters import check_integer, check_share
from fastmetrics._metrics.catalogue import RROC_AREA
from fastmetrics._metrics.rec import spread_points
from fastmetrics._metrics.scoring import (
    measure_quantiles,
    read_single_output,
    score_single_output,
)
from fastmetrics._reducers.sorting import distinct_errors
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.typing import ArrayLike, Floats


def _is_in_range(total: float) -> bool:
    return sys.float_info.min < total < math.inf


def rroc_curve(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    n_points: int | None = None,
) -> tuple[Floats, Floats, Floats]:
    """The regression ROC (RROC) curve, which shows the effect of shifting every prediction.

    Args:
        n_points: If given, at most this many of the curve's points are returned.

    Returns:
        The arrays `(over, under, shift)`. With `d = y_pred + shift - y_true`, `over` is the sum of
        the positive d and `under` the sum of the negative d. There is a point at each shift that
        makes some d zero, in ascending order.

    >>> fm.rroc_curve([1, 2, 3, 4], [2, 2, 2, 8])
    (array([0., 3., 5., 8.]), array([-12.,  -3.,  -1.,   0.]), array([-4., -1.,  0.,  1.]))
    """
    if n_points is not None:
        n_points = check_integer("rroc_curve", "n_points", n_points, 2)
    return trace_rroc_curve(
        read_single_output("rroc_curve", y_true, y_pred, sample_weight), n_points
    )


def trace_rroc_curve(batch: Batch, n_points: int | None) -> tuple[Floats, Floats, Floats]:
    shift, weights = distinct_errors(batch, absolute=False)
    over, under = kernels.over_and_under(shift, weights)
    if len(shift) > 1 and not all(_is_in_range(end) for end in (over[-1], -under[0])):
        raise out_of_range()
    if n_points is not None and len(shift) > n_points:
        kept = spread_points(over / over[-1] - under / under[0], n_points)
        over, under, shift = over[kept], under[kept], shift[kept]
    return over, under, shift


def rroc_aoc_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike = None
) -> float:
    """The area over the RROC curve: `var(e) n² / 2`, where n is the total weight.

    Lower is better.

    >>> fm.rroc_aoc_score([1, 2, 3, 4], [2, 2, 2, 8])
    28.0
    """
    return score_single_output("rroc_aoc_score", RROC_AREA, y_true, y_pred, sample_weight)


def optimal_shift(
    y_true: ArrayLike, y_pred: ArrayLike, *, alpha: float = 0.5, sample_weight: ArrayLike = None
) -> float:
    """The constant to add to `y_pred` that minimises the pinball loss.

    Args:
        alpha: If a unit too low costs c times a unit too high, this is `c / (1 + c)`.

    Returns:
        The `alpha` quantile of `y_true - y_pred`, as a float.

    >>> fm.optimal_shift([1, 2, 3, 4], [2, 2, 2, 8], alpha=0.9)
    1.0
    """
    level = np.array([check_share("optimal_shift", "alpha", alpha)])
    return float(
        measure_quantiles(y_true, y_pred, sample_weight, level, False, "optimal_shift")[0, 0]
    )
