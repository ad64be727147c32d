# Sweeping float32 and row-major arrays where they lie, with no copy into blocks.
#
# A row-major array is one flat stream in which lane j belongs to output j % n_outputs. The pattern
# repeats every few vectors, and each of those "columns" keeps its own sums. Whatever is not clean
# and settled at the first attempt is left to `add_blocks`.

cdef enum:
    MAX_DIRECT_OUTPUTS = 1 << 12
    TILES_PER_RUN = 256  # additions to one lane before they join the compensated state
    WEIGHTED_RUN_CELLS = 1 << 12


cdef struct Stretch:
    const char* y
    const char* p
    bint single
    Py_ssize_t n_rows  # that lie evenly from here on; 0 if the layout does not suit


cdef Stretch find_stretch(
    const Source* source, Py_ssize_t output, Py_ssize_t n_outputs, Py_ssize_t row, Py_ssize_t stop
) noexcept nogil:
    cdef const char* starts[2]
    cdef const Span* span
    cdef int stream
    cdef Format format = find_span(source.inputs[Y], output, row).format
    for stream in range(2):
        span = find_span(source.inputs[stream], output, row)
        starts[stream] = address(span, output, row)
        stop = min(stop, span.stop)
        if (
            span.format != format or format not in (FLOAT32, FLOAT64)
            or span.swapped or span.missing or span.present or source.skip
            or span.stride != n_outputs * span.itemsize
            or (n_outputs > 1 and span.output_stride != span.itemsize)
            or <uintptr_t> starts[stream] % span.itemsize
        ):
            stop = row
    return Stretch(starts[Y], starts[P], format == FLOAT32, stop - row)


cdef inline double item(const char* values, Py_ssize_t i, bint single) noexcept nogil:
    return (<const float*> values)[i] if single else (<const double*> values)[i]


cdef inline Pair first_value(Stretch stretch, int variable, Py_ssize_t output) noexcept nogil:
    cdef double y = item(stretch.y, output, stretch.single)
    cdef double p = item(stretch.p, output, stretch.single)
    return Pair(y if variable == TRUTH else p if variable == PREDICTION else y - p, 0)


cdef inline double* lane_of(Workspace* work, int step, Py_ssize_t lane) noexcept nogil:
    """One lane of a step's Sums (-1 for screening): its fields are LANES apart."""
    return <double*> &work.sums[lane // LANES * (work.steps.n + 1) + step + 1] + lane % LANES


cdef void start_run(
    Workspace* work, Stretch stretch, Py_ssize_t n_outputs, Py_ssize_t n_columns
) noexcept nogil:
    cdef Py_ssize_t column, lane, output
    cdef int i
    for column in range(n_columns):
        clear_sums(work.steps, &work.sums[column * (work.steps.n + 1)])
    for i in range(work.steps.n):
        output = 0
        for lane in range(n_columns * LANES if work.steps.step[i].reduction == SPREAD else 0):
            lane_of(work, i, lane)[2 * LANES] = first_value(
                stretch, work.steps.step[i].subject, output
            ).high
            output = output + 1 if output + 1 < n_outputs else 0


cdef inline Totals gather_lanes(
    Workspace* work, int step, Py_ssize_t lane, Py_ssize_t n_outputs, Py_ssize_t n_lanes
) noexcept nogil:
    """The totals of the lanes of one output. The pivot is the smallest of theirs."""
    cdef const double* sums = lane_of(work, step, lane)
    cdef Totals totals = Totals(sums[0], sums[LANES], Pair(sums[2 * LANES], 0))
    lane += n_outputs
    while lane < n_lanes:
        sums = lane_of(work, step, lane)
        if step >= 0 and work.steps.step[step].reduction == EXTREMES:
            totals.first = min(totals.first, sums[0])
            totals.second = max(totals.second, sums[LANES])
        else:
            totals.first += sums[0]
            totals.second += sums[LANES]
        totals.pivot.high = min(totals.pivot.high, sums[2 * LANES])
        lane += n_outputs
    return totals


cdef bint finish_run(
    Workspace* work, Py_ssize_t output, Py_ssize_t n_outputs, Py_ssize_t n_columns,
    Py_ssize_t n_rows, bint weighted,
) noexcept nogil:
    """Write one output's state to the workspace. False if it is not clean and settled."""
    cdef Totals screening = gather_lanes(work, -1, output, n_outputs, n_columns * LANES)
    cdef double weight = screening.second if weighted else n_rows
    cdef int i
    if not is_clean(Screening(weight, screening.pivot.high, screening.first)):
        return False
    for i in range(work.steps.n):
        work.totals[i] = gather_lanes(work, i, output, n_outputs, n_columns * LANES)
    for i in range(work.steps.n):
        if conclude_step(work, i, weight) != SETTLED:
            return False
    (<Header*> work.state.data())[0] = Header(n_rows, 0, Pair(weight, 0))
    return True


cdef const double* weights_by_cell(
    Reader* reader, const Layout* layout, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t n_outputs,
    double* cells,
) noexcept nogil:
    cdef const double* weights = values_in_place(layout, 0, row, n_rows)
    cdef double* column = buffer(reader, W)
    cdef Py_ssize_t i, j, done = 0, n
    if weights and n_outputs == 1:
        return weights
    while done < n_rows:
        n = min(n_rows - done, <Py_ssize_t> BLOCK)
        if n_outputs == 1:
            column = cells + done
        read_values(layout, 0, row + done, n, column, buffer(reader, Y_LOW))
        for i in range(n if n_outputs > 1 else 0):
            for j in range((n_outputs + LANES - 1) // LANES):
                splat(column[i]).store(cells + (done + i) * n_outputs + j * LANES)
        done += n
    return cells


cdef int add_outputs(
    const Steps* steps, const Source* source, Py_ssize_t start, Py_ssize_t stop,
    Py_ssize_t first_output, Py_ssize_t n_outputs, double* states,
) except -1 nogil:
    """Add rows of one output, or of all outputs if they are row-major."""
    cdef Py_ssize_t shared_factor = min(n_outputs & -n_outputs, <Py_ssize_t> LANES)
    cdef Py_ssize_t n_columns = n_outputs // shared_factor
    cdef Py_ssize_t tile_rows = TILE * LANES // shared_factor, run = TILES_PER_RUN * tile_rows
    cdef Py_ssize_t n, output
    cdef bint weighted = source.inputs[W] != NULL
    cdef vector[double] cell_weights
    cdef Workspace work, spare
    cdef Reader reader
    cdef Block block
    cdef Stretch stretch
    work.prepare(steps, n_columns)
    spare.prepare(steps, 1)
    memset(&block, 0, sizeof(Block))
    reader.sifting = False
    if weighted:
        run = min(run, max(WEIGHTED_RUN_CELLS // n_outputs, 128))
        cell_weights.resize(min(run, stop - start) * n_outputs + PADDING)
    while start < stop:
        stretch = find_stretch(source, first_output, n_outputs, start, min(start + run, stop))
        n = stretch.n_rows - stretch.n_rows % tile_rows
        if n == 0 or reader.sifting or (stretch.single and steps.costly):
            n = stretch.n_rows if stretch.n_rows else min(8 * BLOCK, stop - start)
            output = first_output if n_outputs == 1 else -1
            if not add_blocks(&spare, &reader, source, start, start + n, output, states):
                return False
            start += n
            continue
        block.stream[Y], block.stream[P] = <const double*> stretch.y, <const double*> stretch.p
        if weighted:
            block.stream[W] = weights_by_cell(
                &reader, source.inputs[W], start, n, n_outputs, cell_weights.data()
            )
        start_run(&work, stretch, n_outputs, n_columns)
        sweep(steps, &block, n * n_outputs, n_columns, stretch.single, work.sums.data())
        for output in range(n_outputs):
            if finish_run(&work, output, n_outputs, n_columns, n, weighted):
                merge_state(steps, states + (first_output + output) * steps.width, &work.state[0])
            elif not add_blocks(
                &spare, &reader, source, start, start + n, first_output + output, states
            ):
                return False
        start += n
    return True


cdef int add_rows(
    const Steps* steps, const Source* source, Py_ssize_t start, Py_ssize_t stop, double* states
) except -1 nogil:
    """Merge rows start:stop into a state for each output. False on bad input."""
    cdef Py_ssize_t output, n_outputs = source.n_outputs
    cdef Workspace work
    cdef Reader reader
    if stop - start > TILE * LANES * 4 or (stop > start and n_outputs > 1):
        if n_outputs <= MAX_DIRECT_OUTPUTS:
            if find_stretch(source, 0, n_outputs, start, stop).n_rows:
                return add_outputs(steps, source, start, stop, 0, n_outputs, states)
        if stop - start > BLOCK and find_stretch(source, 0, 1, start, stop).n_rows:
            for output in range(n_outputs):
                if not add_outputs(steps, source, start, stop, output, 1, states):
                    return False
            return True
    work.prepare(steps, 1)
    reader.sifting = False
    return add_blocks(&work, &reader, source, start, stop, -1, states)
