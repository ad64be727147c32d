"""Sparse histograms: their bins, their limit, and the curves that are made from them."""

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._reducers.histograms import COARSE_BITS, Histograms, histograms_of
from fastmetrics._sources.opening import open_pair


def of_errors(errors, absolute=True):
    return histograms_of(open_pair(errors, np.zeros_like(errors), None).batch, absolute)


@pytest.mark.parametrize("n_outputs", [1, 3, 200])
def test_each_error_is_counted_at_its_upper_edge(rng, n_outputs):
    errors = rng.standard_cauchy((600_000 // n_outputs, n_outputs)).round(3)
    bins = of_errors(errors, absolute=False).bins()
    fractions, exponents = np.frexp(errors[:, -1])
    steps = 2.0 ** (53 - COARSE_BITS)
    edges, counts = np.unique(
        np.ldexp(np.ceil(fractions * steps) / steps, exponents), return_counts=True
    )
    own = bins.where(bins.cells == n_outputs - 1)
    own = own.where(own.edges.argsort())
    np.testing.assert_array_equal([own.edges, own.counts, own.weights], [edges, counts, counts])


def test_a_merge_beyond_the_limit_changes_nothing():
    few, many = of_errors(np.arange(50.0)), of_errors(np.arange(500.0))
    limited = Histograms(max_bins=100).merge(few)
    with pytest.raises(ValueError, match="limit of 100 histogram bins"):
        limited.merge(many)
    np.testing.assert_array_equal(limited.bins(), few.bins())
    assert list(limited.merge(few).bins().counts) == [2] * 50


def test_the_limit_holds_while_errors_are_added():
    limited = Histograms(max_bins=100)
    rows = open_pair(np.arange(500.0), np.zeros(500), None).batch.rows()
    with pytest.raises(ValueError, match="limit of 100 histogram bins"):
        limited.table.add_errors(rows, 0, 500, True)
    assert limited.n_bins == 100


@pytest.mark.parametrize("share_untied", [0, 0.1, 0.6])
def test_a_curve_of_tied_errors_by_either_sort(rng, share_untied):
    n = 400_000
    errors = np.where(rng.random(n) < share_untied, rng.random(n), rng.integers(0, 9, n))
    weights = rng.integers(1, 4, n)
    tolerance, accuracy = fm.rec_curve(errors, np.zeros(n), sample_weight=weights)
    distinct, places = np.unique(errors, return_inverse=True)
    np.testing.assert_array_equal(tolerance, distinct)
    np.testing.assert_allclose(accuracy, np.bincount(places, weights).cumsum() / weights.sum())


@pytest.mark.parametrize("n_outputs", [1, 50])
def test_merged_histograms_have_the_bins_of_all_their_errors(rng, n_outputs):
    """The first merge is a copy. With many outputs, the later ones search a large table."""
    errors = rng.standard_cauchy((90_000 // n_outputs, n_outputs))
    parts = [of_errors(part) for part in np.split(errors, 3)]
    first_before = parts[0].bins()
    merged = Histograms()
    for part in parts:
        merged.merge(part, np.arange(n_outputs))
    found, wanted = (
        bins.where(np.lexsort([bins.edges, bins.cells]))
        for bins in (merged.bins(), of_errors(errors).bins())
    )
    np.testing.assert_array_equal(found, wanted)
    np.testing.assert_array_equal(parts[0].bins(), first_before)
