"""How far a sum may fall short because the sample missed its largest terms.

Resampling cannot draw a loss that is not in the sample. So a generalised Pareto distribution is
fitted to the largest terms, as in Pareto smoothed importance sampling (Vehtari, Simpson, Gelman,
Yao and Gabry, 2024). Above a shape of 0.7, no practical number of terms bounds their mean.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Array, Floats

_UNBOUNDED_SHAPE = 0.7
_NO_MEAN_SHAPE = 1.0  # a fit without a mean bounds nothing, however few terms it rests on
_LIGHT_SHAPE = 0.3  # what the squares of exponential errors show in a sample
_MIN_TAIL = 5
# These balance coverage against width in benchmarks/compare_simulations.py.
_UNBOUNDED_EVIDENCE, _HEAVY_EVIDENCE = 2.6, 1.5
_UNBOUNDED_RARITY, _HEAVY_RARITY = 200, 50
_SHORT_TAIL = 12


class Tail(NamedTuple):
    """One side of some sums.

    `allowance` is how much further that end of each interval should reach, and is 0 for a light
    tail. An unbounded tail has one too, since a large enough difference outweighs it.
    """

    allowance: Floats
    is_unbounded: Array


def light_tail(shape: int | tuple[int, ...]) -> Tail:
    return Tail(np.zeros(shape), np.zeros(shape, bool))


def heavier(one: Tail, other: Tail) -> Tail:
    return Tail(np.maximum(one.allowance, other.allowance), one.is_unbounded | other.is_unbounded)


def upper_tail(terms: Floats, weights: Floats) -> Tail:
    """Of the sum of each row of `terms`, which already include their weights.

    A term that is large only because its weight is, such as a large cluster's, cannot carry a
    weighted mean far. So a tail has to be heavy both with and without the weights.
    """
    tail = _measure(terms)
    heavy = np.flatnonzero(tail.allowance)
    if len(heavy) and np.ptp(weights) > 0:
        with np.errstate(all="ignore"):
            unweighted = _measure(np.nan_to_num(terms[heavy] * (weights.mean() / weights)))
        tail.allowance[heavy] = np.minimum(tail.allowance[heavy], unweighted.allowance)
        tail.is_unbounded[heavy] &= unweighted.is_unbounded
    return tail


@np.errstate(all="ignore")
def _measure(terms: Floats) -> Tail:
    n = terms.shape[1]
    size = int(min(n / 2, 3 * math.sqrt(n)))
    tail = light_tail(len(terms))
    if size < _MIN_TAIL:
        return tail
    ordered = np.sort(terms)
    # A mixture of small and large terms looks heavy where the two meet, but not further out. So
    # the shape is checked on the last third of the tail, and on its last ninth.
    far_shapes = _hill(ordered[:, -max(size // 9, 4) - 1 :] - ordered[:, n // 2, None])
    suspect = np.flatnonzero(far_shapes > _LIGHT_SHAPE)
    if not len(suspect):
        return tail
    largest, far_shapes = ordered[suspect, -size - 1 :], far_shapes[suspect]
    shapes, scales = fit_pareto(largest)
    if (third := size // 3) >= 2 * _MIN_TAIL:
        further = fit_pareto(largest[:, -third - 1 :])[0]
        shapes = np.fmin(shapes, further + (1 + further) / math.sqrt(third))

    is_unbounded = np.minimum(shapes, far_shapes) > _UNBOUNDED_SHAPE
    is_unbounded &= (shapes > _NO_MEAN_SHAPE) | (_evidence(shapes, size) > _UNBOUNDED_EVIDENCE)
    unbounded = _rare_excess(largest, np.minimum(shapes, 2 * far_shapes), scales, _UNBOUNDED_RARITY)
    # A short tail is drawn towards an exponential one, so that chance does not widen light tails.
    shapes = shapes / (1 + (_SHORT_TAIL / size) ** 2)
    shares = np.minimum(_evidence(shapes, size) / _HEAVY_EVIDENCE, 1)
    heavy = _rare_excess(largest, np.minimum(shapes, _UNBOUNDED_SHAPE), scales, _HEAVY_RARITY)
    tail.allowance[suspect] = np.select([is_unbounded, shares > 0], [unbounded, shares * heavy], 0)
    tail.is_unbounded[suspect] = is_unbounded
    return tail


def _evidence(shapes: Floats, size: int) -> Floats:
    """How many standard errors each shape, fitted to `size` terms, lies above a light tail's."""
    return (shapes - _LIGHT_SHAPE) * math.sqrt(size) / (1 + _LIGHT_SHAPE)


def _rare_excess(largest: Floats, shapes: Floats, scales: Floats, rarity: int) -> Floats:
    """By how much the largest term of one sample in `rarity` would exceed the largest seen."""
    scales_at_largest = scales + shapes * (largest[:, -1] - largest[:, 0])
    return np.asarray(scales_at_largest * (rarity**shapes - 1) / shapes)


def _hill(largest: Floats) -> Floats:
    """Hill's (1975) estimate of the shape, from the largest values of each row, ascending."""
    return np.asarray(np.log(largest[:, 1:] / largest[:, :1]).mean(axis=1))


@np.errstate(all="ignore")
def fit_pareto(largest: Floats) -> tuple[Floats, Floats]:
    """The shape and scale of each ascending row's excesses over its first value.

    This is the estimator of Zhang and Stephens (2009). Values that tie with the first are left
    out, and the shape is NaN if too few remain.
    """
    spans = largest[:, -1] - largest[:, 0]
    excesses = (largest[:, 1:] - largest[:, :1]) / spans[:, None]
    sizes = (excesses > 1e-12).sum(axis=1)
    quartiles = excesses[np.arange(len(sizes)), -np.maximum(np.ceil(0.75 * sizes).astype(int), 1)]
    # The candidates are values of shape / scale. Their mean is weighted by the likelihood.
    n = 20 + math.isqrt(excesses.shape[1])
    candidates = (np.sqrt(n / (np.arange(n)[:, None] + 0.5)) - 1) / (3 * quartiles) - 1
    shapes = np.log1p(candidates[:, :, None] * excesses).sum(axis=2) / sizes
    likelihoods = sizes * (np.log(candidates / shapes) - shapes)
    weights = np.nan_to_num(np.exp(likelihoods - np.fmax.reduce(likelihoods)))
    estimates = (weights * candidates).sum(axis=0) / weights.sum(axis=0)
    shapes = np.log1p(estimates[:, None] * excesses).sum(axis=1) / sizes
    return np.where(sizes >= _MIN_TAIL, shapes, np.nan), spans * shapes / estimates
