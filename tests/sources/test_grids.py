"""Arrays of any shape in DataArrays, in Dask's chunks and in files."""

import json

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._cli.main import main
from tests.tasks.grids import assert_same_scores, random_case

xr, pd = pytest.importorskip("xarray"), pytest.importorskip("pandas")
dask, da = pytest.importorskip("dask"), pytest.importorskip("dask.array")

METRICS = ["rmse", "r2", "medae", "d2_absolute_error"]


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def obs(rng):
    coords = {
        "time": pd.date_range("2024-01-25", periods=12),
        "lat": [-30.0, 0, 60],
        "lon": range(4),
    }
    values = rng.normal(280, 3, (12, 3, 4))
    values[rng.random(values.shape) < 0.1] = np.nan
    return xr.DataArray(values, coords).assign_coords(band=("lat", ["south", "tropics", "north"]))


@pytest.fixture
def forecast(rng, obs):
    spread = xr.DataArray([1, 2], {"lead": pd.to_timedelta([1, 2], "D")})
    return (spread * obs.copy(data=rng.normal(size=obs.shape)) + obs.fillna(280)).rename(None)


def chunked(rng, values):
    if values is None or rng.random() < 0.2:
        return values
    return da.from_array(values, [rng.integers(-(-n // 2), n + 1) for n in values.shape])


def test_dimensions_and_labels_pair_by_name(obs, forecast):
    weights = np.cos(np.deg2rad(obs.lat))
    shuffled = forecast.transpose("lon", "lead", "lat", "time").isel(
        lat=[2, 1, 0], lon=[1, 3, 0, 2]
    )
    for axis in ("time", ("lat", "lon"), ("lon", "lead")):
        options = {"sample_weight": weights[::-1], "where": obs.lon != 2, "nan_policy": "omit"}
        report = fm.evaluate(obs, shuffled, axis=axis, metrics="mse", **options)
        squares = ((obs - forecast) ** 2).where(obs.lon != 2)
        xr.testing.assert_allclose(report["mse"], squares.weighted(weights).mean(axis))
        assert set(report["mse"].coords) == set(squares.mean(axis).coords)
        xr.testing.assert_equal(report.to_xarray()["n"], squares.count(axis))


def test_a_dataset_has_groups_then_models_then_outputs(obs, forecast):
    models = {"full": forecast, "climate": obs.mean("time")}
    options = {"axis": "time", "metrics": "mae", "nan_policy": "omit"}
    report = fm.evaluate(obs, models, by=obs.time.dt.month, **options)
    found = report.to_xarray()
    assert found["mae"].dims == ("month", "model", "lat", "lon", "lead")
    expected = abs(obs - forecast).groupby("time.month").mean()
    xr.testing.assert_allclose(found["mae"].sel(model="full", drop=True), expected)
    assert list(report.groups) == ["month", "lat", "lon", "lead", "model", "n", "mae"]
    two = fm.evaluate(obs, forecast, by=[obs.time.dt.month, obs.time.dt.year], **options)
    np.testing.assert_allclose(two.to_xarray()["mae"].sel(month=2, year=2024), expected[1])
    months = fm.evaluate(obs, forecast, by=fm.every(obs.time, "1mo"), **options)
    np.testing.assert_allclose(months.to_xarray()["mae"], expected)


def test_any_report_becomes_a_dataset():
    found = fm.evaluate([1, 2], [2, 4], metrics="mae").to_xarray()
    assert (found["n"].item(), found["mae"].item()) == (2, 1.5)
    frame = pd.DataFrame({"a": [1, 2], "b": [3, 5]})
    found = fm.evaluate(frame, frame * 2, by={"n": ["x", "y"]}, metrics="mae").to_xarray()
    assert found["mae"].sel(n_key="y", output="b") == 5


def test_a_dataset_as_data(obs, forecast):
    data = xr.Dataset({"y": obs, "p": forecast, "ok": obs.notnull()})
    report = fm.evaluate("y", "p", data=data, where="ok", axis=("time", "lon"))
    xr.testing.assert_allclose(report["mae"], abs(obs - forecast).mean(("time", "lon")))


def test_a_climatology_repeats_over_lead_times(obs, forecast):
    history = obs.transpose("lon", "time", "lat").isel(lat=[1, 2, 0])
    for own in (forecast, forecast.chunk(lat=2, time=5)):
        options = {"axis": "time", "metrics": "rmse", "nan_policy": "omit"}
        baselines = fm.evaluate(obs, own, y_train=history.chunk(lon=3), **options).baselines
        found = baselines["rmse"][baselines["baseline"] == "mean"]
        np.testing.assert_allclose(found, obs.std("time").values.repeat(2))


def test_doubtful_dimensions_are_refused(obs, forecast):
    with pytest.raises(ValueError, match="different labels along 'lat'"):
        fm.evaluate(obs, forecast.assign_coords(lat=[1, 2, 3]), axis="time")
    with pytest.raises(ValueError, match="dimension that the other lacks"):
        fm.evaluate(obs, forecast.rename(lat="latitude"), axis="time")
    with pytest.raises(ValueError, match=r"sample_weight has shape \(level: 3\)"):
        fm.evaluate(obs, forecast, sample_weight=xr.DataArray([1, 2, 3], dims="level"))
    with pytest.raises(ValueError, match="Did you mean 'time'"):
        fm.evaluate(obs, forecast, axis="times")
    with pytest.raises(ValueError, match="must run along 'time'"):
        fm.evaluate(obs, forecast, axis="time", by=obs.lat)
    holed = obs.fillna(0)
    holed[7, 2, 3] = np.inf
    with pytest.raises(ValueError, match=r"y_true for lat\[2\], lon\[3\] at time\[7\]"):
        fm.evaluate(holed.chunk(time=5, lon=2), obs.fillna(0), axis="time")


@pytest.mark.parametrize("is_stacked", [False, True])
def test_batches_pair_by_label_and_are_saved_with_their_coordinates(obs, forecast, is_stacked):
    if is_stacked:
        obs, forecast = (own.stack(cell=("lat", "lon")) for own in (obs, forecast))
    reverse = {"cell" if is_stacked else "lat": slice(None, None, -1)}
    accumulator = fm.Accumulator("rmse", axis="time", nan_policy="omit")
    accumulator.update(obs[:5].assign_coords(run=1), forecast.isel(time=slice(5)))
    accumulator = fm.Accumulator.from_dict(json.loads(json.dumps(accumulator.to_dict())))
    later = obs[5:].T.isel(reverse).assign_coords(run=2)
    accumulator.update(later, forecast.isel(time=slice(5, None)))
    expected = np.sqrt(((obs - forecast) ** 2).mean("time"))
    xr.testing.assert_allclose(accumulator.result()["rmse"], expected)
    with pytest.raises(ValueError, match="different labels along 'lead'"):
        accumulator.update(obs, forecast.assign_coords(lead=forecast.lead * 5))


@pytest.mark.parametrize("seed", range(16))
def test_any_chunks_give_what_memory_does(seed):
    rng = np.random.default_rng(seed)
    case = random_case(rng, n_reduced=1 if seed % 2 else None)
    options = {"axis": case.axis, "metrics": METRICS[: 2 if seed % 4 < 2 else 4]}
    options |= {"nan_policy": "omit", "baselines": True}
    if seed % 2:
        options["by"] = np.arange(case.y.shape[case.axis[0]]) // 5
    expected = fm.evaluate(case.y, case.models, **case.options(), **options)
    models = {name: chunked(rng, p) for name, p in case.models.items()}
    options |= {name: chunked(rng, own) for name, own in case.options().items()}
    assert_same_scores(fm.evaluate(da.from_array(case.y, 5), models, **options), expected)


def test_a_tile_may_have_no_rows(obs, forecast):
    options = {"axis": "time", "metrics": METRICS, "nan_policy": "omit", "where": obs.lon > 1}
    for by in (None, obs.time.dt.month):
        found = fm.evaluate(obs.chunk(lon=2, time=5), forecast, by=by, **options)
        assert_same_scores(found, fm.evaluate(obs, forecast, by=by, **options))
    with pytest.raises(ValueError, match="masked by where"):
        fm.evaluate(obs.chunk(lon=2), forecast, axis="time", where=obs.lon > 9)


def test_long_outputs_are_refined_in_their_chunks(rng):
    y, p = rng.normal(size=(2, 300, 2, 300))
    found = fm.evaluate(da.from_array(y, (200, 1, 200)), p, axis=(0, 2), metrics="medae")
    assert found["medae"].tolist() == np.median(abs(y - p), (0, 2)).tolist()


@pytest.mark.parametrize("axis", ["time", ("lat", "lon"), None])
def test_each_chunk_is_computed_once_and_none_are_gathered(obs, axis, monkeypatch):
    calls = []
    lazy = obs.fillna(0).chunk(time=4, lon=2)
    counted = lazy.data.map_blocks(lambda block: calls.append(1) or block, meta=np.empty((0,) * 3))
    monkeypatch.setattr(da.Array, "compute", None)
    report = fm.evaluate(lazy.copy(data=counted), lazy.chunk(time=5, lon=4) + 1, axis=axis)
    np.testing.assert_allclose(report["mae"], 1)
    assert len(calls) == 6


def test_tasks_travel_to_other_processes(obs, forecast):
    options = {"axis": "time", "by": obs.time.dt.month, "nan_policy": "omit"}
    with dask.config.set(scheduler="processes", num_workers=1):
        found = fm.evaluate(obs.chunk(time=6, lat=2), forecast, **options)
    assert_same_scores(found, fm.evaluate(obs, forecast, **options))


@pytest.mark.parametrize("axis", [0, -3, 1, (0, 2), (1, 2), None])
def test_files(rng, tmp_path, axis, monkeypatch):
    monkeypatch.setattr("fastmetrics._sources.files.npz._UNPACKED_BYTES", 500)
    y, p = rng.normal(size=(2, 12, 3, 4))
    y[rng.random(y.shape) < 0.1] = np.nan
    arrays = {"w": rng.uniform(size=(1, 3, 1)), "ok": rng.random((1, 3, 4)) < 0.8}
    for name, rows in (("a", slice(7)), ("b", slice(7, None))):
        np.savez(tmp_path / name, y=y[rows], p=np.asfortranarray(p[rows]), **arrays)
    options = {"axis": axis, "metrics": METRICS, "nan_policy": "omit"}
    found = fm.evaluate("y", "p", data=tmp_path, sample_weight="w", where="ok", **options)
    expected = fm.evaluate(y, p, sample_weight=arrays["w"], where=arrays["ok"], **options)
    assert_same_scores(found, expected)


def test_files_of_other_shapes_are_refused(tmp_path):
    np.savez(tmp_path / "a", y=np.ones((2, 3, 4)), p=np.ones((2, 3, 4)), one=np.ones((1, 3, 4)))
    with pytest.raises(ValueError, match=r"\(1, 3, 4\)"):
        fm.evaluate("y", "one", data=tmp_path, axis=0)
    np.savez(tmp_path / "b", y=np.ones((2, 4, 3)), p=np.ones((2, 4, 3)))
    for axis in (0, 1):
        with pytest.raises(ValueError, match="shape"):
            fm.evaluate("y", "p", data=tmp_path, axis=axis)


def test_a_text_file_has_a_mask_and_rows_for_each_column(tmp_path):
    (path := tmp_path / "a.csv").write_text("a,b,pa,pb,ok\n1,,2,2,1\n2,3,4,6,1\n5,5,0,0,0\n")
    options = {"data": path, "where": "ok", "nan_policy": "omit", "metrics": "medae"}
    report = fm.evaluate(["a", "b"], ["pa", "pb"], **options)
    assert report.outputs.to_dict() == {"output": ["a", "b"], "n": [2, 1], "medae": [1.5, 3]}


def test_an_ensemble_names_its_members_and_may_be_chunked_along_them(obs, forecast):
    options = {"axis": "time", "metrics": ["crps", "rmse"], "nan_policy": "omit"}
    report = fm.evaluate(obs, fm.Ensemble(forecast, "lead"), **options)
    spread = abs(forecast[0] - forecast[1]).drop_vars("lead", errors="ignore")
    crps = abs(obs - forecast).mean("lead") - spread / 4
    xr.testing.assert_allclose(report["crps"], crps.mean("time"))
    lazy = fm.Ensemble(forecast.chunk(lead=1, time=5, lon=2), "lead")
    assert_same_scores(fm.evaluate(obs.chunk(lat=2), lazy, **options), report)


def test_a_mask_in_a_file_of_its_own_repeats(rng, tmp_path, monkeypatch, capsys):
    y, p = rng.normal(size=(2, 5, 3, 4))
    sea = rng.random((1, 3, 4)) < 0.7
    monkeypatch.chdir(tmp_path)
    for name, values in {"y": y, "p": p, "sea": sea, "flat": sea[0], "one": p[:1]}.items():
        np.save(name, values)

    def score(*more):
        words = ["score", "--true", "y.npy", "--axis", "1,2", "--format", "json", *more]
        monkeypatch.setattr("sys.argv", ["fastmetrics", *words])
        main()
        return capsys.readouterr()

    found = json.loads(score("--pred", "p.npy", "--where", "sea.npy").out)["metrics"]["mae"]
    np.testing.assert_allclose(found, abs(y - p).mean((1, 2), where=sea))
    message = score("--pred", "p.npy", "--where", "flat.npy").err
    assert "flat.npy has shape (3, 4), but y.npy has shape (5, 3, 4)" in message
    assert "only one row" in score("--pred", "one.npy").err
