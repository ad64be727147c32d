"""Reading a predicted distribution a block at a time."""

from libc.math cimport isfinite
from libc.stdint cimport uintptr_t
from libc.stdlib cimport llabs

from _fastmetrics_native.blocks cimport CACHE_LINE, FETCH_DISTANCE, PADDED_BLOCK
from _fastmetrics_native.chunks cimport Chunk, address_of, count_even_rows, has_mask, may_be_missing
from _fastmetrics_native.columns cimport find_chunk, read_values
from _fastmetrics_native.forecast cimport WIDEST_VECTOR, Family, Strided
from _fastmetrics_native.numerics cimport ceiling
from _fastmetrics_native.simd.convert cimport Format

cdef enum:
    FETCHED_BYTES = 1 << 14  # ahead of all of a row's inputs together, so that they fit the cache


cdef inline bint find_in_place(
    const ColumnView* column, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n, Strided* found
) noexcept nogil:
    """True if the rows are whole vectors of aligned floats or doubles, none of them masked."""
    cdef const Chunk* chunk = find_chunk(column, output, row)
    cdef const char* data = address_of(chunk, output, row)
    if n % WIDEST_VECTOR or n > count_even_rows(chunk, row) or chunk.is_swapped:
        return False
    if chunk.format != Format.FLOAT64 and chunk.format != Format.FLOAT32:
        return False
    if (<uintptr_t> data | <uintptr_t> chunk.rows.step) & (chunk.itemsize - 1):
        return False
    if has_mask(chunk) and may_be_missing(chunk, output, row, n):
        return False
    found[0] = Strided(data, chunk.rows.step, FETCH_DISTANCE, chunk.format == Format.FLOAT32)
    return True


cdef bint copy_block(
    const ColumnView* column, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n, double* out,
    const double* origin, Strided* found,
) noexcept nogil:
    """Copy the values, less any origin, and pad them with the last. True if digits were lost."""
    cdef double[PADDED_BLOCK] low
    cdef Py_ssize_t i
    cdef bint is_rounded = read_values(column, output, row, n, out, low)
    if origin:
        for i in range(n):
            out[i] = (out[i] - origin[i]) + (low[i] if is_rounded else 0.0)
    for i in range(n, ceiling(n, WIDEST_VECTOR) * WIDEST_VECTOR):
        out[i] = out[n - 1]
    found[0] = Strided(<const char*> out, sizeof(double), 0, False)
    return is_rounded


cdef inline void plan_fetching(Strided* values, Py_ssize_t width) noexcept nogil:
    """Choose how far ahead each value asks for memory."""
    cdef Py_ssize_t j, offset, distance = max(FETCHED_BYTES // width, <Py_ssize_t> CACHE_LINE)
    cdef Py_ssize_t stride = values[0].stride
    cdef Py_ssize_t next_rows = max(<Py_ssize_t> FETCHED_BYTES // 2, WIDEST_VECTOR * stride)
    for j in range(width):
        offset = <Py_ssize_t> (<uintptr_t> values[j].data - <uintptr_t> values[0].data)
        if stride > <Py_ssize_t> sizeof(double) and llabs(offset) < stride:
            # The values of a row lie together, so they share out the lines of some later rows.
            values[j].ahead = next_rows + offset * (WIDEST_VECTOR - 1)
        else:
            values[j].ahead = min(distance, <Py_ssize_t> FETCH_DISTANCE)


cdef inline bint open_input(
    const ColumnView* column, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n, double* copy,
    Strided* found,
) noexcept nogil:
    """Find some rows in place, or else copy them. True if the copy lost digits."""
    if find_in_place(column, output, row, n, found):
        return False
    return copy_block(column, output, row, n, copy, NULL, found)


cdef void move_origin_to_truth(
    ForecastReader* reader, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n
) noexcept nogil:
    """For values with more digits than a double has. Their distances from the truth keep them."""
    cdef Forecast* forecast = &reader.forecast
    cdef double* truth = reader.copies + forecast.width * reader.copy_size
    cdef double* origin = truth + 2 * reader.copy_size
    cdef Py_ssize_t j
    copy_block(reader.truth, output, row, n, origin, NULL, &forecast.truth)
    for j in range(n):
        origin[j] = origin[j] if isfinite(origin[j]) else 0
    copy_block(reader.truth, output, row, n, truth, origin, &forecast.truth)
    for j in range(1 if forecast.family == Family.NORMAL else forecast.width):  # The sd stays.
        copy_block(
            reader.sources[j].column, reader.sources[j].first_output + output, row, n,
            reader.copies + j * reader.copy_size, origin, forecast.values + j,
        )
    reader.origin = origin


cdef Py_ssize_t open_block(
    ForecastReader* reader, Py_ssize_t output, Py_ssize_t row, Py_ssize_t stop
) noexcept nogil:
    """Point the forecast at the next of the rows row:stop, and return how many they are."""
    cdef Forecast* forecast = &reader.forecast
    cdef Py_ssize_t j, n = min(stop - row, reader.block_rows)
    cdef double* copy = reader.copies
    cdef bint is_rounded = False
    if n > WIDEST_VECTOR:  # Rows that do not fill a vector are a block of their own.
        n -= n % WIDEST_VECTOR
    for j in range(forecast.width):
        is_rounded |= open_input(
            reader.sources[j].column, reader.sources[j].first_output + output, row, n, copy,
            forecast.values + j,
        )
        copy += reader.copy_size
    is_rounded |= open_input(reader.truth, output, row, n, copy, &forecast.truth)
    if reader.weights:
        open_input(reader.weights, output, row, n, copy + reader.copy_size, &forecast.weights)
    plan_fetching(forecast.values, forecast.width)
    reader.origin = NULL
    if is_rounded:
        move_origin_to_truth(reader, output, row, n)
    return n


cdef void restore_origin(const ForecastReader* reader, double* points, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    if reader.origin:
        for i in range(n):
            points[i] += reader.origin[i]
