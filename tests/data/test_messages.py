"""The mistakes of new users: each message names the cause, and its remedy works."""

import numpy as np
import pytest
import xarray as xr

import fastmetrics as fm

LEVELS = [0.1, 0.5, 0.9]


@pytest.fixture
def members(rng):
    coords = {"member": range(4), "time": range(5), "lat": [10.1, 20.2, 30.3, 40.4], "lon": [0, 1]}
    return xr.DataArray(rng.normal(size=(4, 5, 4, 2)), coords)


@pytest.fixture
def truth(members, rng):
    return members.mean("member") + rng.normal(size=members.shape[1:])


def crps(truth, prediction, **options):
    return fm.evaluate(truth, prediction, metrics="crps", **options)["crps"]


@pytest.mark.parametrize("shape", [(5,), (5, 2), (5, 4, 2)], ids=str)
def test_plain_members_and_levels_on_the_first_axis(rng, shape):
    y, values = rng.normal(size=shape), np.sort(rng.normal(size=(3, *shape)), axis=0)
    for given in (values, list(values)) if len(shape) == 1 else (values,):
        for prediction in (fm.Ensemble(given), fm.Quantiles(given, LEVELS)):
            with pytest.raises(ValueError, match=r"last axis.*axis=0.*transpose"):
                crps(y, prediction)
        expected = crps(y, fm.Ensemble(np.moveaxis(values, 0, -1)))
        assert crps(y, fm.Ensemble(given, axis=0)) == pytest.approx(expected)


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("is_lazy", [False, True])
def test_the_dimension_that_the_truth_lacks_holds_the_members(truth, members, place, is_lazy):
    dims = [*truth.dims[:place], "member", *truth.dims[place:]]
    given = members.transpose(*dims).chunk(time=3) if is_lazy else members.transpose(*dims)
    expected = crps(truth.values, fm.Ensemble(members.values, axis=0), axis=0)
    np.testing.assert_allclose(crps(truth, fm.Ensemble(given), axis="time"), expected)


def test_the_dimension_that_the_truth_lacks_holds_the_levels(truth, members):
    quantiles = members.quantile(LEVELS, "member")
    expected = crps(truth.values, fm.Quantiles(np.moveaxis(quantiles.values, 0, -1), LEVELS))
    assert crps(truth, fm.Quantiles(quantiles, LEVELS)) == pytest.approx(expected)
    data = xr.Dataset({"y": truth, "q": quantiles})
    assert crps("y", fm.Quantiles("q", LEVELS), data=data) == pytest.approx(expected)


def test_a_named_axis_is_never_replaced(truth, members):
    leads = members.expand_dims(lead=2)
    for prediction in (fm.Ensemble(members, axis="lat"), fm.Ensemble(members.variable, axis="lat")):
        with pytest.raises(ValueError, match="Members and levels go along the last axis"):
            crps(truth, prediction)
    assert members.dims == ("member", "time", "lat", "lon")
    expected = crps(truth, fm.Ensemble(members))
    assert crps(truth, fm.Ensemble(leads, axis="member")) == pytest.approx(expected)
    assert crps(truth, fm.Ensemble(leads)) == pytest.approx(expected)


def test_stacked_members_may_be_named(truth, members):
    draws = members.expand_dims(chain=[0]).stack(draw=("chain", "member"))
    expected = crps(truth, fm.Ensemble(members))
    assert crps(truth, fm.Ensemble(draws, axis="draw")) == pytest.approx(expected)


def test_labels_that_differ_by_rounding(truth):
    rounded = truth.assign_coords(lat=truth.lat.astype(np.float32))
    with pytest.raises(ValueError, match=r"10\.10000038\d* and 10\.1 at.*only by.*assign_coords"):
        fm.evaluate(truth, rounded)
    assert fm.evaluate(truth, rounded.assign_coords({"lat": truth["lat"]}))["mae"] == 0
    with pytest.raises(ValueError, match=r"sortby\('lat'\).*assign_coords"):
        fm.evaluate(truth, rounded[:, ::-1])


def test_labels_that_really_differ_are_not_to_be_overwritten(truth):
    with pytest.raises(ValueError, match=r"35\.0 and 30\.3 at position 2\. .*share 3\. Convert"):
        fm.evaluate(truth, truth.assign_coords(lat=[10.1, 20.2, 35, 40.4]))
    with pytest.raises(ValueError, match=r"they have 2 and 4 labels.*only the shared.*align"):
        fm.evaluate(truth, truth[:, :2])


@pytest.mark.parametrize("swap", [False, True])
def test_longitudes_in_two_conventions(swap, rng):
    eastward = xr.DataArray(rng.normal(size=24), {"lon": np.arange(0, 360, 15.0)})
    signed = eastward.assign_coords(lon=(eastward.lon + 180) % 360 - 180).sortby("lon")
    pair = (signed, eastward) if swap else (eastward, signed)
    with pytest.raises(ValueError, match=r"share 12\. .*x\['lon'\] % 360") as caught:
        fm.evaluate(*pair)
    message = str(caught.value)
    assert "from -180.0 to 165.0" in message
    assert "from 0.0 to 345.0" in message
    assert not any(unsafe in message for unsafe in ("align", "reindex", "to_numpy"))
    assert fm.evaluate(*(x.assign_coords({"lon": x["lon"] % 360}) for x in pair))["mae"] == 0


def test_groups_over_several_axes_are_selected_by_a_mask(truth):
    is_late = truth.time > 2
    with pytest.raises(ValueError, match=r"reduced axes are \['time', 'lat'\].*mask in where"):
        fm.evaluate(truth, truth * 2, axis=("time", "lat"), by=is_late)
    report = fm.evaluate(truth, truth * 2, axis=("time", "lat"), where=is_late)
    assert report["mae"].values == pytest.approx(abs(truth[3:]).mean(("time", "lat")).values)


def test_the_kinds_of_the_models_are_listed():
    y = np.arange(3.0)
    models = {"a": fm.Interval(y - 1, y + 1), "b": y}
    kinds = r"an Interval with the levels 0\.1, 0\.9 and a point prediction"
    with pytest.raises(ValueError, match=f"in common: {kinds}"):
        fm.evaluate(y, models)
    with pytest.raises(ValueError, match=f"crps needs .* The models are {kinds}"):
        crps(y, models)


@pytest.mark.parametrize("function", [fm.evaluate, fm.r2_score])
def test_a_dataset_as_the_truth(truth, function):
    with pytest.raises(ValueError, match=r"y_true is an xarray Dataset\. Take one.*data="):
        function(xr.Dataset({"y": truth}), truth)


@pytest.mark.parametrize(
    "call",
    [
        lambda y, ensemble, _: fm.crps(y, ensemble),
        lambda y, ensemble, _: str(fm.compare(y, {"a": ensemble, "b": y + 1})),
        lambda y, ensemble, path: fm.write_html_report(path, y, {"a": ensemble}) and None,
    ],
    ids=["crps", "compare", "report"],
)
def test_a_field_is_sent_to_the_functions_that_take_one(truth, members, call, tmp_path):
    path = tmp_path / "report.html"
    with pytest.raises(ValueError, match=r"evaluate\(.*axis=.*compare\(.*along=.*one series"):
        call(truth, fm.Ensemble(members), path)
    series, draws = truth[:, 0, 0], members[:, :, 0, 0]
    expected = call(series.values, fm.Ensemble(draws.values.T), path)
    assert call(series, fm.Ensemble(draws), path) == pytest.approx(expected)
