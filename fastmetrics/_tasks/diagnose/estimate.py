"""An effect with its uncertainty, and the rules by which it is beyond chance."""

import math
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from fastmetrics._runtime.typing import Floats
from fastmetrics._tasks.diagnose.distributions import t_from_normal

Z = 4.0  # Gaussian noise passes this many standard errors about once in 15,000 times
LARGE = 3.0  # an effect is large at this many times the least that matters
_Z_IF_LARGE = 3.0  # for a large effect among dependent rows, where evidence is scarce
_MIN_STRETCHES = 20  # in degrees of freedom
_MIN_DF_WITH_OUTLIERS = 4.0
_MIN_DF_WITH_DEPENDENCE = 3.0


class Certainty(Enum):
    """How sure it is that an effect is a fault."""

    CERTAIN = auto()
    POSSIBLE = auto()  # it is large, but noise with a long memory could look the same


class Estimate(NamedTuple):
    value: float
    standard_error: float
    df: float  # the degrees of freedom of the standard error
    skewness: float = 0.0  # of the value
    if_independent: "Estimate | None" = None  # without the allowance, if the rows are dependent

    def widened(self, factor: float, max_df: float) -> "Estimate":
        return self._replace(
            standard_error=self.standard_error * factor,
            df=min(self.df, max_df),
            if_independent=self.if_independent and self.if_independent.widened(factor, max_df),
        )

    @property
    def is_beyond_chance_if_independent(self) -> bool:
        return (self.if_independent or self).is_beyond_chance

    def judge(self, *, is_large: bool, outlasts_memory: Callable[[], bool]) -> Certainty | None:
        """None if there is nothing to report.

        What skewness or rare events can explain is never reported, however large. The usual
        allowance for dependence needs several independent stretches of rows. Where there are
        fewer, or it falls short, `outlasts_memory` decides.
        """
        if not self.is_beyond_chance_if_independent:
            return None
        if self.if_independent is None:
            return Certainty.CERTAIN
        is_clear = self.df >= _MIN_STRETCHES and self._exceeds(_Z_IF_LARGE if is_large else Z)
        if is_clear or outlasts_memory():
            return Certainty.CERTAIN
        return Certainty.POSSIBLE if is_large else None

    @property
    def is_beyond_chance(self) -> bool:
        return self._exceeds(Z)

    def _exceeds(self, z: float) -> bool:
        """Student's test, after Hall's (1992) correction for skewness.

        A sample that lacks the rare large values has both a low mean and a small standard error.
        Without the correction, that would pass for strong evidence.
        """
        if self.df < 1 or self.value == 0:
            return False
        if self.standard_error < 1e-9 * abs(self.value):
            return True
        t = self.value / self.standard_error
        corrected = t + self.skewness * t**2 / 3 + self.skewness**2 * t**3 / 27
        return bool(abs(corrected) > t_from_normal(z, self.df))


def degrees_of_freedom(variances: Floats, inflation: float, n_fitted: int) -> float:
    """Of the sum of the rows' variances: few if few rows dominate it, or if they are dependent.

    This is Satterthwaite's rule, scaled so that n Gaussian rows have about n.
    """
    n_independent = len(variances) / inflation
    # A fit hides some dependence too, so among dependent rows each coefficient costs more.
    n_spent = n_fitted**2 if inflation > 1 else n_fitted
    return min(
        max(3 * effective_count(variances), _MIN_DF_WITH_OUTLIERS),
        max(n_independent - n_spent, _MIN_DF_WITH_DEPENDENCE),
    )


def skewness_of_sum(values: Floats) -> float:
    """Of independent, centred values."""
    length = norm(values)
    if length == 0:
        return 0.0
    shares = values / length
    return dot(shares**2, shares)


def effective_count(sizes: Floats) -> float:
    """How many equal values would be as concentrated as these non-negative ones (Kish)."""
    total = sizes.sum()
    return 1 / norm(sizes / total) ** 2 if total else 0.0


def dot(first: Floats, second: Floats) -> float:
    # Not `@`: waking the BLAS's threads takes longer than this sum does.
    return float(np.einsum("i,i", first, second))


def norm(values: Floats) -> float:
    return math.sqrt(dot(values, values))
