"""Refusals that name their cause in the caller's own words, and whose remedies work."""

import numpy as np
import pytest

import fastmetrics as fm


@pytest.mark.parametrize(
    ("start", "kind"),
    [
        (b"CDF\x01\0\0\0\0", "a NetCDF file"),
        (b"CDF\x02\0\0\0\0", "a NetCDF file"),
        (b"\x89HDF\r\n\x1a\n", "a NetCDF or HDF5 file"),
        (b"GRIB\0\x04\x53\x01", "a GRIB file"),
        (b"GRIB\xff\xff\0\x02", "a GRIB file"),
    ],
)
def test_gridded_files_are_named(start, kind, tmp_path):
    (path := tmp_path / "fields").write_bytes(start + bytes(range(256)))
    with pytest.raises(ValueError, match=f"fields.*It is {kind}.*xarray.open_dataset"):
        fm.evaluate("y", "p", data=path)


@pytest.mark.parametrize("metadata", ["zarr.json", ".zgroup", ".zarray"])
def test_a_zarr_store_is_named(metadata, tmp_path):
    (store := tmp_path / "store").mkdir()
    (store / metadata).write_bytes(b"{}")
    (store / "0").write_bytes(bytes(range(256)))
    for path in (store, tmp_path):
        with pytest.raises(ValueError, match="store: It is a Zarr store"):
            fm.evaluate("y", "p", data=path)


@pytest.mark.parametrize("name", ["CDF", "GRIB"])
def test_a_column_may_have_the_name_of_a_format(name, tmp_path):
    (path := tmp_path / "rows.csv").write_text(f"{name},p\n1,2\n", encoding="utf-8")
    assert fm.evaluate(name, "p", data=path)["mae"] == 1


@pytest.mark.parametrize("metric", ["poisson", "gamma", "rmsle", "d2_tweedie(1)"])
def test_a_domain_is_refused_under_the_name_that_was_asked_for(metric):
    with pytest.raises(ValueError, match=r"^Cannot score by .* See row 1\.") as caught:
        fm.evaluate([1, 2, 3], [1, -2, 3], metrics=["mae", metric])
    assert f"by {metric}." in str(caught.value)
    with pytest.raises(ValueError, match=r"^Mean Tweedie deviance error with power=1"):
        fm.mean_poisson_deviance([1, 2, 3], [1, -2, 3])


@pytest.mark.parametrize("metric", ["msis_95", "coverage_95", "interval_score_95"])
def test_a_metric_of_an_interval_asks_for_its_level(metric):
    data = {"y": [4, 5], "m": [4, 4], "m-lo-95": [3, 3], "m-hi-95": [6, 6]}
    options = {"data": data, "history": {"y": [1, 2, 3]}, "metrics": metric}
    with pytest.raises(ValueError, match=rf"^{metric} needs.*intervals=\[0\.95\]"):
        fm.evaluate_forecasts("y", "m", **options)
    assert np.isfinite(fm.evaluate_forecasts("y", "m", **options, intervals=[0.95])[metric]["m"])
