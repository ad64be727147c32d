"""The functions against the oracle."""

import math

import numpy as np
import pytest

import fastmetrics as fm
from tests import awkward
from tests.metric_table import METRICS, every_metric
from tests.oracle import Oracle

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("weights", awkward.WEIGHTS)
@pytest.mark.parametrize("data", awkward.DATA)
@pytest.mark.parametrize("n", [3, 37, 300])
def test_every_metric(data, weights, n):
    y, p, w = awkward.make(data, weights, n)
    oracle = Oracle(y, p, w)
    for metric in METRICS:
        if w is None or metric.weighted:
            assert metric(y, p, w) == metric.expect(oracle), metric.label


@pytest.mark.parametrize("weights", awkward.WEIGHTS)
@pytest.mark.parametrize("data", awkward.DATA)
def test_repeating_the_rows_changes_nothing(data, weights):
    # Long runs of equal terms are the worst case for summation, and keep the oracle quick.
    y, p, w = awkward.make(data, weights, 101)
    oracle = Oracle(y, p, w)
    for spread in (np.repeat, np.tile):
        long = [None if values is None else spread(values, 1501) for values in (y, p, w)]
        for metric in METRICS:
            if metric.name == "rroc_aoc":  # it grows with the square of the total weight
                assert metric(*long) / 1501**2 == metric.expect(oracle)
            elif w is None or metric.weighted:
                assert metric(*long) == metric.expect(oracle), metric.label


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
@pytest.mark.parametrize("n_outputs", [2, 3, 4, 8, 12, 17])
@pytest.mark.parametrize("weighted", [False, True])
def test_each_output_is_scored_as_if_alone(rng, order, dtype, n_outputs, weighted):
    n = 9001
    y, p = (np.asarray(rng.uniform(1, 99, (n, n_outputs)), dtype, order) for _ in range(2))
    y[0, 0], y[:, 1], p[:, -1] = 1e7, 7, y[:, -1]  # an outlier, a constant, a perfect output
    w = np.append(rng.uniform(0.1, 2, n - 9), np.zeros(9)) if weighted else None
    for metric in METRICS:
        if metric.multioutput:
            alone = [
                metric(y[:, j].astype("f8"), p[:, j].astype("f8"), w) for j in range(n_outputs)
            ]
            together = metric(y, p, w, multioutput="raw_values")
            assert together.dtype == np.float64
            assert together == pytest.approx(alone, rel=1e-12, abs=1e-13, nan_ok=True), metric.label


@pytest.mark.parametrize(
    "power", [-7, -1, -1e-9, 1, 1 + 1e-12, 1.01, 1.49, 1.5, 2 - 1e-12, 2, 2 + 1e-9, 3, 8]
)
def test_each_deviance_at_any_distance(rng, power):
    gaps = 10.0 ** rng.uniform(-15, 1.2, 120) * rng.choice([-1, 1], 120)
    predictions = 10.0 ** rng.uniform(-8, 8, 120)
    truths = [*(predictions * np.exp(gaps)), *([0] * (power < 2)), *([-3] * (power < 0))]
    for y, p in zip(truths, [*predictions, 2.5, 2.5], strict=False):
        expected = Oracle([y], [p]).score("tweedie", power)
        assert fm.mean_tweedie_deviance([y], [p], power=power) == pytest.approx(expected, 1e-10, 0)


@every_metric
def test_extreme_scales_are_right_or_refused(metric):
    y, p, w = awkward.make("ordinary", "some_zero", 40)
    answered = 0
    for scale in (1e-320, 1e-305, 1e-200, 1e-158, 1e-100, 1e100, 1e153, 1e200, 1e306):
        scaled = [
            (y * scale, p * scale, None),
            (y, p, w * scale),
            (y * scale, p * scale, w * scale),
        ]
        for arrays in scaled[: 3 if metric.weighted else 1]:
            if "msle" in metric.name and arrays[0].max() < 1e-50:
                continue  # beyond the oracle's digits
            try:
                value = metric(*arrays)
            except ValueError as error:
                if "outside float64's range" not in str(error):
                    raise
                continue
            assert value == metric.expect(Oracle(*arrays)), scale
            answered += 1
    assert answered >= 2


@pytest.mark.parametrize("value", [0.1, 1e12 + 0.1, -3e-200, 1e300])
@pytest.mark.parametrize("n", [2, 1000, 200_003])
def test_a_constant_target_has_no_variance(rng, value, n):
    y, w = np.full(n, value), rng.uniform(0.1, 1, n)
    for function in (fm.r2_score, fm.explained_variance_score):
        assert math.isnan(function(y, y, sample_weight=w, force_finite=False))


def test_a_constant_error_explains_all_of_a_constant_target():
    assert fm.explained_variance_score(np.full(999, 0.1), np.full(999, 7e5 + 0.3)) == 1


@pytest.mark.parametrize("function", [fm.explained_variance_score, fm.rroc_aoc_score])
def test_errors_that_differ_only_beyond_float64s_range_are_not_constant(function):
    with pytest.raises(ValueError, match="outside float64's range"):
        function([1, 1, 1], [1e-170, 2e-170, 4e-170])


def test_a_tiny_error_among_ordinary_ones_is_harmless():
    y, p = np.zeros(5000), np.full(5000, 1e-200)
    p[-1] = 50
    assert fm.mean_squared_error(y, p) == 0.5


@every_metric
def test_the_bits_do_not_depend_on_the_threads(metric, threads):
    y, p, w = awkward.make("ordinary", "skewed", 700_001)
    results = set()
    for n in (1, 2, 5):
        threads(n)
        results.add(metric(y, p, w if metric.weighted else None))
    assert len(results) == 1
