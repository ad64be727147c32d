"""The sweep runs every step of a plan on each tile, so any mix of metrics reads the rows once."""

from libc.math cimport INFINITY

from _fastmetrics_native.blocks cimport CACHE_LINE, FETCH_DISTANCE
from _fastmetrics_native.numerics cimport ceiling
from _fastmetrics_native.portability cimport prefetch
from _fastmetrics_native.simd.reductions cimport (
    RunningMoments, RunningStep, RunningValidation, add_extremes, add_moments, add_weights,
    deviation_of, mask_lanes, sum_cross_products,
)
from _fastmetrics_native.simd.terms cimport signed_error, sum_term
from _fastmetrics_native.simd.tiles cimport (
    COSTLY, FLOAT32, GENERAL, MASKED, PLAIN, TILE, WEIGHTED, RowVector, Tile, count_plain,
    load_any_rows, load_rows, load_values, sum_tile,
)
from _fastmetrics_native.simd.vectors cimport (
    LANES, MAX_LANES, any_lane, load, opaque, reduce_add, reduce_max, reduce_min, rounding_error,
    splat, vec,
)
from _fastmetrics_native.steps cimport Reduction, Step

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


cdef inline Py_ssize_t last_vector(const Sweep* sweep) noexcept nogil:
    """The value of a period at which its last vector begins."""
    return (sweep.n_outputs if sweep.is_band else sweep.period * LANES) - LANES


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
        validation.residuals = validation.weight = validation.n_rows = splat(0)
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


cdef inline void add_tile(
    const Steps* steps, Tile* tile, RunningValidation* validation, RunningStep* running,
    bint is_weighted, int mode,
) noexcept nogil:
    if mode & MASKED:
        mask_lanes(validation, tile, mode)
    validation.residuals = validation.residuals + sum_tile(signed_error, tile, NULL, mode)
    if is_weighted:
        add_weights(validation, tile)
    run_steps(steps, tile, running, mode)


cdef inline void sweep_down(
    const Sweep* sweep, Block block, Py_ssize_t start, Py_ssize_t stop, int mode
) noexcept nogil:
    """For a period of one vector. It has a loop of its own, which needs half the registers."""
    # The steps and the block are copies. Through a pointer, each store would reload them.
    cdef Steps steps = sweep.steps[0]
    cdef RunningValidation* validation = running_validation(sweep)
    cdef bint is_weighted = mode & WEIGHTED or (mode & GENERAL and block.weights != NULL)
    cdef Tile tile
    cdef int j
    while start < stop:
        for j in range(TILE):
            tile.rows[j] = load_rows(&block, start + j * LANES, mode)
        if not mode & GENERAL:
            prefetch_tile(&block, start + TILE * LANES, mode)
        add_tile(&steps, &tile, validation, <RunningStep*> (validation + 1), is_weighted, mode)
        start += TILE * LANES


cdef inline RowVector load_period(
    const Block* block, Pitches pitches, Py_ssize_t period, Py_ssize_t i, int mode
) noexcept nogil:
    """The vector at value i of that period of the block."""
    cdef RowVector rows
    rows.y = load_values(block.truth, period * pitches.truth + i, 0, mode)
    rows.p = load_values(block.prediction, period * pitches.prediction + i, 0, mode)
    rows.w = load(block.weights + period * pitches.weights + i) if mode & WEIGHTED else splat(1)
    rows.e = rows.y - rows.p
    rows.y_low = rows.p_low = rows.e_low = splat(0)
    return rows


cdef inline void prefetch_period(
    const Block* block, Pitches pitches, Py_ssize_t period, Py_ssize_t i, int mode
) noexcept nogil:
    cdef int size = 4 if mode & FLOAT32 else 8
    prefetch(<const char*> block.truth + (period * pitches.truth + i) * size)
    prefetch(<const char*> block.prediction + (period * pitches.prediction + i) * size)


cdef inline void sweep_across(
    const Sweep* sweep, Block block, Pitches pitches, int mode
) noexcept nogil:
    """A tile is the same vector of four periods, which are `pitches` apart."""
    cdef Steps steps = sweep.steps[0]
    cdef RunningValidation* validation = running_validation(sweep)
    cdef RunningStep* running = running_steps(sweep)
    cdef Py_ssize_t i, phase, period = 0, n_phases = sweep.period, last = last_vector(sweep)
    cdef Py_ssize_t n_values = last + LANES
    cdef Py_ssize_t ahead = 2 * TILE  # rows of a band
    cdef bint is_band = sweep.is_band
    cdef Tile tile
    cdef int j
    while is_band and ahead * n_values * sizeof(float) < FETCH_DISTANCE:
        ahead += TILE
    while period * n_values < block.n:
        for phase in range(n_phases):
            i = min(phase * LANES, last)
            for j in range(TILE):
                tile.rows[j] = load_period(&block, pitches, period + j, i, mode)
            if is_band:
                for j in range(TILE):
                    prefetch_period(&block, pitches, period + j + ahead, i, mode)
            else:
                prefetch_tile(&block, (period + TILE) * n_values + TILE * i, mode)
            add_tile(
                &steps, &tile, validation + phase, running + phase * steps.n, mode & WEIGHTED, mode
            )
        period += TILE


cdef inline void sweep_cheap_steps(
    const Sweep* sweep, const Block* block, Pitches pitches, bint is_masked, int mode
) noexcept nogil:
    if is_masked:
        sweep_across(sweep, block[0], pitches, mode | MASKED)
    elif sweep.period == 1:
        sweep_down(sweep, block[0], 0, block.n, mode)
    else:
        sweep_across(sweep, block[0], pitches, mode)


cdef void sweep_costly_steps(
    const Sweep* sweep, const Block* block, Pitches pitches, bint is_masked
) noexcept nogil:
    if is_masked:
        sweep_across(sweep, block[0], pitches, COSTLY | WEIGHTED | MASKED)
    elif block.weights:
        sweep_across(sweep, block[0], pitches, COSTLY | WEIGHTED)
    else:
        sweep_across(sweep, block[0], pitches, COSTLY)


cdef inline void count_block(Sweep* sweep, const Block* block, Py_ssize_t n) noexcept nogil:
    if block.weights:
        sweep.is_weighted = True
    else:
        sweep.n_unweighted += n


cdef void sweep_panel(
    Sweep* sweep, const Block* block, Pitches pitches, bint is_masked
) noexcept nogil:
    """A multiple of `tile_rows`, with no low parts.

    For a costly plan, the block must not be float32, and needs weights if it is to be masked.
    """
    cdef Py_ssize_t n_values = sweep.period * LANES
    count_block(sweep, block, block.n)
    if not sweep.is_band:
        pitches = Pitches(n_values, n_values, n_values)
    if sweep.steps.is_costly:
        sweep_costly_steps(sweep, block, pitches, is_masked)
    elif block.is_float32 and block.weights:
        sweep_cheap_steps(sweep, block, pitches, is_masked, FLOAT32 | WEIGHTED)
    elif block.is_float32:
        sweep_cheap_steps(sweep, block, pitches, is_masked, FLOAT32)
    elif block.weights:
        sweep_cheap_steps(sweep, block, pitches, is_masked, WEIGHTED)
    else:
        sweep_cheap_steps(sweep, block, pitches, is_masked, PLAIN)


cdef void sweep_block(Sweep* sweep, const Block* block) noexcept nogil:
    """Any number of rows of one output, as doubles."""
    cdef Block whole_tiles = block[0]
    whole_tiles.n = count_plain(block, TILE * LANES)
    if whole_tiles.n:
        sweep_panel(sweep, &whole_tiles, Pitches(1, 1, 1), False)
    if whole_tiles.n < block.n:
        count_block(sweep, block, block.n - whole_tiles.n)
        sweep_down(sweep, block[0], whole_tiles.n, block.n, GENERAL | COSTLY)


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
    found.residuals = combine_lanes(sweep, &running.residuals, stride, output, Combination.ADD)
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
