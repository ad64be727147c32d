"""Closed-form approximations between the normal distribution and its relatives."""

import numpy as np

from fastmetrics._runtime.typing import Value


def t_from_normal(z: Value, df: Value) -> Value:
    """Student's t quantile with the tail that z has (Wallace, 1959). Too large if df < 3."""
    scaled = z * (8 * df + 3) / (8 * df + 1)
    return np.sign(z) * np.sqrt(df * np.expm1(np.minimum(scaled * scaled / df, 600)))


def normal_from_t(t: Value, df: Value) -> Value:
    """The inverse of `t_from_normal`."""
    size: Value = np.sqrt(df * np.log1p(t * t / df)) * (8 * df + 1) / (8 * df + 3)
    return np.copysign(size, t)


def normal_from_chi_squared(statistic: float, df: int) -> float:
    """The normal quantile with the same upper tail (Wilson and Hilferty, 1931)."""
    spread = 2 / (9 * df)
    return float(((statistic / df) ** (1 / 3) - 1 + spread) / spread**0.5)
