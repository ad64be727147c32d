"""The sweep runs every step of a plan on each tile, so any mix of metrics reads the rows once."""

from libc.math cimport INFINITY

from _fastmetrics_native.blocks cimport CACHE_LINE, FETCH_DISTANCE
from _fastmetrics_native.numerics cimport ceiling
from _fastmetrics_native.portability cimport prefetch
from _fastmetrics_native.simd.reductions cimport (
    RunningMoments, RunningStep, RunningValidation, add_extremes, add_moments, add_weights,
    deviation_of, sum_cross_products,
)
from _fastmetrics_native.simd.terms cimport signed_error, sum_term
from _fastmetrics_native.simd.tiles cimport (
    COSTLY, FLOAT32, GENERAL, PLAIN, TILE, WEIGHTED, RowVector, Tile, count_plain, load_any_rows,
    load_rows, sum_tile,
)
from _fastmetrics_native.simd.vectors cimport (
    LANES, MAX_LANES, any_lane, load, opaque, reduce_add, reduce_max, reduce_min, rounding_error,
    splat, vec,
)
from _fastmetrics_native.steps cimport Reduction, Step


cdef void lay_out_sweep(Sweep* sweep, const Steps* steps, Py_ssize_t n_outputs) noexcept nogil:
    """Set everything but the three pointers to storage."""
    cdef Py_ssize_t common_factor = min(n_outputs & -n_outputs, <Py_ssize_t> LANES)
    sweep.steps, sweep.n_outputs = steps, n_outputs
    sweep.period = n_outputs // common_factor
    sweep.tile_rows = TILE * LANES // common_factor
    sweep.running_bytes = sweep.period * (sizeof(RunningValidation) + steps.n * sizeof(RunningStep))


cdef inline RunningValidation* running_validation(const Sweep* sweep) noexcept nogil:
    """One for each vector of the period."""
    return <RunningValidation*> sweep.running


cdef inline RunningStep* running_steps(const Sweep* sweep) noexcept nogil:
    """For each vector of the period, one for each step."""
    return <RunningStep*> (running_validation(sweep) + sweep.period)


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
    output = phase * LANES % sweep.n_outputs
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
    sweep.n_values = 0
    for phase in range(sweep.period):
        validation = running_validation(sweep) + phase
        validation.residuals = validation.weight = validation.n_rows = splat(0)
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


# ---- The loop ----

cdef inline void prefetch_values(const double* values, Py_ssize_t start, int size) noexcept nogil:
    cdef const char* ahead = <const char*> values + start * size + FETCH_DISTANCE
    cdef int line
    for line in range(ceiling(TILE * LANES * size, CACHE_LINE)):
        prefetch(ahead + line * CACHE_LINE)


cdef inline void prefetch_tile(const Block* block, Py_ssize_t start, int mode) noexcept nogil:
    """Ask for a tile's worth of memory well ahead, because the steps keep few loads in flight."""
    prefetch_values(block.truth, start, 4 if mode & FLOAT32 else 8)
    prefetch_values(block.prediction, start, 4 if mode & FLOAT32 else 8)
    if mode & WEIGHTED:
        prefetch_values(block.weights, start, 8)


cdef inline void add_variable(
    Reduction reduction, RunningStep* running, Variable variable, Tile* tile, int mode
) noexcept nogil:
    if reduction == Reduction.VARIANCE:
        add_moments(&running.moments, variable, tile, mode)
    else:
        add_extremes(&running.extremes, variable, tile, mode)


cdef inline void run_steps(
    const Steps* steps, Tile* tile, RunningStep* all_running, int mode
) noexcept nogil:
    cdef const Step* step = steps.step
    cdef RunningStep* running = all_running
    cdef int j
    while step != steps.step + steps.n:
        # Otherwise the compiler computes every possible step once, ahead of this loop.
        for j in range(TILE):
            opaque(tile.rows[j].y)
            opaque(tile.rows[j].p)
            opaque(tile.rows[j].e)
        if step.reduction == Reduction.SUM:
            running.sum.total = running.sum.total + sum_term(step.term, tile, &step.constants, mode)
        elif step.reduction == Reduction.COVARIANCE:
            running.sum.total = running.sum.total + sum_cross_products(
                &all_running[steps.truth_variance].moments,
                &all_running[steps.prediction_variance].moments,
                tile, mode,
            )
        elif step.variable == Variable.TRUTH:  # As a constant, it selects the registers.
            add_variable(step.reduction, running, Variable.TRUTH, tile, mode)
        elif step.variable == Variable.PREDICTION:
            add_variable(step.reduction, running, Variable.PREDICTION, tile, mode)
        else:
            add_variable(step.reduction, running, Variable.RESIDUAL, tile, mode)
        step += 1
        running += 1


cdef inline void sweep_tiles(
    const Sweep* sweep, Block block, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t period, int mode
) noexcept nogil:
    # The steps and the block are copies. Through a pointer, each store would reload them.
    cdef Steps steps = sweep.steps[0]
    cdef RunningValidation* validation = running_validation(sweep)
    cdef RunningStep* running = <RunningStep*> (validation + period)
    cdef Py_ssize_t phase, stride = period * LANES
    cdef Tile tile
    cdef int j
    while start < stop:
        for phase in range(period):
            for j in range(TILE):
                tile.rows[j] = load_rows(&block, start + phase * LANES + j * stride, mode)
            if not mode & GENERAL:
                prefetch_tile(&block, start + TILE * (stride + phase * LANES), mode)
            validation[phase].residuals = (
                validation[phase].residuals + sum_tile(signed_error, &tile, NULL, mode)
            )
            if mode & WEIGHTED or (mode & GENERAL and block.weights):
                add_weights(validation + phase, &tile)
            run_steps(&steps, &tile, running + phase * steps.n, mode)
        start += TILE * stride


cdef inline void sweep_by_period(
    const Sweep* sweep, const Block* block, Py_ssize_t stop, int mode
) noexcept nogil:
    if sweep.period == 1:  # As a constant, it frees half of the integer registers.
        sweep_tiles(sweep, block[0], 0, stop, 1, mode)
    else:
        sweep_tiles(sweep, block[0], 0, stop, sweep.period, mode)


cdef void sweep_whole_tiles(const Sweep* sweep, const Block* block, Py_ssize_t stop) noexcept nogil:
    if sweep.steps.is_costly and block.weights:
        sweep_tiles(sweep, block[0], 0, stop, sweep.period, COSTLY | WEIGHTED)
    elif sweep.steps.is_costly:
        sweep_tiles(sweep, block[0], 0, stop, sweep.period, COSTLY)
    elif block.is_float32 and block.weights:
        sweep_by_period(sweep, block, stop, FLOAT32 | WEIGHTED)
    elif block.is_float32:
        sweep_by_period(sweep, block, stop, FLOAT32)
    elif block.weights:
        sweep_by_period(sweep, block, stop, WEIGHTED)
    else:
        sweep_by_period(sweep, block, stop, PLAIN)


cdef void sweep_block(Sweep* sweep, const Block* block) noexcept nogil:
    """A float32 block must be a multiple of `tile_rows` long, and its plan must not be costly."""
    cdef Py_ssize_t n_plain = count_plain(block, TILE * LANES * sweep.period)
    sweep.n_values += block.n
    sweep.is_weighted = block.weights != NULL
    if n_plain:
        sweep_whole_tiles(sweep, block, n_plain)
    if n_plain < block.n:
        sweep_tiles(sweep, block[0], n_plain, block.n, sweep.period, GENERAL | COSTLY)


# ---- From lanes to totals ----

cdef enum class Combination:
    ADD, MIN, MAX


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
    while lane < <size_t> (sweep.period * LANES):
        value = (<const double*> (<const char*> first + lane // LANES * stride))[lane % LANES]
        if lane == <size_t> output:
            total = value
        elif how == Combination.ADD:
            total += value
        else:
            total = min(total, value) if how == Combination.MIN else max(total, value)
        lane += sweep.n_outputs
    return total


cdef inline void finish_validation(Sweep* sweep, Py_ssize_t output) noexcept nogil:
    cdef const RunningValidation* running = running_validation(sweep)
    cdef Validation* found = sweep.validation + output
    cdef size_t stride = sizeof(RunningValidation)
    found.residuals = combine_lanes(sweep, &running.residuals, stride, output, Combination.ADD)
    if not sweep.is_weighted:
        found.weight = found.n_rows = <double> sweep.n_values / sweep.n_outputs
        found.least_weight = 1
        return
    found.weight = combine_lanes(sweep, &running.weight, stride, output, Combination.ADD)
    found.n_rows = combine_lanes(sweep, &running.n_rows, stride, output, Combination.ADD)
    found.least_weight = combine_lanes(
        sweep, &running.least_weight, stride, output, Combination.MIN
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
    cdef int step
    for output in range(sweep.n_outputs):
        finish_validation(sweep, output)
        for step in range(sweep.steps.n):
            finish_step(sweep, output, step)


# ---- Second looks at a block of one output, when its totals are in doubt ----

cdef bint differs_from(const Block* block, Variable variable, DoubleDouble value) noexcept nogil:
    cdef RunningMoments moments
    cdef Py_ssize_t i
    cdef vec deviation
    moments.shift, moments.shift_low = splat(value.high), splat(value.low)
    for i in range(ceiling(block.n, LANES)):
        deviation = deviation_of(&moments, variable, load_any_rows(block, i * LANES), GENERAL)
        if any_lane(deviation != splat(0)):
            return True
    return False


cdef bint rounds_residuals(const Block* block) noexcept nogil:
    """Whether any y - p has more digits than a double holds."""
    cdef Py_ssize_t i
    cdef RowVector rows
    for i in range(ceiling(block.n, LANES)):
        rows = load_any_rows(block, i * LANES)
        if any_lane(rounding_error(rows.y, -rows.p, rows.e) != splat(0)):
            return True
    return False
