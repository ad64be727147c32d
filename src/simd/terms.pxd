# Terms: what one row adds to a sum. Each formula is written here, once.
#
# y is the truth, p the prediction, e = y - p, and k holds the term's constants. A formula may
# return anything outside its domain, which the catalogue checks from the extremes of y and p.

from libc.float cimport DBL_EPSILON
from libc.math cimport NAN

from _fastmetrics_native.simd.elementary cimport Logarithm, exp, expm1, log_ratio
from _fastmetrics_native.simd.tiles cimport COSTLY, Tile, count_tile, sum_tile
from _fastmetrics_native.simd.vectors cimport (
    fma, mask, one_where, select, splat, vabs, vec, vmax, vmin,
)
from _fastmetrics_native.steps cimport SERIES_LENGTH, Constants, Term


cdef inline vec nan_unless_finite(vec x) noexcept nogil:
    """Otherwise 0. Added to a term, it reports an overflow that the formula would hide."""
    return x - x


cdef inline vec truth_size(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    return vabs(y)


cdef inline vec signed_error(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    return e


cdef inline vec absolute_error(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    return vabs(e)


cdef inline vec squared_error(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    return e * e


cdef inline vec under_prediction(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    return vmax(e, splat(0))


cdef inline vec over_prediction(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    return vmax(-e, splat(0))


cdef inline vec clipped_error(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    return vmin(vabs(e), splat(k.parameter))


cdef inline vec clipped_squared_error(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    return vmin(e * e, splat(k.parameter))


cdef inline vec huber_loss(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    cdef vec quadratic = clipped_error(y, p, e, k)
    return quadratic * fma(splat(-0.5), quadratic, vabs(e))


cdef inline vec guarded_percentage_error(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    return vabs(e) / vmax(vabs(y), splat(DBL_EPSILON))


cdef inline vec percentage_error(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    # Zero targets are counted by `missed_zero`, so an infinite sum always means an overflow.
    return select(y == splat(0), splat(0), vabs(e / y))


cdef inline vec symmetric_percentage_error(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    cdef vec size = vabs(y) + vabs(p)
    return select(
        size == splat(0), splat(0), fma(splat(2), vabs(e) / size, nan_unless_finite(size))
    )


cdef inline vec missed_zero(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    return one_where((y == splat(0)) & (p != splat(0)))


cdef inline vec truth_above(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    return one_where(e > splat(0))


cdef inline vec truth_at_least(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    return one_where(e >= splat(0))


cdef inline vec squared_log_error(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    # One log of the ratio: the difference of two logs cancels when y is near p.
    cdef vec gap = log_ratio(splat(1) + y, splat(1) + p, e).value
    return gap * gap


cdef inline vec poisson_deviance(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    cdef Logarithm t = log_ratio(y, p, e)
    cdef vec half = select(t.near, fma(y, t.tail, t.s * e), fma(y, t.value, -e))
    return splat(2) * select(y > splat(0), half, p)


cdef inline vec gamma_deviance(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    cdef Logarithm t = log_ratio(y, p, e)
    cdef vec excess = e / p
    return splat(2) * select(t.near, fma(t.s, excess, -t.tail), excess - t.value)


# With t = log(y / p) and a = 2 - power, a Tweedie deviance is 2 p**a F(t), where
#     F(t) = (expm1(a t) / a - expm1(t)) / (a - 1)
#          = sum over n >= 2 of (1 + a + ... + a**(n - 2)) t**n / n!
# The closed forms cancel as t nears 0, so the series takes over there. `steps` prepares it.

cdef inline vec tweedie_series(vec t, const Constants* k) noexcept nogil:
    cdef vec series = splat(k.series[SERIES_LENGTH - 1])
    cdef int n
    for n in range(SERIES_LENGTH - 2, -1, -1):
        series = fma(series, t, splat(k.series[n]))
    return series * t * t


cdef inline vec tweedie_deviance(vec y, vec p, vec e, const Constants* k) noexcept nogil:
    cdef vec a = splat(2 - k.parameter), over_a = splat(k.over_a), over_b = splat(k.over_b)
    cdef vec t = log_ratio(y, p, e).value, over_p = splat(1) / p
    cdef vec ratio = y * over_p, excess = e * over_p
    # Two arrangements of F, each free of the division that blows up near its own power.
    cdef mask near_poisson = splat(k.parameter) < splat(1.5)
    cdef vec rate = select(near_poisson, splat(1 - k.parameter), a)
    cdef vec lead = select(near_poisson, ratio * over_b, over_a)
    cdef vec shape = fma(lead, expm1(rate * t), -excess) * select(near_poisson, over_a, over_b)
    shape = select(vabs(t) < splat(k.series_limit), tweedie_series(t, k), shape)
    shape = select(y > splat(0), shape, fma(ratio, -over_b, over_a))
    cdef vec scale = exp(a * log_ratio(p, splat(1), p - splat(1)).value)
    # A scale that underflowed cannot be trusted to cancel a large shape.
    cdef mask lost = (scale == splat(0)) & (shape > splat(1))
    return select(lost, splat(NAN), splat(2) * scale * shape)


cdef inline vec sum_term(Term term, Tile* tile, const Constants* k, int mode) noexcept nogil:
    if term == Term.ABSOLUTE:
        return sum_tile(absolute_error, tile, k, mode)
    elif term == Term.SQUARED:
        return sum_tile(squared_error, tile, k, mode)
    elif term == Term.SIGNED:
        return sum_tile(signed_error, tile, k, mode)
    elif term == Term.UNDER:
        return sum_tile(under_prediction, tile, k, mode)
    elif term == Term.OVER:
        return sum_tile(over_prediction, tile, k, mode)
    elif term == Term.CLIPPED:
        return sum_tile(clipped_error, tile, k, mode)
    elif term == Term.TRUTH_SIZE:
        return sum_tile(truth_size, tile, k, mode)
    elif term == Term.GUARDED_PERCENTAGE:
        return sum_tile(guarded_percentage_error, tile, k, mode)
    elif term == Term.PERCENTAGE:
        return sum_tile(percentage_error, tile, k, mode)
    elif term == Term.SYMMETRIC_PERCENTAGE:
        return sum_tile(symmetric_percentage_error, tile, k, mode)
    elif term == Term.TRUTH_ABOVE:
        return sum_tile(truth_above, tile, k, mode)
    elif term == Term.TRUTH_AT_LEAST:
        return sum_tile(truth_at_least, tile, k, mode)
    elif term == Term.CLIPPED_SQUARED:
        return sum_tile(clipped_squared_error, tile, k, mode)
    elif term == Term.HUBER:
        return sum_tile(huber_loss, tile, k, mode)
    elif term == Term.MISSED_ZERO:
        return count_tile(missed_zero, tile, mode)
    # These are left out of the other loops, whose tiles they would push out of the registers.
    if mode & COSTLY and term == Term.SQUARED_LOG:
        return sum_tile(squared_log_error, tile, k, mode)
    if mode & COSTLY and term == Term.TWEEDIE:
        if k.parameter == 1:
            return sum_tile(poisson_deviance, tile, k, mode)
        if k.parameter == 2:
            return sum_tile(gamma_deviance, tile, k, mode)
        return sum_tile(tweedie_deviance, tile, k, mode)
    return splat(NAN)  # A term without a formula must not pass for another.
