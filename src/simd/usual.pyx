"""The sweep's loop for plans that have only usual steps, which are those of the default metrics.

It gives the same bits as the general loop. But each step has a fixed place here, so its running
values stay in registers, where the general loop waits for them to pass through memory.
"""

from _fastmetrics_native.simd.reductions cimport (
    RunningExtremes, RunningMoments, RunningSum, add_extremes, add_moments, running_steps,
    running_validation, sum_error_sizes,
)
from _fastmetrics_native.simd.terms cimport sum_term
from _fastmetrics_native.simd.tiles cimport FLOAT32, PLAIN, TILE, Tile, load_rows, prefetch_tile
from _fastmetrics_native.simd.vectors cimport LANES, vec
from _fastmetrics_native.steps cimport (
    ABSOLUTE_SUM, MISSED_ZERO_SUM, N_USUAL_STEPS, PERCENTAGE_SUM, RESIDUAL_EXTREMES,
    RESIDUAL_VARIANCE, SIGNED_SUM, SQUARED_SUM, SYMMETRIC_PERCENTAGE_SUM, TRUTH_EXTREMES,
    TRUTH_SIZE_SUM, TRUTH_VARIANCE, Term, Variable,
)

# Sets of usual steps, with a bit for each.
cdef enum:
    ALL_STEPS = (1 << N_USUAL_STEPS) - 1
    # MAE, MSE, the bias, R2 and the explained variance need no others.
    BASIC_STEPS = (
        1 << TRUTH_VARIANCE | 1 << RESIDUAL_VARIANCE
        | 1 << SIGNED_SUM | 1 << ABSOLUTE_SUM | 1 << SQUARED_SUM
    )


cdef struct Running:
    RunningExtremes truth_extremes, residual_extremes
    RunningMoments truth_variance, residual_variance
    RunningSum signed_sum, absolute_sum, squared_sum, truth_size_sum
    RunningSum percentage_sum, symmetric_percentage_sum, missed_zero_sum


cdef inline bint has(int steps, int step) noexcept nogil:
    return steps >> step & 1


cdef inline void add_terms(RunningSum* running, Term term, Tile* tile) noexcept nogil:
    running.total = running.total + sum_term(term, tile, NULL, PLAIN)


cdef inline void add_tile(int steps, Running* running, Tile* tile) noexcept nogil:
    if has(steps, TRUTH_EXTREMES):
        add_extremes(&running.truth_extremes, Variable.TRUTH, tile, PLAIN)
    if has(steps, RESIDUAL_EXTREMES):
        add_extremes(&running.residual_extremes, Variable.RESIDUAL, tile, PLAIN)
    if has(steps, TRUTH_VARIANCE):
        add_moments(&running.truth_variance, Variable.TRUTH, tile, PLAIN)
    if has(steps, RESIDUAL_VARIANCE):
        add_moments(&running.residual_variance, Variable.RESIDUAL, tile, PLAIN)
    if has(steps, SIGNED_SUM):
        add_terms(&running.signed_sum, Term.SIGNED, tile)
    if has(steps, ABSOLUTE_SUM):
        add_terms(&running.absolute_sum, Term.ABSOLUTE, tile)
    if has(steps, SQUARED_SUM):
        add_terms(&running.squared_sum, Term.SQUARED, tile)
    if has(steps, TRUTH_SIZE_SUM):
        add_terms(&running.truth_size_sum, Term.TRUTH_SIZE, tile)
    if has(steps, PERCENTAGE_SUM):
        add_terms(&running.percentage_sum, Term.PERCENTAGE, tile)
    if has(steps, SYMMETRIC_PERCENTAGE_SUM):
        add_terms(&running.symmetric_percentage_sum, Term.SYMMETRIC_PERCENTAGE, tile)
    if has(steps, MISSED_ZERO_SUM):
        add_terms(&running.missed_zero_sum, Term.MISSED_ZERO, tile)


ctypedef fused RunningValues:
    RunningSum
    RunningExtremes
    RunningMoments


cdef inline void copy_step(
    const Sweep* sweep, int steps, int step, RunningValues* own, bint is_saving
) noexcept nogil:
    cdef RunningValues* stored = <RunningValues*> (
        running_steps(sweep) + sweep.steps.place_of_usual[step]
    )
    if not is_saving:
        own[0] = stored[0]  # If the plan lacks this step, the place is 0 and nothing uses the copy.
    elif has(steps, step):
        stored[0] = own[0]


cdef inline void copy_steps(
    const Sweep* sweep, int steps, Running* own, bint is_saving
) noexcept nogil:
    """Copy the running values from the sweep, or save them there."""
    copy_step(sweep, steps, TRUTH_EXTREMES, &own.truth_extremes, is_saving)
    copy_step(sweep, steps, RESIDUAL_EXTREMES, &own.residual_extremes, is_saving)
    copy_step(sweep, steps, TRUTH_VARIANCE, &own.truth_variance, is_saving)
    copy_step(sweep, steps, RESIDUAL_VARIANCE, &own.residual_variance, is_saving)
    copy_step(sweep, steps, SIGNED_SUM, &own.signed_sum, is_saving)
    copy_step(sweep, steps, ABSOLUTE_SUM, &own.absolute_sum, is_saving)
    copy_step(sweep, steps, SQUARED_SUM, &own.squared_sum, is_saving)
    copy_step(sweep, steps, TRUTH_SIZE_SUM, &own.truth_size_sum, is_saving)
    copy_step(sweep, steps, PERCENTAGE_SUM, &own.percentage_sum, is_saving)
    copy_step(sweep, steps, SYMMETRIC_PERCENTAGE_SUM, &own.symmetric_percentage_sum, is_saving)
    copy_step(sweep, steps, MISSED_ZERO_SUM, &own.missed_zero_sum, is_saving)


cdef inline void sweep_steps(const Sweep* sweep, Block block, int steps, int mode) noexcept nogil:
    cdef vec error_sizes = running_validation(sweep).error_sizes
    cdef Py_ssize_t start = 0
    cdef Running running
    cdef Tile tile
    cdef int j
    copy_steps(sweep, steps, &running, False)
    while start < block.n:
        for j in range(TILE):
            tile.rows[j] = load_rows(&block, start + j * LANES, mode)
        start += TILE * LANES
        prefetch_tile(&block, start, mode)
        error_sizes = error_sizes + sum_error_sizes(&tile)
        add_tile(steps, &running, &tile)
    running_validation(sweep).error_sizes = error_sizes
    copy_steps(sweep, steps, &running, True)


cdef inline void sweep_in_mode(const Sweep* sweep, const Block* block, int mode) noexcept nogil:
    # What the compiler knows of the steps, it need not test for each tile.
    cdef int steps = sweep.steps.usual
    if steps == ALL_STEPS:
        sweep_steps(sweep, block[0], ALL_STEPS, mode)
    elif steps & ~BASIC_STEPS:
        sweep_steps(sweep, block[0], steps, mode)
    else:
        sweep_steps(sweep, block[0], steps & BASIC_STEPS, mode)


cdef void sweep_usual_steps(const Sweep* sweep, const Block* block) noexcept nogil:
    """Whole tiles without weights, masks or low parts, for a period of one vector."""
    if block.is_float32:
        sweep_in_mode(sweep, block, FLOAT32)
    else:
        sweep_in_mode(sweep, block, PLAIN)
