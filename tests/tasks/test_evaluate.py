import gc
import json
import math
import pickle
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm

Y, P = [1, 2, 3, 4], [2, 2, 2, 8]
COLUMNS = {"y": Y, "p": P, "w": [1, 1, 2, 0], "site": ["b", "a", "b", "a"]}
CONTAINERS = {
    "mapping": dict,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "polars_lazy": pl.LazyFrame,
    "arrow": pa.table,
    "arrow_batch": pa.record_batch,
    "arrow_stream": lambda columns: pa.table(columns).to_reader(3),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_named_columns(kind):
    report = fm.evaluate("y", "p", data=CONTAINERS[kind](COLUMNS), sample_weight="w", by="site")
    expected = fm.evaluate(Y, P, sample_weight=COLUMNS["w"], by={"site": COLUMNS["site"]})
    assert dict(report) == pytest.approx(dict(expected))
    assert (report.n, report.groups["site"].tolist()) == (3, ["a", "b"])
    with pytest.raises(ValueError, match=r"no column 'Sight'\. Did you mean 'site'"):
        fm.evaluate("y", "p", data=CONTAINERS[kind](COLUMNS), by="Sight")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["rsme"]}, "Did you mean 'rmse'"),
        ({"metrics": "pinball"}, r"as in pinball\(0.9\)"),
        ({"metrics": "huber(-1)"}, "'delta' parameter"),
        ({"metrics": "p999"}, "100th percentile"),
        ({"metrics": []}, "one or more names"),
        ({"nan_policy": "drop"}, "'omit'"),
        ({"by": "site"}, "needs data="),
        ({"by": [1, 2]}, "inconsistent numbers"),
        ({"y_train": [[1, 2]]}, "y_train has 2 output"),
        ({"y_train": [1, np.inf, 2]}, "y_train at row 1"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fm.evaluate(Y, P, **options)


def test_names_are_read_as_people_type_them():
    report = fm.evaluate(Y, P, metrics="RMSE, Pinball( 0.5 ),p99.9")
    assert (report["pinball(0.5)"], report["P99.9"]) == (0.75, 4)
    with pytest.raises(KeyError, match="Did you mean 'rmse'"):
        report["mse"]


def test_all_is_what_the_data_allows():
    assert {"gamma", "ccc", "medae", "p99"} <= set(fm.evaluate(Y, P, metrics="all"))
    report = fm.evaluate([0, 2, 3], [1, 1, 1], metrics="all")
    assert ("poisson" in report, "gamma" in report) == (True, False)
    assert "Left out gamma" in str(report)
    with pytest.raises(ValueError, match=r"strictly positive y and y_pred\. See row 0"):
        fm.evaluate([0, 2, 3], [1, 1, 1], metrics=["mae", "gamma"])


def test_missing_rows_are_left_out_of_their_own_output_and_its_baselines():
    y, p = np.outer([*Y, 100, np.nan], [1, 2]), np.outer([*P, 0, 0], [1.0, 2])
    p[4, 1] = np.nan
    report = fm.evaluate(y, p, nan_policy="omit", y_train=[[1, 2], [np.nan, 7]])
    assert (report.n, report.n_missing, report["mae"], report["max_error"]) == (5, 2, 12.1, 100)
    assert (report.outputs["n"].tolist(), report.outputs["mae"].tolist()) == ([5, 4], [21.2, 3])
    assert report.baselines["mae"].tolist() == [(21 + 2) / 2, (21 + 2) / 2, (21 + 2.5) / 2]
    single = fm.evaluate(y[:, 1], p[:, 1], nan_policy="omit", y_train=[2])
    assert single.baselines["mae"].tolist() == [3] * 3
    with pytest.raises(ValueError, match="No rows are left"):
        fm.evaluate([np.nan], [1], nan_policy="omit")
    with pytest.raises(ValueError, match="infinity"):
        fm.evaluate([1, np.inf], [1, np.nan], nan_policy="omit")


def test_baselines_are_the_scores_of_their_constants(rng):
    y, p, w, history = rng.uniform(1, 9, (4, 301))
    constants = {"mean": history.mean(), "median": np.median(history), "last": history[-1]}
    for options, expected in (({"y_train": history}, constants), ({}, {"mean": y @ w / w.sum()})):
        table = fm.evaluate(y, p, sample_weight=w, metrics="all", **options).baselines
        assert table["baseline"].tolist() == list(expected)
        assert {"rmse", "r2", "max_error", "bias"} < set(table)
        for row, constant in enumerate(expected.values()):
            direct = fm.evaluate(y, np.full(301, constant), sample_weight=w, metrics="all")
            for name in list(table)[1:]:
                assert table[name][row] == pytest.approx(direct[name], abs=1e-12, nan_ok=True)


def test_a_baseline_outside_a_domain_is_nan():
    table = fm.evaluate(Y, P, metrics="poisson", y_train=[9, 9, 0]).baselines
    assert np.isnan(table["poisson"]).tolist() == [False, False, True]


@pytest.mark.parametrize("df", [3, 1000])
def test_a_healthy_model_has_no_notes_however_heavy_its_tails(rng, df):
    y = rng.normal(50, 5, 1000)
    assert fm.evaluate(y, y + rng.standard_t(df, 1000)).notes == []


@pytest.mark.parametrize(
    ("y", "p", "note"),
    [
        (Y, P, "worse than predicting the mean"),
        ([0, 0, 0, 9], [1, 1, 0, 9], "mape is infinite: the model missed 2 zero targets"),
        ([0.1] * 3, [0.2] * 3, "r2 and explained_variance are undefined: the target is constant"),
    ],
)
def test_notes(y, p, note):
    assert note in str(fm.evaluate(y, p))


def test_undefined_scores_are_null_in_json():
    report = fm.evaluate([0], [1], by=[np.datetime64("2027-01-02")])
    assert (report["mape"], math.isnan(report["r2"])) == (math.inf, True)
    saved = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert (saved["metrics"]["mape"], saved["groups"]["group"]) == (None, ["2027-01-02"])
    assert pickle.loads(pickle.dumps(report)).to_dict() == saved


def test_a_stream_marks_its_quantiles_approximate():
    report = fm.evaluate("y", "p", data=pa.table(COLUMNS).to_reader(), metrics="mae,medae")
    assert report.approximate == ("medae",)
    assert "~0.999" in str(report)


def test_tables_convert():
    days = np.array(["2027-01-02", "NaT"] * 2, "M8[D]")
    table = fm.evaluate(Y, P, by={"n": ["a", None] * 2, "day": days}, metrics="mae").groups
    assert list(table) == ["n_key", "day", "n", "mae"]
    assert table.to_pandas()["mae"].tolist() == table.to_polars()["mae"].to_list() == [1, 2]
    assert table.to_polars().schema == {
        "n_key": pl.String,
        "day": pl.Date,
        "n": pl.Int64,
        "mae": pl.Float64,
    }


def test_labels_stay_text():
    report = fm.evaluate(Y, P, by=["<b>", "\x1b[2J\n"] * 2)
    assert "<b>" not in report._repr_html_()
    assert "\\x1b[2J\\n" in str(report)


def test_a_long_table_prints_its_ends():
    text = str(fm.evaluate(np.ones(1000), np.ones(1000), by=np.arange(1000)).groups)
    assert (len(text.splitlines()), text.endswith("(1,000 rows)")) == (33, True)


def test_with_data_the_arguments_name_columns():
    with pytest.raises(ValueError, match="no column 1"):
        fm.evaluate([1, 2], [3, 4], data=COLUMNS)


def test_a_report_keeps_no_input_for_the_notes_that_it_writes_later():
    y, p, key = np.array([1.0, 2, 3, 4]), np.array([2.0, 2, 2, 8]), np.array([0, 0, 1, 1])
    report = fm.evaluate(y, p, by=key, metrics="rmse")
    inputs = [weakref.ref(own) for own in (y, p, key)]
    p[:] = y
    del y, p, key
    gc.collect()
    assert [own() for own in inputs] == [None] * 3
    expected = ["The model is worse than predicting the mean."]
    assert pickle.loads(pickle.dumps(report)).notes == report.notes == expected


def test_a_list_of_columns_may_change_between_calls():
    data, models = {"y": [1, 2], "a": [1, 3], "b": [3, 4], "c": [1, 2]}, ["a", "b"]
    assert fm.evaluate("y", models, data=data)["mae"] == {"a": 0.5, "b": 2}
    models[1] = "c"
    assert fm.evaluate("y", models, data=data)["mae"] == {"a": 0.5, "c": 0}
