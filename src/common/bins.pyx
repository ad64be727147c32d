"""How a table of histogram bins grows, up to its limit. A failure leaves it as it was."""

from libc.stdint cimport INT64_MAX
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcpy, memset

from _fastmetrics_native.numerics cimport ceiling
from _fastmetrics_native.portability cimport prefetch

cdef enum:
    MAX_CACHED_BINS = 1 << 13
    TRIES_TOGETHER = 128
    MIN_SLOTS = 1 << 6
    MAX_SPARSE_SLOTS = 1 << 18  # A table up to this size is kept sparse, for fewer collisions.


cdef void fill_slots(Table* table) noexcept nogil:
    cdef size_t i
    for i in range(table.n_dense, table.n_bins):
        find_slot(table, table.bins[i].cell, table.bins[i].number)[0] = i + 1


cdef int resize_slots(Table* table, size_t n_slots) except -1 nogil:
    cdef uint32_t* slots = <uint32_t*> calloc(n_slots, sizeof(uint32_t))
    if slots == NULL:
        raise MemoryError
    free(table.slots)
    table.slots, table.n_slots = slots, n_slots
    fill_slots(table)
    return 0


cdef int open_table(Table* table, size_t max_bins) except -1:
    memset(table, 0, sizeof(Table))
    if max_bins >= 1U << 30:
        raise ValueError("The slots cannot number so many bins.")
    table.max_bins = max_bins
    table.first_number, table.last_number = INT64_MAX, -INT64_MAX
    return resize_slots(table, MIN_SLOTS)


cdef void close_table(Table* table) noexcept:
    free(table.bins)
    free(table.slots)


cdef int reserve(Table* table, size_t capacity) except -1 nogil:
    # Unlike a vector, realloc can grow a large array without holding a second copy.
    cdef Bin* bins = <Bin*> realloc(table.bins, capacity * sizeof(Bin))
    if bins == NULL:
        raise MemoryError
    table.bins, table.capacity = bins, capacity
    return 0


cdef int copy_table(Table* table, const Table* source) except -1 nogil:
    """Into an empty table, whose limit allows for the source's bins. There must be some."""
    reserve(table, source.n_bins)
    resize_slots(table, source.n_slots)
    memcpy(table.bins, source.bins, source.n_bins * sizeof(Bin))
    memcpy(table.slots, source.slots, source.n_slots * sizeof(uint32_t))
    table.first_dense_number, table.n_dense = source.first_dense_number, source.n_dense
    table.first_number, table.last_number = source.first_number, source.last_number
    table.n_bins = source.n_bins
    return 0


cdef int lay_out_dense_bins(Table* table, int64_t first_number, size_t n) except -1 nogil:
    """Only an empty table with room to spare does so. It makes no difference but to speed."""
    cdef size_t i
    if table.n_bins > 0 or n > table.max_bins // 16:
        return 0
    reserve(table, n + n // 16 + 1)
    for i in range(n):
        table.bins[i] = Bin(0, first_number + <int64_t> i, weight=DoubleDouble(0, 0), count=0)
    table.first_dense_number, table.n_dense, table.n_bins = first_number, n, n
    table.first_number, table.last_number = first_number, first_number + <int64_t> n - 1
    return 0


cdef int make_room(Table* table) except -1 nogil:
    """Make sure that one more bin fits."""
    cdef size_t n_hashed = table.n_bins - table.n_dense
    if table.n_bins == table.max_bins:
        with gil:
            raise ValueError(
                f"These quantiles need more than the limit of {table.max_bins:,} histogram bins, "
                "unless all rows are in memory. Use fewer groups or outputs, or no quantiles."
            )
    if table.n_bins == table.capacity:
        reserve(table, min(table.capacity + table.capacity // 2 + MIN_SLOTS, table.max_bins))
    if table.n_slots < MAX_SPARSE_SLOTS and 4 * n_hashed >= table.n_slots:
        return resize_slots(table, 4 * table.n_slots)
    if 8 * n_hashed >= 5 * table.n_slots:
        return resize_slots(table, 2 * table.n_slots)
    return 0


cdef Py_ssize_t insert(Table* table, int64_t cell, int64_t number) except -1 nogil:
    """Add an empty bin that the table lacks, and return its index."""
    make_room(table)
    table.bins[table.n_bins] = Bin(cell, number, weight=DoubleDouble(0, 0), count=0)
    find_slot(table, cell, number)[0] = table.n_bins + 1
    table.first_number = min(table.first_number, number)
    table.last_number = max(table.last_number, number)
    table.n_bins += 1
    return table.n_bins - 1


cdef int index_together(
    Table* table, const int64_t* cells, int64_t* numbers, Py_ssize_t n
) except -1 nogil:
    """`index_all` for at most TRIES_TOGETHER bins of a large table.

    Each try waits twice for memory. All searches make their tries together, and so share the wait.
    """
    cdef size_t[TRIES_TOGETHER] at
    cdef uint32_t[TRIES_TOGETHER] occupants
    cdef int[TRIES_TOGETHER] searching
    cdef const Bin* bin
    cdef Py_ssize_t i, k, n_searching = n, n_left
    for i in range(n):
        searching[i], at[i] = i, first_try(table, cells[i], numbers[i])
        prefetch(table.slots + at[i])
    while n_searching:
        n_left = 0
        for k in range(n_searching):
            i = searching[k]
            occupants[i] = table.slots[at[i]]
            prefetch(table.bins + occupants[i] - (occupants[i] > 0))
            searching[n_left] = i
            n_left += occupants[i] > 0
        n_searching = 0
        for k in range(n_left):
            i = searching[k]
            bin = table.bins + (occupants[i] - 1)
            searching[n_searching] = i
            n_searching += ((bin.number ^ numbers[i]) | (bin.cell ^ cells[i])) != 0
        for k in range(n_searching):
            i = searching[k]
            at[i] = next_try(table, cells[i], numbers[i], at[i])
            prefetch(table.slots + at[i])
    for i in range(n):
        numbers[i] = occupants[i] - 1 if occupants[i] else index_of(table, cells[i], numbers[i])
    return 0


cdef int index_all(
    Table* table, const int64_t* cells, int64_t* numbers, Py_ssize_t n, bint all_in_cell_0
) except -1 nogil:
    """Replace each number by the index of its bin: `index_of`, made quick for many."""
    cdef uint64_t index, first = table.first_dense_number
    cdef size_t n_dense = table.n_dense if all_in_cell_0 else 0
    cdef Py_ssize_t i, start
    if n_dense == 0 and table.n_bins - table.n_dense > MAX_CACHED_BINS:
        for i in range(ceiling(n, TRIES_TOGETHER)):
            start = i * TRIES_TOGETHER
            index_together(
                table, cells + start, numbers + start, min(n - start, <Py_ssize_t> TRIES_TOGETHER)
            )
        return 0
    for i in range(n):
        index = <uint64_t> numbers[i] - first
        numbers[i] = index if index < n_dense else <uint64_t> index_of(table, cells[i], numbers[i])
    return 0


cdef void truncate(Table* table, size_t n_bins) noexcept nogil:
    """Remove all but the first bins."""
    table.n_bins = n_bins
    memset(table.slots, 0, table.n_slots * sizeof(uint32_t))
    fill_slots(table)
