"""Margins of error for noise whose memory may be as long as the data.

Blocks of rows show a memory that is shorter than they are. A longer one shifts all the rows
together, so the rows vary less than their mean does, and any estimate from their spread is too
small. How smoothly they wander is the only sign of it.

So the sums of a few blocks are modelled as an autoregression or as fractional noise, and each
possible memory is weighted by how well it explains them, as Müller (2014) and Müller and Watson
(2016) do. No memory is over three times the data's span. Without a limit, any mean could be noise.

A level that steps once or drifts steadily is smooth too, but it is a change and not noise. Those
shapes, with independent noise about them, are weighed beside the memories.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Floats
from fastmetrics._tasks.compare.normal import normal_quantile
from fastmetrics._tasks.diagnose.distributions import normal_from_t, t_from_normal

N_BLOCKS = 32
_LONGEST_MEMORY = 3.0  # in spans of the data
_SHORTEST_MEMORY = 0.1  # in blocks
_N_AUTOREGRESSIONS = 16
_HURST_EXPONENTS = (0.75, 0.8)  # of fractional Gaussian noise
_N_MEMORIES = _N_AUTOREGRESSIONS + len(_HURST_EXPONENTS)
_SIZE_OF_CHANGE = 20  # in standard deviations of the noise
_POWERS_OF_DRIFT = (1, 1.5, 2)  # a bias that grows steadily makes a loss that curves
_N_BISECTIONS = 14
_USUAL_LEVEL = 0.05


class _Models(NamedTuple):
    """Of the residuals about some columns: one for each memory, and then one for each change."""

    whiteners: Floats  # models by contrasts by blocks: they make the residuals independent
    log_determinants: Floats  # of the contrasts' covariance
    variances: Floats  # of the estimate


def sum_in_blocks(series: Floats) -> Floats:
    """Each row as N_BLOCKS sums of equal length at most. A term on a border is shared."""
    n_terms = series.shape[1]
    if n_terms <= N_BLOCKS:
        return series
    last_terms, parts_after = np.divmod(np.arange(1, N_BLOCKS + 1) * n_terms - 1, N_BLOCKS)
    shares_after = 1 - (parts_after + 1) / N_BLOCKS
    totals = series.cumsum(axis=1)[:, last_terms] - shares_after * series[:, last_terms]
    return np.asarray(np.diff(totals, prepend=0))


def widening(blocks: Floats, errors: Floats, df: int) -> Floats:
    """The factor by which each sum's 95% interval is wider than Student's with these errors."""
    usual_margins = errors * t_from_normal(-normal_quantile(_USUAL_LEVEL / 2), df)
    return np.asarray(margin_of_sum(blocks) / usual_margins).clip(1)


def margin_of_sum(series: Floats, level: float = _USUAL_LEVEL) -> Floats:
    """The error that the sum of each row exceeds with the chance `level`.

    Each row of `series` holds the sums of consecutive blocks.
    """
    return _margin(series, _models_of_sum(series.shape[1]), level)


def margin_of_coefficient(values: Floats, columns: Floats, which: int, level: float) -> float:
    """The same for one coefficient of a least-squares fit. `columns` is columns by blocks."""
    models = _models(columns, np.linalg.pinv(columns.T)[which])
    return float(_margin(values[None], models, level)[0])


def chance_of_change(series: Floats) -> Floats:
    """How likely it is that one step or a steady drift is why each row wanders."""
    weights, _ = _fit(series, _models_of_sum(series.shape[1]))
    return np.asarray(weights[_N_MEMORIES:].sum(axis=0))


@lru_cache
def _models_of_sum(n_blocks: int) -> _Models:
    return _models(np.ones((1, n_blocks)), np.ones(n_blocks))


def _models(columns: Floats, estimator: Floats) -> _Models:
    n_columns, n_blocks = columns.shape
    covariances = np.concatenate([_memories(n_blocks), _changes(n_blocks)])
    contrasts = np.linalg.svd(columns)[2][n_columns:]  # they cancel whatever the columns explain
    is_change = np.arange(len(covariances)) >= _N_MEMORIES  # then only the noise about it counts
    roots = np.linalg.cholesky(contrasts @ covariances @ contrasts.T)
    return _Models(
        np.linalg.solve(roots, contrasts[None]),
        2 * np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1),
        np.where(is_change, estimator @ estimator, covariances @ estimator @ estimator),
    )


def _memories(n_blocks: int) -> Floats:
    """The blocks' covariances, for correlations that fall exponentially or as a power."""
    memories = np.geomspace(_SHORTEST_MEMORY, _LONGEST_MEMORY * n_blocks, _N_AUTOREGRESSIONS)
    rates = 1 / memories[:, None, None]
    lags = abs(np.subtract.outer(np.arange(n_blocks), np.arange(n_blocks)))
    between = np.square(np.expm1(-rates)) * np.exp(-rates * (lags - 1))
    autoregressions = np.where(lags == 0, 2 * (rates + np.expm1(-rates)), between)
    powers = 2 * np.array(_HURST_EXPONENTS)[:, None, None]
    fractional = (lags + 1) ** powers - 2 * lags**powers + abs(lags - 1) ** powers
    return np.concatenate([autoregressions, fractional])


def _changes(n_blocks: int) -> Floats:
    """The blocks' covariances, for each drift and each step. Every shape averages 0."""
    places = np.arange(n_blocks)
    drifts = places ** np.array(_POWERS_OF_DRIFT)[:, None]
    steps = (places + 1 - np.arange(0.5, n_blocks, 0.5)[:, None]).clip(0, 1)  # at every half block
    shapes = np.vstack([drifts, steps])
    shapes = (shapes - shapes.mean(axis=1, keepdims=True)) / np.ptp(shapes, axis=1, keepdims=True)
    return np.asarray(np.eye(n_blocks) + _SIZE_OF_CHANGE**2 * shapes[:, :, None] * shapes[:, None])


def _fit(series: Floats, models: _Models) -> tuple[Floats, Floats]:
    """Each model's probability and the logarithm of its standard error, as models by series."""
    sizes = np.maximum(abs(series).max(axis=1), 1e-300)  # so that squares stay in range
    mean_squares = np.square(models.whiteners @ (series.T / sizes)).mean(axis=1)
    log_scales = np.log(np.maximum(mean_squares, 1e-300))
    n_contrasts = models.whiteners.shape[1]
    log_likelihoods = -(models.log_determinants[:, None] + n_contrasts * log_scales) / 2
    weights = np.exp(log_likelihoods - log_likelihoods.max(axis=0))
    # Beforehand, noise alone has the chance 1/2, and a drift and a step have 1/4 each.
    counts = np.array([_N_MEMORIES, len(_POWERS_OF_DRIFT), 2 * series.shape[1] - 1])
    weights *= np.repeat([2, 1, 1] / counts, counts)[:, None]
    log_errors = np.log(sizes) + (log_scales + np.log(models.variances)[:, None]) / 2
    return weights / weights.sum(axis=0), log_errors


def _margin(series: Floats, models: _Models, level: float) -> Floats:
    """Under each model, the error follows Student's t. This is a quantile of their mixture."""
    weights, log_errors = _fit(series, models)
    log_ts, tails = _student_tails(models.whiteners.shape[1])
    log_t = np.interp(-level, -tails, log_ts)
    low, high = log_errors.min(axis=0) + log_t, log_errors.max(axis=0) + log_t
    for _ in range(_N_BISECTIONS):
        middle = (low + high) / 2
        chances = (weights * np.interp(middle - log_errors, log_ts, tails)).sum(axis=0)
        low, high = np.where(chances > level, (middle, high), (low, middle))
    return np.asarray(np.exp(high))


@lru_cache
def _student_tails(df: int) -> tuple[Floats, Floats]:
    """A table of log t, and of the chance that Student's t is larger in size."""
    log_ts = np.linspace(-5, 10, 600)
    sizes = np.asarray(normal_from_t(np.exp(log_ts), df)) / math.sqrt(2)
    return log_ts, np.array([math.erfc(size) for size in sizes.tolist()])
