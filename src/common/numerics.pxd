# Scalar building blocks that every compiled module shares.

from libc.math cimport isfinite
from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memcpy


# A number held as the unevaluated sum of two doubles: about 32 digits.
cdef struct DoubleDouble:
    double high
    double low


cdef inline DoubleDouble two_sum(double a, double b) noexcept nogil:
    """a + b and its exact rounding error (Knuth)."""
    cdef DoubleDouble total
    total.high = a + b
    cdef double b_part = total.high - a
    total.low = (a - (total.high - b_part)) + (b - b_part)
    return total


cdef inline void add_to(DoubleDouble* total, double high, double low) noexcept nogil:
    cdef DoubleDouble step = two_sum(total.high, high)
    total.high = step.high
    total.low += step.low + low


cdef inline DoubleDouble plus(DoubleDouble a, DoubleDouble b) noexcept nogil:
    add_to(&a, b.high, b.low)
    return a


cdef inline DoubleDouble minus(DoubleDouble a, DoubleDouble b) noexcept nogil:
    add_to(&a, -b.high, -b.low)
    return a


cdef inline double rounded(DoubleDouble value) noexcept nogil:
    return value.high + value.low if isfinite(value.high) else value.high


cdef inline double difference(DoubleDouble a, DoubleDouble b) noexcept nogil:
    return (a.high - b.high) + (a.low - b.low)


cdef inline int64_t order_key(double value) noexcept nogil:
    """An integer that sorts as `value` does, with both zeros at 0."""
    cdef int64_t bits = 0
    memcpy(&bits, &value, 8)
    return bits if bits >= 0 else -(bits & INT64_MAX)


cdef inline double from_order_key(int64_t key) noexcept nogil:
    cdef int64_t bits = key if key >= 0 else -key
    cdef double size = 0
    memcpy(&size, &bits, 8)
    return size if key >= 0 else -size


cdef inline Py_ssize_t ceiling(Py_ssize_t n, Py_ssize_t size) noexcept nogil:
    """n / size, rounded up."""
    return (n + size - 1) // size
