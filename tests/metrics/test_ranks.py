"""Spearman, Kendall and Gini, against SciPy and against their definitions in exact arithmetic."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastmetrics as fm
from fastmetrics._reducers import cache, ranks

FUNCTIONS = {"spearman": fm.spearman_correlation, "kendall": fm.kendall_tau, "gini": fm.gini_score}
NAMES = list(FUNCTIONS)


def exact(name, y, p, weights=None):
    y, p = ([Fraction(value) for value in np.asarray(own).tolist()] for own in (y, p))
    w = [1] * len(y) if weights is None else [Fraction(value) for value in weights.tolist()]

    def sign(a, b):
        return (a > b) - (a < b)

    def mid_ranks(values):
        return [sum(u * sign(a, b) for u, b in zip(w, values, strict=True)) for a in values]

    def cov(a, b):
        mean = Fraction(sum(u * x for u, x in zip(w, a, strict=True))) / sum(w)
        return sum(u * (x - mean) * z for u, x, z in zip(w, a, b, strict=True))

    if name == "kendall":
        a, b = ([sign(*pair) for pair in itertools.combinations(own, 2)] for own in (y, p))
        top, square = int(np.dot(a, b)), np.count_nonzero(a) * np.count_nonzero(b)
    else:
        of_y, of_p = mid_ranks(y), mid_ranks(p)
        top, square = cov(of_y, of_p), cov(of_y, of_y) * cov(of_p, of_p)
        if name == "gini":
            top, square = cov(y, of_p), cov(y, of_y) ** 2
    return sign(top, 0) * math.sqrt(Fraction(top**2) / square) if square else math.nan


def by_scipy(name, y, p):
    if name == "gini":
        return np.cov(y, stats.rankdata(p))[0, 1] / np.cov(y, stats.rankdata(y))[0, 1]
    return (stats.spearmanr if name == "spearman" else stats.kendalltau)(y, p).statistic


def close(expected):
    return pytest.approx(expected, abs=1e-13, nan_ok=True)


DRAWS = {
    "distinct": lambda rng, n: rng.normal(size=n),
    "heavy ties": lambda rng, n: rng.integers(0, 3, n),
    "tied decimals": lambda rng, n: rng.normal(size=n).round(1),
    "signed zeros": lambda rng, n: rng.choice([-0.0, 0.0, 5e-324, -1.0], n),
    "beyond 2**53": lambda rng, n: 2**62 + rng.integers(0, 2000, n),
    "unsigned": lambda rng, n: np.uint64(2**64 - 9) + rng.integers(0, 9, n).astype(np.uint64),
    "last bits": lambda rng, n: np.append(1 + rng.integers(0, 40, n - 1) * 2.0**-52, -1e300),
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-310,
    "float32": lambda rng, n: rng.lognormal(size=n).astype(np.float32),
}


@pytest.mark.parametrize("kind", DRAWS)
@pytest.mark.parametrize("name", NAMES)
def test_the_exact_value(name, kind):
    rng = np.random.default_rng(0)
    for n in (2, 7, 70):
        y, p = DRAWS[kind](rng, n), DRAWS[kind](rng, n)
        assert FUNCTIONS[name](y, p) == close(exact(name, y, p))
        if name != "kendall":
            weights = rng.lognormal(sigma=3, size=n) * rng.choice([1e-300, 1, 1e300])
            found = FUNCTIONS[name](y, p, sample_weight=weights)
            assert found == close(exact(name, y, p, weights))


@pytest.mark.parametrize("kind", ["distinct", "heavy ties", "tied decimals", "last bits"])
@pytest.mark.parametrize("name", NAMES)
def test_many_rows_match_scipy(name, kind):
    rng = np.random.default_rng(1)
    p = DRAWS[kind](rng, 150_000)
    y = np.where(rng.random(len(p)) < 0.5, p, rng.permutation(p))
    if name == "gini":
        y = y.clip(-9)  # SciPy's covariance would overflow
    assert FUNCTIONS[name](y, p) == pytest.approx(by_scipy(name, y, p), abs=1e-11)


@pytest.mark.parametrize("name", NAMES)
def test_perfect_and_undefined_scores(name):
    y = np.random.default_rng(2).normal(size=1000).round(1)
    assert FUNCTIONS[name](y, np.exp(y)) == 1
    assert FUNCTIONS[name](y, -y) == -1
    assert math.isnan(FUNCTIONS[name](np.ones(1000), y))
    assert math.isnan(FUNCTIONS[name]([1], [2]))
    assert FUNCTIONS[name](y, np.ones(1000)) == close(0 if name == "gini" else math.nan)


@pytest.mark.parametrize("name", ["spearman", "gini"])
def test_a_whole_weight_is_that_many_copies(name):
    rng = np.random.default_rng(3)
    y, p, weights = rng.poisson(2, 500), rng.normal(size=500).round(1), rng.integers(0, 5, 500)
    copies = FUNCTIONS[name](y.repeat(weights), p.repeat(weights))
    assert FUNCTIONS[name](y, p, sample_weight=weights) == close(copies)


def test_a_constant_has_no_weighted_correlation():
    rng = np.random.default_rng(4)
    y, weights = rng.normal(size=999), rng.lognormal(sigma=20, size=999)
    assert math.isnan(fm.spearman_correlation(y, np.ones(999), sample_weight=weights))


@pytest.fixture
def frame():
    rng = np.random.default_rng(5)
    y = rng.poisson(3, 40_000).astype(float)
    a, b = (y + rng.normal(size=len(y))).round(1), y + 5 * rng.normal(size=len(y))
    day = np.minimum(rng.geometric(0.5, len(y)), 6)
    frame = pd.DataFrame({"day": day, "y": y, "a": a, "b": b, "w": rng.integers(0, 4, len(y))})
    return frame.mask(rng.random(frame.shape) < [0, 0.01, 0.01, 0.01, 0])


def check_report(report, frame):
    rows = frame.dropna()
    for name, model in itertools.product(NAMES, "ab"):
        assert report[name][model] == close(by_scipy(name, rows.y, rows[model]))
        expected = [by_scipy(name, own.y, own[model]) for _, own in rows.groupby("day")]
        assert report.groups[name][report.groups["model"] == model] == close(expected)


@pytest.mark.parametrize("form", ["frame", "sorted", "cached files", "files", "dask"])
def test_groups_and_models_share_their_rows(frame, form, tmp_path, monkeypatch):
    data = frame.sort_values("day") if form == "sorted" else frame
    if "files" in form:
        frame[:100].to_parquet(tmp_path / "0.parquet")
        frame[100:].to_parquet(tmp_path / "1.parquet", row_group_size=9000)
        data = tmp_path
    if form == "files":
        monkeypatch.setattr(cache, "MAX_CACHED_VALUES", 0)
    if form == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3)
    report = fm.evaluate("y", ["a", "b"], data=data, by="day", metrics=NAMES, nan_policy="omit")
    check_report(report, frame)


@pytest.mark.parametrize("arrange", [np.sort, lambda days: np.sort(days)[::-1], np.copy])
def test_many_small_groups_in_any_order(arrange):
    rng = np.random.default_rng(6)
    days, y, p = arrange(rng.integers(0, 20_000, 140_000)), *rng.normal(size=(2, 140_000)).round(1)
    groups = fm.evaluate(y, p, by=days, metrics=NAMES).groups
    for place, name in itertools.product(range(0, groups.n_rows, 499), NAMES):
        rows = days == groups["group"][place]
        assert groups[name][place] == close(exact(name, y[rows], p[rows]))


def test_dask_keeps_weights_and_large_integers():
    array = pytest.importorskip("dask.array")
    rng = np.random.default_rng(7)
    y, p, weights = 2**60 + rng.integers(0, 30, (3, 60))
    y[:20], weights = rng.integers(0, 5, 20), weights - 2**60
    weights[20:40] = 0
    lazy = [array.from_array(own, chunks=20) for own in (y, p, weights)]
    found = fm.spearman_correlation(*lazy[:2], sample_weight=lazy[2])
    assert found == close(exact("spearman", y, p, weights))


@pytest.mark.parametrize("name", NAMES)
def test_each_output_has_its_own_ranks(name):
    y, p = np.random.default_rng(8).normal(size=(2, 50, 700)).round(1)
    found = FUNCTIONS[name](y, p, multioutput="raw_values")
    assert found[::50] == close([by_scipy(name, y[:, k], p[:, k]) for k in range(0, 700, 50)])
    assert FUNCTIONS[name](y, p) == close(found.mean())


def test_refusals(frame, monkeypatch):
    with pytest.raises(ValueError, match=r"spearman cannot be found in one read.*an Accumulator"):
        fm.Accumulator(["mae", "spearman"])
    with pytest.raises(ValueError, match="kendall takes no weights"):
        fm.evaluate([1, 2], [1, 2], sample_weight=[1, 2], metrics="kendall")
    with pytest.raises(ValueError, match="NaN"):
        fm.spearman_correlation([1, 2, 3], [1, math.nan, 3])
    monkeypatch.setattr(ranks, "MAX_GATHERED_VALUES", 1000)
    lazy = pytest.importorskip("dask.dataframe").from_pandas(frame.dropna(), npartitions=2)
    with pytest.raises(ValueError, match="the limit is 1,000 predictions"):
        fm.evaluate("y", "a", data=lazy, metrics="gini")


def test_each_cell_of_a_grid_has_its_own_mask_weights_and_gaps():
    rng = np.random.default_rng(9)
    y, p = rng.normal(size=(2, 3, 30, 4)).round(1)
    weights, where = rng.integers(0, 4, (1, 30, 4)), rng.random(y.shape) < 0.8
    y[rng.random(y.shape) < 0.1], p[~where] = np.nan, np.inf
    where[0, :, 0] = False
    options = {"axis": 1, "where": where, "sample_weight": weights, "nan_policy": "omit"}
    report = fm.evaluate(y, p, metrics=["spearman", "gini"], **options)
    assert math.isnan(report["spearman"][0, 0])
    for name, i, k in itertools.product(["spearman", "gini"], range(3), range(1, 4)):
        rows = where[i, :, k] & ~np.isnan(y[i, :, k])
        expected = exact(name, y[i, rows, k], p[i, rows, k], weights[0, rows, k])
        assert report[name][i, k] == close(expected)
    whole = fm.evaluate(y, y * y, metrics="kendall", nan_policy="omit")["kendall"]
    assert whole == close(by_scipy("kendall", y[~np.isnan(y)], y[~np.isnan(y)] ** 2))
