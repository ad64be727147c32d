"""Intervals of metrics that are functions of several means, against a plain bootstrap of rows."""

import numpy as np
import pytest

import fastmetrics as fm

N_ROWS, N_RESAMPLES = 1500, 2000


def rmse(y, p):
    return np.sqrt(np.mean((y - p) ** 2, -1))


def kling_gupta(y, p):
    pearson = (np.mean(y * p, -1) - y.mean(-1) * p.mean(-1)) / (y.std(-1) * p.std(-1))
    ratios = np.array([pearson, p.std(-1) / y.std(-1), p.mean(-1) / y.mean(-1)])
    return 1 - np.linalg.norm(ratios - 1, axis=0)


FORMULAS = {
    "kge": kling_gupta,
    "nrmse(mean)": lambda y, p: rmse(y, p) / y.mean(-1),
    "nrmse(std)": lambda y, p: rmse(y, p) / y.std(-1),
    "r2_zero": lambda y, p: 1 - rmse(y, p) ** 2 / np.mean(y**2, -1),
}


@pytest.mark.parametrize("is_skewed", [False, True], ids=["bounded", "skewed"])
@pytest.mark.parametrize("metric", FORMULAS)
def test_the_ends_are_those_of_a_plain_bootstrap(metric, is_skewed, rng):
    y = rng.gamma(6.0, 2.0, N_ROWS) if is_skewed else rng.uniform(4, 20, N_ROWS)
    noise, more = rng.normal(size=(2, N_ROWS))
    models = {"good": y + 2 * noise, "bad": 2 + 0.7 * y + 2 * noise + more}
    table = fm.compare(y, models, metric=metric, block_size=1).table
    assert table["model"].tolist() == list(models)
    assert table["score"] == pytest.approx([FORMULAS[metric](y, p) for p in models.values()])

    rows = rng.integers(0, N_ROWS, (N_RESAMPLES, N_ROWS))
    good, bad = (FORMULAS[metric](y[rows], p[rows]) for p in models.values())
    for resampled, prefix, row in [(good, "", 0), (bad, "", 1), (bad - good, "diff_", 1)]:
        low, high = np.quantile(resampled, [0.025, 0.975])
        beyond = np.array([low - table[f"{prefix}low"][row], table[f"{prefix}high"][row] - high])
        # In standard errors. Each method's end has a sampling error of 0.06. On a long tail,
        # compare reaches further on purpose, for the extreme rows that the sample lacks.
        assert (beyond / resampled.std()).min() > -0.3
        assert (beyond / resampled.std()).max() < (1 if is_skewed else 0.3)
