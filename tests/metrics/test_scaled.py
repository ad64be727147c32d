"""MASE and RMSSE as plain functions."""

import math

import numpy as np
import pyarrow as pa
import pytest

import fastmetrics as fm
from tests.oracle import Oracle

Y, P, HISTORY = [1, 2, 3, 4], [2, 2, 2, 8], [0, 0, 2, 6, 4]


@pytest.mark.parametrize("season", [1, 7])
def test_scaled_errors(rng, season):
    y, p, w, history = rng.random((4, 3000))
    errors, naive = Oracle(y, p, w), Oracle(history[season:], history[:-season])
    chunked = pa.chunked_array([history[:3], history[3:]])
    for function, name in (
        (fm.mean_absolute_scaled_error, "mae"),
        (fm.root_mean_squared_scaled_error, "rmse"),
    ):
        found = function(y, p, y_train=chunked, season=season, sample_weight=w)
        assert found == pytest.approx(errors.score(name) / naive.score(name), rel=1e-13)


def test_each_output_has_its_own_scale():
    y, p, history = (np.outer(values, [1, 10]) for values in (Y, P, HISTORY))
    scores = fm.mean_absolute_scaled_error(y, p, y_train=history, multioutput="raw_values")
    assert scores.tolist() == [0.75, 0.75]


def test_a_constant_history_gives_nan_and_a_warning():
    with pytest.warns(UserWarning, match="MASE is not defined"):
        assert math.isnan(fm.mean_absolute_scaled_error(Y, P, y_train=[1, 2, 1, 2], season=2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.mean_absolute_scaled_error(Y, P, y_train=[1, 2], season=2), "at least 3"),
        (lambda: fm.mean_absolute_scaled_error(Y, P, y_train=[1, 2, None]), "y_train at row 2"),
        (lambda: fm.mean_absolute_scaled_error(Y, P, y_train=Y, season=0), "'season' parameter"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
