"""The statistics behind `compare`, on plain arrays."""

import numpy as np
import pytest
import scipy.stats

from benchmarks.compare_simulations import autoregressive
from fastmetrics._tasks.compare.dependence import choose_block_length
from fastmetrics._tasks.compare.persistence import margin_of_sum, sum_in_blocks
from fastmetrics._tasks.compare.step_down import step_down
from fastmetrics._tasks.compare.tails import fit_pareto


@pytest.mark.parametrize("shape", [-0.3, 0.2, 0.7, 1.5])
def test_the_pareto_fit_agrees_with_maximum_likelihood(rng, shape):
    excesses = np.sort(scipy.stats.genpareto.rvs(shape, scale=3, size=2000, random_state=rng))
    expected_shape, _, expected_scale = scipy.stats.genpareto.fit(excesses, floc=0)
    shapes, scales = fit_pareto(10 + np.r_[0, excesses][None])
    assert shapes[0] == pytest.approx(expected_shape, abs=0.03)
    assert scales[0] == pytest.approx(expected_scale, rel=0.03)


@pytest.mark.parametrize("sigma", [0.1, 1, 4])
@pytest.mark.parametrize("n", [20, 200, 2000])
def test_independent_terms_rarely_get_blocks(rng, sigma, n):
    samples = rng.lognormal(0, sigma, (200, 3, n))
    samples -= samples.mean(axis=2, keepdims=True)
    assert np.mean([choose_block_length(series) is not None for series in samples]) <= 0.04


@pytest.mark.parametrize("correlation", [0, 0.9, 0.99])
def test_the_margin_of_a_sum_holds_whatever_the_memory(rng, correlation):
    series = autoregressive(correlation)(rng, (1000, 200))
    margins = margin_of_sum(sum_in_blocks(series - series.mean(axis=1, keepdims=True)), 0.05)
    assert 0.005 <= np.mean(abs(series.sum(axis=1)) > margins) <= 0.06


def test_blocks_of_equal_length_share_the_terms_on_their_borders(rng):
    series = rng.normal(size=(2, 50))
    expected = series.repeat(32, axis=1).reshape(2, 32, 50).sum(axis=2) / 32
    assert sum_in_blocks(series) == pytest.approx(expected)


def test_stepping_down_stops_at_the_first_model_that_stays():
    nulls = np.arange(1, 100)[:, None] * np.array([0.01, 0.1, 0.2])
    tests = step_down(np.array([5.0, 8.05, 30.0]), nulls, np.zeros(3, int), 0.95)
    # The first would be significant by its own null, but the second is not.
    assert tests.p_values == pytest.approx([0.2, 0.2, 0.01])
    assert tests.critical_values == pytest.approx([9.5, 9.5, 19])
