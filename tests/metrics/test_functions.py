"""The edges of the other plain functions, and their agreement with torchmetrics."""

import math

import pytest

import fastmetrics as fm

Y, P = [1, 2, 3, 4], [2, 2, 2, 8]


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
        (lambda: fm.mean_huber_loss(Y, P, delta=0), "'delta' parameter"),
        (lambda: fm.absolute_error_quantile(Y, P, q=[0.5, 90]), "'q' parameter"),
        (lambda: fm.normalized_root_mean_squared_error(Y, P, normalization="iqr"), "'range'"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("name", "their_name", "options"),
    [
        ("smape", "symmetric_mean_absolute_percentage_error", {}),
        ("wape", "weighted_mean_absolute_percentage_error", {}),
        ("pearson", "pearson_corrcoef", {}),
        ("poisson", "tweedie_deviance_score", {"power": 1}),
        ("explained_variance", "explained_variance", {}),
        ("r2", "r2_score", {}),
    ],
)
def test_against_torchmetrics(rng, name, their_name, options):
    torch, peer = pytest.importorskip("torch"), pytest.importorskip("torchmetrics.functional")
    y, p = torch.tensor(rng.uniform(1, 9, (2, 1000)))
    expected = getattr(peer, their_name)(p, y, **options).item()
    assert fm.evaluate(y, p, metrics=name)[name] == pytest.approx(expected, rel=1e-9)
