"""The simulations behind the tables in docs/comparing.md.

    python -m benchmarks.compare_simulations [--runs N] [TEXT]

prints the rows whose description contains TEXT. Run i always draws from seed i.
"""

import argparse
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.signal import fftconvolve, lfilter

import fastmetrics as fm

N_RESAMPLES = 399


def normal(rng, shape):
    return rng.normal(size=shape)


def exponential(rng, shape):
    return rng.exponential(size=shape)


def lognormal(sigma):
    return lambda rng, shape: rng.lognormal(0, sigma, shape)


def student(degrees):
    return lambda rng, shape: rng.standard_t(degrees, shape) * math.sqrt(1 - 2 / degrees)


def pareto(index):
    return lambda rng, shape: 1 + rng.pareto(index, shape)


def autoregressive(correlation, lag=1):
    """With variance 1, as the other dependent errors have."""

    def draw(rng, shape):
        n_models, n = shape
        shocks = rng.normal(size=(n_models, -(-n // lag), lag))
        shocks[:, 1:] *= math.sqrt(1 - correlation**2)
        return lfilter([1], [1, -correlation], shocks, axis=1).reshape(n_models, -1)[:, :n]

    return draw


def long_memory(d):
    """Fractionally integrated noise, whose correlations fall as lag ** (2 d - 1)."""

    def draw(rng, shape):
        n_models, n = shape
        lags = np.arange(1, 4 * n)
        weights = np.cumprod(np.r_[1, (lags - 1 + d) / lags])
        shocks = rng.normal(size=(n_models, 5 * n - 1))
        return fftconvolve(shocks, weights[None] / np.linalg.norm(weights), "valid", axes=1)

    return draw


def clustered_volatility(rng, shape):
    return rng.normal(size=shape) * np.exp(0.5 * autoregressive(0.98)(rng, shape) - 0.25)


def users(mean_size, share=0.5, spread=0.0):
    """Each user's rows lie together, and the user accounts for `share` of their variance."""

    def draw(rng, shape):
        n_models, n = shape
        sizes = np.ceil(
            mean_size * rng.lognormal(-(spread**2) / 2, spread, 4 * n // mean_size + 20)
        )
        user = np.searchsorted(sizes.cumsum(), np.arange(n), "right")
        effects = rng.normal(size=(n_models, len(sizes) + 1))[:, user]
        return math.sqrt(share) * effects + math.sqrt(1 - share) * rng.normal(size=shape)

    return draw


def panel(n_series):
    """Rows in order of date, in which a series' own lasting error is half the variance."""

    def draw(rng, shape):
        n_models, n = shape
        effects = rng.normal(size=(n_models, n_series))[:, np.arange(n) % n_series]
        return (effects + rng.normal(size=shape)) / math.sqrt(2)

    return draw


def sorted_by_size(rng, shape):
    errors = rng.normal(size=shape)
    return errors[:, abs(errors[0]).argsort()]


class Case(NamedTuple):
    """Equally good models, whose errors `draw` gives, and their true score."""

    description: str
    draw: Callable
    n: int
    true_score: float = 1.0
    metric: str = "rmse"
    n_models: int = 2
    cluster_size: int | None = None


CASES = [
    Case("Normal errors", normal, 1000),
    Case("The same, 8 models", normal, 1000, n_models=8),
    Case("Normal errors, sorted by size", sorted_by_size, 5000),
    Case("Exponential errors", exponential, 30, math.sqrt(2)),
    Case("Exponential errors", exponential, 200, math.sqrt(2)),
    Case("15 users, with `cluster`", users(20), 300, cluster_size=20),
    Case("AR(0.9)", autoregressive(0.9), 200),
    Case("AR(0.9)", autoregressive(0.9), 5000),
    Case("AR(0.99)", autoregressive(0.99), 50),
    Case("AR(0.99)", autoregressive(0.99), 200),
    Case("AR(0.99)", autoregressive(0.99), 5000),
    Case("Correlation 0.8 at lag 24 alone", autoregressive(0.8, 24), 5000),
    Case("Correlation 0.8 at lag 168 alone", autoregressive(0.8, 168), 5000),
    Case("Clustered volatility", clustered_volatility, 5000),
    Case("Long memory, d = 0.3", long_memory(0.3), 5000),
    Case("Long memory, d = 0.4", long_memory(0.4), 5000),
    Case("Users of 50 rows", users(50), 5000),
    Case("Users of 200 rows, with a weak effect", users(200, share=0.1), 20_000),
    Case("Users of unequal size, 50 rows on average", users(50, spread=1.5), 5000),
    Case("100 series in order of date, with lasting errors", panel(100), 2000),
    Case("500 series in order of date, each AR(0.95)", autoregressive(0.95, 500), 5000),
    Case("Lognormal, sigma 1", lognormal(1), 1000, math.e),
    Case("Lognormal, sigma 2", lognormal(2), 30, math.exp(4)),
    Case("Lognormal, sigma 2", lognormal(2), 200, math.exp(4)),
    Case("Lognormal, sigma 2", lognormal(2), 1000, math.exp(4)),
    Case("Lognormal, sigma 2, by MAE", lognormal(2), 1000, math.exp(2), "mae"),
    Case("Student t, 3 degrees of freedom", student(3), 1000),
    Case("Pareto, index 2.5", pareto(2.5), 200, math.sqrt(5)),
    Case("Pareto, index 2.5", pareto(2.5), 1000, math.sqrt(5)),
]


class Outcome(NamedTuple):
    """Each is a share of the runs or, for intervals, of the models' intervals."""

    significant: float
    covered: float
    unbounded: float
    blocks: float


def simulate(case, n_runs):
    options = {"metric": case.metric, "n_resamples": N_RESAMPLES}
    if case.cluster_size:
        options["cluster"] = np.arange(case.n) // case.cluster_size
    outcomes = []
    for run in range(n_runs):
        errors = case.draw(np.random.default_rng(run), (case.n_models, case.n))
        comparison = fm.compare(np.zeros(case.n), dict(enumerate(errors)), seed=run, **options)
        low, high = comparison.table["low"], comparison.table["high"]
        outcome = Outcome(
            significant=(comparison.pairwise()["p_value"] <= 0.05).any(),
            covered=np.mean((low <= case.true_score) & (case.true_score <= high)),
            unbounded=np.isinf(high).mean(),
            blocks=comparison.resampling.unit == "block",
        )
        outcomes.append(outcome)
    return Outcome(*np.mean(outcomes, axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="?", default="")
    parser.add_argument("--runs", type=int, default=500)
    options = parser.parse_args()
    print('| Errors | Rows | Falsely "significant" | Covered | Unbounded | Blocks chosen |')
    print("|---|---|---|---|---|---|")
    for case in CASES:
        if options.text in case.description:
            shares = " | ".join(f"{share:.0%}" for share in simulate(case, options.runs))
            print(f"| {case.description} | {case.n:,} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
