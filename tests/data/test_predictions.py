"""Each kind of prediction, in each library's containers, becomes the same batch."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import fastmetrics as fm
from fastmetrics._data.roles import Role
from fastmetrics._sources.arguments import Arguments

Y = [1.0, 2.0, 3.0]
MEMBERS = np.array([[1.0, 2], [3, 4], [5, 6]])
RAGGED = [[1.0, None, 2.0], None, [5.0]]


def read(prediction, y=Y, **options):
    (model,) = Arguments(y, prediction, **options).read().models
    return model


def values_of(wide):
    return wide.column.read(0, wide.column.n_rows).T


@pytest.mark.parametrize(
    "ensemble",
    [
        fm.Ensemble(MEMBERS),
        fm.Ensemble(MEMBERS.T.copy(), axis=0),
        fm.Ensemble(MEMBERS.tolist()),
        fm.Ensemble(MEMBERS.T.tolist(), axis=0),
        fm.Ensemble(pd.DataFrame(MEMBERS)),
        fm.Ensemble(pd.DataFrame(MEMBERS.T), axis=0),
        fm.Ensemble(pd.Series(list(MEMBERS))),
        fm.Ensemble(pl.DataFrame(MEMBERS, orient="row")),
        fm.Ensemble(pl.Series(MEMBERS)),
        fm.Ensemble(pl.Series([[9, 9], *MEMBERS.astype(int).tolist()])[1:]),
        fm.Ensemble(pa.array([[9, 9], *MEMBERS.tolist()], pa.list_(pa.float32(), 2))[1:]),
        fm.Ensemble(pa.chunked_array([MEMBERS[:1].tolist(), MEMBERS[1:].tolist()])),
        fm.Ensemble(xr.DataArray(MEMBERS.T, dims=["member", "time"]), axis="member"),
    ],
)
def test_members_lie_along_any_axis_or_in_lists(ensemble):
    members = read(ensemble)[Role.MEMBERS]
    assert members.width == 2
    np.testing.assert_array_equal(values_of(members), MEMBERS)


@pytest.mark.parametrize(
    "container",
    [
        list,
        pd.Series,
        pl.Series,
        pa.array,
        lambda rows: pd.arrays.ArrowExtensionArray(pa.array(rows)),
    ],
)
def test_absent_members_are_missing_values(container):
    found = values_of(read(fm.Ensemble(container(RAGGED)))[Role.MEMBERS])
    nan = np.nan
    np.testing.assert_array_equal(found, [[1, nan, 2], [nan, nan, nan], [5, nan, nan]])


def test_the_outputs_of_a_wide_role_go_member_by_member(rng):
    values = rng.normal(size=(3, 2, 4))
    members = read(fm.Ensemble(values), np.zeros((3, 2)))[Role.MEMBERS]
    assert members.width == 4
    np.testing.assert_array_equal(values_of(members), values.transpose(0, 2, 1).reshape(3, 8))


def test_one_sd_serves_every_row():
    assert fm.crps([2, 2], fm.Normal([3, 3], 2)) == pytest.approx(0.66281, abs=1e-5)


def test_named_columns_take_their_roles():
    data = {"y": Y, "a": MEMBERS[:, 0], "b": MEMBERS[:, 1]}
    quantiles = read(fm.Quantiles(["b", "a"], [0.9, 0.1]), "y", data=data)[Role.QUANTILES]
    assert (quantiles.levels, quantiles.width) == ((0.9, 0.1), 2)
    np.testing.assert_array_equal(values_of(quantiles), MEMBERS[:, ::-1])
    interval = read(fm.Interval("a", "b", 0.8), "y", data=data)
    assert [bound.levels for bound in interval.values()] == [(0.1,), (0.9,)]
    assert list(read(fm.Normal("a", "b"), "y", data=data)) == [Role.POINT, Role.SD]
    with pytest.raises(ValueError, match="both the truth and the prediction"):
        read(fm.Ensemble(["a", "y"]), "y", data=data)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fm.Interval(Y, Y, 80), "'level' parameter of Interval"),
        (lambda: fm.Interval(Y, Y[:2]), "upper bound of y_pred"),
        (lambda: fm.Quantiles(MEMBERS, [0, 0.5]), "'levels' parameter of Quantiles"),
        (lambda: fm.Quantiles(MEMBERS, [0.5, 0.5]), "level is repeated"),
        (lambda: fm.Quantiles(MEMBERS, [0.1, 0.5, 0.9]), r"2 column\(s\) for 3 level"),
        (lambda: fm.Quantiles(pa.array(RAGGED), [0.1, 0.5, 0.9]), "list of 1 values for 3 levels"),
        (lambda: fm.Ensemble(MEMBERS, "member"), "only a DataArray"),
        (lambda: fm.Ensemble(xr.DataArray(MEMBERS), "member"), "dimension 'member'"),
        (lambda: fm.Ensemble(MEMBERS.T), "inconsistent numbers"),
        (lambda: fm.Ensemble([[1, 2], 3, [4, 5]]), "both lists and single numbers"),
    ],
)
def test_bad_predictions(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        read(make())
