"""Rows and columns pair by the labels that they carry, or the call says why they cannot."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import fastmetrics as fm

TRUTH = {"a": [1.0, 2, 3], "b": [100.0, 200, 400], "c": [7.0, 5, 9]}
SHUFFLED = {name: TRUTH[name] for name in "cab"}
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]


def updated(y, p, **options):
    accumulator = fm.Accumulator("mae")
    accumulator.update([1.0], [1.0], by=[0] if "by" in options else None)  # opens the direct path
    accumulator.update(y, p, **options)
    return accumulator.result()


@pytest.mark.parametrize("truth", FRAMES)
@pytest.mark.parametrize("prediction", FRAMES)
def test_columns_pair_by_name(truth, prediction):
    y, p = truth(TRUTH), prediction(SHUFFLED)
    assert fm.mean_absolute_error(y, p) == fm.median_absolute_error(y, p) == 0
    assert fm.interval_coverage(y, p, prediction({name: TRUTH[name] for name in "bca"})) == 1
    assert fm.evaluate(y, p, metrics="mae").outputs.to_dict() == {
        "output": ["a", "b", "c"],
        "n": [3, 3, 3],
        "mae": [0, 0, 0],
    }


@pytest.mark.parametrize("column", [pa.array, pl.Series, pd.arrays.ArrowExtensionArray])
def test_so_do_the_fields_of_structs(column):
    y, p = (column(pa.record_batch(own).to_struct_array()) for own in (TRUTH, SHUFFLED))
    assert fm.evaluate(y, p)["mae"] == fm.mean_absolute_error(pd.DataFrame(TRUTH), p) == 0


def test_other_names_pair_by_position():
    y = pd.DataFrame(TRUTH)
    assert fm.mean_absolute_error(y, y.set_axis(["b", "a", "z"], axis=1)) == 0


def test_a_repeated_name_in_another_order_is_refused():
    y = pd.DataFrame(TRUTH).set_axis(["a", "a", "b"], axis=1)
    assert fm.mean_absolute_error(y, y) == 0
    with pytest.raises(ValueError, match=r"y_pred cannot be paired by name.*repeats"):
        fm.mean_absolute_error(y, y.iloc[:, ::-1])


def test_the_history_pairs_by_name_too():
    y, history = pd.DataFrame(TRUTH), pd.DataFrame(SHUFFLED)
    score = partial(fm.mean_absolute_scaled_error, y, y * 2)
    assert score(y_train=history) == score(y_train=y)


def test_named_outputs_are_labelled_by_the_truth():
    report = fm.evaluate(["a", "b"], ["c", "a"], data=TRUTH, metrics="mae")
    assert report.outputs["output"].tolist() == ["a", "b"]


@pytest.mark.parametrize("call", [fm.evaluate, fm.worst_errors, fm.diagnose, updated])
def test_one_column_is_not_scored_against_itself(call):
    with pytest.raises(ValueError, match="'a' is named as both"):
        call("a", "a", data=TRUTH)
    with pytest.raises(ValueError, match="'a' is named as both"):
        fm.compare("a", ["b", "a"], data=TRUTH)


INDEXES = {
    "default": pd.RangeIndex(4),
    "text": pd.Index(list("wxyz")),
    "repeated": pd.Index([1, 1, 2, 3]),
    "dates": pd.date_range("2024-01-01", periods=4, tz="Asia/Tokyo"),
    "levels": pd.MultiIndex.from_product([["s", "t"], [1, 2]]),
    "mixed": pd.Index([1, "a", None, 2.5]),
}


@pytest.mark.parametrize("call", [fm.evaluate, fm.worst_errors, fm.diagnose, updated])
@pytest.mark.parametrize("index", INDEXES)
def test_an_index_in_another_order_is_refused(call, index):
    y = pd.Series([1.0, 5, 9, 2], INDEXES[index])
    with pytest.raises(ValueError, match=r"index of y_pred.*\.reindex.*\.to_numpy\(\)"):
        call(y, y[::-1])
    assert fm.mean_absolute_error(y, y[::-1]) == 2.5


@pytest.mark.parametrize("call", [fm.evaluate, updated])
@pytest.mark.parametrize(("argument", "name"), [("sample_weight", "sample_weight"), ("by", "key")])
def test_so_is_that_of_a_weight_or_key(call, argument, name):
    y = pd.Series([1.0, 5, 9, 2])
    with pytest.raises(ValueError, match=f"index of .*{name}"):
        call(y, y.to_numpy(), **{argument: y.sort_values()})
    with pytest.raises(ValueError, match=f"index of .*{name}"):  # a column from before a shuffle
        call(y.sort_values(), y.to_numpy(), **{argument: y})


def test_column_names_pair_regardless_of_case():
    y = pd.DataFrame({"a": [1.0, 2], "b": [10.0, 20], "c": [100.0, 200]})
    assert fm.evaluate(y, y[["c", "b", "a"]].rename(columns={"b": "B"}))["mae"] == 0


def test_a_name_in_the_index_gets_its_remedy():
    frame = pd.DataFrame({"y": [1, 2], "p": [1, 3], "site": ["a", "b"]}).set_index("site")
    with pytest.raises(ValueError, match=r"'site' is in the index.*reset_index"):
        fm.evaluate("y", "p", data=frame, by="site")


def test_labels_are_recognised_in_another_form():
    levels = pd.Series([1.0, 5, 9, 2], INDEXES["levels"].set_names(["site", "day"]))
    swapped = levels.swaplevel().sort_index()
    days = pd.Series([1.0, 5, 9, 2], pd.date_range("2024-01-01", periods=4))
    dates = days.set_axis(days.index.date)
    assert fm.evaluate(levels, levels.swaplevel())["mae"] == fm.evaluate(days, dates)["mae"] == 0
    for y, p in ((levels, swapped), (days, dates[::-1]), (dates, days[::-1])):
        with pytest.raises(ValueError, match="index of y_pred"):
            fm.evaluate(y, p)
    assert fm.mean_absolute_error(xr.DataArray(levels), xr.DataArray(swapped)) == 0


def test_indexes_that_say_nothing_pair_by_position():
    y = pd.Series([9.0, 1, 2, 5], [2, 0, 3, 1])
    assert fm.evaluate(y, y.reset_index(drop=True))["mae"] == 0
    assert fm.evaluate(y, y.set_axis([7, 8, 9, 1]))["mae"] == 0
    zoned = y.set_axis(INDEXES["dates"])
    assert fm.evaluate(zoned, zoned.tz_convert("UTC"))["mae"] == 0


@pytest.mark.parametrize(
    "bad",
    [
        pd.Series([1.0, 2, 3])[::-1],
        [1, 2],
        [1, "x", 3],
        [1, None, 3],
        [1, -2, 3],
        np.ones((3, 2)),
        np.array([1, 2, 3], "M8[D]"),
    ],
)
def test_an_error_about_one_model_names_it(bad):
    y = pd.Series([1.0, 2, 3])
    for models in ({"good": y, "bad": bad}, {"bad": bad, "good": y}):
        with pytest.raises((TypeError, ValueError), match="'bad'"):
            fm.compare(y, models, metric="poisson")


@pytest.fixture
def field(rng):
    return xr.DataArray(rng.normal(size=(3, 3)), {"lat": [10, 20, 30], "lon": list("abc")})


def test_dimensions_and_coordinates_pair_by_name(field):
    weights = xr.DataArray([1.0, 0, 0], {"lat": [30, 20, 10]})
    for moved in (field.T, field[::-1], field[[1, 2, 0], [2, 0, 1]].T):
        assert fm.mean_absolute_error(field, moved) == fm.evaluate(field, moved)["mae"] == 0
    southern = pytest.approx(np.abs(field.values[2]).mean())
    assert fm.mean_absolute_error(field, 0 * field, sample_weight=weights) == southern
    assert fm.evaluate(field, 0 * field, by=weights).groups["mae"][1] == southern
    assert fm.evaluate(field, field).outputs["output"].tolist() == ["a", "b", "c"]


def test_other_coordinates_pair_by_position_only_in_the_functions(field):
    shifted = field.assign_coords(lat=[20, 30, 40])
    assert fm.mean_absolute_error(field, shifted) == 0
    with pytest.raises(ValueError, match="different labels along 'lat'"):
        fm.evaluate(field, shifted)


def test_weights_along_the_wrong_dimension_are_refused(field):
    with pytest.raises(ValueError, match="sample_weight runs along 'lon'"):
        fm.mean_absolute_error(field, field, sample_weight=abs(field[0]))


def test_a_dataset_as_data(field):
    data = xr.Dataset({"y": field[:, 0].drop_vars("lon"), "p": field[:, 0].drop_vars("lon") + 1})
    assert fm.evaluate("y", "p", data=data, by="lat").groups["mae"] == pytest.approx(1)
