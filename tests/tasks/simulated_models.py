"""Models whose faults are known. Each takes (rng, n), and gives the arguments of `diagnose`."""

import numpy as np
from scipy import signal, special, stats


def skewed(rng, n, sigma):
    """Lognormal, with mean 1."""
    return rng.lognormal(-(sigma**2) / 2, sigma, n)


def autoregressive(rng, n, correlation):
    noise = rng.normal(size=n + 200) * np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], noise)[200:]


def by_cluster(rng, n, size):
    return np.repeat(rng.normal(size=n // size + 1), size)[:n]


def rows(y_true, y_pred, **options):
    return {"y_true": y_true, "y_pred": y_pred, **options}


def gaussian(rng, n, truth=lambda p: p):
    p = rng.normal(100, 15, n)
    return rows(truth(p) + rng.normal(0, 5, n), p)


def poisson(rng, n, mean=0.1, sigma=0.7, factor=1):
    rate = mean * skewed(rng, n, sigma)
    return rows(rng.poisson(rate), factor * rate)


def gamma(rng, n, shape=1, sigma=2):
    mean = 100 * skewed(rng, n, sigma)
    return rows(rng.gamma(shape, mean / shape), mean)


def tweedie(rng, n, frequency=0.05, shape=2, factor=1):
    rate = frequency * skewed(rng, n, 0.5)
    return rows(rng.gamma(rng.poisson(rate) * shape, 1000 / shape), factor * rate * 1000)


def lognormal(rng, n):
    mean = skewed(rng, n, 1)
    return rows(mean * skewed(rng, n, 1.5), mean)


def bernoulli(rng, n, centre=0, spread=2, overconfidence=1):
    logits = rng.normal(centre, spread, n)
    return rows(rng.binomial(1, special.expit(logits)), special.expit(overconfidence * logits))


def exposures(rng, n, factor=1):
    years, rate = skewed(rng, n, 1.2), 0.1 * skewed(rng, n, 0.7)
    return rows(rng.poisson(rate * years) / years, factor * rate, sample_weight=years)


def time_series(rng, n, truth=lambda p: p):
    p = 100 + 15 * autoregressive(rng, n, 0.95)
    return rows(truth(p) + 5 * autoregressive(rng, n, 0.9), p)


def clusters(rng, n):
    size = min(n // 25, 100)
    p = 100 + 15 * by_cluster(rng, n, size)
    return rows(p + 3 * by_cluster(rng, n, size) + rng.normal(0, 4, n), p)


def count_quantile(rng, n, quantile, shift=0):
    rates = np.geomspace(0.05, 30, 40)
    which = rng.integers(0, len(rates), n)
    p = stats.poisson.ppf(quantile, rates)[which] + shift
    return rows(rng.poisson(rates[which]), p, quantile=quantile)


def exponential_quantile(rng, n, quantile, predicted=None):
    mean = skewed(rng, n, 1)
    return rows(
        rng.exponential(mean), -mean * np.log(1 - (predicted or quantile)), quantile=quantile
    )


def gaussian_quantile(rng, n, truth):
    p = rng.normal(100, 15, n)
    return rows(truth(p) + 5 * (rng.normal(size=n) - stats.norm.ppf(0.9)), p, quantile=0.9)


def bent(p):
    return p + ((p - 100) ** 2 - 225) / 50


RIGHT = {
    "sparse counts": poisson,
    "rare counts": lambda rng, n: poisson(rng, n, mean=0.002),
    "counts with heavy-tailed rates": lambda rng, n: poisson(rng, n, mean=5, sigma=2.5),
    "gamma with heavy-tailed means": gamma,
    "very skewed gamma": lambda rng, n: gamma(rng, n, shape=0.1, sigma=0.5),
    "claims": lambda rng, n: tweedie(rng, n, shape=0.3),
    "rare claims": lambda rng, n: tweedie(rng, n, frequency=0.002),
    "lognormal": lognormal,
    "probabilities": bernoulli,
    "rare events": lambda rng, n: bernoulli(rng, n, centre=-6, spread=1),
    "nearly certain events": lambda rng, n: bernoulli(rng, n, centre=4, spread=1),
    "exposures": exposures,
    "time series": time_series,
    "clusters": clusters,
    "0.9 quantile of counts": lambda rng, n: count_quantile(rng, n, 0.9),
    "0.1 quantile of counts, off by rounding": lambda rng, n: count_quantile(rng, n, 0.1, 1e-9),
    "0.99 quantile": lambda rng, n: exponential_quantile(rng, n, 0.99),
}

# Each with the kind of fault that it has.
WRONG = {
    "too flat": ("slope", lambda rng, n: gaussian(rng, n, lambda p: 1.25 * p - 25)),
    "too steep": ("slope", lambda rng, n: gaussian(rng, n, lambda p: 0.8 * p + 20)),
    "far too steep": ("slope", lambda rng, n: gaussian(rng, n, lambda p: p / 3 + 200 / 3)),
    "overconfident": ("slope", lambda rng, n: bernoulli(rng, n, spread=1, overconfidence=2)),
    "steep in time": ("slope", lambda rng, n: time_series(rng, n, lambda p: 0.7 * p + 30)),
    "offset in time": ("bias", lambda rng, n: time_series(rng, n, lambda p: p + 5)),
    "halved premiums": ("bias", lambda rng, n: tweedie(rng, n, factor=0.5)),
    "doubled premiums": ("bias", lambda rng, n: tweedie(rng, n, factor=2)),
    "halved rates": ("bias", lambda rng, n: exposures(rng, n, factor=0.5)),
    "bent": ("curvature", lambda rng, n: gaussian(rng, n, bent)),
    "wavy": ("curvature", lambda rng, n: gaussian(rng, n, lambda p: p + 5 * np.cos(p / 5))),
    "0.8 for the 0.9 quantile": ("bias", lambda rng, n: exponential_quantile(rng, n, 0.9, 0.8)),
    "high quantile of counts": ("bias", lambda rng, n: count_quantile(rng, n, 0.9, 2)),
    "flat quantile": ("slope", lambda rng, n: gaussian_quantile(rng, n, lambda p: 1.5 * p - 50)),
    "bent quantile": ("curvature", lambda rng, n: gaussian_quantile(rng, n, bent)),
}
