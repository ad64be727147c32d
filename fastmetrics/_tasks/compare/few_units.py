"""Student's test for a difference that a few large blocks or clusters push away from 0.

When one of a few units is far larger than the rest, the resamples that miss it are extreme. They
show that the difference may be much larger than it seems. But the bootstrap's critical value is
the same on both sides, so a model would pass because it lost one block by too much. On the side
of 0, Student's test on the units is enough: it stays valid when their variances differ (Ibragimov
and Müller, 2010).
"""

import math

import numpy as np

from fastmetrics._runtime.typing import Floats
from fastmetrics._tasks.compare.differences import Contrasts
from fastmetrics._tasks.compare.normal import normal_quantile
from fastmetrics._tasks.compare.step_down import Tests
from fastmetrics._tasks.diagnose.distributions import normal_from_t, t_from_normal

FEW_UNITS = 20


def tests_towards_zero(
    tests: Tests, differences: Contrasts, influence: Floats, confidence: float, n_resamples: int
) -> Tests:
    """The bootstrap's tests, or Student's with Bonferroni's factor where they apply and say more.

    `influence` is models by units.
    """
    n_models, n_units = influence.shape
    n_pairs = max(n_models * (n_models - 1) // 2, 1)
    skews = np.zeros((n_models, n_models))
    for i in range(1, n_models):
        skews[i, :i] = (((influence[i] - influence[:i]).T / differences.errors[i, :i]) ** 3).sum(0)
    applies = (skews * np.sign(differences.values) > 0) & np.isfinite(tests.critical_values)

    critical = t_from_normal(-normal_quantile((1 - confidence) / (2 * n_pairs)), n_units - 1)
    sizes = np.asarray(normal_from_t(differences.statistics(), n_units - 1)) / math.sqrt(2)
    p_values = np.maximum(n_pairs * np.vectorize(math.erfc)(sizes), 1 / (n_resamples + 1))
    return Tests(
        np.where(applies, np.minimum(tests.p_values, p_values), tests.p_values),
        np.where(applies, np.minimum(tests.critical_values, critical), tests.critical_values),
    )
