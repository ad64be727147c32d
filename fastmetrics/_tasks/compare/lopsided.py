"""Groups in which one model's errors are many times the other's, for a long stretch of rows.

A model that breaks for some weeks makes the differences look like noise with a very long memory,
so the allowance for dependence grows with the fault and hides it. Dependence can keep one of two
equal models ahead for a long time, but seldom by so much.

`errors` is groups by units: each unit's share of its group's mean error, and 0 for padding.
"""

import numpy as np

from fastmetrics._runtime.typing import Flags, Floats, Integers

MANY_TIMES = 3  # for one unit
# For a whole group. Equal models with a memory as long as the group often reach 3 or 4 somewhere.
_GROSS = 5
# This many times are enough even in a group where the better model does unusually well.
_BEYOND_LUCK = 15
_WINS_PER_EXCEPTION = 9


def is_lopsided(
    larger_errors: Floats, smaller_errors: Floats, n_units: Integers, level: float
) -> Flags:
    """Whether the first errors are many times the second, in total and in unit after unit."""
    larger, smaller = larger_errors.sum(axis=1), smaller_errors.sum(axis=1)
    usual = np.maximum(smaller, np.median(smaller))
    is_large = (larger > _GROSS * usual) | (larger > _BEYOND_LUCK * smaller)
    n_wins = (larger_errors > MANY_TIMES * smaller_errors).sum(axis=1)
    # Where both models do well, either may be many times closer by luck.
    matters = smaller_errors > (larger / n_units / MANY_TIMES)[:, None]
    n_exceptions = (matters & (smaller_errors > MANY_TIMES * larger_errors)).sum(axis=1)
    is_lasting = 2.0 ** (1 - n_wins) <= level
    return np.asarray(is_large & is_lasting & (n_wins >= _WINS_PER_EXCEPTION * n_exceptions))
