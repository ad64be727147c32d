"""From a sweep's totals to a state, sweeping again in the rare cases that would lose accuracy."""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, isfinite

from _fastmetrics_native.blocks cimport PADDED_BLOCK, has_low_parts
from _fastmetrics_native.numerics cimport DoubleDouble, two_sum
from _fastmetrics_native.reader cimport keep_counted_rows
from _fastmetrics_native.simd.lanes cimport finish_sweep, lay_out_sweep, start_sweep
from _fastmetrics_native.simd.sweep cimport (
    Totals, Validation, differs_from, rounds_residuals, sweep_block,
)
from _fastmetrics_native.state cimport (
    Extremes, Header, Moments, extremes_of, header_of, merge_state, moments_of, sum_of,
    underflowed_sum,
)
from _fastmetrics_native.steps cimport IS_COUNT, CAN_UNDERFLOW, Reduction, Step, Term, Variable

cdef enum:
    # Each sweep brings a shift 15 digits nearer the mean, so this many span float64's range.
    MAX_SWEEPS = 96

cdef double[PADDED_BLOCK] ZEROS

# What may be wrong with a step's totals.
cdef enum class Doubt:
    NONE
    UNDERFLOWED  # A sum is 0, although its terms may not be.
    CANCELLATION  # The shift is an outlier, and over four bits of a variance cancelled.
    ROUNDED_RESIDUALS  # Their mean is so large that the rounding of y - p shows in their variance.


cdef int prepare_summariser(
    Summariser* summariser, const Steps* steps, Py_ssize_t n_outputs, Arena arena
) except -1:
    cdef Sweep* sweep = &summariser.sweep
    lay_out_sweep(sweep, steps, n_outputs)
    sweep.running = arena.allocate(sweep.running_bytes)
    sweep.validation = <Validation*> arena.allocate(n_outputs * sizeof(Validation))
    sweep.totals = <Totals*> arena.allocate(n_outputs * steps.n * sizeof(Totals))
    summariser.state = <double*> arena.allocate(steps.width * sizeof(double))
    return 0


# ---- Starting a sweep ----

cdef inline DoubleDouble value_at(
    const Block* block, Variable variable, Py_ssize_t i
) noexcept nogil:
    """Exactly as the sweep computes it."""
    cdef double y_low = block.truth_low[i] if block.truth_low else 0
    cdef double p_low = block.prediction_low[i] if block.prediction_low else 0
    cdef DoubleDouble rough
    if variable == Variable.TRUTH:
        return DoubleDouble(block.truth[i], y_low)
    if variable == Variable.PREDICTION:
        return DoubleDouble(block.prediction[i], p_low)
    if not has_low_parts(block):
        return DoubleDouble(block.truth[i] - block.prediction[i], 0)
    rough = two_sum(block.truth[i], -block.prediction[i])
    return two_sum(rough.high, rough.low + (y_low - p_low))


cdef inline void shift_to_row(Sweep* sweep, const Block* block, Py_ssize_t row) noexcept nogil:
    # Deviations from a real row make a constant column exactly 0, and any offset harmless.
    cdef const Steps* steps = sweep.steps
    cdef Py_ssize_t output
    cdef int i
    for i in range(steps.n):
        if steps.step[i].reduction == Reduction.VARIANCE:
            for output in range(sweep.n_outputs):
                sweep.totals[output * steps.n + i].shift = value_at(
                    block, steps.step[i].variable, row * sweep.n_outputs + output
                )


cdef void begin(Summariser* summariser, const Block* block, Py_ssize_t row) noexcept nogil:
    """Start a sweep whose variances are taken around a row of the block. That row should count."""
    shift_to_row(&summariser.sweep, block, row)
    start_sweep(&summariser.sweep)


cdef inline Py_ssize_t first_counted_row(const Block* block) noexcept nogil:
    cdef Py_ssize_t row = 0
    if block.weights:
        while row + 1 < block.n and block.weights[row] == 0:
            row += 1
    return row


cdef inline void sweep_once(Sweep* sweep, const Block* block) noexcept nogil:
    start_sweep(sweep)
    sweep_block(sweep, block)
    finish_sweep(sweep)


# ---- From totals to a state ----

cdef inline bint is_clean(const Validation* found) noexcept nogil:
    """Whether every row is valid and some count."""
    return 0 < found.least_weight and 0 < found.weight < INFINITY and isfinite(found.error_sizes)


cdef inline Doubt write_moments(
    Moments* moments, const Totals* totals, const Validation* found, bint may_be_rounded
) noexcept nogil:
    cdef double offset = totals.sum / found.weight
    cdef double squares = totals.squares - totals.sum * offset
    cdef double mean, least_deviation
    moments.mean = two_sum(totals.shift.high, totals.shift.low + offset)
    moments.squares = DoubleDouble(squares, 0)
    mean = moments.mean.high
    if squares < totals.squares / 16 and totals.squares >= DBL_MIN:
        return Doubt.CANCELLATION
    if may_be_rounded and squares < found.weight * mean * mean * 2.0 ** -20:
        return Doubt.ROUNDED_RESIDUALS
    # If no other double is near enough to the shift to underflow, a sum of 0 means a constant.
    least_deviation = totals.shift.high * 2.0 ** -110
    if squares == 0 and least_deviation * found.least_weight * least_deviation > DBL_MIN:
        return Doubt.NONE
    return Doubt.UNDERFLOWED if squares <= 0 else Doubt.NONE


cdef inline bint may_have_underflowed(const Step* step, const Validation* found) noexcept nogil:
    """Whether a sum that came out as 0 may have had terms that were not."""
    if step.traits & CAN_UNDERFLOW:
        return found.error_sizes > 0
    return found.least_weight < 1 and not step.traits & IS_COUNT


cdef inline Doubt write_step(
    Summariser* summariser, Py_ssize_t output, int i, bint has_exact_residuals
) noexcept nogil:
    """Write one step's fields to the summariser's state."""
    cdef const Steps* steps = summariser.sweep.steps
    cdef const Step* step = steps.step + i
    cdef const Totals* totals = summariser.sweep.totals + output * steps.n
    cdef const Validation* found = summariser.sweep.validation + output
    cdef double* state = summariser.state
    cdef double correction
    cdef bint is_residual
    cdef Doubt doubt
    if step.reduction == Reduction.SUM:
        sum_of(state, step)[0] = DoubleDouble(totals[i].sum, 0)
        if totals[i].sum == 0 and may_have_underflowed(step, found):
            return Doubt.UNDERFLOWED
    elif step.reduction == Reduction.VARIANCE:
        is_residual = step.variable == Variable.RESIDUAL
        doubt = write_moments(
            moments_of(state, step), totals + i, found, is_residual and not has_exact_residuals
        )
        if doubt != Doubt.UNDERFLOWED or not is_residual or found.error_sizes > 0:
            return doubt
    elif step.reduction == Reduction.EXTREMES:
        extremes_of(state, step)[0] = Extremes(totals[i].smallest, totals[i].largest)
    else:
        correction = totals[steps.truth_variance].sum / found.weight
        correction *= totals[steps.prediction_variance].sum
        sum_of(state, step)[0] = DoubleDouble(totals[i].sum - correction, 0)
    return Doubt.NONE


cdef inline bint is_finite(const Totals* totals) noexcept nogil:
    return (
        isfinite(totals.sum) and isfinite(totals.squares)
        and isfinite(totals.smallest) and isfinite(totals.largest)
    )


cdef inline void merge_written(
    Summariser* summariser, const Validation* found, double n_missing, double* state
) noexcept nogil:
    header_of(summariser.state)[0] = Header(found.n_rows, n_missing, DoubleDouble(found.weight, 0))
    merge_state(summariser.sweep.steps, state, summariser.state)


cdef bint merge_if_accurate(
    Summariser* summariser, Py_ssize_t output, double* state
) noexcept nogil:
    """Merge one output of a finished sweep into `state`. False if its rows need more care."""
    cdef const Sweep* sweep = &summariser.sweep
    cdef const Validation* found = sweep.validation + output
    cdef int i
    if found.n_rows == 0 and isfinite(found.error_sizes):
        header_of(state).n_missing += found.n_missing
        return True
    if not is_clean(found):
        return False
    for i in range(sweep.steps.n):
        if write_step(summariser, output, i, False) != Doubt.NONE:
            return False
        # The cause may be a row of weight 0, which does not count.
        if not is_finite(sweep.totals + output * sweep.steps.n + i):
            return False
    merge_written(summariser, found, found.n_missing, state)
    return True


# ---- Resolving doubts about a block of one output, all of whose rows count ----

cdef bint has_positive_sum(
    const Sweep* finished, Term term, const Step* like, Block block, bint is_weighted
) noexcept nogil:
    """Sweep for one more term. This borrows the running values of a finished sweep."""
    cdef Step step = like[0]
    cdef Steps one_step = finished.steps[0]
    cdef Sweep sweep = finished[0]
    cdef Totals totals
    cdef Validation validation
    step.term = term
    one_step.step, one_step.n, one_step.usual = &step, 1, 0
    sweep.steps, sweep.totals, sweep.validation = &one_step, &totals, &validation
    if not is_weighted:
        block.weights = NULL
    sweep_once(&sweep, &block)
    return totals.sum > 0


cdef bint sum_underflowed(const Sweep* sweep, const Step* step, const Block* block) noexcept nogil:
    """Settle `may_have_underflowed`."""
    if step.traits & CAN_UNDERFLOW:
        return True
    if step.term != Term.SIGNED:
        return has_positive_sum(sweep, step.term, step, block[0], False)
    # Signed errors may simply cancel. They underflowed only if their sizes do too.
    if sweep.validation.error_sizes == 0:
        return False
    return not has_positive_sum(sweep, Term.ABSOLUTE, step, block[0], True)


cdef bint resolve_doubts(Summariser* summariser, Block* block) noexcept nogil:
    """Write every step's fields. Returns False if it has prepared for another sweep instead."""
    cdef Sweep* sweep = &summariser.sweep
    cdef const Step* step
    cdef Moments* moments
    cdef Doubt doubt
    cdef bint is_accurate = True
    cdef int i
    for i in range(sweep.steps.n):
        step = sweep.steps.step + i
        doubt = write_step(summariser, 0, i, False)
        if doubt == Doubt.ROUNDED_RESIDUALS and not has_low_parts(block):
            if rounds_residuals(block):
                block.truth_low = ZEROS  # With low parts, the sweep keeps every digit of y - p.
                shift_to_row(sweep, block, 0)
                return False
            doubt = write_step(summariser, 0, i, True)
        if doubt == Doubt.NONE:
            continue
        if step.reduction == Reduction.SUM:
            if sum_underflowed(sweep, step, block):
                sum_of(summariser.state, step).high = underflowed_sum()
            continue
        moments = moments_of(summariser.state, step)
        if doubt == Doubt.CANCELLATION:
            sweep.totals[i].shift = moments.mean
            if not has_low_parts(block):
                sweep.totals[i].shift.low = 0
            is_accurate = False
        elif moments.squares.high <= 0:
            moments.squares.high = 0
            if differs_from(block, step.variable, sweep.totals[i].shift):
                moments.squares.high = underflowed_sum()
    return is_accurate


cdef bint add_block(
    Summariser* summariser, Reader* reader, Block* block, double* state
) noexcept nogil:
    """Merge a block into `state`. False on bad input. This may overwrite the reader's buffers."""
    cdef Sweep* sweep = &summariser.sweep
    cdef bint all_rows_count = False
    block.n_missing = 0
    if not reader.expects_gaps:
        shift_to_row(sweep, block, first_counted_row(block))
        sweep_once(sweep, block)
        if merge_if_accurate(summariser, 0, state):
            return True
        all_rows_count = is_clean(sweep.validation) and sweep.validation.n_rows == block.n
    if not all_rows_count:
        if not keep_counted_rows(reader, block):
            return False
        if block.n == 0:
            header_of(state).n_missing += block.n_missing
            return True
        shift_to_row(sweep, block, 0)
        sweep_once(sweep, block)
    for _ in range(MAX_SWEEPS):
        if resolve_doubts(summariser, block):
            break
        sweep_once(sweep, block)
    merge_written(summariser, sweep.validation, block.n_missing, state)
    return True
