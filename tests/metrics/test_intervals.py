"""The plain functions of intervals and quantiles."""

from decimal import Decimal

import numpy as np
import pytest

import fastmetrics as fm
from tests.oracle import Oracle, exact

Y = [1, 2, 3, 4]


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


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.interval_coverage(Y, [0, 5, 5, 5], [4] * 4), "cross in 3 of 4 rows"),
        (lambda: fm.interval_coverage(Y, Y, [9, np.nan, 9, 9]), "missing in upper at row 1"),
        (lambda: fm.mean_interval_score(Y, Y, Y, level=95), "'level' parameter"),
        (lambda: fm.quantile_crps(Y, np.ones((4, 2)), levels=[0.5]), r"2 column\(s\) for 1 level"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
