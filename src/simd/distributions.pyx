"""From a tile of predicted distributions to what the scores need. Each lane holds one row."""

from libc.math cimport INFINITY, M_PI, NAN, log, sqrt

from _fastmetrics_native.blocks cimport FETCH_DISTANCE
from _fastmetrics_native.forecast cimport TILE, Family, Formula, Strided, Tile, wants
from _fastmetrics_native.numerics cimport ceiling
from _fastmetrics_native.portability cimport prefetch
from _fastmetrics_native.simd.elementary cimport exp, log_ratio
from _fastmetrics_native.simd.network cimport IN_REGISTERS, sort_lanes
from _fastmetrics_native.simd.vectors cimport (
    LANES, MAX_LANES, Unaligned, all_lanes, any_lane, fma, load, load_singles, mask, one_where,
    opaque, select, splat, vabs, vec, vmax, vmin,
)


cdef extern from "xsimd/xsimd.hpp" nogil:
    vec erf "xsimd::erf"(vec)


cdef inline vec fetch(Strided values, Py_ssize_t row) noexcept nogil:
    cdef const char* data = values.data + row * values.stride
    cdef double[MAX_LANES] doubles
    cdef float[MAX_LANES] floats
    cdef int lane
    prefetch(data + values.ahead)
    if values.is_float32:
        if values.stride == sizeof(float):
            return load_singles(<const float*> data, Unaligned())
        for lane in range(LANES):
            floats[lane] = (<const float*> (data + lane * values.stride))[0]
        return load_singles(floats, Unaligned())
    if values.stride == sizeof(double):
        return load(<const double*> data)
    for lane in range(LANES):
        doubles[lane] = (<const double*> (data + lane * values.stride))[0]
    return load(doubles)


cdef inline void fetch_tile(
    Strided values, Py_ssize_t row, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t vector, i
    for vector in range(n // LANES):
        i = vector * LANES
        fetch(values, row + i).store(out + i)


cdef inline mask is_finite(vec x) noexcept nogil:
    return vabs(x) < splat(INFINITY)


cdef inline mask is_infinite(vec x) noexcept nogil:
    return vabs(x) == splat(INFINITY)


cdef inline vec marked(vec point, mask is_missing, mask is_invalid) noexcept nogil:
    point = select(is_invalid, splat(INFINITY), select(is_missing, splat(NAN), point))
    opaque(point)  # For AVX-512, Clang 19 would never finish simplifying `is_finite` of this.
    return point


cdef bint mark_quantiles(Forecast* forecast, Py_ssize_t n) noexcept nogil:
    """A closer look at a tile in which something is not finite. True if every point is."""
    cdef mask is_missing, is_invalid, is_valid = all_lanes()
    cdef Py_ssize_t vector, i, j
    cdef vec x
    for vector in range(n // LANES):
        i = vector * LANES
        x = load(&forecast.tile.truth[i])
        is_missing, is_invalid = x != x, is_infinite(x)
        for j in range(forecast.width):
            x = load(forecast.quantiles + j * TILE + i)
            is_missing = is_missing | (x != x)
            if forecast.family == Family.INTERVAL:
                is_invalid = is_invalid | (x == splat(INFINITY if j == 0 else -INFINITY))
            else:
                is_invalid = is_invalid | is_infinite(x)
        x = marked(load(forecast.points + i), is_missing, is_invalid)
        x.store(&forecast.tile.point[i])
        is_valid = is_valid & is_finite(x)
    forecast.points = forecast.tile.point
    return not any_lane(~is_valid)


cdef inline bint fetch_intervals(
    Forecast* forecast, Strided truths, Strided lowers, Strided uppers, Py_ssize_t row, Py_ssize_t n
) noexcept nogil:
    """True if a row is crossed, or has a value that is not finite."""
    cdef Tile* tile = forecast.tile
    cdef double* bounds = forecast.quantiles
    cdef vec y, lower, upper, probe = splat(0)  # not finite if any value is not
    cdef mask is_crossed = ~all_lanes()
    cdef Py_ssize_t vector, i
    for vector in range(n // LANES):
        i = vector * LANES
        y, lower, upper = fetch(truths, row + i), fetch(lowers, row + i), fetch(uppers, row + i)
        y.store(&tile.truth[i])
        lower.store(bounds + i)
        upper.store(bounds + TILE + i)
        is_crossed, probe = is_crossed | (upper < lower), probe + ((upper - lower) + y)
    return any_lane(is_crossed | ~is_finite(probe))


cdef inline bint is_plain(Strided values) noexcept nogil:
    return values.stride == sizeof(double) and not values.is_float32


cdef inline Strided as_plain(Strided values) noexcept nogil:
    return Strided(values.data, sizeof(double), FETCH_DISTANCE, False)


cdef bint describe_intervals(Forecast* forecast, Py_ssize_t row, Py_ssize_t n) noexcept nogil:
    cdef Strided y = forecast.truth, lower = forecast.values[0], upper = forecast.values[1]
    forecast.points = forecast.tile.truth
    if n == TILE and is_plain(y) and is_plain(lower) and is_plain(upper):
        # There is so little to compute that choosing among layouts would take most of the time.
        forecast.may_have_flags = fetch_intervals(
            forecast, as_plain(y), as_plain(lower), as_plain(upper), row, TILE
        )
    else:
        forecast.may_have_flags = fetch_intervals(forecast, y, lower, upper, row, n)
    return not forecast.may_have_flags or mark_quantiles(forecast, n)


cdef bint describe_quantiles(Forecast* forecast, Py_ssize_t row, Py_ssize_t n) noexcept nogil:
    cdef Tile* tile = forecast.tile
    cdef double* quantiles = forecast.quantiles
    cdef const Strided* values = forecast.values
    cdef const double* levels = forecast.levels
    cdef Py_ssize_t vector, i, j, width = forecast.width
    cdef vec y, x, previous, e, total, scale = splat(2.0 / width), probe = splat(0)
    cdef mask is_crossed = ~all_lanes()
    for vector in range(n // LANES):
        i = vector * LANES
        y, total, previous = fetch(forecast.truth, row + i), splat(0), splat(-INFINITY)
        y.store(&tile.truth[i])
        for j in range(width):
            x = fetch(values[j], row + i)
            x.store(quantiles + j * TILE + i)
            e = y - x
            total = total + e * (splat(levels[j]) - one_where(e < splat(0)))
            is_crossed, previous = is_crossed | (x < previous), x
        (total * scale).store(&tile.crps[i])
        probe = probe + total
    forecast.points = tile.truth
    if forecast.median >= 0:
        forecast.points = quantiles + forecast.median * TILE
    forecast.may_have_flags = any_lane(is_crossed | ~is_finite(probe))
    return not forecast.may_have_flags or mark_quantiles(forecast, n)


cdef bint describe_normals(Forecast* forecast, Py_ssize_t row, Py_ssize_t n) noexcept nogil:
    cdef Tile* tile = forecast.tile
    cdef vec y, mean, sd, distance, z, spread, point
    cdef mask is_missing, is_invalid, is_valid = all_lanes()
    cdef Py_ssize_t vector, i, j
    for vector in range(n // LANES):
        i = vector * LANES
        y = load(&tile.truth[i])
        mean, sd = fetch(forecast.values[0], row + i), fetch(forecast.values[1], row + i)
        is_missing = (y != y) | (mean != mean) | (sd != sd)
        is_invalid = is_infinite(y) | is_infinite(mean) | is_infinite(sd) | (sd < splat(0))
        point = marked(mean, is_missing, is_invalid)
        point.store(&tile.point[i])
        is_valid = is_valid & is_finite(point)
        sd.store(&tile.sd[i])
        (sd * sd).store(&tile.variance[i])
        for j in range(forecast.n_quantiles):
            (mean + sd * splat(forecast.levels[j])).store(forecast.quantiles + j * TILE + i)
        distance = vabs(y - mean)
        z = select(sd > splat(0), distance / sd, splat(INFINITY))
        if wants(forecast, Formula.LOG_SCORE):
            spread = log_ratio(sd, splat(1), sd - splat(1)).value + splat(log(2 * M_PI) / 2)
            spread = fma(z * splat(0.5), z, spread)
            select(sd > splat(0), spread, splat(0)).store(&tile.log_score[i])
        if wants(forecast, Formula.CRPS):
            # Beyond 10 standard deviations, erf is 1 and the density is nothing beside it.
            z = vmin(z, splat(10)) * splat(sqrt(0.5))
            spread = fma(exp(-z * z), splat(sqrt(2 / M_PI)), splat(-sqrt(1 / M_PI)))
            fma(distance, erf(z), sd * spread).store(&tile.crps[i])
    return not any_lane(~is_valid)


# The mean of some members is origin + offset. The origin is one of them, so the offset keeps its
# digits however far they are from 0.
cdef struct Members:
    vec count, origin, offset
    mask is_invalid


cdef Members set_gaps_aside(vec* members, Py_ssize_t width) noexcept nogil:
    """Describe the members that are present. The others become infinite, and so sort last."""
    cdef Members found
    cdef vec total = splat(0)
    cdef mask is_present
    cdef Py_ssize_t j
    found.count, found.origin, found.is_invalid = splat(0), splat(INFINITY), ~all_lanes()
    for j in range(width):
        is_present = members[j] == members[j]
        found.is_invalid = found.is_invalid | is_infinite(members[j])
        found.count = found.count + one_where(is_present)
        members[j] = select(is_present, members[j], splat(INFINITY))
        found.origin = vmin(found.origin, members[j])
    for j in range(width):
        total = total + select(is_finite(members[j]), members[j] - found.origin, splat(0))
    found.offset = total / found.count
    return found


cdef inline Members fetch_members(Forecast* forecast, Py_ssize_t row) noexcept nogil:
    cdef vec* members = <vec*> forecast.members
    cdef const Strided* values = forecast.values
    cdef Py_ssize_t j, width = forecast.width
    cdef Members found
    cdef vec total = splat(0)
    found.origin = fetch(values[0], row)
    for j in range(width):
        members[j] = fetch(values[j], row)
        total = total + (members[j] - found.origin)
    for j in range(width, ceiling(width, IN_REGISTERS) * IN_REGISTERS):
        members[j] = splat(INFINITY)
    if any_lane(~is_finite(total)):
        return set_gaps_aside(members, width)
    found.count, found.is_invalid = splat(width), ~all_lanes()
    found.offset = total / found.count
    return found


cdef inline vec variance_of(const vec* members, Py_ssize_t width, Members found) noexcept nogil:
    """With the factor (M + 1) / M, it is the squared error that a calibrated mean would have."""
    cdef vec x, gap, total = splat(0), m = found.count
    cdef Py_ssize_t j
    for j in range(width):
        x = members[j]
        gap = select(is_finite(x), (x - found.origin) - found.offset, splat(0))
        total = total + gap * gap
    return select(m > splat(1), total * ((m + splat(1)) / (m * (m - splat(1)))), splat(0))


cdef inline void rank_truth(Forecast* forecast, Py_ssize_t i) noexcept nogil:
    cdef vec* members = <vec*> forecast.members
    cdef vec y = load(&forecast.tile.truth[i]), n_below = splat(0), n_tied = splat(0)
    cdef Py_ssize_t j
    for j in range(forecast.width):
        n_below = n_below + one_where(members[j] < y)
        n_tied = n_tied + one_where(members[j] == y)
    n_below.store(&forecast.tile.n_below[i])
    n_tied.store(&forecast.tile.n_tied[i])


cdef inline void score_sorted(Forecast* forecast, Py_ssize_t i, vec m) noexcept nogil:
    """Both forms of the CRPS, as sums of terms that are never negative, so that nothing cancels.

    A member's distance from the truth counts once for each member that lies beyond it.
    """
    cdef vec* members = <vec*> forecast.members
    cdef vec y = load(&forecast.tile.truth[i]), gap, distances = splat(0), beyond = splat(0)
    cdef vec n_above = m, minus_n_below = splat(0)
    cdef Py_ssize_t j
    for j in range(forecast.width):
        gap = select(n_above > splat(0), members[j] - y, splat(0))
        n_above = n_above - splat(1)
        distances = distances + vabs(gap)
        beyond = beyond + vmax(gap * n_above, gap * minus_n_below)
        minus_n_below = minus_n_below - splat(1)
    beyond = beyond + beyond
    ((beyond + distances) / (m * m)).store(&forecast.tile.crps[i])
    if wants(forecast, Formula.FAIR_CRPS):
        (beyond / (m * (m - splat(1)))).store(&forecast.tile.fair_crps[i])


cdef inline double interpolate(const double* ordered, double count, double level) noexcept nogil:
    """A quantile of one lane, to the bit as NumPy's default rule gives it."""
    cdef double last = max(count - 1, 0.0), place = last * level
    cdef Py_ssize_t below = <Py_ssize_t> place, above = min(below + 1, <Py_ssize_t> last)
    cdef double low = ordered[below * LANES], high = ordered[above * LANES], share = place - below
    return low + (high - low) * share if share < 0.5 else high - (high - low) * (1 - share)


cdef bint describe_ensembles(Forecast* forecast, Py_ssize_t row, Py_ssize_t n) noexcept nogil:
    cdef Tile* tile = forecast.tile
    cdef vec* members = <vec*> forecast.members
    cdef vec y, point, fewest = splat(1 if forecast.omit else forecast.width)
    cdef bint wants_crps = wants(forecast, Formula.CRPS) or wants(forecast, Formula.FAIR_CRPS)
    cdef mask is_valid = all_lanes()
    cdef Members found
    cdef Py_ssize_t vector, i, j, lane
    for vector in range(n // LANES):
        i = vector * LANES
        y, found = load(&tile.truth[i]), fetch_members(forecast, row + i)
        point = marked(
            found.origin + found.offset, (y != y) | (found.count < fewest),
            is_infinite(y) | found.is_invalid,
        )
        point.store(&tile.point[i])
        is_valid = is_valid & is_finite(point)
        found.count.store(&tile.n_members[i])
        if wants(forecast, Formula.VARIANCE):
            variance_of(members, forecast.width, found).store(&tile.variance[i])
        if wants(forecast, Formula.SHARE_BELOW):
            rank_truth(forecast, i)
        if wants_crps or forecast.n_quantiles:
            sort_lanes(members, forecast.width)
        if wants_crps:
            score_sorted(forecast, i, found.count)
        for j in range(forecast.n_quantiles):
            for lane in range(LANES):
                forecast.quantiles[j * TILE + i + lane] = interpolate(
                    forecast.members + lane, tile.n_members[i + lane], forecast.levels[j]
                )
    return not any_lane(~is_valid)


cdef bint describe_tile(Forecast* forecast, Py_ssize_t row, Py_ssize_t n) noexcept nogil:
    """Fill the tile from n rows of the block, in whole vectors. True if every point is finite."""
    if forecast.weights.data:
        fetch_tile(forecast.weights, row, n, forecast.tile.weight)
    if forecast.family == Family.INTERVAL:
        return describe_intervals(forecast, row, n)
    if forecast.family == Family.QUANTILES:
        return describe_quantiles(forecast, row, n)
    fetch_tile(forecast.truth, row, n, forecast.tile.truth)
    forecast.points, forecast.may_have_flags = forecast.tile.point, True
    if forecast.family == Family.ENSEMBLE:
        return describe_ensembles(forecast, row, n)
    return describe_normals(forecast, row, n)
