"""Every metric, the slow and obvious way, in 150-digit decimal arithmetic."""

import collections
import itertools
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cached_property, wraps

import numpy as np


def exact(values):
    ratios = (v.as_integer_ratio() for v in np.asarray(values).astype(object))
    return [Decimal(top) / bottom for top, bottom in ratios]


def fractions(values):
    return [Fraction(*v.as_integer_ratio()) for v in np.asarray(values).astype(object)]


def precise(method):
    @wraps(method)
    def wrapper(*args, **kwargs):
        with localcontext(prec=150):
            return method(*args, **kwargs)

    return wrapper


def log(x):
    with localcontext(prec=60):
        return x.ln()


def power(x, exponent):
    with localcontext(prec=70):
        return (exponent * x.ln()).exp() if x else x


def quantile(values, weights, level):
    """NumPy's averaged_inverted_cdf, with weights."""
    rows = sorted(zip(values, map(Fraction, weights), strict=True))
    whole = sum(weight for _, weight in rows)
    rank = Fraction(str(level)) * whole
    # By the manual's rule, a tie survives the rounding that rescaling the weights brings.
    slack = 0 if all(weight == 1 for _, weight in rows) else whole / 2**50
    for i, total in enumerate(itertools.accumulate(weight for _, weight in rows)):
        if total >= rank - slack:
            is_tie = total <= rank + slack and i + 1 < len(rows)
            return (rows[i][0] + rows[i + 1][0]) / 2 if is_tie else rows[i][0]
    raise AssertionError("the level is above 1")


def unit_deviance(y, p, k):
    if y == p:
        return Decimal(0)
    if k == 0:
        return (y - p) ** 2
    if k == 1:
        return 2 * ((y * log(y / p) if y else 0) - y + p)
    if k == 2:
        return 2 * (log(p / y) + y / p - 1)
    first = power(max(y, Decimal(0)), 2 - k) / ((1 - k) * (2 - k))
    return 2 * (first - y * power(p, 1 - k) / (1 - k) + power(p, 2 - k) / (2 - k))


class Oracle:
    """Methods are named as in a Report. Call them through `score`."""

    @precise
    def __init__(self, y, p, w=None):
        rows = zip(exact(y), exact(p), exact(np.ones(len(y)) if w is None else w), strict=True)
        self.y, self.p, self.w = zip(*(row for row in rows if row[2]), strict=True)
        # A tiny value has over 150 digits, and a tie in a quantile depends on all of them.
        rows = zip(
            fractions(y), fractions(p), fractions(np.ones(len(y)) if w is None else w), strict=True
        )
        self.exact_e, self.exact_w = zip(*((y - p, w) for y, p, w in rows if w), strict=True)
        self.e = [y - p for y, p in zip(self.y, self.p, strict=True)]

    @precise
    def score(self, name, *parameters):
        return float(
            getattr(self, name)(
                *(p if isinstance(p, str | np.ndarray) else Decimal(p) for p in parameters)
            )
        )

    @cached_property
    def total_weight(self):
        return sum(self.w)

    def mean(self, values):
        return sum(w * value for w, value in zip(self.w, values, strict=True)) / self.total_weight

    def mean_of(self, term):
        return self.mean(map(term, self.y, self.p))

    def covariance(self, a, b):
        mean_a, mean_b = self.mean(a), self.mean(b)
        return self.mean((i - mean_a) * (j - mean_b) for i, j in zip(a, b, strict=True))

    def variance(self, values):
        return self.covariance(values, values)

    def mae(self):
        return self.mean(map(abs, self.e))

    def mse(self):
        return self.mean(e * e for e in self.e)

    def rmse(self):
        return self.mse().sqrt()

    def unexplained(self):
        return self.mse() / self.variance(self.y)

    def r2(self):
        return 1 - self.unexplained()

    def explained_variance(self):
        return 1 - self.variance(self.e) / self.variance(self.y)

    def max_error(self):
        return max(map(abs, self.e))

    def bias(self):
        return -self.mean(self.e)

    def guarded_mape(self):
        return self.mean_of(lambda y, p: abs(y - p) / max(abs(y), Decimal(2.0**-52)))

    def mape(self):
        return self.mean_of(lambda y, p: abs((y - p) / y) if y else Decimal("inf" if p else 0))

    def smape(self):
        return self.mean_of(lambda y, p: 2 * abs(y - p) / (abs(y) + abs(p)) if y or p else 0)

    def wape(self):
        return self.mae() / self.mean(map(abs, self.y))

    def rmse_mae_ratio(self):
        return self.rmse() / self.mae()

    def percentile(self, percent):
        return quantile(map(abs, self.e), self.exact_w, percent / 100)

    def medae(self):
        return self.percentile(Decimal(50))

    def p90(self):
        return self.percentile(Decimal(90))

    def adjusted_r2(self, k):
        return 1 - self.unexplained() * (len(self.y) - 1) / (len(self.y) - k - 1)

    def nrmse(self, normalization):
        if normalization == "std":
            return self.unexplained().sqrt()
        if normalization == "range":
            return self.rmse() / (max(self.y) - min(self.y))
        return self.rmse() / abs(self.mean_true())

    def mean_true(self):
        return self.mean(self.y)

    def mean_pred(self):
        return self.mean(self.p)

    def r2_zero(self):
        return 1 - self.mse() / self.mean(y * y for y in self.y)

    def nse(self):
        return self.r2()

    def kge(self):
        spread = (self.variance(self.p) / self.variance(self.y)).sqrt()
        ratios = self.pearson(), spread, self.mean_pred() / self.mean_true()
        return 1 - sum((ratio - 1) ** 2 for ratio in ratios).sqrt()

    def rroc_aoc(self):
        return self.variance(self.e) * self.total_weight**2 / 2

    def optimal_shift(self, alpha):
        return quantile(self.exact_e, self.exact_w, alpha)

    def msle(self):
        return self.mean_of(lambda y, p: log((1 + y) / (1 + p)) ** 2)

    def rmsle(self):
        return self.msle().sqrt()

    def tweedie(self, k):
        return self.mean_of(lambda y, p: unit_deviance(y, p, k))

    def poisson(self):
        return self.tweedie(1)

    def gamma(self):
        return self.tweedie(2)

    def mid_ranks(self, values):
        weight_at = collections.Counter()
        for value, weight in zip(values, self.w, strict=True):
            weight_at[value] += weight
        ordered = sorted(weight_at)
        totals = itertools.accumulate(weight_at[value] for value in ordered)
        rank = {v: total - weight_at[v] / 2 for v, total in zip(ordered, totals, strict=True)}
        return [rank[value] for value in values]

    def spearman(self):
        a, b = self.mid_ranks(self.y), self.mid_ranks(self.p)
        return self.covariance(a, b) / (self.variance(a) * self.variance(b)).sqrt()

    def gini(self):
        a, b = self.mid_ranks(self.y), self.mid_ranks(self.p)
        return self.covariance(self.y, b) / self.covariance(self.y, a)

    def kendall(self):
        a, b = (np.unique(np.array(own), return_inverse=True)[1] for own in (self.y, self.p))
        a, b = (np.sign(own[:, None] - own).ravel() for own in (a, b))
        return int(a @ b) / (Decimal(int(a @ a)) * int(b @ b)).sqrt()

    def mase(self, history):
        return self.mae() / Oracle(history[1:], history[:-1]).mae()

    def rmsse(self, history):
        return self.rmse() / Oracle(history[1:], history[:-1]).rmse()

    def pearson(self):
        spread = (self.variance(self.y) * self.variance(self.p)).sqrt()
        return self.covariance(self.y, self.p) / spread

    def ccc(self):
        total = self.variance(self.y) + self.variance(self.p) + self.bias() ** 2
        return 2 * self.covariance(self.y, self.p) / total

    def pinball(self, alpha, residuals=None):
        return self.mean(max(alpha * e, (alpha - 1) * e) for e in residuals or self.e)

    def huber(self, delta):
        return self.mean(
            e * e / 2 if abs(e) <= delta else delta * (abs(e) - delta / 2) for e in self.e
        )

    def aoc(self, tolerance):
        return self.mean(min(abs(e), tolerance) for e in self.e) / tolerance

    def d2_pinball(self, alpha):
        best = quantile(self.y, self.exact_w, alpha)
        return 1 - self.pinball(alpha) / self.pinball(alpha, [y - best for y in self.y])

    def d2_absolute_error(self):
        return self.d2_pinball(Decimal("0.5"))

    def d2_tweedie(self, k):
        best = self.mean(self.y)
        return 1 - self.tweedie(k) / self.mean_of(lambda y, _: unit_deviance(y, best, k))
