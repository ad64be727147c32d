# Reductions: how a tile joins the running values of each kind of step, lane by lane.
#
# Each function finishes its tile before it touches the running values, because their chain of
# additions sets the pace of the sweep.

from libc.math cimport INFINITY

from _fastmetrics_native.blocks cimport excluded_weight
from _fastmetrics_native.simd.sweep cimport Sweep
from _fastmetrics_native.simd.tiles cimport (
    GENERAL, TILE, USES_WEIGHTS, WEIGHTED, RowVector, Tile, low_part_of, value_of,
)
from _fastmetrics_native.simd.vectors cimport (
    LANES, fma, mask, one_where, select, splat, vabs, vec, vmax, vmin,
)
from _fastmetrics_native.steps cimport Variable


cdef struct RunningValidation:
    vec error_sizes  # the sum of |e|, whatever the weights
    vec n_missing_unweighted  # In a block without weights, every other row counts.
    vec n_missing_weighted
    vec weight, least_weight, n_rows  # of the weighted rows whose weight is not 0


cdef struct RunningSum:
    vec total


cdef struct RunningExtremes:
    vec smallest, largest


cdef struct RunningMoments:
    vec deviations  # the sum of w (x - shift)
    vec squares  # the sum of w (x - shift)**2
    vec shift, shift_low


cdef union RunningStep:
    RunningSum sum  # for a SUM or a COVARIANCE
    RunningExtremes extremes
    RunningMoments moments  # for a VARIANCE


cdef inline Py_ssize_t last_vector(const Sweep* sweep) noexcept nogil:
    """The value of a period at which its last vector begins."""
    return (sweep.n_outputs if sweep.is_band else sweep.period * LANES) - LANES


cdef inline RunningValidation* running_validation(const Sweep* sweep) noexcept nogil:
    """One for each vector of the period."""
    return <RunningValidation*> sweep.running


cdef inline RunningStep* running_steps(const Sweep* sweep) noexcept nogil:
    """For each vector of the period, one for each step."""
    return <RunningStep*> (running_validation(sweep) + sweep.period)


cdef inline void mask_lanes(RunningValidation* running, Tile* tile, int mode) noexcept nogil:
    """Give missing and excluded lanes a weight of 0, and replace what they lack with 1.

    A bad value beside a missing one stays, and so shows in the sums as it would without masks.
    """
    cdef vec y, p, w, n_missing = splat(0), zero = splat(0), one = splat(1)
    cdef mask included, has_y, has_p, has_w, present
    cdef int j
    for j in range(TILE):
        y, p, w = tile.rows[j].y, tile.rows[j].p, tile.rows[j].w
        if mode & WEIGHTED:
            included = w != splat(excluded_weight())
            has_y, has_p, has_w = included & (y == y), included & (p == p), included & (w == w)
            present = has_y & has_p & has_w
            n_missing = select(included & ~present, n_missing + one, n_missing)
            w = select(has_w, w, zero)
            tile.rows[j].w = select(present, w, vmin(w, w * zero))  # 0 only for a valid weight
        else:
            has_y, has_p = y == y, p == p
            present = has_y & has_p
            n_missing = select(present, n_missing, n_missing + one)
            tile.rows[j].w = one_where(present)
        tile.rows[j].y, tile.rows[j].p = select(has_y, y, one), select(has_p, p, one)
        tile.rows[j].e = tile.rows[j].y - tile.rows[j].p
    if mode & WEIGHTED:
        running.n_missing_weighted = running.n_missing_weighted + n_missing
    else:
        running.n_missing_unweighted = running.n_missing_unweighted + n_missing


cdef inline vec sum_error_sizes(Tile* tile) noexcept nogil:
    cdef vec total = vabs(tile.rows[0].e)
    cdef int j
    for j in range(1, TILE):
        total = total + vabs(tile.rows[j].e)
    return total


cdef inline void add_weights(RunningValidation* running, Tile* tile) noexcept nogil:
    cdef vec total = splat(-0.0), n_rows = splat(-0.0), least, w, nonzero
    cdef int j
    for j in range(TILE):
        w = tile.rows[j].w
        total = total + w
        n_rows = n_rows + one_where(w != splat(0))
        nonzero = select(w != splat(0), w, splat(INFINITY))
        least = nonzero if j == 0 else vmin(least, nonzero)
    running.weight = running.weight + total
    running.n_rows = running.n_rows + n_rows
    running.least_weight = vmin(running.least_weight, least)


cdef inline void add_extremes(
    RunningExtremes* running, Variable variable, Tile* tile, int mode
) noexcept nogil:
    cdef vec smallest, largest, low, high
    cdef int j
    for j in range(TILE):
        low = high = value_of(variable, tile.rows[j])
        if mode & USES_WEIGHTS:
            low = select(tile.rows[j].w > splat(0), low, splat(INFINITY))
            high = select(tile.rows[j].w > splat(0), high, splat(-INFINITY))
        smallest = low if j == 0 else vmin(smallest, low)
        largest = high if j == 0 else vmax(largest, high)
    running.smallest = vmin(running.smallest, smallest)
    running.largest = vmax(running.largest, largest)


cdef inline vec deviation_of(
    const RunningMoments* running, Variable variable, RowVector rows, int mode
) noexcept nogil:
    cdef vec deviation = value_of(variable, rows) - running.shift
    if mode & GENERAL:
        return deviation + (low_part_of(variable, rows) - running.shift_low)
    return deviation


cdef inline void add_moments(
    RunningMoments* running, Variable variable, Tile* tile, int mode
) noexcept nogil:
    cdef vec deviations, squares, deviation, weighted
    cdef int j
    for j in range(TILE):
        deviation = deviation_of(running, variable, tile.rows[j], mode)
        weighted = tile.rows[j].w * deviation if mode & USES_WEIGHTS else deviation
        deviations = weighted if j == 0 else deviations + weighted
        squares = weighted * deviation if j == 0 else fma(weighted, deviation, squares)
    running.deviations = running.deviations + deviations
    running.squares = running.squares + squares


cdef inline vec sum_cross_products(
    const RunningMoments* truth, const RunningMoments* prediction, Tile* tile, int mode
) noexcept nogil:
    """The sum of w (y - shift) (p - shift), with the shifts of the two variances."""
    cdef vec total = splat(0)
    cdef int j
    for j in range(TILE):
        total = fma(
            tile.rows[j].w * deviation_of(truth, Variable.TRUTH, tile.rows[j], mode),
            deviation_of(prediction, Variable.PREDICTION, tile.rows[j], mode),
            total,
        )
    return total
