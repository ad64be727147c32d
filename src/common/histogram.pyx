"""Sparse histograms of errors, with bins of equal relative width, for many cells at once.

A cell is one output of one group: group * n_outputs + output. A bin spans 2**bits neighbouring
float64 values, and is known by its upper edge, which is the largest of them.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memset
from libcpp.vector cimport vector

from _fastmetrics_native.blocks cimport BLOCK, PADDED_BLOCK
from _fastmetrics_native.numerics cimport (
    DoubleDouble, add_to, from_order_key, order_key, plus, rounded,
)
from _fastmetrics_native.portability cimport FloatMode
from _fastmetrics_native.reader cimport (
    Reader, find_counted_errors, find_groups, next_block, open_reader, seek,
)
from _fastmetrics_native.rows cimport Range, Rows, all_outputs
from _fastmetrics_native.state cimport Extremes

import numpy as np

cdef enum:
    MIN_SLOTS = 1 << 6
    MAX_ROOMY_SLOTS = 1 << 18  # A table up to this size is kept sparse, for fewer collisions.
    NEIGHBOUR_BITS = 14  # So many neighbouring bins take neighbouring slots.


class TooManyBinsError(ValueError):
    """A histogram would outgrow its limit."""


cdef struct Bin:
    int64_t cell
    int64_t number  # the order key of its upper edge, without the bits that the bin spans
    DoubleDouble weight
    int64_t count


# A hash table with open addressing.
cdef struct Table:
    Bin* bins  # in order of insertion
    uint32_t* slots  # the index of a bin plus 1, or 0 where empty
    size_t last_slot  # one less than a power of two


cdef inline uint64_t scramble(uint64_t value) noexcept nogil:
    value *= 0x9E3779B97F4A7C15ULL
    return (value ^ (value >> 32)) * 0xD6E8FEB86659FD93ULL


cdef inline uint32_t* find_slot(Table table, int64_t cell, int64_t number) noexcept nogil:
    """The bin's slot, or the empty one where it belongs.

    The first try keeps neighbours together, so that a dense histogram has hardly any collisions.
    Further tries take steps of a size that depends on the bin.
    """
    cdef uint64_t region = scramble((<uint64_t> cell << 40) + <uint64_t> (number >> NEIGHBOUR_BITS))
    cdef size_t at = (region >> 32) + <uint64_t> number
    cdef uint32_t* slot = table.slots + (at & table.last_slot)
    cdef const Bin* bin
    while slot[0]:
        bin = table.bins + (slot[0] - 1)
        if bin.number == number and bin.cell == cell:
            break
        at += (scramble(region + <uint64_t> number) >> 32) | 1
        slot = table.slots + (at & table.last_slot)
    return slot


cdef inline int64_t bin_number(int64_t key, int bits) noexcept nogil:
    return -(-key >> bits)  # This rounds up.


cdef inline int64_t edge_key(int64_t number, int bits) noexcept nogil:
    return number * (<int64_t> 1 << bits)


@cython.final
cdef class BinTable:
    """It raises TooManyBinsError rather than grow beyond `max_bins`. One thread may add at a time.

    With `extremes_within`, it records each bin's smallest and largest error, and positive errors
    outside that (low, high) join the nearest bin inside.
    """

    cdef readonly int bits
    cdef readonly size_t max_bins
    cdef Table table
    cdef readonly size_t n_bins
    cdef size_t capacity
    cdef bint has_extremes
    cdef vector[Extremes] extremes  # for each bin
    cdef int64_t lowest_key, highest_key  # to which positive errors are clipped
    cdef int64_t first_number, last_number  # No bin lies outside these.

    def __cinit__(self, int bits, uint32_t max_bins, extremes_within=None):
        if not 0 <= bits <= 52 or max_bins >= 1U << 30:
            raise ValueError("The bins are too wide, or too many.")
        self.bits, self.max_bins = bits, max_bins
        self.first_number, self.last_number = INT64_MAX, -INT64_MAX
        if extremes_within is not None:
            low, high = extremes_within
            self.has_extremes = True
            self.lowest_key, self.highest_key = max(order_key(low), 1), max(order_key(high), 1)
        self.resize_slots(MIN_SLOTS)

    def __dealloc__(self):
        free(self.table.bins)
        free(self.table.slots)

    cdef void fill_slots(self) noexcept nogil:
        cdef size_t i
        for i in range(self.n_bins):
            find_slot(self.table, self.table.bins[i].cell, self.table.bins[i].number)[0] = i + 1

    cdef int resize_slots(self, size_t n_slots) except -1 nogil:
        cdef uint32_t* slots = <uint32_t*> calloc(n_slots, sizeof(uint32_t))
        if slots == NULL:
            raise MemoryError
        free(self.table.slots)
        self.table.slots, self.table.last_slot = slots, n_slots - 1
        self.fill_slots()
        return 0

    cdef int make_room(self) except -1 nogil:
        """Make sure that one more bin fits."""
        cdef size_t capacity, n_slots = self.table.last_slot + 1
        cdef Bin* bins
        if self.n_bins == self.max_bins:
            with gil:
                raise TooManyBinsError(
                    f"These quantiles need more than the limit of {self.max_bins:,} histogram "
                    "bins, unless all rows are in memory. Use fewer groups or outputs, or no "
                    "quantiles."
                )
        if self.n_bins == self.capacity:
            # Unlike a vector, realloc can grow a large array without holding a second copy.
            capacity = min(self.capacity + self.capacity // 2 + MIN_SLOTS, self.max_bins)
            bins = <Bin*> realloc(self.table.bins, capacity * sizeof(Bin))
            if bins == NULL:
                raise MemoryError
            self.table.bins, self.capacity = bins, capacity
        if n_slots < MAX_ROOMY_SLOTS and 4 * self.n_bins >= n_slots:
            return self.resize_slots(4 * n_slots)
        if 8 * self.n_bins >= 5 * n_slots:
            return self.resize_slots(2 * n_slots)
        return 0

    cdef Py_ssize_t insert(self, int64_t cell, int64_t number) except -1 nogil:
        self.make_room()
        if self.has_extremes:
            self.extremes.push_back(Extremes(INFINITY, -INFINITY))
        self.table.bins[self.n_bins] = Bin(cell, number, weight=DoubleDouble(0, 0), count=0)
        find_slot(self.table, cell, number)[0] = self.n_bins + 1
        self.first_number = min(self.first_number, number)
        self.last_number = max(self.last_number, number)
        self.n_bins += 1
        return self.n_bins - 1

    cdef inline Py_ssize_t index_of(self, int64_t cell, int64_t number) except -1 nogil:
        """Of a bin, which is inserted if need be."""
        cdef Py_ssize_t occupant = find_slot(self.table, cell, number)[0]
        return occupant - 1 if occupant else self.insert(cell, number)

    cdef inline bint holds(self, int64_t cell, int64_t key) noexcept nogil:
        cdef int64_t number = bin_number(key, self.bits)
        if (number < self.first_number) | (number > self.last_number):
            return False
        return find_slot(self.table, cell, number)[0] != 0

    cdef inline int add_error(
        self, int64_t cell, double error, const double* weight
    ) except -1 nogil:
        cdef int64_t key = order_key(error)
        if self.has_extremes and key > 0:
            key = min(max(key, self.lowest_key), self.highest_key)
        cdef Py_ssize_t index = self.index_of(cell, bin_number(key, self.bits))
        cdef Bin* bin = self.table.bins + index
        bin.count += 1
        if weight:
            add_to(&bin.weight, weight[0], 0)
        else:
            bin.weight.high += 1
        if self.has_extremes:
            self.extremes[index].smallest = min(self.extremes[index].smallest, error)
            self.extremes[index].largest = max(self.extremes[index].largest, error)
        return 0

    def add_errors(
        self, Rows rows not None, Py_ssize_t start, Py_ssize_t stop, bint absolute,
        BinTable within=None,
    ):
        """With `within`, add only the errors that fall in one of its bins. False on bad input."""
        cdef FloatMode float_mode
        cdef Reader reader
        cdef double[PADDED_BLOCK] errors
        cdef int32_t[BLOCK] groups
        cdef const double* weights
        cdef Py_ssize_t i, n_outputs = rows.view.n_outputs
        cdef int64_t cell
        cdef bint is_filtered = within is not None, is_grouped = rows.view.codes != NULL
        float_mode.use_default()
        rows.check_range(start, stop)
        with nogil:
            open_reader(&reader, &rows.view)
            seek(&reader, Range(start, stop), all_outputs(&rows.view))
            while next_block(&reader):
                if not find_counted_errors(&reader, absolute, errors):
                    with gil:
                        return False
                if is_grouped:
                    find_groups(&reader, groups)
                weights = reader.block.weights
                for i in range(reader.block.n):
                    cell = groups[i] * n_outputs + reader.output if is_grouped else reader.output
                    if not is_filtered or within.holds(cell, order_key(errors[i])):
                        self.add_error(cell, errors[i], weights + i if weights else NULL)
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
                index = self.index_of(cells[i], bin_number(order_key(edges[i]), self.bits))
                add_to(&self.table.bins[index].weight, weights[i], 0)
                self.table.bins[index].count += counts[i]

    def merge(self, BinTable other not None, const int64_t[::1] new_cells=None):
        """Add bins that are at most as wide, moving cell i to new_cells[i]. All or nothing."""
        cdef FloatMode float_mode
        cdef vector[uint32_t] targets
        cdef size_t i, n_before = self.n_bins
        cdef const Bin* source
        cdef Bin* target
        cdef int64_t cell
        cdef bint moves_cells = new_cells is not None
        float_mode.use_default()
        if other is self or other.bits > self.bits or other.has_extremes != self.has_extremes:
            raise ValueError("These histograms cannot be merged.")
        targets.resize(other.n_bins)
        try:
            with nogil:
                for i in range(other.n_bins):
                    source = other.table.bins + i
                    cell = source.cell
                    if moves_cells:
                        if not 0 <= cell < new_cells.shape[0]:
                            raise IndexError
                        cell = new_cells[cell]
                    targets[i] = self.index_of(
                        cell, bin_number(source.number, self.bits - other.bits)
                    )
        except BaseException:
            self.truncate(n_before)
            raise
        with nogil:
            for i in range(other.n_bins):
                source, target = other.table.bins + i, self.table.bins + targets[i]
                target.weight = plus(target.weight, source.weight)
                target.count += source.count
                if self.has_extremes:
                    self.extremes[targets[i]] = Extremes(
                        min(self.extremes[targets[i]].smallest, other.extremes[i].smallest),
                        max(self.extremes[targets[i]].largest, other.extremes[i].largest),
                    )

    cdef void truncate(self, size_t n_bins) noexcept:
        self.n_bins = n_bins
        while self.extremes.size() > n_bins:
            self.extremes.pop_back()
        memset(self.table.slots, 0, (self.table.last_slot + 1) * sizeof(uint32_t))
        self.fill_slots()

    def bins(self):
        """Each bin's cell, upper edge, weight and number of errors, in order of insertion."""
        cdef FloatMode float_mode
        cdef size_t i
        float_mode.use_default()
        fields = [np.empty(self.n_bins, dtype) for dtype in ("i8", "f8", "f8", "i8")]
        cdef int64_t[::1] cells = fields[0], counts = fields[3]
        cdef double[::1] edges = fields[1], weights = fields[2]
        for i in range(self.n_bins):
            cells[i], counts[i] = self.table.bins[i].cell, self.table.bins[i].count
            edges[i] = from_order_key(edge_key(self.table.bins[i].number, self.bits))
            weights[i] = rounded(self.table.bins[i].weight)
        return tuple(fields)

    def bin_extremes(self):
        """Each bin's smallest and largest error, in the order of `bins`."""
        cdef size_t i
        result = np.empty((2, self.extremes.size()))
        cdef double[:, ::1] out = result
        for i in range(self.extremes.size()):
            out[0, i], out[1, i] = self.extremes[i].smallest, self.extremes[i].largest
        return result
