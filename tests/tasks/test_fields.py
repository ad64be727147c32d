"""compare and calibration on fields, with masks and weights, in any order of dimensions."""

import itertools

import numpy as np
import pytest
import xarray as xr
from scipy.ndimage import gaussian_filter

import fastmetrics as fm

DIMS = ("time", "lat", "lon")


@pytest.fixture
def fields(rng):
    shape = (60, 4, 5)
    sea = xr.DataArray(rng.random(shape[1:]) > 0.3, dims=DIMS[1:])
    truth = xr.DataArray(rng.normal(size=shape), dims=DIMS)
    a, b = (
        truth + xr.DataArray(rng.normal(0, sd, (*shape, 3)), dims=(*DIMS, "member"))
        for sd in (1, 2)
    )
    truth = truth.where(rng.random(shape) > 0.05).where(sea & (truth.time != 7))
    area = xr.DataArray([0.2, 1, 0.9, 0.4], dims="lat")
    return xr.Dataset({"y": truth, "a": a, "b": b, "sea": sea, "area": area})


def options(fields):
    return {"where": fields.sea, "sample_weight": fields.area, "nan_policy": "omit"}


def ensembles(fields):
    return {name: fm.Ensemble(fields[name], axis="member") for name in "ab"}


def compare(fields, **more):
    return fm.compare(fields.y, ensembles(fields), along="time", **options(fields), **more)


@pytest.mark.parametrize("metric", ["rmse", "crps", "r2"])
def test_scores_are_those_of_evaluate(fields, metric):
    report = fm.evaluate(fields.y, ensembles(fields), axis=DIMS, metrics=metric, **options(fields))
    comparison = compare(fields, metric=metric)
    assert comparison.table["score"] == pytest.approx([report[metric][name] for name in "ab"])
    assert comparison.table["verdict"].tolist() == ["reference", "worse"]
    assert comparison.n == fields.y.count()
    assert comparison.n + comparison.n_missing == 60 * fields.sea.sum()


@pytest.mark.parametrize("chunks", [None, {"time": 25, "lat": 3}])
def test_order_and_chunks_make_no_difference(fields, chunks):
    expected = compare(fields).table
    for order in itertools.permutations(DIMS):
        moved = fields.transpose(*order, ...)
        table = compare(moved.chunk(chunks) if chunks else moved).table
        for column in ("score", "low", "high", "diff_low", "diff_high"):
            assert table[column] == pytest.approx(expected[column])


@pytest.mark.parametrize("block_size", ["auto", 1, 10])
def test_copies_of_a_cell_add_no_evidence(rng, block_size):
    y, a, b = gaussian_filter(rng.normal(size=(3, 200)), (0, 2))
    as_rows = fm.compare(y, {"a": a, "b": b}, block_size=block_size)
    expected = fm.compare(y, {"a": a, "b": b}, along=0, block_size=block_size)
    y, a, b = (np.broadcast_to(own, (3, 4, 200)) for own in (y, a, b))
    found = fm.compare(y, {"a": a, "b": b}, along=-1, block_size=block_size)
    assert found.resampling.block_size == as_rows.resampling.block_size
    for column in ("low", "high", "diff_low", "diff_high"):
        assert found.table[column] == pytest.approx(expected.table[column])


def test_many_steps_are_resampled_in_runs(rng):
    y, a, b = rng.normal(size=(3, 9000, 2))
    comparison = fm.compare(y, {"a": a, "b": 2 * b}, along=0, block_size=1, n_resamples=100)
    assert str(comparison.resampling) == "3,000 time blocks of 3 consecutive times were resampled."
    assert comparison.any_worse


@pytest.mark.parametrize("memory", [0, 3])
def test_equal_models_with_smooth_errors_are_seldom_called_different(rng, memory):
    n_alarms = 0
    for _ in range(60):
        a, b = gaussian_filter(rng.normal(size=(2, 6, 8, 120)), (0, 2, 2, memory), mode="wrap")
        n_alarms += fm.compare(0 * a, {"a": a, "b": b}, along=2, n_resamples=200).any_worse
    assert n_alarms <= 7  # 3 are expected, and more than 7 has a chance of 1%


def test_fields_in_files(fields, tmp_path):
    arrays = {
        "y": fields.a[..., 0].values,
        "a": fields.a[..., 1].values,
        "b": fields.b[..., 0].values,
    }
    np.savez(tmp_path / "fields.npz", **arrays)
    for along in (0, -1):
        expected = fm.compare("y", ["a", "b"], data=arrays, along=along).table
        found = fm.compare("y", ["a", "b"], data=tmp_path / "fields.npz", along=along).table
        assert found["diff_high"] == pytest.approx(expected["diff_high"])


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"along": None}, "name their axis of time"),
        ({"along": "day"}, "no dimension 'day'"),
        ({"along": DIMS}, "one axis"),
        ({"by": np.arange(60)}, "mask in where"),
        ({"cluster": np.arange(60)}, "mask in where"),
        ({"where": np.zeros(60, bool)}, "each is masked"),
        ({"where": np.arange(60) == 0}, "at least two time blocks"),
        ({"nan_policy": "raise"}, r"time\[\d+\]"),
        ({"metric": "poisson"}, "Cannot score by poisson"),
    ],
)
def test_refusals(fields, more, message):
    with pytest.raises(ValueError, match=message):
        fm.compare(fields.y, ensembles(fields), **{"along": "time"} | options(fields) | more)


@pytest.mark.parametrize("chunks", [None, {"time": 25, "lat": 3}])
@pytest.mark.parametrize("is_point", [False, True])
def test_calibration_of_a_field_is_that_of_its_cells(fields, chunks, is_point):
    def predict(members):
        return members[..., 0] if is_point else fm.Ensemble(members)

    fields["y"] = fields.y.where(fields.sea, 1e9)
    kept = fields.sea.broadcast_like(fields.y).values
    expected = fm.calibration(
        fields.y.values[kept],
        predict(fields.a.values[kept]),
        sample_weight=fields.area.broadcast_like(fields.y).values[kept],
        nan_policy="omit",
    )
    fields = fields.transpose("lon", "time", "lat", "member")
    fields = fields.chunk(chunks) if chunks else fields
    found = fm.calibration(fields.y, predict(fields.a), **options(fields))
    for column in expected:
        assert found[column] == pytest.approx(expected[column])
