import numpy as np
import pytest

import fastmetrics as fm
from tests.metrics.test_rec import KINDS

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("n", [1, 300, 200_000])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_curve_and_its_area(rng, kind, weighted, n):
    y, p = KINDS[kind](rng, n), np.zeros(n)
    w = rng.uniform(0.1, 3, n) if weighted else None
    weights = np.ones(n) if w is None else w
    over, under, shift = fm.rroc_curve(y, p, sample_weight=w)
    np.testing.assert_array_equal(shift, np.unique(y))
    for i in {0, len(shift) // 3, -1}:
        d = shift[i] - y
        assert (over[i], under[i]) == pytest.approx(
            (weights @ d.clip(0), weights @ d.clip(None, 0))
        )
    area = fm.rroc_aoc_score(y, p, sample_weight=w)
    assert area == pytest.approx(np.trapezoid(-under, over), rel=1e-9)
    variance = np.cov(y - y[0], aweights=weights, ddof=0) if n > 1 else 0
    assert area == pytest.approx(variance * weights.sum() ** 2 / 2, rel=1e-9)
    few = fm.rroc_curve(y, p, sample_weight=w, n_points=50)
    kept = np.searchsorted(shift, few[2])
    assert (len(kept) <= 50, kept[0], kept[-1]) == (True, 0, len(shift) - 1)
    np.testing.assert_array_equal(few, (over[kept], under[kept], shift[kept]))


@pytest.mark.parametrize("alpha", [0, 0.2, 0.5, 1])
def test_no_shift_beats_the_optimal_one(rng, alpha):
    y, p, w = rng.random((3, 200))

    def loss(shift):
        return fm.mean_pinball_loss(y, p + shift, alpha=alpha, sample_weight=w)

    best = fm.optimal_shift(y, p, alpha=alpha, sample_weight=w)
    assert loss(best) == pytest.approx(min(map(loss, y - p)), abs=1e-15)
