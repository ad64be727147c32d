"""Quantiles of errors in bounded memory: approximate from one read, exact from a few."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._reducers.protocol import Reducer, read
from fastmetrics._reducers.selection import select
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import split_range
from fastmetrics._runtime.typing import Array, Floats, Integers

MAX_HISTOGRAM_BINS = 20_000_000  # under 1 GB
# Bins keep 9 of float64's 52 fraction bits, so a bin's middle is within 0.1% of all its values.
COARSE_BITS = 43
_BITS_PER_PASS = 14  # at least, by which a further read narrows the bins
_MAX_FINE_BINS = 1 << 16
_ERRORS_PER_TASK = 1 << 19
_ERRORS_PER_CELL = 1 << 14  # in a task, so that it has far fewer bins to merge than errors
_MAX_PARALLEL_CELLS = 1 << 7


class Bins(NamedTuple):
    cells: Array
    edges: Array  # the largest value that each takes
    weights: Array
    counts: Array

    def where(self, chosen: Array) -> "Bins":
        return Bins(*(field[chosen] for field in self))

    def holding(self, found: Floats) -> Array:
        """Which bins have one of the edges that `select` found."""
        chosen = np.zeros(len(self.cells), bool)
        for edge_of_cell in found.reshape(len(found), -1).T:
            chosen |= self.edges == edge_of_cell[self.cells]
        return chosen

    def select(self, n_cells: int, levels: Floats, weighted: bool) -> Floats:
        order = np.argsort(self.cells)
        bounds = np.searchsorted(self.cells[order], np.arange(n_cells + 1))
        return select(self.edges[order], self.weights[order], bounds, levels, weighted)


class Histograms:
    """A sparse histogram of errors for each cell, which is one group, model and output.

    A bin spans 2**bits neighbouring float64 values. Growing beyond `max_bins` raises ValueError.
    """

    def __init__(
        self,
        bits: int = COARSE_BITS,
        weighted: bool = False,
        bins: Bins | None = None,
        max_bins: int = MAX_HISTOGRAM_BINS,
    ) -> None:
        self.table = kernels.BinTable(bits, max_bins)
        self.weighted = weighted
        if bins is not None:
            self.table.add_bins(*bins)

    def __reduce__(self) -> tuple[Any, ...]:
        return Histograms, (self.bits, self.weighted, self.bins())

    @property
    def bits(self) -> int:
        return self.table.bits

    @property
    def n_bins(self) -> int:
        return self.table.n_bins

    def bins(self) -> Bins:
        return Bins(*self.table.bins())

    def merge(self, other: "Histograms", new_cells: Integers | None = None) -> "Histograms":
        """Add the other's bins, moving cell i to new_cells[i]. A refusal changes nothing."""
        self.table.merge(other.table, new_cells)
        self.weighted |= other.weighted
        return self

    def merge_finely(self, other: "Histograms", max_bits: int) -> "Histograms":
        """Merge, and widen the bins until there are few, but not beyond `max_bits`."""
        merged = self._widened(max(self.bits, other.bits)).merge(other)
        while merged.n_bins > _MAX_FINE_BINS and merged.bits < max_bits:
            merged = merged._widened(min(merged.bits + _BITS_PER_PASS, max_bits))
        return merged

    def _widened(self, bits: int) -> "Histograms":
        return self if bits == self.bits else Histograms(bits).merge(self)

    def approximate_quantiles(self, n_cells: int, levels: Floats) -> Floats:
        """Cells by (lower, upper) by levels, each the middle of its bin."""
        edges = self.bins().select(n_cells, levels, self.weighted)
        middles = (edges.view(np.int64) - 2 ** (COARSE_BITS - 1)).view(np.float64)
        return np.where(edges > 0, middles, edges)


def histograms_of(
    batch: Batch, absolute: bool = True, within: Histograms | None = None
) -> Histograms:
    """Histograms of a batch's errors; with `within`, fine ones of those that fall in its bins."""
    rows, weighted = batch.rows(), batch.weights is not None
    n_cells = rows.n_groups * rows.n_outputs
    filter_table = within.table if within else None

    def of_range(start: int, stop: int) -> Histograms | None:
        own = Histograms(0 if within else COARSE_BITS, weighted)
        is_valid = own.table.add_errors(rows, start, stop, absolute, filter_table)
        return own if is_valid else None

    if within or n_cells <= _MAX_PARALLEL_CELLS:
        n_errors = max(_ERRORS_PER_TASK, _ERRORS_PER_CELL * min(n_cells, _MAX_PARALLEL_CELLS))
        return batch.run(of_range, _merge_for(within), batch.partitions(n_errors // rows.n_outputs))
    # Nearly every error of a task would have a bin to itself, so merging would be all of the work.
    histograms = Histograms(weighted=weighted)
    for start, stop in split_range(rows.n_rows, max(_ERRORS_PER_TASK // rows.n_outputs, 256)):
        if not histograms.table.add_errors(rows, start, stop, absolute):
            batch.refuse(start, stop)
    return histograms


def _merge_for(within: Histograms | None) -> Callable[[Histograms, Histograms], Histograms]:
    if within is None:
        return Histograms.merge
    return partial(Histograms.merge_finely, max_bits=max(within.bits - _BITS_PER_PASS, 0))


def refine(coarse: Histograms, n_cells: int, levels: Floats, absolute: bool) -> Reducer[Floats]:
    """Read the rows again, splitting only the bins that hold a quantile, until each is one value.

    Returns cells by (lower, upper) by levels.
    """
    bins, bits = coarse.bins(), coarse.bits
    found = bins.select(n_cells, levels, coarse.weighted)
    while bits and len(bins.cells):
        chosen = bins.holding(found)
        within, unsplit = Histograms(bits, bins=bins.where(chosen)), bins.where(~chosen)
        read_finely = partial(histograms_of, absolute=absolute, within=within)
        split = yield from read(read_finely, _merge_for(within))
        finer, bits = split.bins(), split.bits
        if finer.counts.sum() != bins.counts[chosen].sum():
            raise ValueError("The data changed while it was being read.")
        bins = Bins(*map(np.concatenate, zip(unsplit, finer, strict=True)))
        found = bins.select(n_cells, levels, coarse.weighted)
        # Rounding can tip a borderline tie towards a bin that was not split. It is then no tie.
        for cell, edge, *_ in zip(*unsplit.where(unsplit.holding(found)), strict=True):
            found[cell] = np.where(found[cell] == edge, found[cell, ::-1], found[cell])
    return found
