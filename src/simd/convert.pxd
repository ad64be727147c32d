# From any stored number format to doubles.

cdef enum class Format:
    UNREADABLE
    BOOL
    INT8, INT16, INT32, INT64
    UINT8, UINT16, UINT32, UINT64
    BFLOAT16, FLOAT16, FLOAT32, FLOAT64, LONG_DOUBLE
    DOUBLE_DOUBLE


cdef bint convert(
    Format format, const char* data, Py_ssize_t stride, Py_ssize_t n, double* out, double* low
) noexcept nogil

cdef bint convert_swapped(
    Format format, int size, const char* data, Py_ssize_t stride, Py_ssize_t n,
    double* out, double* low,
) noexcept nogil

cdef void repeat_each(
    const double* values, Py_ssize_t n, Py_ssize_t times, double* out
) noexcept nogil
