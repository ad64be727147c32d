"""Sparse histograms of errors, with bins of equal relative width, for many cells at once.

A cell is one output of one group: group * n_outputs + output. A bin spans 2**bits neighbouring
float64 values, and is known by its upper edge, which is the largest of them.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcpy, memset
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
from _fastmetrics_native.simd.classify cimport Binning, bin_number, bins_from_errors
from _fastmetrics_native.state cimport Extremes

import numpy as np

cdef enum:
    MIN_SLOTS = 1 << 6
    MAX_ROOMY_SLOTS = 1 << 18  # A table up to this size is kept sparse, for fewer collisions.
    NEIGHBOUR_BITS = 24  # 2**24 neighbouring bins take neighbouring slots.
    N_SHORTCUTS = 1 << 16


class TooManyBinsError(ValueError):
    """A histogram would outgrow its limit."""


cdef struct Bin:
    int64_t cell
    int64_t number  # as `bin_number` gives it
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


cdef inline int64_t edge_key(int64_t number, int bits) noexcept nogil:
    return number * (<int64_t> 1 << bits)


cdef inline void add_one(Bin* bin) noexcept nogil:
    bin.count += 1
    bin.weight.high += 1


cdef inline void add_weight(Bin* bin, double weight) noexcept nogil:
    bin.count += 1
    add_to(&bin.weight, weight, 0)


cdef inline void widen(Extremes* extremes, Extremes other) noexcept nogil:
    extremes.smallest = min(extremes.smallest, other.smallest)
    extremes.largest = max(extremes.largest, other.largest)


# For many errors of one cell, a slot for each bin near them, which spares them the hashing.
cdef struct Shortcuts:
    uint32_t* slots  # N_SHORTCUTS of them, or NULL
    int64_t first_number
    bint is_centred


cdef void centre_shortcuts(
    Shortcuts* shortcuts, const int64_t* numbers, Py_ssize_t n
) noexcept nogil:
    """Centre them on the first error that is not 0, if there is one."""
    cdef Py_ssize_t i
    for i in range(n):
        if numbers[i] != 0:
            shortcuts.slots[0] = 0  # Until now, it stood for the errors that are 0.
            shortcuts.first_number = numbers[i] - N_SHORTCUTS // 2
            shortcuts.is_centred = True
            return


# The rows of a block that count.
cdef struct Entries:
    Py_ssize_t n
    bint is_weighted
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
    cdef Binning binning
    cdef int64_t first_number, last_number  # No bin lies outside these.

    def __cinit__(self, int bits, uint32_t max_bins, extremes_within=None):
        if not 0 <= bits <= 52 or max_bins >= 1U << 30:
            raise ValueError("The bins are too wide, or too many.")
        self.bits, self.max_bins = bits, max_bins
        self.binning = Binning(bits, lowest_key=1, highest_key=INT64_MAX)
        self.first_number, self.last_number = INT64_MAX, -INT64_MAX
        if extremes_within is not None:
            low, high = extremes_within
            self.has_extremes = True
            self.binning = Binning(bits, max(order_key(low), 1), max(order_key(high), 1))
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

    cdef void keep_own(self, Entries* entries) noexcept nogil:
        """Leave only the entries that fall in one of the bins."""
        cdef int64_t[BLOCK] numbers
        cdef int64_t first = self.first_number, last = self.last_number
        cdef Py_ssize_t i, n_own = 0
        bins_from_errors(entries.errors, entries.n, self.binning, numbers)
        for i in range(entries.n):
            if <uint64_t> numbers[i] - <uint64_t> first > <uint64_t> last - <uint64_t> first:
                continue
            if find_slot(self.table, entries.cells[i], numbers[i])[0]:
                entries.cells[n_own], entries.errors[n_own] = entries.cells[i], entries.errors[i]
                if entries.is_weighted:
                    entries.weights[n_own] = entries.weights[i]
                n_own += 1
        entries.n = n_own

    cdef int find_bins(
        self, const Entries* entries, Shortcuts* shortcuts, uint32_t* indices
    ) except -1 nogil:
        """Write the index of each entry's bin, which is inserted if need be."""
        cdef int64_t[BLOCK] numbers
        cdef Py_ssize_t i, n = entries.n
        cdef uint64_t at
        bins_from_errors(entries.errors, n, self.binning, numbers)
        if shortcuts.slots == NULL:
            for i in range(n):
                indices[i] = self.index_of(entries.cells[i], numbers[i])
            return 0
        if not shortcuts.is_centred:
            centre_shortcuts(shortcuts, numbers, n)
        cdef Shortcuts known = shortcuts[0]
        for i in range(n):
            at = <uint64_t> numbers[i] - <uint64_t> known.first_number
            if at < N_SHORTCUTS and known.slots[at]:
                indices[i] = known.slots[at] - 1
                continue
            indices[i] = self.index_of(0, numbers[i])
            if at < N_SHORTCUTS:
                known.slots[at] = indices[i] + 1
        return 0

    cdef int add_entries(self, const Entries* entries, Shortcuts* shortcuts) except -1 nogil:
        cdef uint32_t[BLOCK] indices
        cdef Extremes* extremes
        cdef Py_ssize_t i, n = entries.n
        self.find_bins(entries, shortcuts, indices)
        cdef Bin* bins = self.table.bins
        if entries.is_weighted:
            for i in range(n):
                add_weight(bins + indices[i], entries.weights[i])
        else:
            for i in range(n):
                add_one(bins + indices[i])
        if self.has_extremes:
            extremes = self.extremes.data()
            for i in range(n):
                widen(extremes + indices[i], Extremes(entries.errors[i], entries.errors[i]))
        return 0

    def add_errors(
        self, Rows rows not None, Py_ssize_t start, Py_ssize_t stop, bint absolute,
        BinTable within=None,
    ):
        """With `within`, add only the errors that fall in one of its bins. False on bad input."""
        cdef FloatMode float_mode
        cdef Reader reader
        cdef Entries entries
        cdef vector[uint32_t] shortcut_slots
        cdef Shortcuts shortcuts = Shortcuts(slots=NULL, first_number=0, is_centred=False)
        cdef bint is_filtered = within is not None
        cdef bint has_one_cell = rows.view.n_groups * rows.view.n_outputs == 1
        float_mode.use_default()
        rows.check_range(start, stop)
        if has_one_cell and not is_filtered and stop - start >= N_SHORTCUTS:
            shortcut_slots.resize(N_SHORTCUTS)
            shortcuts.slots = shortcut_slots.data()
        with nogil:
            open_reader(&reader, &rows.view)
            seek(&reader, Range(start, stop), all_outputs(&rows.view))
            while next_block(&reader):
                if not read_entries(&reader, absolute, &entries):
                    with gil:
                        return False
                if is_filtered:
                    within.keep_own(&entries)
                self.add_entries(&entries, &shortcuts)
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
                    widen(&self.extremes[targets[i]], other.extremes[i])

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
