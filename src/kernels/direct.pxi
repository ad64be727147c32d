# Sweeping float32 and row-major arrays as they lie, without taking their outputs apart.
#
# A row-major array is one flat stream in which lane j belongs to output j % n_outputs. The pattern
# repeats every few vectors, and each of those "columns" keeps its own sums. Whatever is not clean
# and settled at the first attempt is left to `add_blocks`.

cdef enum:
    MAX_DIRECT_OUTPUTS = 1 << 12
    MIN_STAGED_OUTPUTS = 5  # rows with gaps between them are copied together if this wide
    TILES_PER_RUN = 256  # additions to one lane before they join the compensated state


# Rows of one output, or of all, in each of which the cells follow each other in memory.
cdef struct Stretch:
    const Span* spans[2]  # of y and p
    Py_ssize_t first_output, n_outputs, start, n_rows


cdef inline bint has_gaps(const Span* span, Py_ssize_t n_outputs) noexcept nogil:
    return span.stride != n_outputs * span.itemsize


cdef Stretch find_stretch(
    const Source* source, Py_ssize_t output, Py_ssize_t n_outputs, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """It has no rows if the layout does not suit."""
    cdef Stretch stretch
    cdef const Span* span
    cdef int stream
    for stream in range(2):
        span = stretch.spans[stream] = find_span(source.inputs[stream], output, start)
        stop = min(stop, span.stop)
        if (
            span.swapped or source.skip
            or (has_gaps(span, n_outputs) and (n_outputs < MIN_STAGED_OUTPUTS or span.itemsize > 8))
            or (n_outputs > 1 and (span.output_stride != span.itemsize or span.missing))
            or <uintptr_t> address(span, output, start) % span.itemsize
            or may_miss(span, output, start, stop - start)
        ):
            stop = start
    stretch.first_output, stretch.n_outputs = output, n_outputs
    stretch.start, stretch.n_rows = start, stop - start
    return stretch


cdef inline bint is_one_float_type(Stretch stretch) noexcept nogil:
    cdef Format format = stretch.spans[Y].format
    return stretch.n_rows > 0 and format == stretch.spans[P].format and format in (FLOAT32, FLOAT64)


cdef bint is_row_major(const Source* source) noexcept nogil:
    if not 1 < source.n_outputs <= MAX_DIRECT_OUTPUTS or source.n_rows == 0:
        return False
    return find_stretch(source, 0, source.n_outputs, 0, 1).n_rows > 0


# The buffers of a stage that follow those for Y, P and W.
cdef enum:
    LOST = W + 1
    GAPLESS, N_STAGES


cdef cppclass Interleaving:
    Workspace work
    Py_ssize_t n_columns
    Py_ssize_t tile_rows  # the rows in one tile of each column
    Py_ssize_t stage_rows  # converted at a time
    vector[vec] stage

    int prepare(const Steps* steps, Py_ssize_t n_outputs) except -1 nogil:
        cdef Py_ssize_t shared_factor = min(n_outputs & -n_outputs, <Py_ssize_t> LANES)
        this.n_columns = n_outputs // shared_factor
        this.tile_rows = TILE * LANES // shared_factor
        this.stage_rows = max(BLOCK // (this.tile_rows * n_outputs), 1) * this.tile_rows
        this.stage.resize(N_STAGES * (this.stage_rows * n_outputs + PADDING) // LANES)
        return this.work.prepare(steps, this.n_columns)

    double* staged(int stream) noexcept nogil:
        return <double*> (this.stage.data() + stream * (this.stage.size() // N_STAGES))

    double* lane(int step, Py_ssize_t lane) noexcept nogil:
        """One lane of a step's Sums (-1 for screening): its fields are LANES apart."""
        cdef Sums* sums = &this.work.sums[lane // LANES * (this.work.steps.n + 1) + step + 1]
        return <double*> sums + lane % LANES


cdef inline const char* close_gaps(
    const char* data, Py_ssize_t stride, Py_ssize_t row_size, Py_ssize_t n, double* room
) noexcept nogil:
    cdef char* out = <char*> room
    cdef Py_ssize_t i, line, ahead = ceiling(FETCH_DISTANCE, row_size) * stride
    for i in range(n):
        for line in range(min(row_size, <Py_ssize_t> FETCH_DISTANCE) // CACHE_LINE + 1):
            prefetch(data + i * stride + ahead + line * CACHE_LINE)
        memcpy(out + i * row_size, data + i * stride, row_size)
    return out


cdef bint stage_values(
    Interleaving* lanes, Stretch stretch, Py_ssize_t row, Py_ssize_t n
) noexcept nogil:
    """Convert n rows to doubles. False if that rounds any of them."""
    cdef const Span* span
    cdef const char* data
    cdef Py_ssize_t k = stretch.n_outputs
    cdef int stream
    for stream in range(2):
        span = stretch.spans[stream]
        data = address(span, stretch.first_output, row)
        if has_gaps(span, k):
            data = close_gaps(data, span.stride, k * span.itemsize, n, lanes.staged(GAPLESS))
        if convert(
            span.format, data, span.itemsize, n * k, lanes.staged(stream), lanes.staged(LOST)
        ):
            return False
    return True


cdef const double* stage_weights(
    Interleaving* lanes, const Layout* layout, Py_ssize_t n_outputs, Py_ssize_t row, Py_ssize_t n
) noexcept nogil:
    """A weight for each cell of n rows."""
    cdef double* cells = lanes.staged(W)
    cdef double[BUFFER] column
    cdef Py_ssize_t i, j
    if layout:
        read_values(layout, 0, row, n, cells if n_outputs == 1 else &column[0], lanes.staged(LOST))
    for i in range(0 if layout and n_outputs == 1 else n):
        for j in range(ceiling(n_outputs, LANES)):
            splat(column[i] if layout else 1).store(cells + i * n_outputs + j * LANES)
    return cells


cdef bint start_run(Interleaving* lanes, const Source* source, Stretch stretch) noexcept nogil:
    """Clear the sums, and take the pivots from the first row that counts."""
    cdef const Steps* steps = lanes.work.steps
    cdef Py_ssize_t column, lane, output, row = stretch.start
    cdef double y, p
    cdef int i, variable
    while source.inputs[W] and row + 1 < stretch.start + stretch.n_rows:
        if stage_weights(lanes, source.inputs[W], 1, row, 1)[0] != 0:
            break
        row += 1
    for column in range(lanes.n_columns):
        clear_sums(steps, &lanes.work.sums[column * (steps.n + 1)])
    if not stage_values(lanes, stretch, row, 1):
        return False
    for i in range(steps.n):
        output, variable = 0, steps.step[i].subject
        for lane in range(lanes.n_columns * LANES if steps.step[i].reduction == SPREAD else 0):
            y, p = lanes.staged(Y)[output], lanes.staged(P)[output]
            lanes.lane(i, lane)[2 * LANES] = (
                y if variable == TRUTH else p if variable == PREDICTION else y - p
            )
            output = output + 1 if output + 1 < stretch.n_outputs else 0
    return True


cdef bint sweep_run(Interleaving* lanes, const Source* source, Stretch stretch) noexcept nogil:
    """False if the rows hold digits that a double does not."""
    cdef const Steps* steps = lanes.work.steps
    cdef const Layout* weights = source.inputs[W]
    cdef Format format = stretch.spans[Y].format
    cdef Py_ssize_t k = stretch.n_outputs, row = stretch.start, stop = row + stretch.n_rows
    cdef bint readable = is_one_float_type(stretch) and not (
        (format == FLOAT32 and steps.costly)
        or has_gaps(stretch.spans[Y], k) or has_gaps(stretch.spans[P], k)
    )
    cdef Py_ssize_t n, n_padded, cell
    cdef bint in_place
    cdef int stream
    cdef Block block
    memset(&block, 0, sizeof(Block))
    while row < stop:
        n = stop - row - (stop - row) % lanes.tile_rows
        in_place = readable and n > 0
        block.stream[W] = values_in_place(weights, 0, row, n) if weights and k == 1 else NULL
        if not in_place or (weights and not block.stream[W]):
            n = min(n or stop - row, lanes.stage_rows)
        n_padded = max(n, lanes.tile_rows)
        if n < n_padded or (weights and not block.stream[W]):
            block.stream[W] = stage_weights(lanes, weights, k, row, n)
        if not in_place and not stage_values(lanes, stretch, row, n):
            return False
        for stream in range(2):
            block.stream[stream] = lanes.staged(stream)
            if in_place:
                block.stream[stream] = <const double*> address(
                    stretch.spans[stream], stretch.first_output, row
                )
        for cell in range(n * k, n_padded * k):
            lanes.staged(Y)[cell], lanes.staged(P)[cell], lanes.staged(W)[cell] = 1, 1, 0
        sweep(
            steps, &block, n_padded * k, lanes.n_columns, in_place and format == FLOAT32,
            lanes.work.sums.data(),
        )
        row += n
    return True


cdef inline Totals gather_lanes(
    Interleaving* lanes, int step, Py_ssize_t output, Py_ssize_t n_outputs
) noexcept nogil:
    """One output's totals: of their pivots the smallest, and of their low parts the sum."""
    cdef bint extremes = step >= 0 and lanes.work.steps.step[step].reduction == EXTREMES
    cdef const double* sums = lanes.lane(step, output)
    cdef Totals totals = Totals(sums[0], sums[LANES], Pair(sums[2 * LANES], sums[3 * LANES]))
    cdef Py_ssize_t lane = output + n_outputs
    while lane < lanes.n_columns * LANES:
        sums = lanes.lane(step, lane)
        totals.first = min(totals.first, sums[0]) if extremes else totals.first + sums[0]
        totals.second = max(totals.second, sums[LANES]) if extremes else totals.second + sums[LANES]
        totals.pivot.high = min(totals.pivot.high, sums[2 * LANES])
        totals.pivot.low += sums[3 * LANES]
        lane += n_outputs
    return totals


cdef bint finish_run(
    Interleaving* lanes, Stretch stretch, Py_ssize_t output, bint weighted
) noexcept nogil:
    """Write one output's state to the workspace. False if it is not clean and settled."""
    cdef Totals sums = gather_lanes(lanes, -1, output, stretch.n_outputs)
    cdef Screening found = Screening(stretch.n_rows, stretch.n_rows, 1, sums.first)
    cdef int i
    if weighted:
        found = Screening(sums.pivot.low, sums.second, sums.pivot.high, sums.first)
    for i in range(lanes.work.steps.n):
        lanes.work.totals[i] = gather_lanes(lanes, i, output, stretch.n_outputs)
    (<Header*> lanes.work.state.data())[0] = Header(found.n_rows, 0, Pair(found.weight, 0))
    return is_clean(found) and is_settled(&lanes.work, found)


cdef cppclass Scratch:
    Interleaving lanes
    Workspace work
    vector[uint32_t] bounds


cdef int add_outputs(
    const Steps* steps, const Source* source, Py_ssize_t start, Py_ssize_t stop, Outputs outputs,
    double* states, Scratch* scratch,
) noexcept nogil:
    """Add rows of one output, or of all outputs if they are row-major."""
    cdef Interleaving* lanes = &scratch.lanes
    cdef Workspace* work = &scratch.work
    cdef Reader reader
    cdef Stretch stretch
    cdef Py_ssize_t end, output, n_outputs = outputs.stop - outputs.first
    reader.sifting = False
    while start < stop:
        end = min(start + TILES_PER_RUN * lanes.tile_rows, stop)
        stretch = find_stretch(source, outputs.first, n_outputs, start, end)
        end = start + stretch.n_rows if stretch.n_rows else end
        if (
            stretch.n_rows and not reader.sifting
            and start_run(lanes, source, stretch) and sweep_run(lanes, source, stretch)
        ):
            for output in range(outputs.first, outputs.stop):
                if finish_run(lanes, stretch, output - outputs.first, source.inputs[W] != NULL):
                    merge_state(steps, states + output * steps.width, lanes.work.state.data())
                elif not add_blocks(work, &reader, source, start, end, only(output), states):
                    return False
        elif not add_blocks(work, &reader, source, start, end, outputs, states):
            return False
        start = end
    return True


cdef int add_rows(
    const Steps* steps, const Source* source, Py_ssize_t start, Py_ssize_t stop, Outputs outputs,
    double* states, Scratch* scratch,
) noexcept nogil:
    """Merge rows start:stop into a state for each output. False on bad input."""
    cdef Py_ssize_t output
    cdef Workspace* work = &scratch.work
    cdef Reader reader
    if is_row_major(source):
        return add_outputs(steps, source, start, stop, outputs, states, scratch)
    if stop - start > 2 * BLOCK and is_one_float_type(
        find_stretch(source, outputs.first, 1, start, start + 1)
    ):
        for output in range(outputs.first, outputs.stop):
            if not add_outputs(steps, source, start, stop, only(output), states, scratch):
                return False
        return True
    reader.sifting = False
    return add_blocks(work, &reader, source, start, stop, outputs, states)
