"""fm.Metric, wherever a built-in mean works."""

import copy
import json
import math
import pickle

import dask
import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from tests.tasks.many_ways import MODELS, REREADABLE, WAYS, make_frame

Y, P = [1, 2, 3, 4], [2, 2, 2, 8]


def squared(y_true, y_pred):
    return (y_true - y_pred) ** 2


def absolute(y_true, y_pred):
    return abs(y_true - y_pred)


def signed(y_true, y_pred):
    return y_pred - y_true


# Each is a built-in metric over again, so the two must agree everywhere.
TWINS = {
    "rmse": fm.Metric("Own RMSE", squared, finish=math.sqrt),
    "mae": fm.Metric("own_mae", absolute),
    "bias": fm.Metric("own_bias", signed, best="zero"),
}
BOTH = [*TWINS, *TWINS.values()]


def assert_twins_agree(*tables):
    for table in tables:
        for name, own in TWINS.items():
            assert table[own.name] == pytest.approx(table[name], rel=1e-12, abs=1e-12)


@pytest.mark.parametrize("way", WAYS)
def test_models_groups_weights_and_gaps(way, tmp_path):
    options = {"by": "shop", "sample_weight": "w", "nan_policy": "omit"}
    report = WAYS[way](make_frame(gaps=True), tmp_path, metrics=BOTH, **options)
    assert_twins_agree(report, report.models, report.groups)


@pytest.mark.parametrize("way", REREADABLE)
@pytest.mark.parametrize("options", [{"baselines": True}, {"y_train": [3, 40, 20]}], ids=str)
def test_baselines(way, options, tmp_path):
    report = WAYS[way](make_frame(gaps=True), tmp_path, metrics=BOTH, nan_policy="omit", **options)
    assert_twins_agree(report.baselines)


@pytest.mark.parametrize("n_groups", [3, 20_000])
def test_many_blocks_and_outputs_give_the_same_bits_on_any_threads(n_groups, rng, threads):
    y, p = rng.normal(size=(2, 150_000, 2))
    p[rng.random(p.shape) < 0.01] = np.nan
    options = {"metrics": BOTH, "by": rng.integers(0, n_groups, len(y)), "nan_policy": "omit"}
    reports = []
    for n_threads in (1, 3):
        threads(n_threads)
        reports.append(fm.evaluate(y, p, **options))
    assert dict(reports[0]) == dict(reports[1])
    assert_twins_agree(reports[0], reports[0].outputs)
    groups = reports[0].groups
    np.testing.assert_allclose(groups["own_mae"], groups["mae"], rtol=1e-12)


def test_a_lambda_in_other_processes(tmp_path):
    metrics = ["mae", fm.Metric("own", lambda y, p: abs(y - p))]
    with dask.config.set(scheduler="processes", num_workers=1):
        report = WAYS["dask"](make_frame(), tmp_path, metrics=metrics, by="shop", baselines=True)
    assert report.groups["own"] == pytest.approx(report.groups["mae"])
    assert report.baselines["own"] == pytest.approx(report.baselines["mae"])


def test_plain_updates():
    accumulator = fm.Accumulator(BOTH)
    for batch in (P, Y, P):  # from the second on, built-in metrics alone would take a short cut
        accumulator.update(np.array(Y, float), np.array(batch, float))
    assert accumulator.result()["own_mae"] == 1
    assert_twins_agree(accumulator.result())


@pytest.mark.parametrize("name", TWINS)
def test_compare(name):
    options = {"data": make_frame(), "sample_weight": "w", "block_size": 1}
    ours, built_in = (fm.compare("y", MODELS, metric=m, **options) for m in (TWINS[name], name))
    assert ours.table["model"].tolist() == built_in.table["model"].tolist()
    assert ours.baseline == pytest.approx(built_in.baseline, rel=1e-3, abs=1e-3)
    for column in ("score", "diff", "low", "high", "diff_low", "diff_high"):
        assert ours.table[column] == pytest.approx(built_in.table[column], rel=1e-6)


def test_the_highest_ranks_first_where_that_is_best():
    near = fm.Metric("near", lambda y, p: abs(y - p) < 0.1 * y, best="high")
    table = fm.compare("y", MODELS, data=make_frame(), metric=near).table
    assert table["model"][0] == "close"
    assert table["score"].tolist() == sorted(table["score"], reverse=True)


def test_forecasts():
    frame = make_frame()
    result = fm.evaluate_forecasts("y", MODELS, data=frame, history=frame, by="shop", metrics=BOTH)
    assert_twins_agree(result.series, result.summary, result.pooled)


def test_its_name_stays_text_in_the_html_report(tmp_path):
    metric = fm.Metric("<blink>loss", absolute)
    path = fm.write_html_report(tmp_path / "r.html", "y", MODELS, data=make_frame(), metric=metric)
    assert "&lt;blink&gt;loss" in path.read_text("utf-8")
    assert "<blink>" not in path.read_text("utf-8")


def test_the_loss_sees_only_float64_rows_that_count():
    seen = []

    def loss(y_true, y_pred):
        seen.extend(zip(y_true.tolist(), y_pred.tolist(), strict=True))
        assert y_true.dtype == y_pred.dtype == np.float64
        return np.log(y_pred)

    prediction = pd.Series([1, None, -1, 1], dtype="Int8")
    options = {"sample_weight": [1, 1, 0, 1], "nan_policy": "omit"}
    assert fm.evaluate(Y, prediction, metrics=fm.Metric("log", loss), **options)["log"] == 0
    assert set(seen) == {(1, 1), (4, 1)}


def test_a_loss_cannot_change_the_callers_arrays():
    y = np.array(Y, float)
    with pytest.raises(ValueError, match=r"'in_place' .* read-only"):
        fm.evaluate(y, P, metrics=fm.Metric("in_place", lambda y, p: np.subtract(y, p, out=y)))
    assert y.tolist() == Y
    assert y.flags.writeable


BAD_LOSSES = {
    "raised ZeroDivisionError": lambda y, p: 1 // 0,
    r"shape \(\)": lambda y, p: np.mean(y - p),
    r"shape \(\d+, 1\)": lambda y, p: (y - p)[:, None],
    "complex": lambda y, p: (y - p) * 1j,
    "returned NaN for (model|column) '": lambda y, p: np.sqrt(y - p),
    "returned infinity": lambda y, p: y / 0,
}


@pytest.mark.parametrize("way", ["arrays", "parquet", "dask", "updates"])
@pytest.mark.parametrize("fault", BAD_LOSSES)
def test_a_bad_loss_is_named_even_when_missing_values_are_omitted(fault, way, tmp_path):
    metrics = ["mae", fm.Metric("mine", BAD_LOSSES[fault])]
    with pytest.raises(ValueError, match=f"metric 'mine' .*{fault}"):
        WAYS[way](make_frame(), tmp_path, metrics=metrics, nan_policy="omit")


def test_a_batch_that_the_loss_refuses_leaves_the_accumulator_as_it_was():
    accumulator = fm.Accumulator(["mae", fm.Metric("log", lambda y, p: np.log(p))])
    accumulator.update(Y, P)
    before = accumulator.to_dict()
    with pytest.raises(ValueError, match=r"'log' returned NaN .* row 2"):
        accumulator.update(Y, [1, 1, -1, 1])
    assert accumulator.to_dict() == before


def test_a_bad_finish_is_named():
    with pytest.raises(ValueError, match="finish of metric 'root' raised ValueError"):
        fm.evaluate(P, Y, metrics=fm.Metric("root", signed, finish=math.sqrt))


@pytest.mark.parametrize("name", ["mae", "MAE", "r2_score", "p90", "all", "own_mae", "n", " "])
def test_a_name_that_is_taken_is_refused(name):
    with pytest.raises(ValueError, match="name"):
        fm.evaluate(Y, P, metrics=[TWINS["mae"], fm.Metric(name, squared)])


def test_a_saved_state_holds_the_name_and_needs_the_code_again():
    accumulator = fm.Accumulator([TWINS["rmse"]])
    accumulator.update(Y, P)
    saved = json.loads(json.dumps(accumulator.to_dict()))
    with pytest.raises(ValueError, match=r"'Own RMSE'.*metrics="):
        fm.Accumulator.from_dict(saved)
    reopened = fm.Accumulator.from_dict(saved, metrics=BOTH)
    reopened.update(Y, Y)
    assert reopened.result()["Own RMSE"] == 1.5


def test_a_metric_and_its_report_can_be_pickled_and_its_accumulator_copied():
    report = fm.evaluate(Y, P, metrics=pickle.loads(pickle.dumps(TWINS["mae"])))
    assert pickle.loads(pickle.dumps(report))["own_mae"] == 1.5
    copied = copy.deepcopy(fm.Accumulator([fm.Metric("unpicklable", lambda y, p: p)]))
    copied.update(Y, P)
    assert copied.result()["unpicklable"] == 3.5


def test_an_accumulator_takes_its_metrics_to_another_process_and_back():
    accumulator = pickle.loads(pickle.dumps(fm.Accumulator(BOTH)))
    accumulator.update(Y, P)
    assert_twins_agree(pickle.loads(pickle.dumps(accumulator)).result())


def test_a_loss_may_return_the_same_buffer_each_time():
    buffer = np.empty(4)
    metric = fm.Metric("size", lambda y, p: np.abs(y - p, out=buffer))
    report = fm.evaluate([1, 2, 3, 4], {"a": [2, 2, 2, 8], "b": [1, 2, 3, 5]}, metrics=metric)
    assert report["size"] == {"a": 1.5, "b": 0.25}


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_a_loss_pairs_the_cells_of_any_two_layouts(orders):
    y, p = np.random.default_rng(0).random((2, 50, 3))
    metrics = [fm.Metric("product", np.multiply), fm.Metric("gap", np.subtract)]
    laid_out = (np.asarray(own, order=order) for own, order in zip((y, p), orders, strict=True))
    report = fm.evaluate(*laid_out, axis=0, metrics=metrics)
    np.testing.assert_allclose(report["product"], (y * p).mean(axis=0), rtol=1e-13)
    np.testing.assert_allclose(report["gap"], (y - p).mean(axis=0), rtol=1e-12)
