"""Exact quantiles, by each of the ways in which they are found."""

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._data.groups import Groups, numbered
from fastmetrics._data.label_types import labels_of
from fastmetrics._engine.executor import run
from fastmetrics._reducers.quantiles import Route, error_quantiles
from fastmetrics._runtime.backend import kernels
from fastmetrics._sources.opening import open_pair

pytestmark = pytest.mark.kernel

ERRORS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "sorted": lambda rng, n: np.sort(rng.exponential(size=n)),
    "constant": lambda rng, n: np.full(n, 0.3),
    "two_values": lambda rng, n: np.arange(n) % 2 * 7.0,
    "mostly_zero": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.5),
    "narrow": lambda rng, n: 1000 + rng.normal(size=n) * 1e-7,
    "heavy_tailed": lambda rng, n: rng.standard_cauchy(n) ** 3,
}
sizes = pytest.mark.parametrize("n", [1, 2, 1000, 32_769, 600_000])


@sizes
@pytest.mark.parametrize("kind", ERRORS)
def test_the_median_is_numpys(rng, kind, n):
    e = ERRORS[kind](rng, n)
    assert fm.median_absolute_error(e, np.zeros(n)) == np.median(np.abs(e))


@sizes
@pytest.mark.parametrize("kind", ERRORS)
def test_weights_act_as_repeats_at_any_scale(rng, kind, n):
    e = ERRORS[kind](rng, n)
    for repeats in (np.append(2, rng.integers(0, 4, n - 1)), np.ones(n, int)):
        expected = np.median(np.repeat(np.abs(e), repeats))
        for scale in (1, 0.1, 1 / 3, 1 / n, 1e-200, 7e200):
            assert (
                fm.median_absolute_error(e, np.zeros(n), sample_weight=repeats * scale) == expected
            )


@pytest.mark.parametrize("kind", ERRORS)
def test_a_few_rows_may_hold_most_of_the_weight(rng, kind):
    e, w = np.abs(ERRORS[kind](rng, 550_000)), rng.random(550_000)
    w[np.argsort(e)[[-3000, -70_000]]] = 1e5
    expected = np.quantile(e, 0.5, weights=w, method="inverted_cdf")
    assert fm.median_absolute_error(e, np.zeros(len(e)), sample_weight=w) == expected


def test_one_weighted_row_among_many(rng):
    e, w = rng.normal(size=100_000), np.zeros(100_000)
    w[12_345] = 1
    assert fm.median_absolute_error(e, 0 * e, sample_weight=w) == abs(e[12_345])


@pytest.mark.parametrize("shape", [(50, 300), (40_000, 3), (530_000, 3)])
def test_several_outputs(rng, shape):
    y, p = rng.normal(size=(2, *shape))
    found = fm.median_absolute_error(y, p, multioutput="raw_values")
    np.testing.assert_array_equal(found, np.median(np.abs(y - p), axis=0))


@sizes
@pytest.mark.parametrize("levels", [[0, 1], [0.99, 0.07, 0.5, 0.07], np.linspace(0, 1, 41)])
def test_many_levels_are_numpys(rng, levels, n):
    e = rng.normal(size=n).round(3)
    expected = np.quantile(np.abs(e), levels, method="averaged_inverted_cdf")
    assert fm.absolute_error_quantile(e, 0 * e, q=levels) == pytest.approx(expected, rel=1e-15)


@pytest.mark.parametrize("n_values", [3, 40, 10**6])
def test_weighted_levels_at_every_short_length(rng, n_values):
    levels = np.arange(17) / 16
    for n in [*range(1, 100), *range(505, 530), 2500]:
        e, repeats = rng.integers(0, n_values, n), np.append(1, rng.integers(0, 3, n - 1))
        expected = np.quantile(np.repeat(e, repeats), levels, method="averaged_inverted_cdf")
        for chosen in (slice(None), slice(n % 17, n % 17 + 1)):
            found = fm.absolute_error_quantile(
                e, 0 * e, q=levels[chosen], sample_weight=repeats / 7
            )
            np.testing.assert_array_equal(found, expected[chosen])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(13, 700), (3000, 19)])
def test_weighted_outputs(rng, shape, order):
    e, repeats = np.asarray(rng.normal(size=shape), order=order), rng.integers(0, 3, shape[0])
    found = fm.median_absolute_error(e, 0 * e, sample_weight=repeats, multioutput="raw_values")
    np.testing.assert_array_equal(found, np.median(np.repeat(np.abs(e), repeats, 0), axis=0))
    e[-2, -3] = np.nan
    with pytest.raises(ValueError, match=rf"y_true at row {shape[0] - 2}\b"):
        fm.median_absolute_error(e, np.zeros_like(e))


@pytest.mark.parametrize("kind", ERRORS)
def test_skewed_weights_near_either_end(rng, kind):
    e, w, levels = np.abs(ERRORS[kind](rng, 550_000)), rng.lognormal(0, 3, 550_000), [0.01, 0.999]
    expected = np.quantile(e, levels, weights=w, method="inverted_cdf")
    found = fm.absolute_error_quantile(e, 0 * e, q=levels, sample_weight=w)
    np.testing.assert_array_equal(found, expected)


LEVELS = np.array([0.1, 0.5, 0.99])


def assert_route(route, source, errors, weights=None, absolute=True):
    """Check both the route and its answer, for errors of rows by outputs."""
    found = run(source, error_quantiles(LEVELS, absolute, source.access))
    assert found.route is route
    errors = abs(errors) if absolute else errors
    for output in (0, -1):
        lower = np.quantile(errors[:, output], LEVELS, weights=weights, method="inverted_cdf")
        np.testing.assert_array_equal(found.values[0, 0, output, 0], lower)


@pytest.mark.parametrize("absolute", [True, False])
@pytest.mark.parametrize("kind", ERRORS)
@pytest.mark.parametrize(("n", "route"), [(1001, Route.DIRECT), (600_001, Route.BRACKETS)])
def test_the_route_follows_the_number_of_rows(rng, n, route, kind, absolute):
    e = ERRORS[kind](rng, n)[:, None]
    assert_route(route, open_pair(e, np.zeros_like(e), None), e, absolute=absolute)


@pytest.mark.parametrize("absolute", [True, False])
@pytest.mark.parametrize("kind", ["normal", "narrow", "heavy_tailed"])
@pytest.mark.parametrize(("n_outputs", "route"), [(2, Route.HISTOGRAMS), (32, Route.DIRECT)])
def test_the_route_when_a_sample_misses_most_of_the_weight(rng, n_outputs, route, kind, absolute):
    e, w = ERRORS[kind](rng, 550_000), rng.random(550_000)
    w[np.argsort(abs(e))[-70_000]] = 1e6
    e = np.broadcast_to(e[:, None], (len(e), n_outputs))
    assert_route(route, open_pair(e, np.broadcast_to(0.0, e.shape), w), e, w, absolute)


def test_the_route_for_groups(rng):
    e, codes = rng.normal(size=(90_001, 2)), rng.integers(0, 3, 90_001)
    source = open_pair(e, np.zeros_like(e), None)
    source.batch.groups = Groups(kernels.Column([[codes]]), 0, [labels_of(np.arange(4))])
    found = run(source, error_quantiles(LEVELS, True, source.access))
    assert found.route is Route.BY_GROUP
    assert np.isnan(found.values[3]).all()
    for group in range(3):
        lower = np.quantile(abs(e[codes == group]), LEVELS, axis=0, method="inverted_cdf")
        np.testing.assert_array_equal(found.values[group, 0, :, 0], lower.T)


@pytest.mark.parametrize("left_out", ["nothing", "gaps", "weights of 0"])
@pytest.mark.parametrize("segment", [1, 9, 17, 700, 5000])
def test_group_medians_of_rows_that_come_in_segments(rng, segment, left_out):
    n = 70_001
    e, keys = rng.normal(size=n), rng.integers(0, 7, n)[np.arange(n) // segment]
    counts, options = np.ones(n, bool), {}
    if left_out != "nothing":
        counts = (rng.random(n) < 0.9) & (np.arange(n) // 3000 != 2)
    if left_out == "gaps":
        e[~counts], options = np.nan, {"nan_policy": "omit"}
    elif left_out == "weights of 0":
        options = {"sample_weight": counts * 2.0}
    report = fm.evaluate(e, np.zeros(n), metrics=["medae"], by=keys, **options)
    expected = [np.median(abs(e[counts & (keys == key)])) for key in np.unique(keys[counts])]
    np.testing.assert_array_equal(report.groups["medae"], expected)


@pytest.mark.parametrize("dropped", [0, 2, 4, 5])
def test_the_rows_of_a_dropped_group_join_no_other(rng, dropped):
    e, keys = rng.normal(size=3000), rng.integers(0, 6, 3000)
    is_dropped = keys == dropped
    by = np.ma.masked_equal(keys, 5)  # The missing key is the last group.
    report = fm.evaluate(e, 0 * e, metrics=["medae"], by=by, sample_weight=1.0 * ~is_dropped)
    expected = [np.median(abs(e[keys == key])) for key in np.unique(keys[~is_dropped])]
    np.testing.assert_array_equal(report.groups["medae"], expected)


def test_sorting_by_group_names_the_first_bad_row(rng):
    e = rng.normal(size=90_001)
    e[[40_000, 80_000]] = np.inf
    source = open_pair(e, np.zeros_like(e), None)
    source.batch.groups = numbered(rng.integers(0, 3, len(e)), 4)
    with pytest.raises(ValueError, match=r"40,?000"):
        run(source, error_quantiles(LEVELS, True, source.access))
