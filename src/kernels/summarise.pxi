# From a block's sums to its state, sweeping again in the rare cases that would lose accuracy.

# One step's Sums, with the lanes brought together.
cdef struct Totals:
    double first, second
    Pair pivot


cdef enum Verdict:
    SETTLED
    VANISHED  # a sum is 0, which may be an underflow
    OFF_CENTRE  # a pivot is an outlier, and over four bits cancelled
    BIASED  # the residuals' mean is so large that the rounding of y - p shows in their variance


cdef cppclass Workspace:
    const Steps* steps
    vector[Sums] sums
    vector[Totals] totals
    vector[double] state  # of the latest block

    int prepare(const Steps* steps, Py_ssize_t n_columns) except -1 nogil:
        this.steps = steps
        this.sums.resize(n_columns * (steps.n + 1))
        this.totals.resize(steps.n)
        this.state.resize(steps.width)
        return 0


cdef inline Verdict conclude_step(
    Workspace* work, int i, Screening found, bint exact
) noexcept nogil:
    """Write one step's slots from its totals. If `exact`, a double holds all of each residual."""
    cdef const Steps* steps = work.steps
    cdef const Step* step = steps.step + i
    cdef Totals totals = work.totals[i]
    cdef double* slots = &work.state[step.offset]
    cdef Spread* spread = <Spread*> slots
    cdef double weight = found.weight, shift, least_gap
    slots[0], slots[1] = totals.first, totals.second if step.reduction == EXTREMES else 0
    if step.reduction == SUM and totals.first == 0 and step.subject != MISSED_ZERO:
        return VANISHED if step.subject >= SQUARED or found.lightest < 1 else SETTLED
    if step.reduction == CO_SPREAD:
        shift = work.totals[steps.truth_spread].first / weight
        slots[0] -= shift * work.totals[steps.prediction_spread].first
    if step.reduction != SPREAD:
        return SETTLED
    shift = totals.first / weight
    spread.mean = two_sum(totals.pivot.high, totals.pivot.low + shift)
    spread.squares = Pair(totals.second - totals.first * shift, 0)
    if spread.squares.high < totals.second / 16 and totals.second >= DBL_MIN:
        return OFF_CENTRE
    if step.subject == RESIDUAL and not exact:
        if spread.squares.high < weight * spread.mean.high * spread.mean.high * 2.0 ** -20:
            return BIASED
    # If no other double is near enough to the pivot to vanish, a sum of 0 means a constant.
    least_gap = totals.pivot.high * 2.0 ** -110
    if spread.squares.high == 0 and least_gap * found.lightest * least_gap > DBL_MIN:
        return SETTLED
    return VANISHED if spread.squares.high <= 0 else SETTLED


cdef bint is_settled(Workspace* work, Screening found) noexcept nogil:
    """Write every step's slots. False if any needs more care than one sweep."""
    cdef int i
    for i in range(work.steps.n):
        if conclude_step(work, i, found, False) != SETTLED:
            return False
        # The cause may be a row of weight 0, which does not count.
        if not (isfinite(work.totals[i].first) and isfinite(work.totals[i].second)):
            return False
    return True


cdef bint is_positive(int term, const double* k, Block block, bint weighted) noexcept nogil:
    cdef Step step
    cdef Steps one = Steps(&step, 1, 0, False, 0, 0)
    cdef Sums[2] sums
    step.reduction, step.subject, step.k[0] = SUM, term, k[0]
    if not weighted:
        block.stream[W] = NULL
    sweep_block(&one, &block, sums)
    return reduce_add(sums[1].first) > 0


cdef bint underflowed(const Step* step, const Block* block) noexcept nogil:
    """Whether a sum that came out as 0 had terms that were not."""
    if step.subject >= SQUARED:
        return is_positive(ABSOLUTE, step.k, block[0], False)
    if step.subject != SIGNED:
        return is_positive(step.subject, step.k, block[0], False)
    return not is_positive(ABSOLUTE, step.k, block[0], True) and is_positive(
        ABSOLUTE, step.k, block[0], False
    )


cdef bint varies(int variable, const Block* block, const Sums* sums) noexcept nogil:
    cdef Py_ssize_t i
    cdef vec largest = splat(0)
    for i in range(ceiling(block.n, LANES)):
        largest = vmax(
            largest, vabs(gap_from(sums, variable, any_lanes_at(block, i * LANES), GENERAL))
        )
    return reduce_max(largest) > 0


cdef bint rounds_residuals(const Block* block) noexcept nogil:
    cdef Py_ssize_t i
    cdef Lanes rows
    cdef mask rounded = ~all_lanes()
    for i in range(ceiling(block.n, LANES)):
        rows = any_lanes_at(block, i * LANES)
        rounded = rounded | (rounding_error(rows.y, -rows.p, rows.e) != splat(0))
    return any_lane(rounded)


cdef inline void set_pivot(Workspace* work, int i, Pair pivot) noexcept nogil:
    work.totals[i].pivot = pivot
    work.sums[i + 1].pivot, work.sums[i + 1].pivot_low = splat(pivot.high), splat(pivot.low)


cdef inline void pivot_on_first_row(Workspace* work, const Block* block) noexcept nogil:
    # Distances from a real row make a constant column exactly 0, and any offset harmless.
    cdef Py_ssize_t first = 0
    cdef const double* weights = block.stream[W]
    while weights and first + 1 < block.n and weights[first] == 0:
        first += 1
    cdef Lanes rows = lanes_at(block, first, GENERAL)
    cdef const Step* step
    cdef int i
    for i in range(work.steps.n):
        step = work.steps.step + i
        if step.reduction == SPREAD:
            set_pivot(
                work, i, Pair(
                    value_of(step.subject, rows).get(0), low_of(step.subject, rows).get(0)
                )
            )


cdef double[BUFFER] ZEROS


cdef void gather_totals(Workspace* work) noexcept nogil:
    cdef const Step* step
    cdef const Sums* sums
    cdef int i
    for i in range(work.steps.n):
        step, sums = work.steps.step + i, &work.sums[i + 1]
        if step.reduction == EXTREMES:
            work.totals[i].first = reduce_min(sums.first)
            work.totals[i].second = reduce_max(sums.second)
        else:
            work.totals[i].first = reduce_add(sums.first)
            work.totals[i].second = reduce_add(sums.second) if step.reduction == SPREAD else 0


cdef Screening sweep_afresh(Workspace* work, const Block* block) noexcept nogil:
    pivot_on_first_row(work, block)
    cdef Screening found = sweep_block(work.steps, block, work.sums.data())
    gather_totals(work)
    return found


cdef bint settle(Workspace* work, Block* block, Screening found) noexcept nogil:
    """Write the slots of a block whose rows all count. False asks for the sweep it has prepared."""
    cdef const Step* step
    cdef Spread* spread
    cdef Verdict verdict
    cdef bint settled = True
    cdef int i
    for i in range(work.steps.n):
        verdict = conclude_step(work, i, found, False)
        if verdict == BIASED and not is_wide(block) and not rounds_residuals(block):
            verdict = conclude_step(work, i, found, True)
        if verdict == SETTLED:
            continue
        step = work.steps.step + i
        spread = <Spread*> &work.state[step.offset]
        if verdict == OFF_CENTRE:
            set_pivot(work, i, Pair(spread.mean.high, spread.mean.low if is_wide(block) else 0))
            settled = False
        elif verdict == BIASED and not is_wide(block):
            block.stream[Y_LOW] = ZEROS
            pivot_on_first_row(work, block)
            return False
        elif step.reduction == SUM:
            work.state[step.offset] = UNDERFLOWED * underflowed(step, block)
        elif spread.squares.high <= 0:
            spread.squares.high = UNDERFLOWED * varies(step.subject, block, &work.sums[i + 1])
    return settled


cdef bint add_block(Workspace* work, Reader* reader, Block* block, double* state) noexcept nogil:
    """Merge a block into `state`. False on bad input."""
    cdef Screening found = Screening(0, 0, 0, 0)
    block.n_missing = 0
    if not reader.sifting:
        found = sweep_afresh(work, block)
    if not (is_clean(found) and is_settled(work, found)):
        if not is_clean(found) or found.n_rows < block.n:
            if not sift(reader, block):
                return False
            found = sweep_afresh(work, block) if block.n else Screening(0, 0, 0, 0)
        # Each round brings a pivot 15 digits nearer the mean, so this bound spans float64's range.
        for _ in range(96 if block.n else 0):
            if settle(work, block, found):
                break
            sweep_block(work.steps, block, work.sums.data())
            gather_totals(work)
    (<Header*> work.state.data())[0] = Header(found.n_rows, block.n_missing, Pair(found.weight, 0))
    merge_state(work.steps, state, work.state.data())
    return True


cdef bint add_blocks(
    Workspace* work, Reader* reader, const Source* source, Py_ssize_t start, Py_ssize_t stop,
    Outputs outputs, double* states,
) noexcept nogil:
    cdef bint sifting = reader.sifting
    open_reader(reader, source, start, stop, outputs)
    reader.sifting = sifting
    while next_block(reader):
        if not add_block(work, reader, &reader.block, states + reader.output * work.steps.width):
            return False
    return True
