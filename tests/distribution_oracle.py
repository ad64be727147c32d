"""The metrics of predicted distributions, from their definitions, in exact fractions."""

import math
from fractions import Fraction
from statistics import NormalDist

import numpy as np

from tests.oracle import fractions

LEVELS = (0.9, 0.1, 0.5, 0.25)  # of the given quantiles, which need not be in order
_TAIL = Fraction(1, 10)


def pinball(level, y, quantile):
    return max(level * (y - quantile), (level - 1) * (y - quantile))


def pair_distances(members):
    """The sum of |a - b| over all ordered pairs. Equal members are taken together."""
    values, counts = np.unique(np.array(members, object), return_counts=True)
    distinct = list(zip(values, counts.tolist(), strict=True))
    return sum(m * n * abs(a - b) for a, m in distinct for b, n in distinct)


class Ensemble:
    def __init__(self, values):
        self.members = sorted(fractions(values[values == values]))
        self.size = len(self.members)
        self.point = sum(self.members) / self.size

    def crps(self, y, fair=False):
        n_pairs = self.size * (self.size - 1 if fair else self.size)
        distance = sum(abs(member - y) for member in self.members) / self.size
        return distance - pair_distances(self.members) / (2 * n_pairs)

    def variance(self):
        squares = sum((member - self.point) ** 2 for member in self.members)
        return squares / (self.size - 1) * (self.size + 1) / self.size

    def quantile(self, level):
        below, share = divmod(level * (self.size - 1), 1)
        return self.members[below] + share * (self.members[below + 1] - self.members[below])


class Normal:
    def __init__(self, values):
        self.point, self.sd = fractions(values)

    def crps(self, y):
        z = float((y - self.point) / self.sd)
        shape = z * math.erf(z / math.sqrt(2)) + 2 * NormalDist().pdf(z) - 1 / math.sqrt(math.pi)
        return self.sd * Fraction(shape)

    def log_score(self, y):
        z = (y - self.point) / self.sd
        return z * z / 2 + Fraction(math.log(self.sd * math.sqrt(2 * math.pi)))

    def variance(self):
        return self.sd**2

    def quantile(self, level):
        return self.point + self.sd * Fraction(NormalDist().inv_cdf(level))


class Quantiles:
    """An interval has only the first two."""

    def __init__(self, values):
        self.given = dict(zip(map(Fraction, map(str, LEVELS)), fractions(values), strict=False))
        self.point = self.given.get(Fraction(1, 2))

    def crps(self, y):
        return 2 * sum(pinball(level, y, own) for level, own in self.given.items()) / len(LEVELS)

    def quantile(self, level):
        return self.given[level]


KINDS = {"interval": Quantiles, "quantiles": Quantiles, "ensemble": Ensemble, "normal": Normal}


class DistributionOracle:
    """Methods are named as in a Report. `values` has a row for each truth."""

    def __init__(self, kind, y, values, w=None):
        self.y, self.rows = fractions(y), list(map(KINDS[kind], values))
        self.w = fractions(np.ones(len(y)) if w is None else w)

    def score(self, name, *parameters):
        return float(getattr(self, name)(*(Fraction(str(own)) for own in parameters)))

    def mean_of(self, term):
        rows = zip(self.y, self.rows, self.w, strict=True)
        return sum(w * term(y, row) for y, row, w in rows) / sum(self.w)

    def crps(self):
        return self.mean_of(lambda y, row: row.crps(y))

    def crps_fair(self):
        return self.mean_of(lambda y, row: row.crps(y, fair=True))

    def wql(self):
        return self.crps() / self.mean_of(lambda y, row: abs(y))

    def spread_skill(self):
        mse = self.mean_of(lambda y, row: (y - row.point) ** 2)
        return math.sqrt(self.mean_of(lambda y, row: row.variance()) / mse)

    def log_score(self):
        return self.mean_of(lambda y, row: row.log_score(y))

    def coverage_80(self):
        return self.mean_of(lambda y, row: row.quantile(_TAIL) <= y <= row.quantile(1 - _TAIL))

    def width_80(self):
        return self.mean_of(lambda y, row: row.quantile(1 - _TAIL) - row.quantile(_TAIL))

    def interval_score_80(self):
        return (self.pinball(_TAIL) + self.pinball(1 - _TAIL)) / _TAIL

    def pinball(self, level):
        return self.mean_of(lambda y, row: pinball(level, y, row.quantile(level)))

    def mae(self):
        return self.mean_of(lambda y, row: abs(y - row.point))
