"""Tables of calibration, and their figure."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastmetrics as fm


@pytest.mark.kernel
def test_ties_are_split_equally():
    # The first truth has rank 2 of 4. The second may have rank 1, 2 or 3.
    table = fm.calibration([2, 0], fm.Ensemble([[1, 3, 6], [0, 0, 1]]))
    assert table["level"].tolist() == [0.25, 0.5, 0.75]
    assert table["share"] == pytest.approx([1 / 6, 5 / 6, 1], rel=1e-15)


def test_a_sound_ensemble_of_mostly_dry_days_is_on_the_diagonal(rng):
    draws = np.maximum(rng.normal(size=(20_000, 1)) + rng.normal(size=(20_000, 10)) - 1.2, 0)
    draws[::2, 5:] = np.nan
    table = fm.calibration(draws[:, 0], fm.Ensemble(draws[:, 1:]), nan_policy="omit")
    assert table["share"] == pytest.approx(table["level"], abs=0.01)


def test_shares_of_several_models_from_a_file(rng, tmp_path):
    y, mean, sd, w = rng.random((4, 300))
    frame = pd.DataFrame({"y": y, "mean": mean, "sd": sd, "high": mean + sd, "w": w})
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=100)
    models = {"n": fm.Normal("mean", "sd"), "q": fm.Quantiles(["high", "mean"], [0.8, 0.5])}
    table = fm.calibration("y", models, data=tmp_path / "rows.parquet", sample_weight="w")
    assert table["model"].tolist() == ["n"] * 19 + ["q"] * 2
    quantiles = [*stats.norm.ppf(table["level"][:19, None], mean, sd), mean, mean + sd]
    assert table["share"] == pytest.approx(np.average(y <= quantiles, 1, w), rel=1e-13)


def test_outputs_are_pooled(rng):
    y, members = rng.random((50, 3)), rng.random((50, 3, 4))
    flat = fm.calibration(y.ravel(), fm.Ensemble(members.reshape(-1, 4)))
    assert fm.calibration(y, fm.Ensemble(members))["share"] == pytest.approx(flat["share"])


def test_deciles_of_a_point_prediction_on_the_rows_that_count(rng):
    y, p = rng.random((2, 130))
    y[100:], p[100:] = np.nan, 5
    table, order = fm.calibration(y, p, nan_policy="omit"), p[:100].argsort()
    assert table["n"].tolist() == [10] * 10
    assert table["mean_pred"] == pytest.approx(p[order].reshape(10, 10).mean(axis=1))
    assert table["mean_true"] == pytest.approx(y[order].reshape(10, 10).mean(axis=1))


def test_points_and_distributions_do_not_mix():
    with pytest.raises(ValueError, match="another table"):
        fm.calibration([1, 2], {"a": [1, 2], "b": fm.Normal([1, 2], [1, 1])})


def test_the_figure_draws_the_table_and_keeps_names_as_text():
    models = {"<b>a</b>": fm.Interval([0, 3], [2, 4]), "b": fm.Ensemble([[0, 3], [0, 1]])}
    first, second = fm.plot_calibration([1, 2], models).data
    assert (first.name, list(first.x), list(first.y)) == (
        "&lt;b&gt;a&lt;/b&gt;",
        [0.1, 0.9],
        [0.5, 1],
    )
    assert list(second.y) == [0, 0.5]
