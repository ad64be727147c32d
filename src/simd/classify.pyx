"""Giving each row of a block a number: its group, bucket, histogram bin, cell or pixel."""

from libc.math cimport INFINITY

from _fastmetrics_native.blocks cimport FETCH_DISTANCE, PADDED_BLOCK
from _fastmetrics_native.numerics cimport ceiling, order_key
from _fastmetrics_native.portability cimport prefetch
from _fastmetrics_native.simd.tiles cimport RowVector, load_any_rows, value_of
from _fastmetrics_native.simd.vectors cimport (
    LANES, any_lane, first_lanes, load, mask, reduce_max, reduce_min, select, splat, vec, vmax,
    vmin,
)


cdef void groups_from_codes(
    const double* codes, Py_ssize_t n, double first_code, Py_ssize_t n_groups, int32_t* groups
) noexcept nogil:
    """The last group takes the rows whose code is missing or out of range."""
    cdef vec group, last = splat(n_groups - 1)
    cdef double[PADDED_BLOCK] in_range
    cdef Py_ssize_t i
    for i in range(ceiling(n, LANES)):
        group = load(codes + i * LANES) - splat(first_code)
        select((group >= splat(0)) & (group < last), group, last).store(in_range + i * LANES)
    for i in range(n):
        groups[i] = <int32_t> in_range[i]


cdef Py_ssize_t count_changes(const int32_t* groups, Py_ssize_t n) noexcept nogil:
    """How many rows are in another group than the row before."""
    cdef int32_t n_changes = 0
    cdef Py_ssize_t i
    for i in range(1, n):
        n_changes += groups[i] != groups[i - 1]
    return n_changes


cdef void buckets_from_errors(
    const double* errors, Py_ssize_t n, SizeBuckets sizes, int32_t* buckets
) noexcept nogil:
    """Errors beyond either end go to the nearest bucket."""
    cdef int64_t bucket
    cdef Py_ssize_t i
    for i in range(n):
        bucket = (order_key(errors[i]) >> sizes.bits) - sizes.first
        buckets[i] = <int32_t> min(max(bucket, <int64_t> 0), <int64_t> sizes.n - 1)


cdef void bins_from_errors(
    const double* errors, Py_ssize_t n, Binning binning, int64_t* numbers
) noexcept nogil:
    cdef int64_t key, clipped
    cdef Py_ssize_t i
    for i in range(n):
        key = order_key(errors[i])
        clipped = min(max(key, binning.lowest_key), binning.highest_key)
        numbers[i] = bin_number(clipped if key > 0 else key, binning.bits)


cdef void cells_from_values(
    const double* values, Py_ssize_t n, Grid grid, int32_t* cells
) noexcept nogil:
    """Of a padded block. Values beyond either end go to the nearest cell."""
    cdef double[PADDED_BLOCK] in_range
    cdef vec value, cell
    cdef Py_ssize_t i
    for i in range(ceiling(n, LANES)):
        prefetch(<const char*> (values + i * LANES) + 2 * FETCH_DISTANCE)
        value = load(values + i * LANES)
        cell = (value - splat(grid.origin)) * splat(grid.cells_per_unit)
        cell = vmin(vmax(cell, splat(1)), splat(grid.last_cell))
        select(value == value, cell, splat(0)).store(in_range + i * LANES)
    for i in range(n):
        cells[i] = <int32_t> in_range[i]


cdef Extremes find_extremes_above(const double* values, Py_ssize_t n, double floor) noexcept nogil:
    """Of a padded block. They are inf and -inf if no value is above the floor."""
    cdef vec value, smallest = splat(INFINITY), largest = splat(-INFINITY)
    cdef mask counts
    cdef Py_ssize_t i
    for i in range(ceiling(n, LANES)):
        value = load(values + i * LANES)
        counts = first_lanes(n - i * LANES) & (value > splat(floor))
        smallest = vmin(smallest, select(counts, value, splat(INFINITY)))
        largest = vmax(largest, select(counts, value, splat(-INFINITY)))
    return Extremes(reduce_min(smallest), reduce_max(largest))


cdef inline vec pixel_along(vec value, Axis axis) noexcept nogil:
    cdef vec pixel = (value - splat(axis.start)) * splat(axis.pixels_per_unit)
    return select(pixel > splat(0), vmin(pixel, splat(axis.n_pixels - 1)), splat(0))


cdef void pixels_from_rows(
    const Block* block, Variable vertical, Axis across, Axis up, int32_t* pixels
) noexcept nogil:
    """The prediction runs across. Rows outside the picture go to the nearest pixel."""
    cdef double[PADDED_BLOCK] x, y
    cdef RowVector rows
    cdef Py_ssize_t i
    for i in range(ceiling(block.n, LANES)):
        rows = load_any_rows(block, i * LANES)
        pixel_along(rows.p, across).store(x + i * LANES)
        pixel_along(value_of(vertical, rows), up).store(y + i * LANES)
    for i in range(block.n):
        pixels[i] = <int32_t> y[i] * across.n_pixels + <int32_t> x[i]


cdef Py_ssize_t find_above(
    const double* values, Py_ssize_t start, Py_ssize_t stop, double threshold
) noexcept nogil:
    """The position of the first value above the threshold, or else `stop`."""
    while start + LANES <= stop and not any_lane(load(values + start) > splat(threshold)):
        start += LANES
    while start < stop and not values[start] > threshold:
        start += 1
    return start
