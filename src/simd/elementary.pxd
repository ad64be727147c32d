# The logarithm and exponential, in the forms that deviances need. xsimd's general-purpose ones
# take three divisions for what takes one here.

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, NAN

from _fastmetrics_native.simd.vectors cimport (
    bits, bits_of, fma, from_bits, mask, select, splat, splat_bits, vec, vmin,
)


cdef inline double log_of_2() noexcept nogil:
    return 0.6931471805599453


# log(a / b), accurate however near or far apart a and b are.
#
# Halve or double b, k times, until it is within a factor 1.5 of a. With s = (a - b) / (a + b),
#     log(a / b) = k log 2 + 2 s + 2 s**3 / 3 + 2 s**5 / 5 + ...
# The deviances use the parts, to cancel their leading terms on paper and not in floating point.

cdef struct Logarithm:
    vec value
    mask near  # k is 0
    vec s
    vec tail  # the terms from s**3 on


cdef inline Logarithm log_ratio(vec a, vec b, vec a_minus_b) noexcept nogil:
    """NaN if a or b is so near an end of float64's range that the scaling would fail."""
    cdef Logarithm result
    # Read as integers, doubles are their own base-2 logarithms to within 0.09, times 2**52.
    cdef bits k_plus_2048 = (bits_of(a) - bits_of(b) + splat_bits(0x8008000000000000ULL)) >> 52
    cdef vec k = from_bits(k_plus_2048 | bits_of(splat(2.0 ** 52))) - splat(2.0 ** 52 + 2048)
    cdef vec scaled = from_bits(bits_of(b) + ((k_plus_2048 - splat_bits(2048)) << 52))
    result.near = k == splat(0)
    result.s = select(result.near, a_minus_b, a - scaled) / (a + scaled)
    result.s = select(
        (vmin(a, b) > splat(4 * DBL_MIN)) & (a < splat(2.0 ** 1022)), result.s, splat(NAN)
    )
    # |s| <= 0.2, so ten terms leave an error under 2e-17. Two chains of five run side by side.
    cdef vec square = result.s * result.s, fourth = square * square
    cdef vec even = splat(2.0 / 19), odd = splat(2.0 / 21)
    cdef int n
    for n in range(15, 2, -4):
        even, odd = fma(even, fourth, splat(2.0 / n)), fma(odd, fourth, splat(2.0 / (n + 2)))
    result.tail = result.s * square * fma(odd, square, even)
    result.value = fma(k, splat(log_of_2()), fma(splat(2), result.s, result.tail))
    return result


# exp(x) = power (1 + rest), and so expm1(x) = power rest + (power - 1) with no cancellation.
cdef struct Exponential:
    vec power, rest


cdef inline Exponential exponential(vec x) noexcept nogil:
    """The power is 0 below float64's normal range, and infinite above it. NaN stays in `rest`."""
    cdef Exponential result
    # Adding 1.5 * 2**52 rounds to an integer, k, and leaves it in the lowest bits.
    cdef vec shifted = fma(x, splat(1 / log_of_2()), splat(1.5 * 2.0 ** 52))
    cdef vec r = fma(shifted - splat(1.5 * 2.0 ** 52), splat(-log_of_2()), x)
    cdef vec square = r * r
    result.power = from_bits((bits_of(shifted) << 52) + bits_of(splat(1)))
    result.power = select(x < splat(709), result.power, splat(INFINITY))
    result.power = select(x < splat(-708), splat(0), result.power)
    # |r| < 0.35, so Taylor's series to r**13 leaves an error under 2e-17.
    cdef double factorial = 479001600  # 12!
    cdef vec even = splat(1 / factorial), odd = splat(1 / (13 * factorial))
    cdef int n
    for n in range(10, 1, -2):
        factorial /= (n + 1) * (n + 2)
        even = fma(even, square, splat(1 / factorial))
        odd = fma(odd, square, splat(1 / ((n + 1) * factorial)))
    result.rest = select(x < splat(-708), splat(0), fma(square, fma(odd, r, even), r))
    return result


cdef inline vec exp(vec x) noexcept nogil:
    cdef Exponential parts = exponential(x)
    return fma(parts.power, parts.rest, parts.power)


cdef inline vec expm1(vec x) noexcept nogil:
    cdef Exponential parts = exponential(x)
    return fma(parts.power, parts.rest, parts.power - splat(1))
