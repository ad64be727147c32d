"""Seeded data of the kinds that break metrics. All of it is positive, so every metric applies."""

import numpy as np


def _ordinary(rng, n):
    y = rng.gamma(2, 10, n) + 0.1
    return y, y * rng.lognormal(0, 0.4, n)


def _offset(rng, n):
    y = np.sort(rng.normal(1e12, 1, n))
    return y, y + rng.normal(0, 0.3, n)


def _near_perfect(rng, n):
    y = rng.lognormal(0, 3, n)
    return y, y * (1 + rng.normal(0, 1, n) * 10.0 ** rng.uniform(-14, -8, n))


def _outlier_first(rng, n):
    y, p = _ordinary(rng, n)
    y[0], p[0] = 1e9, 1e9 + 1
    return y, p


def _tied(rng, n):
    y, p = rng.integers(1, 5, (2, n)) / 10
    y[:2], p[:2] = (0.1, 0.7), (0.2, 0.5)
    return y, p


def _large_bias(rng, n):
    y = rng.uniform(1, 2, n)
    return y, y + 1e9 + rng.normal(0, 0.1, n)


def _wide_range(rng, n):
    return 10.0 ** rng.uniform(-30, 30, (2, n))


def _big_integers(rng, n):
    y = 2**62 + rng.integers(0, 10_000, n)
    return y, y + rng.integers(-500, 500, n)


def _float32(rng, n):
    return [(values + 1e4).astype(np.float32) for values in _ordinary(rng, n)]


DATA = {
    kind.__name__[1:]: kind
    for kind in (
        _ordinary, _offset, _near_perfect, _outlier_first, _tied, _large_bias, _wide_range,
        _big_integers, _float32,
    )
}  # fmt: skip

WEIGHTS = {
    "unweighted": lambda rng, n: None,
    "some_zero": lambda rng, n: np.append([1, 2], rng.integers(0, 4, n - 2)),
    "skewed": lambda rng, n: np.append(1e-30, 10.0 ** rng.uniform(-6, 6, n - 1)),
}


def make(data, weights, n, seed=0):
    rng = np.random.default_rng([seed, n])
    return (*DATA[data](rng, n), WEIGHTS[weights](rng, n))
