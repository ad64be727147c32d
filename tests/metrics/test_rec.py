import numpy as np
import pytest

import fastmetrics as fm
from tests.reducers.test_quantiles import ERRORS

pytestmark = pytest.mark.kernel

KINDS = {**ERRORS, "rounded": lambda rng, n: rng.normal(size=n).round(5)}


def plain_curve(errors, weights):
    weights = np.ones(len(errors)) if weights is None else weights
    tolerance, where = np.unique(np.append(np.abs(errors[weights > 0]), 0), return_inverse=True)
    masses = np.bincount(where[:-1], weights[weights > 0], len(tolerance))
    return tolerance, masses.cumsum() / masses.sum()


@pytest.mark.parametrize("n", [1, 500, 700_000])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_curve_is_exact_and_its_area_is_the_score(rng, kind, weighted, n):
    e, zeros = KINDS[kind](rng, n), np.zeros(n)
    w = np.append(1, rng.integers(0, 4, n - 1)) if weighted else None
    tolerance, accuracy = fm.rec_curve(e, zeros, sample_weight=w)
    np.testing.assert_array_equal((tolerance, accuracy), plain_curve(e, w))
    area = np.diff(tolerance) @ (1 - accuracy[:-1])
    assert fm.regression_auc_score(e, zeros, w, normalize=False) == pytest.approx(area, 1e-9)


@pytest.mark.parametrize("n", [5000, 300_000])
@pytest.mark.parametrize("kind", KINDS)
def test_few_points_lie_on_the_curve_and_follow_it(rng, kind, n):
    e, zeros = KINDS[kind](rng, n), np.zeros(n)
    e[n // 3] = 1e15
    all_tolerance, all_accuracy = plain_curve(e, None)
    tolerance, accuracy = fm.rec_curve(e, zeros, n_points=200)
    assert len(tolerance) <= 200
    assert (tolerance[0], tolerance[-1], accuracy[-1]) == (0, all_tolerance[-1], 1)
    kept = np.searchsorted(all_tolerance, tolerance)
    np.testing.assert_array_equal((tolerance, accuracy), (all_tolerance[kept], all_accuracy[kept]))
    drawn = accuracy[np.searchsorted(tolerance, all_tolerance, side="right") - 1]
    assert (all_accuracy - drawn).max() < 0.015


def test_fractional_weights_end_at_exactly_one(rng):
    y, p, w = rng.random((3, 600_000))
    accuracy = fm.rec_curve(y, p, sample_weight=w**8)[1]
    assert accuracy[-1] == 1
    assert (np.diff(accuracy) >= 0).all()


def test_squared_errors():
    y, p = [1, 2, 3, 4], [2, 2, 2, 8]
    np.testing.assert_array_equal(fm.rec_curve(y, p, error="squared")[0], [0, 1, 16])
    assert fm.regression_auc_score(y, p, error="squared") == 4.5 / 16
    assert fm.regression_auc_score(y, p, None, False, error="squared", max_tolerance=2) == 1


def test_known_areas():
    y = np.arange(1, 11)
    good = [1.1, 2.2, 2.8, 4.1, 5, 5.9, 7.2, 7.8, 9.1, 10]
    bad = [2, 3.5, 1.5, 5.5, 3, 8, 5.5, 9.5, 7, 12]
    areas = [fm.regression_auc_score(y, p, None, n) for n in (False, True) for p in (good, bad)]
    assert areas == pytest.approx([0.12, 1.65, 0.6, 0.825])
    assert fm.regression_auc_score(y, y) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"error": "relative"}, "'error' parameter"),
        ({"n_points": 1}, "'n_points' parameter"),
        ({"sample_weight": [0, 0]}, "non-zero"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        fm.rec_curve([1, 2], [2, 2], **options)
