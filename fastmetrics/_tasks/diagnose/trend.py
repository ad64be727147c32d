"""How a response varies with the prediction: a level, a slope and a bend, each with its error.

The terms are orthogonal polynomials, as in Neyman's smooth test. Their standard errors assume
neither equal variances (they are MacKinnon and White's HC3) nor independent rows.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Floats
from fastmetrics._tasks.diagnose.dependence import is_dependent, variance_inflation
from fastmetrics._tasks.diagnose.estimate import Estimate, degrees_of_freedom, skewness_of_sum

_NO_EFFECT = Estimate(0.0, 0.0, 0.0)


class Response(NamedTuple):
    """A value for each row, whose expectation is zero if the model is right."""

    values: Floats
    least_variance: Floats | float = 0.0  # what a right model implies, however calm the rows look
    leeway: Floats | float = 0.0  # how far from zero a right model's expectation may be


class Trend(NamedTuple):
    """Each term's value is its root mean square, in the response's units, with a sign."""

    level: Estimate
    slope: Estimate
    bends: list[Estimate]
    noise: float  # the standard deviation about the whole curve
    has_dependent_rows: bool

    @property
    def bend(self) -> float:
        """The root mean square distance from a straight line, less what noise adds to it."""
        return math.sqrt(sum(max(term.value**2 - term.standard_error**2, 0) for term in self.bends))


class _Term(NamedTuple):
    column: Floats
    coefficient: float
    residuals: Floats  # about the curve up to this term
    leverage: Floats  # of each row on that curve
    n_fitted: int  # that curve's coefficients


class Design:
    """The polynomials of some predictions, to which any response can be fitted.

    Rows with far-out predictions are damped. Their noise is usually the widest, and a few of them
    would otherwise decide every term.
    """

    def __init__(self, predictions: Floats, weights: Floats, may_be_dependent: bool) -> None:
        offsets = predictions - np.median(predictions)
        distances = offsets / (3 * np.abs(offsets).mean() or 1.0)
        damping = 1 / np.sqrt(1 + distances**2)
        scales = damping * np.sqrt(weights / weights.max())
        self._scales = scales / _norm(scales)
        self._may_be_dependent = may_be_dependent
        self.weights = self._scales**2  # they sum to 1
        self._basis = _polynomials(self._scales, distances, damping)

    def fit(self, response: Response) -> Trend:
        residuals, leverage = self._scales * response.values, np.zeros(len(self._scales))
        rounding = 1e-12 * _norm(residuals)
        terms = []
        for n_fitted, column in enumerate(self._basis, 1):
            coefficient = _dot(column, residuals)
            residuals = residuals - coefficient * column
            leverage = leverage + column**2
            terms.append(_Term(column, coefficient, residuals, leverage, n_fitted))

        # The level is judged about the straight line, or a wrong slope would hide a wrong level.
        line = terms[min(1, len(terms) - 1)]
        terms[0] = terms[0]._replace(residuals=line.residuals, leverage=line.leverage)
        # Neighbours are alike on any smooth curve, but no noise follows one as closely as this.
        has_noise = _norm(residuals) > max(rounding, _norm(line.residuals) / 20)
        dependent = self._may_be_dependent and has_noise and is_dependent(line.residuals)
        level, *others = (self._estimate(term, response, dependent) for term in terms)
        slope, *bends = others or [_NO_EFFECT]
        return Trend(level, slope, bends, _norm(residuals), dependent)

    def _estimate(self, term: _Term, response: Response, dependent: bool) -> Estimate:
        influences = term.column * term.residuals / np.maximum(1 - term.leverage, 1e-9)
        contrast = term.column * self._scales
        variances, skewness = influences**2, skewness_of_sum(influences)
        least_variances = contrast**2 * response.least_variance
        if least_variances.sum() > variances.sum():
            # This mixture of the two comes closest to an exact binomial test.
            variances, skewness = (variances + 2 * least_variances) / 3, 0.0
        inflation = _inflation(term, influences) if dependent else 1.0
        leeway = float((np.abs(contrast) * response.leeway).sum())
        return Estimate(
            math.copysign(max(abs(term.coefficient) - leeway, 0), term.coefficient),
            math.sqrt(variances.sum() * inflation),
            degrees_of_freedom(variances, inflation, term.n_fitted),
            skewness,
        )


def _inflation(term: _Term, influences: Floats) -> float:
    """A term can absorb the very cluster that it rests on, and leave its influences independent.

    So if both its column and the residuals are dependent, it is taken to be as much so as the
    lesser of them.
    """
    shared = min(
        variance_inflation(term.column - term.column.mean(), n_fitted=1),
        variance_inflation(term.residuals, term.n_fitted),
    )
    return max(variance_inflation(influences, term.n_fitted), shared)


def _polynomials(scales: Floats, distances: Floats, damping: Floats) -> list[Floats]:
    """Orthonormal, by Gram and Schmidt's method. There are few if the predictions take few values.

    Above the straight line each degree multiplies by a bounded distance, so that no power of a
    far-out prediction swamps the rest.
    """
    basis, column = [scales], scales * distances
    for _ in range(_highest_degree(len(scales))):
        remainder = column
        for earlier in basis:
            remainder = remainder - _dot(earlier, remainder) * earlier
        length = _norm(remainder)
        if length <= 1e-7 * _norm(column):
            break
        basis.append(remainder / length)
        column = basis[-1] * distances * damping
    return basis


def _highest_degree(n_rows: int) -> int:
    """A supple curve through few rows would absorb their dependence, and so hide it."""
    if n_rows < 100:
        return 2
    return 4 if n_rows < 400 else 8


def _dot(first: Floats, second: Floats) -> float:
    # Not `@`: waking the BLAS's threads takes longer than this sum does.
    return float(np.einsum("i,i", first, second))


def _norm(values: Floats) -> float:
    return math.sqrt(_dot(values, values))
