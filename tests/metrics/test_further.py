"""The functions that take more than a truth and a prediction, and the edges of the others."""

import math
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
import torch
import torchmetrics.functional as peer

import fastmetrics as fm
from tests.oracle import Oracle, exact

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


def test_intervals_and_crps(rng):
    y, centre, width, w = rng.integers(0, 9, (4, 500))
    lower, upper = centre - width, centre + width / 4
    w[0] = 1
    oracle, rows = (
        Oracle(y, y, w),
        list(zip(*(exact(a[w > 0]) for a in (y, lower, upper)), strict=True)),
    )
    inside = oracle.mean(lo <= y <= hi for y, lo, hi in rows)
    score = oracle.mean(hi - lo + 2 / Decimal("0.2") * max(lo - y, y - hi, 0) for y, lo, hi in rows)
    assert fm.interval_coverage(y, lower, upper, sample_weight=w) == pytest.approx(
        float(inside), 1e-13
    )
    found = fm.mean_interval_score(y, lower, upper, level=0.8, sample_weight=w)
    assert found == pytest.approx(float(score), 1e-13)
    losses = Oracle(y, lower, w).score("pinball", 0.1) + Oracle(y, upper, w).score("pinball", 0.9)
    crps = fm.quantile_crps(y, np.column_stack([lower, upper]), levels=[0.1, 0.9], sample_weight=w)
    assert crps == pytest.approx(losses, 1e-13)


def test_edges():
    assert fm.weighted_absolute_percentage_error([0, 0], [1, 0]) == math.inf
    assert math.isnan(fm.weighted_absolute_percentage_error([0, 0], [0, 0]))
    assert fm.symmetric_mean_absolute_percentage_error([0, 0], [0, 5]) == 1
    assert math.isnan(fm.pearson_correlation([0.1] * 3, [1, 2, 3]))
    assert math.isnan(fm.adjusted_r2_score(Y, P, n_features=3))
    weighted = fm.adjusted_r2_score([*Y, 9], [*P, 0], n_features=1, sample_weight=[5, 5, 5, 5, 0])
    assert weighted == pytest.approx(-4.4)
    assert fm.normalized_root_mean_squared_error([-2, -2], [-1, -3], normalization="mean") == 0.5
    assert fm.normalized_root_mean_squared_error([2, 2], [1, 3], normalization="range") == math.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.interval_coverage(Y, [0, 5, 5, 5], [4] * 4), "cross in 3 of 4 rows"),
        (lambda: fm.interval_coverage(Y, Y, [9, np.nan, 9, 9]), "missing in upper at row 1"),
        (lambda: fm.mean_interval_score(Y, Y, Y, level=95), "'level' parameter"),
        (lambda: fm.quantile_crps(Y, np.ones((4, 2)), levels=[0.5]), r"2 column\(s\) for 1 level"),
        (lambda: fm.mean_absolute_scaled_error(Y, P, y_train=[1, 2], season=2), "at least 3"),
        (lambda: fm.mean_absolute_scaled_error(Y, P, y_train=[1, 2, None]), "y_train at row 2"),
        (lambda: fm.mean_absolute_scaled_error(Y, P, y_train=Y, season=0), "'season' parameter"),
        (lambda: fm.mean_huber_loss(Y, P, delta=0), "'delta' parameter"),
        (lambda: fm.absolute_error_quantile(Y, P, q=[0.5, 90]), "'q' parameter"),
        (lambda: fm.normalized_root_mean_squared_error(Y, P, normalization="iqr"), "'range'"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("smape", peer.symmetric_mean_absolute_percentage_error),
        ("wape", peer.weighted_mean_absolute_percentage_error),
        ("pearson", peer.pearson_corrcoef),
        ("poisson", lambda p, y: peer.tweedie_deviance_score(p, y, 1)),
        ("explained_variance", peer.explained_variance),
        ("r2", peer.r2_score),
    ],
)
def test_against_torchmetrics(rng, name, theirs):
    y, p = torch.tensor(rng.uniform(1, 9, (2, 1000)))
    assert fm.evaluate(y, p, metrics=name)[name] == pytest.approx(theirs(p, y).item(), rel=1e-9)
