"""A sweep's lanes: which output each one sees, how they start, and how they become totals."""

from libc.math cimport INFINITY

from _fastmetrics_native.numerics cimport ceiling
from _fastmetrics_native.simd.reductions cimport (
    RunningMoments, RunningStep, RunningValidation, last_vector, running_steps, running_validation,
)
from _fastmetrics_native.simd.sweep cimport Totals, Validation
from _fastmetrics_native.simd.tiles cimport TILE
from _fastmetrics_native.simd.vectors cimport (
    LANES, MAX_LANES, load, reduce_add, reduce_max, reduce_min, splat, vec,
)
from _fastmetrics_native.steps cimport Reduction

cdef enum:
    MIN_BAND = 32  # outputs, from which the overlap of a row's last vector wastes little


cdef void lay_out_sweep(Sweep* sweep, const Steps* steps, Py_ssize_t n_outputs) noexcept nogil:
    """Set everything but the three pointers to storage."""
    cdef Py_ssize_t common_factor = min(n_outputs & -n_outputs, <Py_ssize_t> LANES)
    cdef Py_ssize_t max_period = min(n_outputs, <Py_ssize_t> MIN_BAND)
    cdef int i
    sweep.steps, sweep.n_outputs, sweep.is_band = steps, n_outputs, n_outputs >= MIN_BAND
    if sweep.is_band:
        sweep.period, sweep.tile_rows = ceiling(n_outputs, LANES), TILE
    else:
        sweep.period, sweep.tile_rows = n_outputs // common_factor, TILE * LANES // common_factor
    max_period = max(max_period, sweep.period)
    sweep.running_bytes = max_period * (sizeof(RunningValidation) + steps.n * sizeof(RunningStep))
    sweep.has_shifts = False
    for i in range(steps.n):
        sweep.has_shifts |= steps.step[i].reduction == Reduction.VARIANCE


cdef inline void load_shifts(
    const Sweep* sweep, int step, Py_ssize_t phase, RunningMoments* moments
) noexcept nogil:
    cdef double[MAX_LANES] high, low
    cdef Py_ssize_t output
    cdef int lane
    if sweep.n_outputs == 1:
        moments.shift = splat(sweep.totals[step].shift.high)
        moments.shift_low = splat(sweep.totals[step].shift.low)
        return
    output = min(phase * LANES, last_vector(sweep)) % sweep.n_outputs
    for lane in range(LANES):
        high[lane] = sweep.totals[output * sweep.steps.n + step].shift.high
        low[lane] = sweep.totals[output * sweep.steps.n + step].shift.low
        output = output + 1 if output + 1 < sweep.n_outputs else 0
    moments.shift, moments.shift_low = load(high), load(low)


cdef void start_sweep(Sweep* sweep) noexcept nogil:
    cdef RunningValidation* validation
    cdef RunningStep* running = running_steps(sweep)
    cdef Py_ssize_t phase
    cdef int i
    sweep.n_unweighted, sweep.is_weighted = 0, False
    for phase in range(sweep.period):
        validation = running_validation(sweep) + phase
        validation.error_sizes = validation.weight = validation.n_rows = splat(0)
        validation.n_missing_unweighted = validation.n_missing_weighted = splat(0)
        validation.least_weight = splat(INFINITY)
        for i in range(sweep.steps.n):
            if sweep.steps.step[i].reduction == Reduction.EXTREMES:
                running.extremes.smallest = splat(INFINITY)
                running.extremes.largest = splat(-INFINITY)
            elif sweep.steps.step[i].reduction == Reduction.VARIANCE:
                running.moments.deviations = running.moments.squares = splat(0)
                load_shifts(sweep, i, phase, &running.moments)
            else:
                running.sum.total = splat(0)
            running += 1


# ---- From lanes to totals ----

cdef enum class Combination:
    ADD, MIN, MAX


cdef inline double lane_of(const vec* first, size_t stride, size_t lane) noexcept nogil:
    return (<const double*> (<const char*> first + lane // LANES * stride))[lane % LANES]


cdef inline double combine_lanes(
    const Sweep* sweep, const vec* first, size_t stride, Py_ssize_t output, Combination how
) noexcept nogil:
    """Combine one output's lanes of a running value, whose vectors are `stride` bytes apart."""
    cdef size_t lane = output
    cdef double value, total = 0
    if sweep.n_outputs == 1:
        if how == Combination.ADD:
            return reduce_add(first[0])
        return reduce_min(first[0]) if how == Combination.MIN else reduce_max(first[0])
    if sweep.is_band:
        if output >= (sweep.period - 1) * LANES:
            lane += sweep.period * LANES - sweep.n_outputs
        return lane_of(first, stride, lane)
    while lane < <size_t> (sweep.period * LANES):
        value = lane_of(first, stride, lane)
        if lane == <size_t> output:
            total = value
        elif how == Combination.ADD:
            total += value
        else:
            total = min(total, value) if how == Combination.MIN else max(total, value)
        lane += sweep.n_outputs
    return total


cdef inline void finish_validation(
    Sweep* sweep, Py_ssize_t output, double n_unweighted_rows
) noexcept nogil:
    cdef const RunningValidation* running = running_validation(sweep)
    cdef Validation* found = sweep.validation + output
    cdef size_t stride = sizeof(RunningValidation)
    found.error_sizes = combine_lanes(sweep, &running.error_sizes, stride, output, Combination.ADD)
    found.n_missing = combine_lanes(
        sweep, &running.n_missing_unweighted, stride, output, Combination.ADD
    )
    found.weight = found.n_rows = n_unweighted_rows - found.n_missing
    found.least_weight = 1 if found.n_rows else INFINITY
    if not sweep.is_weighted:
        return
    found.n_missing += combine_lanes(
        sweep, &running.n_missing_weighted, stride, output, Combination.ADD
    )
    found.weight += combine_lanes(sweep, &running.weight, stride, output, Combination.ADD)
    found.n_rows += combine_lanes(sweep, &running.n_rows, stride, output, Combination.ADD)
    found.least_weight = min(
        found.least_weight,
        combine_lanes(sweep, &running.least_weight, stride, output, Combination.MIN),
    )


cdef inline void finish_step(Sweep* sweep, Py_ssize_t output, int step) noexcept nogil:
    cdef const RunningStep* running = running_steps(sweep) + step
    cdef Totals* totals = sweep.totals + output * sweep.steps.n + step
    cdef size_t stride = sweep.steps.n * sizeof(RunningStep)
    cdef Reduction reduction = sweep.steps.step[step].reduction
    totals.sum = totals.squares = totals.smallest = totals.largest = 0
    if reduction == Reduction.EXTREMES:
        totals.smallest = combine_lanes(
            sweep, &running.extremes.smallest, stride, output, Combination.MIN
        )
        totals.largest = combine_lanes(
            sweep, &running.extremes.largest, stride, output, Combination.MAX
        )
    elif reduction == Reduction.VARIANCE:
        totals.sum = combine_lanes(
            sweep, &running.moments.deviations, stride, output, Combination.ADD
        )
        totals.squares = combine_lanes(
            sweep, &running.moments.squares, stride, output, Combination.ADD
        )
    else:
        totals.sum = combine_lanes(sweep, &running.sum.total, stride, output, Combination.ADD)


cdef void finish_sweep(Sweep* sweep) noexcept nogil:
    cdef Py_ssize_t output
    cdef double n_unweighted_rows = <double> sweep.n_unweighted / sweep.n_outputs
    cdef int step
    for output in range(sweep.n_outputs):
        finish_validation(sweep, output, n_unweighted_rows)
        for step in range(sweep.steps.n):
            finish_step(sweep, output, step)
