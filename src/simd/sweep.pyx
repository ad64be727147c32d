"""The sweep runs every step of a plan on each tile, so any mix of metrics reads the rows once."""

from _fastmetrics_native.blocks cimport FETCH_DISTANCE
from _fastmetrics_native.numerics cimport ceiling
from _fastmetrics_native.portability cimport prefetch
from _fastmetrics_native.simd.reductions cimport (
    RunningMoments, RunningStep, RunningValidation, add_extremes, add_moments, add_weights,
    deviation_of, last_vector, mask_lanes, running_steps, running_validation, sum_cross_products,
    sum_error_sizes,
)
from _fastmetrics_native.simd.terms cimport sum_term
from _fastmetrics_native.simd.tiles cimport (
    COSTLY, FLOAT32, GENERAL, MASKED, PLAIN, TILE, WEIGHTED, RowVector, Tile, count_plain,
    load_any_rows, load_rows, load_values, prefetch_tile,
)
from _fastmetrics_native.simd.usual cimport sweep_usual_steps
from _fastmetrics_native.simd.vectors cimport (
    LANES, any_lane, load, opaque, rounding_error, splat, vec,
)
from _fastmetrics_native.steps cimport Reduction, Step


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
    validation.error_sizes = validation.error_sizes + sum_error_sizes(tile)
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
    elif sweep.period == 1:
        sweep_down(sweep, block[0], 0, block.n, COSTLY)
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
    elif sweep.steps.usual and sweep.period == 1 and not block.weights and not is_masked:
        sweep_usual_steps(sweep, block)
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
