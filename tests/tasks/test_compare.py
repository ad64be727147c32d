import json
import re

import numpy as np
import pyarrow as pa
import pytest
import scipy.stats

import fastmetrics as fm
from tests.metric_table import METRICS

UNRANKED = [
    *("max_error", "rmse_mae_ratio", "medae", "p90", "mean_true", "mean_pred", "nrmse(range)"),
    *("adjusted_r2(0)", "d2_absolute_error", "d2_pinball(0.25)", "d2_tweedie(1)"),
    *("optimal_shift(0.25)", "rroc_aoc"),
]
RANKED = [row.label for row in METRICS if row.in_reports and row.label not in UNRANKED]


@pytest.fixture
def models(rng):
    y = rng.gamma(4, 5, 400) + 1
    return y, {
        name: y * rng.lognormal(s, s, 400)
        for name, s in (("bad", 0.5), ("good", 0.1), ("fair", 0.3))
    }


@pytest.mark.parametrize("metric", RANKED)
def test_every_metric(models, rng, metric):
    y, predictions = models
    w = rng.uniform(0, 2, len(y))
    comparison = fm.compare(y, predictions, metric=metric, sample_weight=w, n_resamples=300)
    table = comparison.table

    def score(p):
        return fm.evaluate(y, p, metrics=metric, sample_weight=w)[metric]

    assert (table["model"].tolist(), table["rank"].tolist()) == (["good", "fair", "bad"], [1, 2, 3])
    assert table["score"] == pytest.approx([score(predictions[name]) for name in table["model"]])
    ranked = abs(table["score"]) if metric == "bias" else table["score"]
    assert table["diff"].tolist() == (ranked - ranked[0]).tolist()
    assert ((table["low"] < table["score"]) & (table["score"] < table["high"])).all()
    assert ((table["diff_low"] * table["diff_high"] > 0) == (table["p_value"] <= 0.05)).all()
    assert json.dumps(comparison.to_dict(), allow_nan=False)
    constants = np.array(
        [
            score(np.full(len(y), c))
            for c in (*y, *np.linspace(15, 25, 200), np.average(y, weights=w))
        ]
    )
    if metric in ("pearson", "kge"):
        assert np.isnan(comparison.baseline)
    elif metric in ("r2", "explained_variance", "bias", "ccc", "nse"):
        assert comparison.baseline == pytest.approx(0, abs=1e-12)
    elif metric == "r2_zero":
        assert comparison.baseline == pytest.approx(constants.max(), rel=1e-12)
    else:
        assert constants.min() * (1 - 1e-4) <= comparison.baseline <= constants.min() * (1 + 1e-12)


def test_a_searched_baseline_on_many_rows(rng):
    y = rng.lognormal(size=200_000)
    baseline = fm.compare(y, {"a": y}, metric="msle", n_resamples=20).baseline
    assert baseline == pytest.approx(np.log1p(y).var(), rel=1e-8)


@pytest.mark.parametrize("n", [1000, 10_000])
@pytest.mark.parametrize("metric", ["mae", "rmse", "r2"])
def test_intervals_agree_with_scipy(rng, metric, n):
    y = rng.normal(1e9, 10, n)
    a = y + rng.gamma(4, size=n)
    b = a + rng.normal(size=n)
    formula = {
        "mae": lambda y, p: np.abs(y - p).mean(-1),
        "rmse": lambda y, p: np.sqrt(np.square(y - p).mean(-1)),
        "r2": lambda y, p: 1 - np.square(y - p).mean(-1) / y.var(-1),
    }[metric]
    table = fm.compare(y, {"a": a, "b": b}, metric=metric, n_resamples=4000).table
    best, other = ({"a": a, "b": b}[name] for name in table["model"])
    low, high = scipy.stats.bootstrap(
        (y, best, other),
        lambda y, p, q, axis: np.array([formula(y, p), formula(y, q) - formula(y, p)]),
        paired=True, method="percentile", n_resamples=2000, batch=200, rng=rng,
    ).confidence_interval  # fmt: skip
    found = [[table["low"][0], table["diff_low"][1]], [table["high"][0], table["diff_high"][1]]]
    assert (abs(np.array(found) - [low, high]) < 0.1 * (high - low)).all()


def skewed(rng):
    return rng.exponential(size=300), {}


def sorted_by_error(rng):
    return np.sort(rng.exponential(size=5000)), {}


def clustered(rng):
    cluster = rng.permutation(np.arange(80).repeat(10))
    return rng.exponential(size=80)[cluster] * rng.uniform(0.5, 1.5, 800), {"cluster": cluster}


def in_time_order(rng):
    return np.convolve(rng.exponential(size=5004), np.full(5, 0.2), "valid"), {"block_size": 100}


@pytest.mark.parametrize("draw", [skewed, sorted_by_error, clustered, in_time_order])
def test_coverage(rng, draw):
    n_covered = 0
    for seed in range(1000):
        errors, options = draw(rng)
        table = fm.compare(
            errors, {"a": 0 * errors}, metric="mae", n_resamples=399, seed=seed, **options
        ).table
        n_covered += table["low"][0] <= 1 <= table["high"][0]
    assert 930 <= n_covered <= 970


def test_equal_models_are_rarely_told_apart(rng):
    n_false = 0
    for seed in range(600):
        predictions = dict(enumerate(rng.exponential(size=(8, 200))))
        pairs = fm.compare(np.zeros(200), predictions, n_resamples=399, seed=seed).pairwise()
        n_false += (pairs["p_value"] <= 0.05).any()
    assert pairs.n_rows == 28
    assert 6 <= n_false <= 36


def test_the_seed_decides_the_table(models, threads):
    y, predictions = np.tile(models[0], 500), {k: np.tile(p, 500) for k, p in models[1].items()}
    first = fm.compare(y, predictions, n_resamples=99).table
    threads(1)
    assert fm.compare(y, predictions, n_resamples=99).table == first
    assert fm.compare(y, predictions, n_resamples=99, seed=1).table != first


def test_many_clusters_keep_their_rows_together(rng):
    errors, users = rng.exponential(size=6000), np.array([f"user {i}" for i in range(6000)])
    tables = [
        fm.compare(e, {"a": 0 * e}, metric="mae", cluster=c).table
        for e, c in ((errors, None), (np.tile(errors, 9), np.tile(users, 9)))
    ]
    once, repeated = (table["high"] - table["low"] for table in tables)
    assert repeated == pytest.approx(once, rel=0.15)


def test_all_models_get_the_same_rows():
    comparison = fm.compare(
        [1, 2, 3, 90], {"a": [1, 2, 4, 0], "b": [0, 0, 0, np.nan]}, metric="mae", nan_policy="omit"
    )
    assert comparison.table["score"] == pytest.approx([1 / 3, 2])
    assert (comparison.n, comparison.n_missing, comparison.baseline) == (3, 1, pytest.approx(2 / 3))


def test_identical_and_undefined_models(models):
    y, predictions = models
    entries = {"flat": np.ones(len(y)), "a": predictions["good"], "b": predictions["good"]}
    comparison = fm.compare(y, entries, metric="pearson")
    found = comparison.table.to_dict()
    assert (found["model"], found["rank"], found["p_value"]) == (
        ["a", "b", "flat"],
        [1, 1, 3],
        [1, 1, None],
    )
    assert "undefined for 1 model" in str(comparison)


@pytest.mark.parametrize("metric", ["mse", "r2"])
def test_a_diverged_model_leaves_the_others_intervals_alone(models, metric):
    y, predictions = models
    sane = fm.compare(y, predictions, metric=metric).table
    table = fm.compare(y, predictions | {"wild": y * 1e30}, metric=metric).table
    for column in ("low", "high"):
        assert table[column][:3] == pytest.approx(sane[column], rel=1e-9)
    assert table["diff_low"][:3] == pytest.approx(sane["diff_low"], rel=0.1)


def test_two_clusters_prove_nothing(models):
    comparison = fm.compare(*models, cluster=np.arange(400) % 2)
    assert np.isnan([comparison.table["p_value"], comparison.table["low"]]).all()
    assert "no intervals" in str(comparison)


def test_a_stream(models):
    y, predictions = models
    stream = pa.table({"y": y, **predictions}).to_reader(150)
    comparison = fm.compare("y", list(predictions), data=stream)
    assert comparison.table["score"] == pytest.approx(fm.compare(y, predictions).table["score"])
    assert "read only once" in str(comparison)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({"metric": name}, f"Cannot compare by {re.escape(name)}: .* Use one of mae, mse")
            for name in UNRANKED
        ),
        ({"metric": "all"}, "one metric"),
        ({"cluster": [1, 1, 1]}, "at least two clusters"),
        ({"cluster": [1, 2, 3], "block_size": 2}, "not both"),
        ({"block_size": 10**30}, "at least two blocks"),
        ({"block_size": "long"}, "'block_size' parameter"),
        ({"confidence": 95}, "'confidence' parameter"),
        ({"n_resamples": 5}, "'n_resamples' parameter"),
        ({"models": [[1, 2, 3]]}, "mapping from their names"),
        ({"models": {"a": [1, 2, 3], "b": [1, 2]}}, "inconsistent numbers"),
        ({"models": {"a": [1, 2, 3], "b": [1, None, 3]}}, "'b' at row 1"),
        ({"models": {"a": np.ones((3, 2))}}, "model 'a' have different number of output"),
        ({"metric": "mape"}, "undefined for every model"),
    ],
)
def test_bad_calls(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fm.compare(**{"y_true": [0, 2, 3], "models": {"a": [1, 2, 4]}} | options)
