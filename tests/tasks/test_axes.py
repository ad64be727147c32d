"""Arrays of any shape: axis, where, weights that repeat, and each output's own rows."""

import json
import pickle
import tracemalloc

import numpy as np
import pytest

import fastmetrics as fm
from tests.metric_table import METRICS
from tests.oracle import Oracle
from tests.tasks.grids import assert_same_scores, random_case

IN_REPORTS = [row for row in METRICS if row.in_reports]
STREAMED = ["mae", "rmse", "r2", "pearson", "max_error"]
CUBED = fm.Metric("cubed", lambda y, p: abs(y - p) ** 3)


@pytest.fixture
def fields(rng):
    y = rng.normal(size=(12, 3, 4))
    return y, y + rng.normal(size=y.shape)


def rmse(y, p, axis):
    return np.sqrt(np.nanmean((y - p) ** 2, axis))


@pytest.mark.parametrize("seed", range(40))
def test_each_cell_agrees_with_the_oracle(seed):
    rng = np.random.default_rng(seed)
    case = random_case(rng)
    names = [row.label for row in IN_REPORTS]
    report = fm.evaluate(
        case.y, case.models, axis=case.axis, metrics=names, nan_policy="omit", **case.options()
    )
    cells = {index: case.cell(index) for index in np.ndindex(case.kept_shape)}
    assert report.n == sum(len(y) for y, *_ in cells.values())
    assert report.n_missing == sum(n_missing for *_, n_missing in cells.values())
    for index in [list(cells)[i] for i in rng.permutation(len(cells))[:3]]:
        y, models, weights, _ = cells[index]
        model = rng.choice(list(models))
        found = {row: np.asarray(report[row.label][model])[index] for row in IN_REPORTS}
        if not len(y):
            assert np.isnan(list(found.values())).all()
        elif len(y) > 2:
            oracle = Oracle(y, models[model], weights)
            for row, score in found.items():
                assert score == row.expect(oracle), row.label


@pytest.mark.parametrize("seed", range(15))
def test_ranks_and_own_losses_agree_with_a_call_on_each_cell(seed):
    case = random_case(np.random.default_rng(seed))
    metrics = ["spearman", "gini", CUBED]
    report = fm.evaluate(
        case.y, case.models, axis=case.axis, metrics=metrics, nan_policy="omit", **case.options()
    )
    for index in list(np.ndindex(case.kept_shape))[:8]:
        y, models, weights, _ = case.cell(index)
        if len(y):
            alone = fm.evaluate(y, models["b"], sample_weight=weights, metrics=metrics)
            for name, score in alone.items():
                found = np.asarray(report[name]["b"])[index]
                assert found == pytest.approx(score, rel=1e-12, abs=1e-14, nan_ok=True)


@pytest.mark.parametrize("seed", range(15))
def test_a_group_scores_as_its_rows_do_alone(seed):
    rng = np.random.default_rng(seed)
    case = random_case(rng, n_reduced=1)
    (axis,) = case.axis
    keys = np.arange(case.y.shape[axis]) % 2
    options = {"axis": axis, "metrics": [*STREAMED, "medae", "d2_absolute_error"]}
    options |= {"nan_policy": "omit", "sample_weight": case.weights}
    mask = np.ones(case.y.shape[:1], bool) if case.where is None else case.where
    mask = mask.reshape(mask.shape + (1,) * (case.y.ndim - mask.ndim))
    groups = fm.evaluate(case.y, case.models, by=keys, where=mask, **options).groups
    for key in (0, 1):
        is_own = (keys == key).reshape([-1 if a == axis else 1 for a in range(case.y.ndim)])
        alone = fm.evaluate(case.y, case.models, where=mask & is_own, **options)
        expected = alone.outputs or alone.models
        for name in ("n", *alone):
            np.testing.assert_allclose(groups[name][groups["group"] == key], expected[name], 1e-11)


@pytest.mark.parametrize("seed", range(15))
def test_saved_batches_merge_to_the_whole(seed):
    rng = np.random.default_rng(seed)
    case = random_case(rng)
    settings = {"axis": case.axis, "nan_policy": "omit"}
    along = case.axis[0]
    merged = fm.Accumulator(STREAMED, **settings)
    for rows in np.array_split(np.arange(case.y.shape[along]), 3):

        def part(values, rows=rows):
            if values is None or values.ndim <= along or values.shape[along] == 1:
                return values
            return np.asarray(values.take(rows, along), order=rng.choice(["C", "F"]))

        one = fm.Accumulator(STREAMED, **settings)
        models = {name: part(p) for name, p in case.models.items()}
        one.update(part(case.y), models, sample_weight=part(case.weights), where=part(case.where))
        merged.merge(fm.Accumulator.from_dict(json.loads(json.dumps(one.to_dict()))))
    whole = fm.evaluate(case.y, case.models, metrics=STREAMED, **settings, **case.options())
    assert_same_scores(merged.result(), whole)


def test_streamed_quantiles_follow_their_outputs(fields):
    y, p = fields
    accumulator = fm.Accumulator("p90", axis=0)
    accumulator.update(y[:5], p[:5])
    accumulator.update(np.asfortranarray(y[5:]), np.asfortranarray(p[5:]))
    exact = fm.evaluate(y, p, axis=0, metrics="p90")["p90"]
    np.testing.assert_allclose(accumulator.result()["p90"], exact, 1e-3)


def test_an_accumulator_refuses_other_outputs_and_loses_nothing(fields):
    y, p = fields
    accumulator = fm.Accumulator("rmse", axis=0)
    accumulator.update(y, p)
    accumulator.update(y[:0], p[:0])
    with pytest.raises(ValueError, match=r"\(4, 3\), not \(3, 4\)"):
        accumulator.update(y.transpose(0, 2, 1), p.transpose(0, 2, 1))
    with pytest.raises(ValueError, match="unlike"):
        accumulator.merge(fm.Accumulator("rmse", axis=1))
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(accumulator)).result()["rmse"], rmse(y, p, 0)
    )


def test_a_mask_is_not_lost_after_a_plain_batch():
    accumulator = fm.Accumulator("mae")
    accumulator.update([1.0, 2.0], [2.0, 3.0])
    accumulator.update([1.0, 2.0], [2.0, 99.0], where=[True, False])
    assert (accumulator.result()["mae"], accumulator.result().n) == (1, 3)


def test_the_shape_of_a_score(fields):
    y, p = fields
    for axis in (0, -1, (0, 2), [1], ()):
        expected = rmse(y, p, tuple(axis) if isinstance(axis, list) else axis)
        np.testing.assert_allclose(fm.evaluate(y, p, axis=axis)["rmse"], expected, strict=True)
    for report in (fm.evaluate(y, p), fm.evaluate(y.tolist(), p.tolist(), axis=(2, 0, 1))):
        assert type(report["rmse"]) is float
        assert (report["rmse"], report.n) == (pytest.approx(rmse(y, p, None)), y.size)
    assert fm.evaluate(y[:, :1, 0], p[:, :1, 0], axis=0)["rmse"].shape == (1,)
    two = y[..., 0], p[..., 0]
    assert fm.evaluate(*two)["rmse"] == pytest.approx(rmse(*two, 0).mean())


def test_tables_have_a_row_for_each_cell(fields):
    y, p = fields
    report = fm.evaluate(y, {"a": p, "b": y}, axis=1, metrics="rmse")
    assert list(report.outputs) == ["dim_0", "dim_2", "model", "n", "rmse"]
    row = report.outputs.take(np.array([2 * (5 * 4 + 3)])).to_dict()
    expected = [pytest.approx(rmse(y, p, 1)[5, 3])]
    assert row == {"dim_0": [5], "dim_2": [3], "model": ["a"], "n": [3], "rmse": expected}
    np.testing.assert_allclose(report.baselines["rmse"], y.std(axis=1).ravel())
    assert str(report).startswith("144 values scored in outputs of shape (12, 4)")
    saved = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert saved["metrics"]["rmse"]["a"] == report["rmse"]["a"].tolist()
    assert pickle.loads(pickle.dumps(report)) == report


def test_each_column_keeps_its_own_rows():
    y = np.array([[1, np.nan, np.nan], [2, 2, np.nan], [3, 3, np.nan], [np.nan, 4, np.nan]])
    a, b = np.zeros((4, 3)), np.ones((4, 3))
    b[1, 1] = np.nan
    report = fm.evaluate(y, {"a": a, "b": b}, metrics=["mae", "medae"], nan_policy="omit")
    assert report.outputs["n"].tolist() == [3, 3, 2, 2, 0, 0]
    np.testing.assert_array_equal(report.outputs["mae"], [2, 1, 3.5, 2.5, np.nan, np.nan])
    assert report["mae"] == report["medae"] == pytest.approx({"a": 2.75, "b": 1.75})
    assert any(note.startswith("No scores for 1 output") for note in report.notes)
    assert str(report).startswith("0 to 3 rows scored for each output; up to 4 with a missing")


def test_baselines_have_the_models_rows_and_their_own_history(fields):
    y, p = fields
    history = y[:6].copy()
    p[3, 1, 2] = history[5, 0, 0] = history[:, 2, 3] = np.nan
    report = fm.evaluate(y, p, axis=0, metrics="mae", y_train=history, nan_policy="omit")
    truth, last = np.where(np.isnan(p), np.nan, y), history[5].copy()
    last[0, 0] = history[4, 0, 0]
    with pytest.warns(RuntimeWarning):
        constants = np.nanmean(history, 0), np.nanmedian(history, 0), last
    with pytest.warns(RuntimeWarning):
        expected = np.stack([np.nanmean(abs(truth - own), 0) for own in constants], -1)
    np.testing.assert_allclose(report.baselines["mae"], expected.ravel())
    pooled = fm.evaluate(y, y, axis=(0, 1), y_train=y)
    assert set(pooled.baselines["baseline"]) == {"mean", "median"}


def test_a_masked_value_may_be_anything():
    y, p = [1.0, np.inf, -5.0, np.nan, 3.0], [2.0, 1.0, -5.0, 1.0, 3.0]
    where, weights = [True, False, False, False, True], [1, -1, np.nan, 1, 1]
    report = fm.evaluate(y, p, where=where, sample_weight=weights, metrics=["mae", "msle", "p50"])
    assert (report["mae"], report["p50"], report.n, report.n_missing) == (0.5, 0.5, 2, 0)
    with pytest.raises(ValueError, match="row 3"):
        fm.evaluate(y, p, where=[True, False, False, True, True])
    with pytest.raises(ValueError, match="masked by where"):
        fm.evaluate(y, p, where=[False] * 5)


def test_long_outputs_with_rows_of_their_own_have_exact_quantiles(rng):
    y = rng.normal(size=(600_000, 2))
    where = np.stack([y[:, 0] > 0, y[:, 1] < 1], axis=1)
    found = fm.evaluate(y, np.zeros_like(y), axis=0, where=where, metrics="medae")["medae"]
    assert found.tolist() == [np.median(abs(y[where[:, k], k])) for k in (0, 1)]


def test_frames_pair_by_name():
    pandas, polars = pytest.importorskip("pandas"), pytest.importorskip("polars")
    for frame in (pandas.DataFrame, polars.DataFrame):
        y, p = frame({"a": [1, 2, 3], "b": [4.0, 5, 6]}), frame({"b": [4.0, 7, 0], "a": [0, 2, 3]})
        where = frame({"b": [True, True, False], "a": [True, False, True]})
        report = fm.evaluate(y, p, where=where, metrics="mae")
        assert report.outputs.to_dict() == {"output": ["a", "b"], "n": [2, 2], "mae": [0.5, 1]}
        assert fm.evaluate(y, p, axis=1)["mae"].tolist() == [0.5, 1, 3]
        data = frame({"y": [1, 2], "p": [2, 9], "ok": [True, False]})
        assert fm.evaluate("y", "p", data=data, where="ok")["mae"] == 1


def test_masked_arrays_swapped_bytes_and_tensors(fields):
    torch = pytest.importorskip("torch")
    y, p = fields
    masked = np.ma.array(y.astype(">f8"), mask=y > 1)
    report = fm.evaluate(masked, p, axis=(0, 2), nan_policy="omit")
    np.testing.assert_allclose(report["rmse"], rmse(masked.filled(np.nan), p, (0, 2)))
    for dtype in (torch.bfloat16, torch.float16, torch.float32):
        truth, output = torch.tensor(y), torch.tensor(p, dtype=dtype, requires_grad=True)
        report = fm.evaluate(truth, output, axis=(0, 2), where=truth <= 1)
        rounded = output.detach().double().numpy()
        np.testing.assert_allclose(report["rmse"], rmse(masked.filled(np.nan), rounded, (0, 2)))


@pytest.mark.parametrize("axis", [0, 1, (0, 2), (1, 2), None])
def test_nothing_is_copied(threads, axis):
    """The array is large enough that the workers' own buffers are small beside it."""
    threads(2)
    y = np.ones((240, 120, 200), np.float32).transpose(2, 0, 1)[::-1]
    options = {"sample_weight": np.ones((1, 240, 1)), "where": np.ones((200, 1, 120), bool)}
    tracemalloc.start()
    fm.evaluate(y, {"a": y, "b": y}, axis=axis, metrics="mae", nan_policy="omit", **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    n_outputs = y.size // np.prod(np.take(y.shape, range(3) if axis is None else axis))
    assert peak < y.size // 2 + 400 * n_outputs


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axis": 3}, r"no axis 3 in arrays of shape \(12, 3, 4\)"),
        ({"axis": (0, -3)}, "twice"),
        ({"axis": "time"}, "only a DataArray"),
        ({"axis": 1.0}, "must be an int"),
        ({"axis": True}, "must be an int"),
        ({"sample_weight": np.ones(4)}, r"shape \(4,\), but y_true has shape \(12, 3, 4\)"),
        ({"sample_weight": np.ones((3, 4))}, r"shape \(3, 4\), but y_true has shape \(12, 3, 4\)"),
        ({"where": np.ones((12, 2, 1), bool)}, r"where has shape \(12, 2, 1\)"),
        ({"where": np.ones(12, int)}, "boolean mask"),
        ({"where": np.ma.array(np.ones(12, bool), mask=np.arange(12) > 5)}, "missing value"),
        ({"by": np.arange(12)}, "one reduced axis"),
        ({"by": np.arange(12), "axis": 1}, "inconsistent numbers"),
        ({"sample_weight": -np.ones((1, 3, 1)), "axis": 0}, "Negative"),
    ],
)
def test_options_that_do_not_fit(fields, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fm.evaluate(*fields, **options)


def test_errors_name_shapes_and_places(fields):
    y, p = fields
    with pytest.raises(ValueError, match=r"y_pred has shape \(12, 3, 1\), but y_true has shape"):
        fm.evaluate(y, p[..., :1], axis=0)
    with pytest.raises(ValueError, match=r"evaluate\(y_true, y_pred, axis="):
        fm.mean_squared_error(y, p)
    p[7, 2, 1] = np.nan
    with pytest.raises(ValueError, match=r"y_pred\[:, 2, 1\] at row 7"):
        fm.evaluate(y, np.asfortranarray(p), axis=0)
    with pytest.raises(ValueError, match=r"y_pred at index \[7, 2, 1\]"):
        fm.evaluate(y, np.asfortranarray(p))


def test_too_many_outputs_are_refused_before_any_is_read():
    y = np.broadcast_to(np.float32(1), (1000, 100_000, 100_000))
    with pytest.raises(ValueError, match="limit of 10,000,000"):
        fm.evaluate(y, y, axis=0)
    y = y[:, :3000, :3000]
    with pytest.raises(ValueError, match=r"limit of 2\.5 GB"):
        fm.evaluate(y, dict.fromkeys("abcd", y), axis=0)


@pytest.mark.parametrize("axis", [0, 1, (0, 2), None])
@pytest.mark.parametrize("kind", ["interval", "quantiles", "ensemble", "normal"])
def test_predictions_with_uncertainty(rng, fields, kind, axis):
    y, p = fields
    members = np.sort(p[..., None] + rng.normal(size=(*p.shape, 3)))
    members[rng.random(members.shape) < 0.05] = np.nan
    weights, where = rng.uniform(1, 2, (12, 1, 4)), rng.random(y.shape) < 0.9
    members[~where] = -np.inf

    def predict(values):
        low, middle, high = np.moveaxis(values, -1, 0)
        return {
            "interval": fm.Interval(low, high),
            "quantiles": fm.Quantiles(values, [0.1, 0.5, 0.9]),
            "ensemble": fm.Ensemble(np.moveaxis(values, -1, 0), axis=0),
            "normal": fm.Normal(middle, np.exp(high) - np.isinf(high)),
        }[kind]

    options = {"nan_policy": "omit", "metrics": ["interval_score_80", "coverage_80"]}
    if kind != "interval":
        options["metrics"] += ["crps", "medae"]
    report = fm.evaluate(
        y, predict(members), axis=axis, sample_weight=weights, where=where, **options
    )
    reduced = np.atleast_1d(range(3) if axis is None else axis)
    cell = tuple(slice(None) if place in reduced else 2 for place in range(3))
    rows, own_weights = where[cell], np.broadcast_to(weights, y.shape)[cell]
    prediction = predict(members[cell][rows])
    alone = fm.evaluate(y[cell][rows], prediction, sample_weight=own_weights[rows], **options)
    for name, score in alone.items():
        assert np.asarray(report[name])[(2,) * (3 - len(reduced))] == pytest.approx(score, 1e-12)
