"""Quantiles of errors in bounded memory: approximate from one read, exact from a few."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from _fastmetrics_native.hashing import Tally

from fastmetrics._data.batch import Batch, Source
from fastmetrics._engine.selection import select
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import cut
from fastmetrics._runtime.typing import Array, Floats, Integers

# Bins keep 9 of float64's 52 fraction bits, so a bin's middle is within 0.1% of all its values.
COARSE_SHIFT = 43
_SHIFT_STEP = 14
_MAX_FINE_BINS = 1 << 16
_PIECE_CELLS = 1 << 17


class Bins(NamedTuple):
    series: Array
    edges: Array  # the largest value that each takes
    weights: Array
    counts: Array

    def where(self, chosen: Array) -> "Bins":
        return Bins(*(field[chosen] for field in self))

    def holding(self, found: Floats) -> Array:
        chosen = np.zeros(len(self.series), bool)
        for edge_of_series in found.reshape(len(found), -1).T:
            chosen |= self.edges == edge_of_series[self.series]
        return chosen

    def select(self, n_series: int, levels: Floats, weighted: bool) -> Floats:
        order = np.argsort(self.series)
        bounds = np.searchsorted(self.series[order], np.arange(n_series + 1))
        return select(self.edges[order], self.weights[order], bounds, levels, weighted)


class Histograms:
    """A sparse histogram of errors for each series: series = group * n_outputs + output."""

    def __init__(
        self, shift: int = COARSE_SHIFT, weighted: bool = False, bins: Bins | None = None
    ) -> None:
        self.tally = Tally(shift)
        self.weighted = weighted
        if bins is not None:
            self.tally.add_bins(*bins)

    def __reduce__(self) -> tuple[Any, ...]:
        return Histograms, (self.tally.shift, self.weighted, self.bins())

    def bins(self) -> Bins:
        return Bins(*self.tally.bins())

    def merge(self, other: "Histograms", new_series: Integers | None = None) -> "Histograms":
        bins = other.bins()
        if new_series is not None:
            bins = bins._replace(series=new_series[bins.series])
        self.tally.add_bins(*bins)
        self.weighted |= other.weighted
        return self

    def merge_finely(self, other: "Histograms", coarsest: int) -> "Histograms":
        """Merge, with the least shift that leaves few bins, up to `coarsest`."""
        merged = self._coarsened(max(self.tally.shift, other.tally.shift)).merge(other)
        while len(merged.tally) > _MAX_FINE_BINS and merged.tally.shift < coarsest:
            merged = merged._coarsened(min(merged.tally.shift + _SHIFT_STEP, coarsest))
        return merged

    def _coarsened(self, shift: int) -> "Histograms":
        return self if shift == self.tally.shift else Histograms(shift).merge(self)

    def approximate_quantiles(self, n_series: int, levels: Floats) -> Floats:
        """Series by (lower, upper) by levels, each the middle of its bin."""
        found = self.bins().select(n_series, levels, self.weighted)
        middles = (found.view(np.int64) - (1 << COARSE_SHIFT - 1)).view(np.float64)
        return np.where(found > 0, middles, found)


def tally(batch: Batch, absolute: bool = True, within: Histograms | None = None) -> Histograms:
    """Histograms of a batch's errors; with `within`, fine ones of those that fall in its bins."""
    rows, shift = batch.rows(), 0 if within else COARSE_SHIFT

    def tally_range(start: int, stop: int) -> Histograms | None:
        histograms = Histograms(shift, batch.weights is not None)
        for first, last in cut(stop - start, max(_PIECE_CELLS // rows.n_outputs, 64)):
            listed = kernels.list_errors(rows, start + first, start + last, absolute)
            if listed is None:
                return None
            errors, weights, groups = listed
            series = np.arange(rows.n_outputs)[:, None]
            if groups is not None:
                series = series + groups * np.int64(rows.n_outputs)
            histograms.tally.add_values(
                np.broadcast_to(series, errors.shape).reshape(-1),
                errors.ravel(),
                None if weights is None else np.broadcast_to(weights, errors.shape).ravel(),
                within.tally if within else None,
            )
        return histograms

    return batch.run(tally_range, _merge_for(within), batch.partitions(1 << 18))


def _merge_for(within: Histograms | None) -> Callable[[Histograms, Histograms], Histograms]:
    if within is None:
        return Histograms.merge
    return partial(Histograms.merge_finely, coarsest=max(within.tally.shift - _SHIFT_STEP, 0))


def exact_quantiles(
    source: Source, coarse: Histograms, n_series: int, levels: Floats, absolute: bool
) -> Floats:
    """Read `source` again, splitting only the bins that hold a quantile, until each is one value.

    Returns series by (lower, upper) by levels.
    """
    bins, shift = coarse.bins(), coarse.tally.shift
    found = bins.select(n_series, levels, coarse.weighted)
    while shift and len(bins.series):
        chosen = bins.holding(found)
        within, unsplit = Histograms(shift, bins=bins.where(chosen)), bins.where(~chosen)
        split = source.fold(partial(tally, absolute=absolute, within=within), _merge_for(within))
        finer, shift = split.bins(), split.tally.shift
        if finer.counts.sum() != bins.counts[chosen].sum():
            raise ValueError("The data changed while it was being read.")
        bins = Bins(*map(np.concatenate, zip(unsplit, finer, strict=True)))
        found = bins.select(n_series, levels, coarse.weighted)
        # Rounding can tip a borderline tie towards a bin that was not split. It is then no tie.
        for series, edge, *_ in zip(*unsplit.where(unsplit.holding(found)), strict=True):
            found[series] = np.where(found[series] == edge, found[series, ::-1], found[series])
    return found
