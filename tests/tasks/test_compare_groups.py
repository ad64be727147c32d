"""`compare` with a reference and by group."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.signal
import scipy.stats

import fastmetrics as fm
from fastmetrics._sources.source import TableSource

MODELS = ["old", "new"]


@pytest.fixture
def fares(rng):
    """The new model is better overall, and worse in the east."""
    n = 12_000
    region = rng.choice(["east", "north", "west"], n, p=[0.1, 0.3, 0.6]).astype(object)
    region[[5, 900, 7000]] = "isle"
    y = rng.gamma(4, 5, n) + 20
    new = y + rng.normal(0, np.where(region == "east", 2.5, 1.5))
    others = {"region": region, "user": rng.integers(0, 500, n), "w": rng.uniform(0.5, 2, n)}
    return pd.DataFrame({"y": y, "old": y + rng.normal(0, 2, n), "new": new, **others})


def verdicts_of(comparison, model):
    groups = comparison.groups.to_pandas().query("model == @model")
    return dict(zip(groups.iloc[:, 0], groups["verdict"], strict=True))


@pytest.mark.parametrize("metric", ["rmse", "mae", "r2", "pearson", "smape"])
def test_verdicts_whichever_way_the_metric_points(fares, metric):
    options = {"data": fares, "metric": metric, "sample_weight": "w"}
    found = fm.compare("y", MODELS, reference="old", by="region", **options)
    assert found.table["model"].tolist() == ["new", "old"]
    assert found.table["verdict"].tolist() == ["better", "reference"]
    expected = {"east": "worse", "isle": "unclear", "north": "better", "west": "better"}
    assert verdicts_of(found, "new") == expected
    assert (found.reference, found.any_worse) == ("old", True)
    assert "new is worse than old in 1 of 4 groups: region = east." in found.conclusion
    assert json.dumps(found.to_dict(), allow_nan=False)

    groups = found.groups
    report = fm.evaluate(
        "y", MODELS[::-1], data=fares, metrics=metric, sample_weight="w", by="region"
    )
    assert groups["score"] == pytest.approx(report.groups[metric])
    assert groups["n"].tolist() == report.groups["n"].tolist()
    assert groups["diff"][::2] == pytest.approx(groups["score"][::2] - groups["score"][1::2])
    assert ((groups["diff_low"] > 0) | (groups["diff_high"] < 0)).tolist() == (
        groups["p_value"] <= 0.05
    ).tolist()


def test_bias_is_judged_by_its_size(rng):
    y, by = rng.normal(size=3000), np.arange(3000) % 3
    models = {"old": y + rng.normal(1, 1, 3000), "new": y + rng.normal(np.array([-2, -1, 0])[by])}
    found = fm.compare(y, models, metric="bias", reference="old", by=by)
    assert verdicts_of(found, "new") == {0: "worse", 1: "unclear", 2: "better"}


def test_the_reference_only_turns_the_difference_round(fares):
    default, turned = (fm.compare("y", MODELS, data=fares, reference=r) for r in (None, "old"))
    assert (default.reference, default.any_worse, turned.any_worse) == ("new", True, False)
    assert turned.table["diff_low"][0] == pytest.approx(-default.table["diff_high"][1])
    assert turned.pairwise()["diff_low"] == pytest.approx(default.pairwise()["diff_low"])
    assert turned.groups is None


def test_a_reference_in_the_middle(rng):
    noise = rng.normal(size=(4, 2000))
    models = {"c": 2 * noise[0], "b": noise[1], "twin": noise[1], "a": noise[2] / 2}
    table = fm.compare(np.zeros(2000), models, reference="twin").table
    assert table["verdict"].tolist() == ["better", "unclear", "reference", "worse"]


def test_one_group_gets_students_interval(rng):
    a, b = rng.normal(10, 1, (2, 100))
    options = {"metric": "mae", "by": np.zeros(100), "reference": "b"}
    row = fm.compare(np.zeros(100), {"a": a - 1, "b": b}, **options).groups
    low, high = scipy.stats.ttest_rel(a - 1, b).confidence_interval()
    assert row["diff_low"][0] <= low + 1e-3 < high - 1e-3 <= row["diff_high"][0]
    assert row["diff_high"][0] - row["diff_low"][0] < 1.25 * (high - low)


@pytest.mark.parametrize("units", [{}, {"cluster": "user"}, {"block_size": 7}])
@pytest.mark.parametrize("form", ["parquet", "csv", "dask", "stream"])
def test_every_source_gives_the_same_groups(fares, tmp_path, form, units):
    fares.loc[3::40, "new"] = np.nan
    fares.to_parquet(tmp_path / "a.parquet", row_group_size=1700)
    fares.to_csv(tmp_path / "a.csv")
    data = {
        "parquet": tmp_path / "a.parquet",
        "csv": tmp_path / "a.csv",
        "dask": dd.from_pandas(fares, 5),
        "stream": pa.Table.from_pandas(fares).to_reader(777),
    }[form]
    options = {"by": "region", "metric": "r2", "nan_policy": "omit", "n_resamples": 20, **units}
    found, expected = (fm.compare("y", MODELS, data=d, **options).groups for d in (data, fares))
    pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas(), rtol=1e-6)


@pytest.mark.parametrize("metric", ["rmse", "mae", "mape", "pinball(0.9)"])
def test_a_file_is_read_three_times_at_most(rng, tmp_path, monkeypatch, metric):
    y = rng.gamma(4, 5, 200_000)
    frame = pd.DataFrame({"y": y, "old": y + 1, "new": y * 1.1, "key": y.astype(int) % 7})
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=50_000)
    reads, fold = [], TableSource.fold
    monkeypatch.setattr(TableSource, "fold", lambda *given: reads.append(1) or fold(*given))
    fm.compare("y", MODELS, data=tmp_path / "a.parquet", by="key", metric=metric, n_resamples=20)
    assert 1 <= len(reads) <= 3


def independent(rng, shape):
    return rng.normal(size=shape)


def heavy_tailed(rng, shape):
    return rng.lognormal(0, 1.5, shape)


def dependent(rng, shape):
    n_models, n_groups, n_rows = shape
    shocks = rng.normal(size=(n_models, n_groups, n_rows + 50))
    return scipy.signal.lfilter([1], [1, -0.9], shocks)[..., 50:]


def interleaved(rng, shape):
    """The rows of one group are not neighbours, as in a panel in order of date."""
    return dependent(rng, shape)


def rare_misses(rng, shape):
    """One model is always a little wrong, and the other is rarely very wrong."""
    return np.array([np.ones(shape[1:]), (rng.random(shape[1:]) < 0.04) * 5.0])


@pytest.mark.parametrize(("n_groups", "n_rows"), [(20, 5), (20, 400), (200, 100)])
@pytest.mark.parametrize("draw", [independent, heavy_tailed, dependent, interleaved, rare_misses])
def test_equal_models_rarely_differ_in_any_group(rng, draw, n_groups, n_rows):
    by = np.arange(n_groups).repeat(n_rows)
    order = np.arange(len(by))
    if draw is interleaved:
        order = order.reshape(n_groups, n_rows).T.ravel()
    n_false = 0
    for _ in range(30):
        errors = draw(rng, (2, n_groups, n_rows)).reshape(2, -1)[:, order]
        found = fm.compare(0 * by, dict(enumerate(errors)), by=by[order], n_resamples=20)
        n_false += bool({"better", "worse"} & set(found.groups["verdict"]))
    assert n_false <= 3


def test_groups_of_a_few_seasons_rarely_differ(rng):
    by, n_false = np.arange(20).repeat(72), 0
    for _ in range(30):
        errors = 2 * np.tile(rng.normal(size=(2, 20, 24)), 3) + rng.normal(size=(2, 20, 72))
        found = fm.compare(0 * by, dict(enumerate(errors.reshape(2, -1))), by=by, n_resamples=20)
        n_false += bool({"better", "worse"} & set(found.groups["verdict"]))
    assert n_false <= 3


def test_groups_without_scores_are_unclear():
    y = [1, 1, 1, 2, 3, 4, np.nan]
    models = {"a": [1, 2, 1, 2, 3, 5, 0], "b": [0, 0, 0, 0, 0, 0, 0]}
    found = fm.compare(y, models, metric="r2", by=list("pppqqqr"), nan_policy="omit")
    assert verdicts_of(found, "b") == dict.fromkeys("pqr", "unclear")
    assert found.groups["n"].tolist() == [3, 3, 3, 3, 0, 0]
    assert "r2 is undefined in 2 groups" in str(found)
    assert "Too few independent rows to judge in 1 group." in found.notes


def test_an_infinite_score_does_not_pass_the_gate():
    found = fm.compare([0, 2, 3], {"old": [0, 2, 4], "new": [1, 2, 3]}, metric="mape")
    assert found.any_worse


def test_bad_references_and_too_many_groups():
    y, models = [0, 2, 3], {"old": [1, 2, 4], "new": [0, 2, 3]}
    with pytest.raises(ValueError, match=r"'odl' is none of the models \['old', 'new'\]"):
        fm.compare(y, models, reference="odl")
    with pytest.raises(ValueError, match="undefined for the reference, 'old'"):
        fm.compare(y, models, reference="old", metric="mape")
    rows = np.arange(100_001)
    with pytest.raises(ValueError, match="limit of 100,000 for comparing 2 models"):
        fm.compare(rows, {"a": rows, "b": rows}, by=rows)


@pytest.mark.parametrize(
    ("scales", "metric", "points"),
    [([1, 30, 1000], "rmse", True), ([1, 30, 1000], "mape", False), ([1, 2, 5], "rmse", False)],
)
def test_rows_of_very_different_scales_point_to_rank_models(rng, scales, metric, points):
    scale = rng.choice(scales, 900)
    y, a, b = scale * rng.normal(10, 1, (3, 900))
    assert ("rank_models" in str(fm.compare(y, {"a": a, "b": b}, metric=metric))) == points
