# Scalar building blocks that every compiled module shares.

from libc.math cimport isfinite
from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memcpy


# A number held as the unevaluated sum of two doubles: about 32 digits.
cdef struct Pair:
    double high
    double low


cdef inline Pair two_sum(double a, double b) noexcept nogil:
    """a + b and its exact rounding error (Knuth)."""
    cdef Pair total
    total.high = a + b
    cdef double b_part = total.high - a
    total.low = (a - (total.high - b_part)) + (b - b_part)
    return total


cdef inline void add_to(Pair* total, double high, double low) noexcept nogil:
    cdef Pair step = two_sum(total.high, high)
    total.high = step.high
    total.low += step.low + low


cdef inline double rounded(Pair value) noexcept nogil:
    return value.high + value.low if isfinite(value.high) else value.high


cdef inline double difference(Pair a, Pair b) noexcept nogil:
    return (a.high - b.high) + (a.low - b.low)


cdef inline int64_t order_key(double value) noexcept nogil:
    """An integer that sorts as `value` does, with both zeros at 0."""
    cdef int64_t bits = 0
    memcpy(&bits, &value, 8)
    return bits if bits >= 0 else -(bits & INT64_MAX)
