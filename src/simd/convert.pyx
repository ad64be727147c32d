"""From any stored number format to doubles."""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, fabs, isfinite
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from _fastmetrics_native.blocks cimport BLOCK, CACHE_LINE, FETCH_DISTANCE
from _fastmetrics_native.numerics cimport DoubleDouble, ceiling, two_sum
from _fastmetrics_native.portability cimport prefetch, unaliased_doubles
from _fastmetrics_native.simd.vectors cimport (
    LANES, any_lane, bits, bits_of, from_bits, load, splat, splat_bits,
)

ctypedef long double long_double

ctypedef fused Number:
    int8_t
    int16_t
    int32_t
    uint8_t
    uint16_t
    uint32_t
    float
    double

ctypedef fused Integer64:
    int64_t
    uint64_t


cdef inline double from_float32_bits(uint32_t word) noexcept nogil:
    cdef float value = 0
    memcpy(&value, &word, 4)
    return value


cdef inline double from_float16(uint16_t item) noexcept nogil:
    # Move the fields to float32's places. 2**112 then corrects the exponent's bias.
    cdef uint32_t word = <uint32_t> item << 16
    word = (word & 0x80000000U) | ((word & 0x7FFF0000U) >> 3)
    word |= 0x7F800000U if (word & 0x0F800000U) == 0x0F800000U else 0U  # infinity or NaN
    return from_float32_bits(word) * 2.0 ** 112


cdef inline double as_double(Number item, Format format) noexcept nogil:
    if Number is uint16_t and format == Format.FLOAT16:
        return from_float16(item)
    if Number is uint16_t and format == Format.BFLOAT16:
        return from_float32_bits(<uint32_t> item << 16)
    if Number is uint8_t and format == Format.BOOL:
        return item != 0
    return <double> item


cdef inline void widen_strided(
    Number item, Format format, const char* data, Py_ssize_t stride, Py_ssize_t n,
    unaliased_doubles out,
) noexcept nogil:
    # `item` only selects the type. Reading through memcpy is safe at any alignment.
    cdef Py_ssize_t i
    for i in range(n):
        memcpy(&item, data + i * stride, sizeof(item))
        out[i] = as_double(item, format)


cdef inline void widen(
    Number item, Format format, const char* data, Py_ssize_t stride, Py_ssize_t n, double* out
) noexcept nogil:
    # A stride and a length known at compile time let the compiler vectorise the loop.
    cdef Py_ssize_t done = 0, size = sizeof(item), per_line = CACHE_LINE // sizeof(item)
    while stride == size and done + per_line <= n:
        prefetch(data + done * size + FETCH_DISTANCE)
        widen_strided(item, format, data + done * size, size, per_line, out + done)
        done += per_line
    if stride == 0:
        widen_strided(item, format, data, 0, n, out)
        return
    while done + 4 <= n:
        prefetch(data + (done + 256) * stride)
        widen_strided(item, format, data + done * stride, stride, 4, out + done)
        done += 4
    widen_strided(item, format, data + done * stride, stride, n - done, out + done)


cdef inline bits widen_small_integers(
    const double* items, uint64_t bias, double* out
) noexcept nogil:
    """One vector. It is right if the result, each item plus `bias`, is below 2**52."""
    # Such a number, as the fraction of 2**52, is added to it. Only AVX-512 converts in one step.
    cdef bits fraction = bits_of(load(items)) + splat_bits(bias)
    (from_bits(fraction | bits_of(splat(2.0 ** 52))) - splat(2.0 ** 52 + bias)).store(out)
    return fraction


cdef inline bint widen_integers(
    Integer64 item, const char* data, Py_ssize_t stride, Py_ssize_t n, double* out, double* low
) noexcept nogil:
    cdef uint64_t bias = 1ULL << 51 if Integer64 is int64_t else 0
    cdef bits seen = splat_bits(0)
    cdef Py_ssize_t i, done = 0
    cdef Integer64 bottom
    cdef DoubleDouble value
    cdef bint is_rounded = False
    while stride == 8 and done + 8 <= n:
        prefetch(data + 8 * done + FETCH_DISTANCE)
        for _ in range(8 // LANES):
            seen = seen | widen_small_integers(<const double*> (data + 8 * done), bias, out + done)
            done += LANES
    if done < n:
        # This only copies the bits, so that they lie side by side.
        widen(<double> 0, Format.FLOAT64, data + done * stride, stride, n - done, out + done)
        splat(0).store(out + n)
    while done < n:
        seen = seen | widen_small_integers(out + done, bias, out + done)
        done += LANES
    if not any_lane(from_bits((seen >> 52) | bits_of(splat(1))) != splat(1)):
        return False
    # Some integer is too large for that, and may have more digits than a double holds.
    for i in range(n):
        memcpy(&item, data + i * stride, 8)
        bottom = item & 0xFFFFFFFFU
        value = two_sum(<double> (item - bottom), <double> bottom)
        out[i], low[i] = value.high, value.low
        is_rounded |= value.low != 0
    return is_rounded


cdef bint widen_extended(
    Format format, const char* data, Py_ssize_t stride, Py_ssize_t n, double* out, double* low
) noexcept nogil:
    cdef Py_ssize_t i
    cdef long_double item = 0
    cdef bint is_rounded = False
    for i in range(n):
        if format == Format.DOUBLE_DOUBLE:
            memcpy(out + i, data + i * stride, 8)
            memcpy(low + i, data + i * stride + 8, 8)
        else:
            memcpy(&item, data + i * stride, sizeof(item))
            out[i] = <double> item
            low[i] = <double> (item - out[i]) if isfinite(out[i]) else 0
            if fabs(out[i]) < DBL_MIN and item != out[i]:
                out[i] = INFINITY  # Below float64's range, it is refused like one above it.
        is_rounded |= low[i] != 0
    return is_rounded


cdef bint convert(
    Format format, const char* data, Py_ssize_t stride, Py_ssize_t n, double* out, double* low
) noexcept nogil:
    """Write n values to the padded `out`. True if rounding lost bits, which are then in `low`."""
    if format == Format.FLOAT64:
        widen(<double> 0, Format.FLOAT64, data, stride, n, out)
    elif format == Format.FLOAT32:
        widen(<float> 0, Format.FLOAT32, data, stride, n, out)
    elif format == Format.INT64:
        return widen_integers(<int64_t> 0, data, stride, n, out, low)
    elif format == Format.UINT64:
        return widen_integers(<uint64_t> 0, data, stride, n, out, low)
    elif format == Format.INT32:
        widen(<int32_t> 0, Format.INT32, data, stride, n, out)
    elif format == Format.UINT32:
        widen(<uint32_t> 0, Format.UINT32, data, stride, n, out)
    elif format == Format.INT16:
        widen(<int16_t> 0, Format.INT16, data, stride, n, out)
    elif format == Format.UINT16:
        widen(<uint16_t> 0, Format.UINT16, data, stride, n, out)
    elif format == Format.INT8:
        widen(<int8_t> 0, Format.INT8, data, stride, n, out)
    elif format == Format.UINT8:
        widen(<uint8_t> 0, Format.UINT8, data, stride, n, out)
    elif format == Format.BOOL:
        widen(<uint8_t> 0, Format.BOOL, data, stride, n, out)
    elif format == Format.FLOAT16:
        widen(<uint16_t> 0, Format.FLOAT16, data, stride, n, out)
    elif format == Format.BFLOAT16:
        widen(<uint16_t> 0, Format.BFLOAT16, data, stride, n, out)
    else:
        return widen_extended(format, data, stride, n, out, low)
    return False


cdef bint convert_swapped(
    Format format, int size, const char* data, Py_ssize_t stride, Py_ssize_t n,
    double* out, double* low,
) noexcept nogil:
    """`convert` for at most BLOCK values in the other byte order."""
    cdef char[BLOCK * 16] native
    cdef Py_ssize_t i
    cdef int byte
    for byte in range(size):
        for i in range(n):
            native[i * size + byte] = data[i * stride + size - 1 - byte]
    return convert(format, native, size, n, out, low)


cdef void repeat_each(
    const double* values, Py_ssize_t n, Py_ssize_t times, double* out
) noexcept nogil:
    """As `np.repeat`, to the padded `out`."""
    cdef Py_ssize_t i, j
    for i in range(n):
        for j in range(ceiling(times, LANES)):
            splat(values[i]).store(out + i * times + j * LANES)
