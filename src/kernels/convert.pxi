# From any stored number format to doubles.

cdef enum Format:
    UNREADABLE
    BOOL
    INT8, INT16, INT32, INT64
    UINT8, UINT16, UINT32, UINT64
    BFLOAT16, FLOAT16, FLOAT32, FLOAT64, LONG_DOUBLE
    PAIR  # a record of two doubles, for values that one cannot hold

ctypedef long double long_double

cdef extern from *:
    ctypedef double* unaliased_doubles "double* __restrict__"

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


cdef Format format_of(const Py_buffer* view) noexcept:
    """The format of a buffer in either byte order."""
    cdef const char* code = view.format
    if code[0] in b"@=^<>!":
        code += 1
    if code[0] == c"T":
        is_pair = strcmp(code, "T{d:_fastmetrics_high:d:_fastmetrics_low:}") == 0
        return PAIR if is_pair else UNREADABLE
    cdef int width = (view.itemsize >= 2) + (view.itemsize >= 4) + (view.itemsize >= 8)
    if code[0] in b"bhilqn":
        return <Format> (INT8 + width)
    if code[0] == c"?":
        return BOOL
    if code[0] in b"BHILQN":
        return <Format> (UINT8 + width)
    if code[0] in b"efdg":
        return LONG_DOUBLE if view.itemsize > 8 else <Format> (BFLOAT16 + width)
    return UNREADABLE


cdef inline double as_double(Number item, Format format) noexcept nogil:
    cdef uint32_t word = 0
    cdef float single = 0
    if Number is uint16_t and format != UINT16:
        word = <uint32_t> item << 16
        if format == FLOAT16:
            # Move the fields to float32's places; 2**112 then corrects the exponent's bias.
            word = (word & 0x80000000U) | ((word & 0x7FFF0000U) >> 3)
            word |= 0x7F800000U if (word & 0x0F800000U) == 0x0F800000U else 0U
        memcpy(&single, &word, 4)
        return <double> single * 2.0 ** 112 if format == FLOAT16 else <double> single
    if Number is uint8_t and format == BOOL:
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
    cdef Pair value
    cdef bint wide = False
    while stride == 8 and done + 8 <= n:
        prefetch(data + 8 * done + FETCH_DISTANCE)
        for i in range(8 // LANES):
            seen = seen | widen_small_integers(<const double*> (data + 8 * done), bias, out + done)
            done += LANES
    if done < n:
        widen(<double> 0, FLOAT64, data + done * stride, stride, n - done, out + done)  # the bits
        splat(0).store(out + n)
    while done < n:
        seen = seen | widen_small_integers(out + done, bias, out + done)
        done += LANES
    if not any_lane(from_bits((seen >> 52) | bits_of(splat(1))) != splat(1)):
        return False
    for i in range(n):
        memcpy(&item, data + i * stride, 8)
        bottom = item & 0xFFFFFFFFU
        value = two_sum(<double> (item - bottom), <double> bottom)
        out[i], low[i] = value.high, value.low
        wide |= value.low != 0
    return wide


cdef bint widen_pairs(
    Format format, const char* data, Py_ssize_t stride, Py_ssize_t n, double* out, double* low
) noexcept nogil:
    cdef Py_ssize_t i
    cdef long_double item = 0
    cdef bint wide = False
    for i in range(n):
        if format == PAIR:
            memcpy(out + i, data + i * stride, 8)
            memcpy(low + i, data + i * stride + 8, 8)
        else:
            memcpy(&item, data + i * stride, sizeof(item))
            out[i] = <double> item
            low[i] = <double> (item - out[i]) if isfinite(out[i]) else 0
            if fabs(out[i]) < DBL_MIN and item != out[i]:
                out[i] = INFINITY  # below float64's range: refused like a value above it
        wide |= low[i] != 0
    return wide


cdef bint convert(
    Format format, const char* data, Py_ssize_t stride, Py_ssize_t n, double* out, double* low
) noexcept nogil:
    """Write n values to the padded `out`. True if rounding lost bits, which are then in `low`."""
    if format == FLOAT64:
        widen(<double> 0, FLOAT64, data, stride, n, out)
    elif format == FLOAT32:
        widen(<float> 0, FLOAT32, data, stride, n, out)
    elif format == INT64:
        return widen_integers(<int64_t> 0, data, stride, n, out, low)
    elif format == UINT64:
        return widen_integers(<uint64_t> 0, data, stride, n, out, low)
    elif format == INT32:
        widen(<int32_t> 0, INT32, data, stride, n, out)
    elif format == UINT32:
        widen(<uint32_t> 0, UINT32, data, stride, n, out)
    elif format == INT16:
        widen(<int16_t> 0, INT16, data, stride, n, out)
    elif format == UINT16:
        widen(<uint16_t> 0, UINT16, data, stride, n, out)
    elif format == INT8:
        widen(<int8_t> 0, INT8, data, stride, n, out)
    elif format == UINT8:
        widen(<uint8_t> 0, UINT8, data, stride, n, out)
    elif format == BOOL:
        widen(<uint8_t> 0, BOOL, data, stride, n, out)
    elif format == FLOAT16:
        widen(<uint16_t> 0, FLOAT16, data, stride, n, out)
    elif format == BFLOAT16:
        widen(<uint16_t> 0, BFLOAT16, data, stride, n, out)
    else:
        return widen_pairs(format, data, stride, n, out, low)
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
