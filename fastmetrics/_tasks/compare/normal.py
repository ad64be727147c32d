"""The standard normal distribution."""

import math


def normal_cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


def normal_quantile(level: float) -> float:
    from statistics import NormalDist  # importing it takes longer than scoring a small file

    return NormalDist().inv_cdf(level)
