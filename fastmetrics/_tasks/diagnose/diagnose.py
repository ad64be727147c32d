"""What a residual plot would show, in words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics._data.batch import Source
from fastmetrics._data.parameters import omits_missing
from fastmetrics._engine.catalogue import ABSOLUTE, SQUARED, TRUTH_VARIANCE
from fastmetrics._engine.plan import Plan
from fastmetrics._engine.sampling import take_sample
from fastmetrics._engine.statistics import MEAN_RESIDUAL, N_ROWS, variance
from fastmetrics._metrics.scoring import open_single_output
from fastmetrics._runtime.typing import Array, ArrayLike, Floats
from fastmetrics._tasks.diagnose.distributions import normal_from_chi_squared, t_from_normal

_PLAN = Plan([N_ROWS, MEAN_RESIDUAL, variance("RESIDUAL"), ABSOLUTE, SQUARED, TRUTH_VARIANCE])
_SAMPLE = 1 << 16  # enough to measure any shape that is large enough to matter
_MIN_ROWS = 8
_Z = 4.0  # a healthy model shows a given finding by chance about once in 15,000 times

# How large each effect must be to matter. Estimates must clear these by about their own error.
_WORSE_THAN_MEAN = 1.02  # MSE over the variance of the target
_BIAS = 0.15  # standard deviations of the residual
_HEAVY_TAILS = 1.38  # RMSE / MAE
_CURVATURE = 0.25  # standard deviations of the residual
_FUNNEL = 1.5  # widest over narrowest spread
_NEAR_ZERO = 0.008  # share of the rows

_GAUSSIAN_RATIO = math.sqrt(math.pi / 2)


@dataclass(frozen=True)
class Finding:
    """One thing wrong with the errors: its `kind`, its `size`, and a `message` on what to try.

    >>> y = np.arange(100.0, 200)
    >>> finding = fm.diagnose(y, y + 3 + np.sin(y))[0]
    >>> finding.kind, round(finding.size, 1)
    ('bias', 3.0)
    """

    kind: str
    size: float
    message: str

    def __str__(self) -> str:
        return self.message


def diagnose(y_true: ArrayLike, y_pred: ArrayLike, *, nan_policy: str = "raise") -> list[Finding]:
    """The faults that are both large enough to matter and beyond chance. A healthy model has none.

    Each kind has its own size:
        worse_than_mean: MSE over that of predicting the mean
        bias: mean(y_pred - y_true)
        heavy_tails: RMSE / MAE
        curvature: how far the residuals' trend bends, in standard deviations of the residual
        funnel: the residuals' widest spread over their narrowest, among fifths of the predictions
        targets_near_zero: the share of rows that make MAPE meaningless

    >>> rng = np.random.default_rng(0)
    >>> p = rng.uniform(10, 100, 5000)
    >>> fm.diagnose(p + rng.normal(0, 2, 5000), p)
    []
    >>> [finding.kind for finding in fm.diagnose(p * rng.normal(1, 0.05, 5000), p)]
    ['funnel']
    """
    omit = omits_missing("diagnose", nan_policy)
    return diagnose_source(open_single_output("diagnose", y_true, y_pred, None, omit))


def diagnose_source(source: Source) -> list[Finding]:
    """Averages come from all rows, shapes from a sample."""
    n, mean_error, spread, mae, mse, truth_variance = _PLAN.measure(source)
    y, p, weights, _ = take_sample(source, _SAMPLE)
    if len(y) < _MIN_ROWS or mse == 0:
        return []
    weights = weights / weights.max()
    n *= weights.mean() ** 2 / np.square(weights).mean()  # as many equal rows would tell as much
    rmse = math.sqrt(mse)
    y, p, e = y / rmse, p / rmse, (y - p) / rmse  # so that no power below overflows
    shape = _shape_by_prediction(p, e, floor=1e-9 + 1e-15 * np.abs(y).mean())
    funnel = [] if shape is None else list(_funnel(shape))
    return [
        *_worse_than_mean(y, e, n, mse, truth_variance),
        *_bias(-mean_error, math.sqrt(spread), n),
        *_heavy_tails(e, n, rmse / mae, shape if funnel else None),
        *(() if shape is None else _curvature(shape)),
        *funnel,
        *_targets_near_zero(y, e),
    ]


def _worse_than_mean(y: Floats, e: Floats, n: float, mse: float, total: float) -> Iterator[Finding]:
    if total == 0 or mse < _WORSE_THAN_MEAN * total:
        return
    noise = np.std(e**2 - (y - y.mean()) ** 2) / math.sqrt(n)
    if 1 - total / mse > 3 * noise:
        yield Finding(
            "worse_than_mean",
            mse / total,
            f"The MSE is {mse / total:.3g} times that of always predicting the mean. Check that "
            "rows are aligned and in the same units, then look for overfitting or drift.",
        )


def _bias(bias: float, spread: float, n: float) -> Iterator[Finding]:
    if abs(bias) > spread * max(_BIAS, t_from_normal(_Z, max(n - 1, 1)) / math.sqrt(n)):
        share = (bias / math.hypot(bias, spread)) ** 2
        yield Finding(
            "bias",
            bias,
            f"Predictions are too {'high' if bias > 0 else 'low'} by {abs(bias):.3g} on average, "
            f"which is {share:.0%} of the MSE. Correct the offset, or look for drift since "
            "training or a transformed target.",
        )


class _Shape(NamedTuple):
    """The residuals in bins of about equal size, by ascending prediction."""

    counts: Array
    predictions: Floats  # each bin's mean
    means: Floats
    variances: Floats
    fifths: Array  # each row's fifth of the bins
    distances: Floats  # each row's, from its bin's own straight line


def _shape_by_prediction(p: Floats, e: Floats, floor: float) -> _Shape | None:
    n_bins = 10 if len(p) >= 400 else 5
    edges = np.unique(np.sort(p)[np.arange(1, n_bins) * len(p) // n_bins])
    bins = np.zeros(len(p), np.intp)
    for edge in edges[edges > p.min()]:
        bins += p >= edge
    counts = np.bincount(bins)
    if len(counts) < 2 or counts.min() < _MIN_ROWS:
        return None

    def mean_by_bin(values: Floats) -> Floats:
        return np.bincount(bins, values) / counts

    centres, means = mean_by_bin(p), mean_by_bin(e)
    across, up = p - centres[bins], e - means[bins]
    slopes = mean_by_bin(across * up) / np.maximum(mean_by_bin(across**2), floor**2)
    # With few rows, one outlier would tilt a bin's line and make all of its rows look far off.
    distances = np.abs(up - slopes[bins] * across if n_bins == 10 else up)
    variances = np.maximum(mean_by_bin(up**2) * counts / (counts - 1), floor**2)
    fifths = bins * min(len(counts), 5) // len(counts)
    return _Shape(counts, centres, means, variances, fifths, np.maximum(distances, floor))


def _curvature(shape: _Shape) -> Iterator[Finding]:
    df, precision = len(shape.counts) - 2, shape.counts / shape.variances
    if df < 1:
        return
    across = shape.predictions - np.average(shape.predictions, weights=precision)
    up = shape.means - np.average(shape.means, weights=precision)
    bend = up - across * (precision @ (across * up)) / (precision @ across**2)
    statistic = float(precision @ bend**2)
    size = math.sqrt(max(statistic - df, 0) / shape.counts.sum())
    needed = t_from_normal(_Z, 2 * shape.counts.min())
    if (
        size > _CURVATURE + 2 / math.sqrt(shape.counts.sum())
        and normal_from_chi_squared(statistic, df) > needed
    ):
        yield Finding(
            "curvature",
            size,
            f"The residuals bend with the prediction, by {size:.2g} of their standard deviation. "
            "The model misses a non-linear effect: add such terms, or transform the target.",
        )


def _spreads(shape: _Shape) -> Floats:
    return np.array(
        [np.median(shape.distances[shape.fifths == i]) for i in np.unique(shape.fifths)]
    )


def _funnel(shape: _Shape) -> Iterator[Finding]:
    spreads = _spreads(shape)
    size = float(spreads.max() / spreads.min())
    if size < _FUNNEL * math.exp(3 / math.sqrt(shape.counts.sum())):
        return
    # Kruskal and Wallis's test, on ranks, which outliers cannot drive.
    _, places, ties = np.unique(shape.distances, return_inverse=True, return_counts=True)
    ranks = (ties.cumsum() - ties / 2)[places]
    between = np.bincount(shape.fifths, ranks - ranks.mean()) ** 2 / np.bincount(shape.fifths)
    if normal_from_chi_squared(between.sum() / ranks.var(), len(spreads) - 1) > _Z:
        levels = np.linspace(0, 2, len(spreads)).round().astype(int)
        widest, narrowest = (
            ("low", "middle", "high")[levels[i]] for i in spreads.argsort()[[-1, 0]]
        )
        yield Finding(
            "funnel",
            size,
            f"Errors are {size:.3g} times as wide for {widest} predictions as for {narrowest} "
            "ones. Score by a relative metric such as gamma or rmsle, or model the log of the "
            "target; one interval width will not fit all rows.",
        )


def _heavy_tails(e: Floats, n: float, ratio: float, funnel: _Shape | None) -> Iterator[Finding]:
    # A bias lowers the ratio, and a funnel raises it by mixing spreads.
    distance = np.abs(e - e.mean()).mean()
    size = max(ratio, float(e.std() / distance) if distance > 1e-9 else 0.0)
    mixing = 1.0
    if funnel is not None:
        spreads = _spreads(funnel)
        mixing = math.sqrt(np.square(spreads).mean()) / spreads.mean()
    if size / mixing > max(_HEAVY_TAILS, _GAUSSIAN_RATIO + 2 / math.sqrt(n)):
        yield Finding(
            "heavy_tails",
            size,
            f"RMSE is {size:.3g} times MAE, against 1.25 for Gaussian errors: a few rows decide "
            "RMSE and R². Look at the worst errors, and report MAE or the median beside them.",
        )


def _targets_near_zero(y: Floats, e: Floats) -> Iterator[Finding]:
    sizes = np.abs(y)
    typical = np.minimum(sizes, np.quantile(sizes, 0.95)).mean()
    n_near = np.count_nonzero((sizes <= typical / 100) & (np.abs(e) > sizes))
    expected = _NEAR_ZERO * len(y)
    if n_near > expected + _Z * math.sqrt(expected) + 1:
        yield Finding(
            "targets_near_zero",
            n_near / len(y),
            f"{n_near / len(y):.1%} of the targets are at or near zero and missed by over 100%, "
            "which makes MAPE meaningless. Use WAPE, MASE or MAE.",
        )
