"""How a response varies with the prediction: a level, a slope and a bend, each with its error.

The terms are orthogonal polynomials, as in Neyman's smooth test. Their standard errors assume
neither equal variances (they are MacKinnon and White's HC3) nor independent rows.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Floats
from fastmetrics._tasks.compare.persistence import margin_of_coefficient, sum_in_blocks
from fastmetrics._tasks.diagnose.dependence import is_dependent, variance_inflation
from fastmetrics._tasks.diagnose.estimate import (
    Estimate,
    degrees_of_freedom,
    dot,
    norm,
    skewness_of_sum,
)

_NO_EFFECT = Estimate(0.0, 0.0, 0.0)
LEVEL, SLOPE = 0, 1  # the degrees of the first two terms
_CHANCE_WITH_MEMORY = 0.007
_COLLINEAR = 1e-5  # a column adds nothing if earlier ones leave only this share of its length


class Response(NamedTuple):
    """A value for each row, whose expectation is zero if the model is right."""

    values: Floats
    least_variance: Floats | float | None = None  # a right model's, however calm the rows look
    leeway: Floats | None = None  # how far from zero a right model's expectation may be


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
        clear = (term for term in self.bends if abs(term.value) > term.standard_error)
        return math.sqrt(sum(term.value**2 - term.standard_error**2 for term in clear))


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
        self._scales = scales / norm(scales)
        self._may_be_dependent = may_be_dependent
        self.weights = self._scales**2  # they sum to 1
        self._basis = _polynomials(self._scales, distances, damping)

    def fit(self, response: Response) -> Trend:
        scaled = self._scales * response.values
        coefficients = np.einsum("ki,i->k", self._basis, scaled)
        noise = norm(scaled - np.einsum("k,ki->i", coefficients, self._basis))
        terms = self._add_terms(scaled, coefficients.tolist())
        level = next(terms)
        line = next(terms, level)

        # Neighbours are alike on any smooth curve, but no noise follows one as closely as this.
        has_noise = noise > max(1e-12 * norm(scaled), norm(line.residuals) / 20)
        dependent = self._may_be_dependent and has_noise and is_dependent(line.residuals)
        estimate = partial(self._estimate, response=response, dependent=dependent)
        return Trend(
            # It is judged about the line, or a wrong slope would hide it.
            level=estimate(level._replace(residuals=line.residuals, leverage=line.leverage)),
            slope=_NO_EFFECT if line is level else estimate(line),
            bends=[estimate(term) for term in terms],
            noise=noise,
            has_dependent_rows=dependent,
        )

    def outlasts_memory(self, degree: int, size: float, residuals: Floats) -> bool:
        """Whether a level or slope of this size is beyond noise of any memory that fits the rows.

        A step or a drift along the rows is no such noise, so it does not widen its own allowance.
        """
        scaled = np.vstack([self._scales * residuals, self._basis[: SLOPE + 1]])
        sums = sum_in_blocks(self._scales * scaled)
        return abs(size) > margin_of_coefficient(sums[0], sums[1:], degree, _CHANCE_WITH_MEMORY)

    def _add_terms(self, residuals: Floats, coefficients: list[float]) -> Iterator[_Term]:
        leverage = np.zeros(len(residuals))
        for n_fitted, (column, coefficient) in enumerate(
            zip(self._basis, coefficients, strict=False), 1
        ):
            residuals = residuals - coefficient * column
            leverage = leverage + column**2
            yield _Term(column, coefficient, residuals, leverage, n_fitted)

    def _estimate(self, term: _Term, response: Response, dependent: bool) -> Estimate:
        influences = term.column * term.residuals / np.maximum(1 - term.leverage, 1e-9)
        variances, skewness = influences**2, skewness_of_sum(influences)
        contrast = term.column * self._scales
        if response.least_variance is not None:
            least_variances = contrast**2 * response.least_variance
            if least_variances.sum() > variances.sum():
                # This mixture of the two comes closest to an exact binomial test.
                variances, skewness = (variances + 2 * least_variances) / 3, 0.0
        leeway = 0.0 if response.leeway is None else dot(np.abs(contrast), response.leeway)
        independent = Estimate(
            math.copysign(max(abs(term.coefficient) - leeway, 0), term.coefficient),
            math.sqrt(variances.sum()),
            degrees_of_freedom(variances, 1.0, term.n_fitted),
            skewness,
        )
        if not dependent:
            return independent
        inflation = _inflation(term, influences, self._scales)
        df = degrees_of_freedom(variances, inflation, term.n_fitted)
        return independent.widened(math.sqrt(inflation), df)._replace(if_independent=independent)


def _inflation(term: _Term, influences: Floats, scales: Floats) -> float:
    """A term can absorb the very cluster that it rests on, and leave its influences independent.

    So if both its column and the residuals are dependent, it is taken to be as much so as the
    lesser of them.
    """
    # Uneven scales would make smooth residuals look rough.
    residuals = np.divide(term.residuals, scales, out=np.zeros(len(scales)), where=scales > 0)
    shared = variance_inflation(residuals - residuals.mean(), term.n_fitted)
    if term.n_fitted > 1:  # the level's column is constant, which is as dependent as can be
        shared = min(shared, variance_inflation(term.column - term.column.mean(), n_fitted=1))
    return max(variance_inflation(influences, term.n_fitted), shared)


def _polynomials(scales: Floats, distances: Floats, damping: Floats) -> Floats:
    """Orthonormal, by Gram and Schmidt's method. There are few if the predictions take few values.

    Above the straight line each degree multiplies by a bounded distance, so that no power of a
    far-out prediction swamps the rest.
    """
    basis = np.empty((_highest_degree(len(scales)) + 1, len(scales)))
    basis[0] = scales
    column, bounded = scales * distances, distances * damping
    for degree in range(1, len(basis)):
        earlier = basis[:degree]
        remainder = column - np.einsum("k,ki->i", np.einsum("ki,i->k", earlier, column), earlier)
        length = norm(remainder)
        if length <= _COLLINEAR * norm(column):
            return earlier
        basis[degree] = remainder / length
        column = basis[degree] * bounded
    return basis


def _highest_degree(n_rows: int) -> int:
    """A supple curve through few rows would absorb their dependence, and so hide it."""
    if n_rows < 100:
        return 2
    return 4 if n_rows < 400 else 8
