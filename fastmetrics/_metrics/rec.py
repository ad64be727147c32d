"""The regression error characteristic (REC) curve of Bi and Bennett (2003), and its area."""

import sys

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.parameters import check_integer, check_option, check_positive
from fastmetrics._metrics import catalogue
from fastmetrics._metrics.scoring import read_single_output, score_single_output
from fastmetrics._reducers.sorting import accumulate_shares, binned_errors, distinct_errors
from fastmetrics._runtime.errors import out_of_range
from fastmetrics._runtime.typing import ArrayLike, Floats, Integers

_MEAN_ERROR = {"absolute": catalogue.MAE, "squared": catalogue.MSE}


def rec_curve(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    error: str = "absolute",
    n_points: int | None = None,
) -> tuple[Floats, Floats]:
    """The regression error characteristic (REC) curve: the share of rows within each tolerance.

    Args:
        error: Whether the tolerance applies to the "absolute" or the "squared" error.
        n_points: If given, at most this many of the curve's points are returned. They are spread
            along both axes, so that an outlier does not empty the rest of the curve.

    Returns:
        The arrays `(tolerance, accuracy)` of a step curve. It starts at tolerance 0, has a point
        for each distinct error, and ends at accuracy 1.

    >>> fm.rec_curve([1, 2, 3, 4], [2, 2, 2, 8])
    (array([0., 1., 4.]), array([0.25, 0.75, 1.  ]))
    """
    check_option("rec_curve", "error", error, _MEAN_ERROR)
    if n_points is not None:
        n_points = check_integer("rec_curve", "n_points", n_points, 2)
    batch = read_single_output("rec_curve", y_true, y_pred, sample_weight)
    return trace_rec_curve(batch, error == "squared", n_points)


def trace_rec_curve(batch: Batch, squared: bool, n_points: int | None) -> tuple[Floats, Floats]:
    if n_points is None:
        tolerance, accuracy = distinct_errors(batch, True)
    else:
        tolerance, accuracy = binned_errors(batch, n_points)
    accumulate_shares(accuracy)
    if squared and len(tolerance) > 1:
        if tolerance[1] < sys.float_info.min**0.5 or tolerance[-1] > sys.float_info.max**0.5:
            raise out_of_range("A squared error")
        np.square(tolerance, out=tolerance)
    return (
        (tolerance, accuracy) if n_points is None else thin_rec_curve(tolerance, accuracy, n_points)
    )


def thin_rec_curve(tolerance: Floats, accuracy: Floats, n_points: int) -> tuple[Floats, Floats]:
    if len(tolerance) <= n_points:
        return tolerance, accuracy
    kept = spread_points(tolerance / tolerance[-1] + 2 * accuracy, n_points)
    return tolerance[kept], accuracy[kept]


def spread_points(progress: Floats, n_points: int) -> Integers:
    """At most `n_points` indices, both ends among them, evenly along a rising measure.

    A step longer than the spacing keeps both of its ends and takes no more than that.
    """
    steps = np.diff(progress)
    spacing = (progress[-1] - progress[0]) / (n_points - 1)
    for _ in range(3):  # what long steps give up shortens the spacing
        along = np.concatenate([[0], np.minimum(steps, 2 * spacing).cumsum()])
        spacing = along[-1] / (n_points - 1)
    marks = np.linspace(0, along[-1], n_points)[1:-1]
    after = np.searchsorted(along, marks)
    nearest = after - (marks - along[after - 1] < along[after] - marks)
    return np.unique(np.concatenate([[0], nearest.clip(0), [len(progress) - 1]]))


def regression_auc_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: ArrayLike = None,
    normalize: bool = True,
    *,
    error: str = "absolute",
    max_tolerance: float | None = None,
) -> float:
    """The area over the REC curve up to a tolerance T: `mean(min(error, T))`. Lower is better.

    Args:
        normalize: Whether to divide the area by T.
        error: Whether the error is the "absolute" or the "squared" one.
        max_tolerance: The tolerance T. The default is the largest error.

    A model's own largest error is no basis for ranking, because one outlier makes its normalised
    area smaller. Give all models one T:

    >>> y = [1, 2, 3, 4]
    >>> models = {"close": [1.5, 2, 3, 4.5], "outlier": [1.5, 2, 3, 8]}
    >>> shared = max(fm.max_error(y, p) for p in models.values())
    >>> {name: fm.regression_auc_score(y, p, max_tolerance=shared) for name, p in models.items()}
    {'close': 0.0625, 'outlier': 0.28125}
    """
    function = "regression_auc_score"
    check_option(function, "error", error, _MEAN_ERROR)
    squared = error == "squared"
    if max_tolerance is not None:
        tolerance = check_positive(function, "max_tolerance", max_tolerance)
        metric = catalogue.area_over_curve(tolerance, squared, bool(normalize))
    else:
        metric = catalogue.area_up_to_largest_error(squared) if normalize else _MEAN_ERROR[error]
    return score_single_output(function, metric, y_true, y_pred, sample_weight)
