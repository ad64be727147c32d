"""Sparse histograms of errors, with bins of equal relative width, for many cells at once.

A cell is one output of one group: group * n_outputs + output. A bin spans 2**bits neighbouring
float64 values, and is known by its upper edge, which is the largest of them.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from _fastmetrics_native.bins cimport (
    Bin, Table, close_table, copy_table, index_all, index_of, is_listed, is_occupied,
    lay_out_dense_bins, open_table, truncate,
)
from _fastmetrics_native.blocks cimport BLOCK, PADDED_BLOCK
from _fastmetrics_native.numerics cimport add_to, from_order_key, order_key, plus, rounded
from _fastmetrics_native.portability cimport FloatMode
from _fastmetrics_native.reader cimport (
    Reader, find_counted_errors, find_groups, next_block, open_reader, seek,
)
from _fastmetrics_native.rows cimport Range, Rows, all_outputs
from _fastmetrics_native.simd.classify cimport Binning, bin_number, bins_from_errors
from _fastmetrics_native.state cimport Extremes

import numpy as np

cdef enum:
    N_DENSE = 1 << 13  # bins, for many errors of one cell


cdef inline int64_t edge_key(int64_t number, int bits) noexcept nogil:
    return number * (<int64_t> 1 << bits)


cdef inline void widen(Extremes* extremes, Extremes other) noexcept nogil:
    extremes.smallest = min(extremes.smallest, other.smallest)
    extremes.largest = max(extremes.largest, other.largest)


# The rows of a block that count.
cdef struct Entries:
    Py_ssize_t n
    bint is_weighted, all_in_cell_0
    int64_t cells[BLOCK]
    double errors[PADDED_BLOCK]
    double weights[BLOCK]


cdef bint read_entries(Reader* reader, bint absolute, Entries* entries) noexcept nogil:
    """False on bad input."""
    cdef int32_t[BLOCK] groups
    cdef Py_ssize_t i, n, output = reader.output, n_outputs = reader.rows.n_outputs
    if not find_counted_errors(reader, absolute, entries.errors):
        return False
    n = entries.n = reader.block.n
    entries.is_weighted = reader.block.weights != NULL
    entries.all_in_cell_0 = output == 0 and not reader.block.codes
    if entries.is_weighted:
        memcpy(entries.weights, reader.block.weights, n * sizeof(double))
    if reader.block.codes:
        find_groups(reader, groups)
        for i in range(n):
            entries.cells[i] = groups[i] * n_outputs + output
    else:
        for i in range(n):
            entries.cells[i] = output
    return True


@cython.final
cdef class BinTable:
    """It raises ValueError rather than grow beyond `max_bins`. One thread may add at a time.

    With `extremes_within`, it records each bin's smallest and largest error, and positive errors
    outside that (low, high) join the nearest bin inside.
    """

    cdef readonly int bits
    cdef Binning binning
    cdef Table table
    cdef bint has_extremes
    cdef vector[Extremes] extremes  # for each bin

    def __cinit__(self, int bits, size_t max_bins, extremes_within=None):
        if not 0 <= bits <= 52:
            raise ValueError("A bin spans from 0 to 52 bits.")
        self.bits, self.binning = bits, Binning(bits, lowest_key=1, highest_key=INT64_MAX)
        open_table(&self.table, max_bins)
        if extremes_within is not None:
            low, high = extremes_within
            self.binning = Binning(bits, max(order_key(low), 1), max(order_key(high), 1))
            self.has_extremes = True
            first = bin_number(self.binning.lowest_key, bits)
            last = bin_number(self.binning.highest_key, bits)
            lay_out_dense_bins(&self.table, first, last - first + 1)

    def __dealloc__(self):
        close_table(&self.table)

    @property
    def n_bins(self):
        return self.table.n_bins

    cdef int extend_extremes(self) except -1 nogil:
        if self.has_extremes:
            self.extremes.resize(self.table.n_bins, Extremes(INFINITY, -INFINITY))
        return 0

    cdef void keep_own(self, Entries* entries) noexcept nogil:
        """Leave only the entries that fall in one of the bins."""
        cdef int64_t[BLOCK] numbers
        cdef int64_t first = self.table.first_number, last = self.table.last_number
        cdef Py_ssize_t i, n_own = 0
        bins_from_errors(entries.errors, entries.n, self.binning, numbers)
        for i in range(entries.n):
            if <uint64_t> numbers[i] - <uint64_t> first > <uint64_t> last - <uint64_t> first:
                continue
            if is_occupied(&self.table, entries.cells[i], numbers[i]):
                entries.cells[n_own], entries.errors[n_own] = entries.cells[i], entries.errors[i]
                if entries.is_weighted:
                    entries.weights[n_own] = entries.weights[i]
                n_own += 1
        entries.n = n_own

    cdef int lay_out_around(self, const Entries* entries) except -1 nogil:
        """Make the bins dense from far below the largest of these errors to a little above it."""
        cdef double largest = 0
        cdef Py_ssize_t i
        for i in range(entries.n):
            largest = max(largest, entries.errors[i])
        cdef int64_t first = bin_number(order_key(largest), self.bits) - N_DENSE * 7 // 8
        return lay_out_dense_bins(&self.table, max(first, <int64_t> 0), N_DENSE)

    cdef int add_entries(self, const Entries* entries) except -1 nogil:
        cdef int64_t[BLOCK] indices
        cdef Py_ssize_t i, n = entries.n
        bins_from_errors(entries.errors, n, self.binning, indices)
        index_all(&self.table, entries.cells, indices, n, entries.all_in_cell_0)
        self.extend_extremes()
        cdef Bin* bins = self.table.bins
        cdef Extremes* extremes = self.extremes.data() if self.has_extremes else NULL
        cdef bint is_weighted = entries.is_weighted
        cdef int64_t index
        cdef double error
        for i in range(n):
            index, error = indices[i], entries.errors[i]
            if is_weighted:
                add_to(&bins[index].weight, entries.weights[i], 0)
            else:
                bins[index].weight.high += 1
            bins[index].count += 1
            if extremes:
                widen(extremes + index, Extremes(error, error))
        return 0

    def add_errors(
        self, Rows rows not None, Py_ssize_t start, Py_ssize_t stop, bint absolute,
        BinTable within=None,
    ):
        """With `within`, add only the errors that fall in one of its bins. False on bad input."""
        cdef FloatMode float_mode
        cdef Reader reader
        cdef Entries entries
        cdef bint is_filtered = within is not None
        cdef bint has_one_cell = rows.view.n_groups * rows.view.n_outputs == 1
        cdef bint is_dense = has_one_cell and not is_filtered and stop - start >= N_DENSE
        float_mode.use_default()
        rows.check_range(start, stop)
        with nogil:
            open_reader(&reader, &rows.view)
            seek(&reader, Range(start, stop), all_outputs(&rows.view))
            while next_block(&reader):
                if not read_entries(&reader, absolute, &entries):
                    with gil:
                        return False
                if is_filtered:
                    within.keep_own(&entries)
                if is_dense and self.table.n_bins == 0:
                    self.lay_out_around(&entries)
                self.add_entries(&entries)
        return True

    def add_bins(
        self, const int64_t[:] cells not None, const double[:] edges not None,
        const double[:] weights not None, const int64_t[:] counts not None,
    ):
        """Add what `bins` returned."""
        cdef FloatMode float_mode
        cdef Py_ssize_t i, index
        float_mode.use_default()
        if not cells.shape[0] == edges.shape[0] == weights.shape[0] == counts.shape[0]:
            raise ValueError("The fields of the bins differ in length.")
        with nogil:
            for i in range(cells.shape[0]):
                index = index_of(&self.table, cells[i], bin_number(order_key(edges[i]), self.bits))
                add_to(&self.table.bins[index].weight, weights[i], 0)
                self.table.bins[index].count += counts[i]
            self.extend_extremes()

    cdef int find_targets(
        self, BinTable other, const int64_t* new_cells, Py_ssize_t n_cells, uint32_t* targets
    ) except -1 nogil:
        """For each of the other's listed bins in turn, find or insert the bin that takes it.

        `n_cells` is the length of `new_cells`, or -1 if the cells stay as they are.
        """
        cdef int64_t[BLOCK] cells, numbers
        cdef const Bin* source
        cdef size_t at = 0
        cdef Py_ssize_t i, n
        while at < other.table.n_bins:
            n = 0
            while at < other.table.n_bins and n < BLOCK:
                if is_listed(&other.table, at):
                    source = other.table.bins + at
                    if n_cells >= 0 and not 0 <= source.cell < n_cells:
                        raise IndexError
                    cells[n] = new_cells[source.cell] if n_cells >= 0 else source.cell
                    numbers[n] = bin_number(source.number, self.bits - other.bits)
                    n += 1
                at += 1
            index_all(&self.table, cells, numbers, n, False)
            for i in range(n):
                targets[i] = numbers[i]
            targets += n
        return self.extend_extremes()

    cdef bint can_copy(self, BinTable other, const int64_t* new_cells, Py_ssize_t n_cells) noexcept:
        """Whether a merge would only repeat the other's bins."""
        cdef size_t i
        cdef int64_t cell
        if self.table.n_bins or self.has_extremes or other.bits != self.bits:
            return False
        if other.table.n_bins == 0 or other.table.max_bins > self.table.max_bins:
            return False
        if n_cells >= 0:
            for i in range(other.table.n_bins):
                cell = other.table.bins[i].cell
                if not 0 <= cell < n_cells or new_cells[cell] != cell:
                    return False
        return True

    def merge(self, BinTable other not None, const int64_t[::1] new_cells=None):
        """Add bins that are at most as wide, moving cell i to new_cells[i]. All or nothing."""
        cdef FloatMode float_mode
        cdef vector[uint32_t] targets
        cdef size_t i, n_added = 0, n_before = self.table.n_bins
        cdef const Bin* source
        cdef Bin* target
        cdef const int64_t* moved = NULL
        cdef Py_ssize_t n_cells = -1
        float_mode.use_default()
        if new_cells is not None:
            moved, n_cells = &new_cells[0], new_cells.shape[0]
        if other is self or other.bits > self.bits or other.has_extremes != self.has_extremes:
            raise ValueError("These histograms cannot be merged.")
        if self.can_copy(other, moved, n_cells):
            copy_table(&self.table, &other.table)
            return
        other.extend_extremes()
        targets.resize(other.table.n_bins)
        try:
            with nogil:
                self.find_targets(other, moved, n_cells, targets.data())
        except BaseException:
            truncate(&self.table, n_before)
            raise
        with nogil:
            for i in range(other.table.n_bins):
                if not is_listed(&other.table, i):
                    continue
                source, target = other.table.bins + i, self.table.bins + targets[n_added]
                target.weight = plus(target.weight, source.weight)
                target.count += source.count
                if self.has_extremes:
                    widen(&self.extremes[targets[n_added]], other.extremes[i])
                n_added += 1

    cdef Py_ssize_t count_occupied(self) noexcept:
        cdef size_t i
        cdef Py_ssize_t n = 0
        for i in range(self.table.n_bins):
            n += is_listed(&self.table, i)
        return n

    def bins(self):
        """The cell, upper edge, weight and number of errors of each bin that has any."""
        cdef FloatMode float_mode
        cdef const Bin* bin
        cdef size_t i, at = 0
        float_mode.use_default()
        fields = [np.empty(self.count_occupied(), dtype) for dtype in ("i8", "f8", "f8", "i8")]
        cdef int64_t[::1] cells = fields[0], counts = fields[3]
        cdef double[::1] edges = fields[1], weights = fields[2]
        for i in range(self.table.n_bins):
            bin = self.table.bins + i
            if is_listed(&self.table, i):
                cells[at], counts[at], weights[at] = bin.cell, bin.count, rounded(bin.weight)
                edges[at] = from_order_key(edge_key(bin.number, self.bits))
                at += 1
        return tuple(fields)

    def bin_extremes(self):
        """Each bin's smallest and largest error, in the order of `bins`."""
        cdef size_t i, at = 0
        if not self.has_extremes:
            raise ValueError("These bins do not record their extremes.")
        self.extend_extremes()
        result = np.empty((2, self.count_occupied()))
        cdef double[:, ::1] out = result
        for i in range(self.table.n_bins):
            if is_listed(&self.table, i):
                out[0, at], out[1, at] = self.extremes[i].smallest, self.extremes[i].largest
                at += 1
        return result
