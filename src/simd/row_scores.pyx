"""The scores of each row of a block of predicted distributions. Each formula is written once."""

from libc.math cimport INFINITY, NAN
from libc.string cimport memcpy

from _fastmetrics_native.forecast cimport TILE, Family, Formula, Score, Tile, is_flag
from _fastmetrics_native.numerics cimport ceiling
from _fastmetrics_native.simd.distributions cimport describe_tile
from _fastmetrics_native.simd.vectors cimport (
    LANES, CompensatedLanes, add_to_lanes, all_lanes, any_lane, first_lanes, fma, load, mask,
    one_where, select, splat, vabs, vec, vmax, vmin,
)


# What a formula reads, copied so that it stays in registers.
cdef struct Operands:
    const Tile* tile
    const double* lower
    const double* upper
    double level


ctypedef vec (*RowScore)(Operands, Py_ssize_t) noexcept nogil


cdef inline vec crps(Operands of, Py_ssize_t i) noexcept nogil:
    return load(&of.tile.crps[i])


cdef inline vec fair_crps(Operands of, Py_ssize_t i) noexcept nogil:
    return load(&of.tile.fair_crps[i])


cdef inline vec variance(Operands of, Py_ssize_t i) noexcept nogil:
    return load(&of.tile.variance[i])


cdef inline vec log_score(Operands of, Py_ssize_t i) noexcept nogil:
    return load(&of.tile.log_score[i])


cdef inline mask is_unbounded(Operands of, Py_ssize_t i) noexcept nogil:
    return vmax(vabs(load(of.lower + i)), vabs(load(of.upper + i))) == splat(INFINITY)


cdef inline vec pinball(Operands of, Py_ssize_t i) noexcept nogil:
    # Unbounded rows are counted apart, so an infinite score always means an overflow.
    cdef vec e = load(&of.tile.truth[i]) - load(of.lower + i)
    return select(is_unbounded(of, i), splat(0), vmax(e * splat(of.level), e * splat(of.level - 1)))


cdef inline vec at_or_below(Operands of, Py_ssize_t i) noexcept nogil:
    return one_where(load(&of.tile.truth[i]) <= load(of.lower + i))


cdef inline vec rank_at_or_below(Operands of, Py_ssize_t i) noexcept nogil:
    """The share of the truth's possible ranks, among M + 1, that are within the level."""
    cdef vec rank = splat(of.level) * (load(&of.tile.n_members[i]) + splat(1))
    # A level k / (M + 1) is rounded, and must still give the whole rank k.
    cdef vec whole = (rank + splat(2.0 ** 52)) - splat(2.0 ** 52)
    rank = select(vabs(rank - whole) < splat(1e-9), whole, rank)
    cdef vec share = (rank - load(&of.tile.n_below[i])) / (load(&of.tile.n_tied[i]) + splat(1))
    return vmin(vmax(share, splat(0)), splat(1))


cdef inline vec covered(Operands of, Py_ssize_t i) noexcept nogil:
    cdef vec y = load(&of.tile.truth[i])
    return one_where((load(of.lower + i) <= y) & (y <= load(of.upper + i)))


cdef inline vec width(Operands of, Py_ssize_t i) noexcept nogil:
    return select(is_unbounded(of, i), splat(0), load(of.upper + i) - load(of.lower + i))


cdef inline vec distance_outside(Operands of, Py_ssize_t i) noexcept nogil:
    cdef vec y = load(&of.tile.truth[i])
    return vmax(load(of.lower + i) - y, splat(0)) + vmax(y - load(of.upper + i), splat(0))


cdef inline vec unbounded(Operands of, Py_ssize_t i) noexcept nogil:
    return one_where(is_unbounded(of, i))


cdef inline vec crossed(Operands of, Py_ssize_t i) noexcept nogil:
    """Whether the quantiles from the lower to the upper are out of order."""
    cdef mask is_crossed = ~all_lanes()
    cdef const double* x = of.lower
    while x < of.upper:
        is_crossed = is_crossed | (load(x + TILE + i) < load(x + i))
        x += TILE
    return one_where(is_crossed)


cdef inline vec one(Operands of, Py_ssize_t i) noexcept nogil:
    return splat(1)


cdef inline vec single_member(Operands of, Py_ssize_t i) noexcept nogil:
    return one_where(load(&of.tile.n_members[i]) == splat(1))


cdef inline vec zero_sd(Operands of, Py_ssize_t i) noexcept nogil:
    return one_where(load(&of.tile.sd[i]) == splat(0))


cdef inline vec over_tile(
    RowScore formula, Operands of, Py_ssize_t n, const double* weights, double* out
) noexcept nogil:
    """Write the scores to `out` or, if that is NULL, return their weighted sum in each lane."""
    cdef vec total = splat(0)
    cdef Py_ssize_t vector, i
    for vector in range(n // LANES):
        i = vector * LANES
        if out:
            formula(of, i).store(out + i)
        elif weights:
            total = fma(formula(of, i), load(weights + i), total)
        else:
            total = total + formula(of, i)
    return total


cdef inline vec score_tile(
    const Forecast* forecast, const Score* score, Py_ssize_t n, const double* weights, double* out
) noexcept nogil:
    cdef Operands of = Operands(forecast.tile, score.lower, score.upper, score.level)
    cdef Formula formula = score.formula
    if formula == Formula.CRPS:
        return over_tile(crps, of, n, weights, out)
    elif formula == Formula.FAIR_CRPS:
        return over_tile(fair_crps, of, n, weights, out)
    elif formula == Formula.VARIANCE:
        return over_tile(variance, of, n, weights, out)
    elif formula == Formula.LOG_SCORE:
        return over_tile(log_score, of, n, weights, out)
    elif formula == Formula.PINBALL:
        return over_tile(pinball, of, n, weights, out)
    elif formula == Formula.SHARE_BELOW:
        if forecast.family == Family.ENSEMBLE:
            return over_tile(rank_at_or_below, of, n, weights, out)
        return over_tile(at_or_below, of, n, weights, out)
    elif formula == Formula.COVERED:
        return over_tile(covered, of, n, weights, out)
    elif formula == Formula.WIDTH:
        return over_tile(width, of, n, weights, out)
    elif formula == Formula.DISTANCE_OUTSIDE:
        return over_tile(distance_outside, of, n, weights, out)
    elif formula == Formula.UNBOUNDED:
        return over_tile(unbounded, of, n, weights, out)
    elif formula == Formula.CROSSED:
        return over_tile(crossed, of, n, weights, out)
    elif formula == Formula.SINGLE_MEMBER:
        return over_tile(single_member, of, n, weights, out)
    elif formula == Formula.ZERO_SD:
        return over_tile(zero_sd, of, n, weights, out)
    elif formula == Formula.N_ROWS or formula == Formula.WEIGHT:
        return over_tile(one, of, n, weights, out)
    return splat(NAN)  # A score without a formula must not pass for another.


cdef inline Py_ssize_t whole_vectors(Py_ssize_t n) noexcept nogil:
    return ceiling(n, LANES) * LANES


cdef inline bint mark_failures(double* points, double* scores, Py_ssize_t n) noexcept nogil:
    """A row whose score is not finite is invalid, unless it is missing. True if there is none."""
    cdef mask has_failed, any_failed = ~all_lanes()
    cdef vec point, score
    cdef Py_ssize_t vector, i
    for vector in range(n // LANES):
        i = vector * LANES
        point, score = load(points + i), load(scores + i)
        has_failed = (point == point) & ~(vabs(score) < splat(INFINITY))
        any_failed = any_failed | has_failed
        select(has_failed, splat(INFINITY), point).store(points + i)
    return not any_lane(any_failed)


cdef bint write_scores(
    Forecast* forecast, Py_ssize_t n, double* points, double* scores, Py_ssize_t score_stride
) noexcept nogil:
    """Write each row's point and scores to padded arrays. True if every point is finite."""
    cdef Py_ssize_t number, row, place, size
    cdef bint is_valid = True
    cdef double* out
    for number in range(ceiling(n, TILE)):
        row = number * TILE
        size = whole_vectors(min(n - row, <Py_ssize_t> TILE))
        is_valid &= describe_tile(forecast, row, size)
        memcpy(points + row, forecast.points, size * sizeof(double))
        for place in range(forecast.n_scores):
            out = scores + place * score_stride + row
            score_tile(forecast, forecast.scores + place, size, NULL, out)
            is_valid &= mark_failures(points + row, out, size)
    return is_valid


cdef inline void add_tile(
    Forecast* forecast, Py_ssize_t n, const double* weights, const double* counts
) noexcept nogil:
    cdef CompensatedLanes total
    cdef Score* score
    cdef bint is_count
    cdef Py_ssize_t place
    for place in range(forecast.n_scores):
        score = forecast.scores + place
        if is_flag(score.formula) and not forecast.may_have_flags:
            continue
        is_count = is_flag(score.formula) or score.formula == Formula.N_ROWS
        total.high, total.low = load(score.high), load(score.low)
        add_to_lanes(&total, score_tile(forecast, score, n, counts if is_count else weights, NULL))
        total.high.store(score.high)
        total.low.store(score.low)


cdef bint add_scores(Forecast* forecast, Py_ssize_t n, double* points) noexcept nogil:
    """Add the rows to each score's sum, and write any `points`. False unless all are finite."""
    cdef Tile* tile = forecast.tile
    cdef double[TILE] counts
    cdef Py_ssize_t vector, i, number, row, size
    cdef vec weights
    for number in range(ceiling(n, TILE)):
        row = number * TILE
        size = whole_vectors(min(n - row, <Py_ssize_t> TILE))
        if not describe_tile(forecast, row, size):
            return False
        if points:
            memcpy(points + row, forecast.points, size * sizeof(double))
        if row + TILE <= n and not forecast.weights.data:
            add_tile(forecast, TILE, NULL, NULL)
            continue
        for vector in range(size // LANES):
            i = vector * LANES
            weights = load(&tile.weight[i]) if forecast.weights.data else splat(1)
            weights = select(first_lanes(n - row - i), weights, splat(0))
            if any_lane(~(weights >= splat(0))):
                return False
            weights.store(&tile.weight[i])
            one_where(weights > splat(0)).store(&counts[i])
        add_tile(forecast, size, tile.weight, counts)
    return True
