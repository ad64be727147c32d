# A table of histogram bins. It may begin with a dense range of cell 0's bins, which are found by
# subtraction and may be empty. All others are found by hashing, with open addressing.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from _fastmetrics_native.numerics cimport DoubleDouble

cdef enum:
    NEIGHBOUR_BITS = 24  # 2**24 neighbouring bins take neighbouring slots.


cdef struct Bin:
    int64_t cell
    int64_t number  # as `bin_number` gives it
    DoubleDouble weight
    int64_t count


cdef struct Table:
    Bin* bins  # the dense ones, and then the others in order of insertion
    int64_t first_dense_number
    size_t n_dense
    size_t n_bins, capacity, max_bins
    uint32_t* slots  # the index of a bin plus 1, or 0 where empty
    size_t n_slots  # a power of two
    int64_t first_number, last_number  # No bin lies outside these.


cdef int open_table(Table* table, size_t max_bins) except -1
cdef void close_table(Table* table) noexcept
cdef int copy_table(Table* table, const Table* source) except -1 nogil
cdef int lay_out_dense_bins(Table* table, int64_t first_number, size_t n) except -1 nogil
cdef Py_ssize_t insert(Table* table, int64_t cell, int64_t number) except -1 nogil
cdef int index_all(
    Table* table, const int64_t* cells, int64_t* numbers, Py_ssize_t n, bint all_in_cell_0
) except -1 nogil
cdef void truncate(Table* table, size_t n_bins) noexcept nogil


cdef inline uint64_t scramble(uint64_t value) noexcept nogil:
    value *= 0x9E3779B97F4A7C15ULL
    return (value ^ (value >> 32)) * 0xD6E8FEB86659FD93ULL


cdef inline uint64_t region_of(int64_t cell, int64_t number) noexcept nogil:
    return scramble((<uint64_t> cell << 40) + <uint64_t> (number >> NEIGHBOUR_BITS))


cdef inline size_t first_try(const Table* table, int64_t cell, int64_t number) noexcept nogil:
    """It keeps neighbours together, so that one cell's histogram has hardly any collisions."""
    return ((region_of(cell, number) >> 32) + <uint64_t> number) & (table.n_slots - 1)


cdef inline size_t next_try(
    const Table* table, int64_t cell, int64_t number, size_t at
) noexcept nogil:
    cdef size_t step = (scramble(region_of(cell, number) + <uint64_t> number) >> 32) | 1
    return (at + step) & (table.n_slots - 1)


cdef inline uint32_t* find_slot(const Table* table, int64_t cell, int64_t number) noexcept nogil:
    """The bin's slot, or the empty one where it belongs."""
    cdef size_t at = first_try(table, cell, number)
    cdef const Bin* bin
    while table.slots[at]:
        bin = table.bins + (table.slots[at] - 1)
        if bin.number == number and bin.cell == cell:
            break
        at = next_try(table, cell, number, at)
    return table.slots + at


cdef inline size_t dense_index(const Table* table, int64_t number) noexcept nogil:
    """For a bin of cell 0. It is at least `n_dense` if the bin is not a dense one."""
    return <uint64_t> number - <uint64_t> table.first_dense_number


cdef inline bint is_occupied(const Table* table, int64_t cell, int64_t number) noexcept nogil:
    if cell == 0 and dense_index(table, number) < table.n_dense:
        return table.bins[dense_index(table, number)].count > 0
    return find_slot(table, cell, number)[0] != 0


cdef inline Py_ssize_t index_of(Table* table, int64_t cell, int64_t number) except -1 nogil:
    """Of a bin, which is inserted if need be."""
    if cell == 0 and dense_index(table, number) < table.n_dense:
        return dense_index(table, number)
    cdef Py_ssize_t occupant = find_slot(table, cell, number)[0]
    return occupant - 1 if occupant else insert(table, cell, number)


cdef inline bint is_listed(const Table* table, size_t index) noexcept nogil:
    """False for a dense bin that no error has reached."""
    return index >= table.n_dense or table.bins[index].count > 0
