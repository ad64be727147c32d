# Partitions: how one pass is shared among threads. They depend on the input and the plan alone,
# and merge in order, so results do not depend on the number of threads.

# In cells of plain terms.
cdef enum:
    BRIEF_CELLS = 1 << 12  # up to here, releasing the GIL is not worth the wait to get it back
    MIN_PARTITION = 1 << 14
    MAX_PARTITION = 1 << 18
    WAVE_CELLS = 1 << 25  # Ctrl-C is noticed after each wave of partitions
    COSTLY_FACTOR = 4
    OUTPUT_CELLS = 1 << 7  # what an output costs before its first row

cdef enum:
    WAVE_BYTES = 1 << 22  # of states
    GROUPED_WAVE_BYTES = 1 << 27  # a state for each group is large


# Some rows of some outputs.
cdef struct Partition:
    Py_ssize_t n_rows, n_outputs


cpdef Py_ssize_t even_size(Py_ssize_t n, Py_ssize_t size) noexcept nogil:
    """About `size`, but such that 0:n is one part or an even number of equal ones."""
    cdef Py_ssize_t n_parts = 2 * ceiling(n, 2 * size) if size < n else 1
    return ceiling(max(n, 1), 32 * n_parts) * 32  # whole tiles


cdef Partition partition_for(const Steps* steps, const Source* source) noexcept nogil:
    cdef Py_ssize_t n_rows = source.n_rows, n_outputs = source.n_outputs
    cdef Py_ssize_t least = MIN_PARTITION // (COSTLY_FACTOR if steps.costly else 1)
    cdef Py_ssize_t per_output = n_rows + OUTPUT_CELLS
    cdef Py_ssize_t cells = min(max(n_rows * n_outputs // 32, least), <Py_ssize_t> MAX_PARTITION)
    if n_rows == 0 or per_output * n_outputs <= 2 * least:
        return Partition(max(n_rows, 1), n_outputs)
    if source.inputs[CODE] or is_row_major(source) or not is_column_major(source):
        # Enough rows for each group and output that merging their states costs little.
        least = min(ROWS_PER_GROUP * source.n_groups, <Py_ssize_t> MAX_CHUNK)
        return Partition(even_size(n_rows, max(cells // n_outputs, least)), n_outputs)
    return Partition(even_size(n_rows, cells), min(max(cells // per_output, 1), n_outputs))


cdef struct Wave:
    const Steps* steps
    const Source* source
    Partition size
    Py_ssize_t start, n_bands  # partitions side by side
    double* states  # for each range of rows
    Py_ssize_t state_size
    double* space  # for each worker, if there are groups
    Py_ssize_t chunk


cdef inline Py_ssize_t first_row_of(const Wave* wave, Py_ssize_t turn) noexcept nogil:
    return wave.start + turn // wave.n_bands * wave.size.n_rows


cdef int add_partition(void* context, Py_ssize_t turn, int worker) except -1 nogil:
    cdef const Wave* wave = <const Wave*> context
    cdef const Source* source = wave.source
    cdef Py_ssize_t start = first_row_of(wave, turn)
    cdef Py_ssize_t stop = min(start + wave.size.n_rows, source.n_rows)
    cdef Py_ssize_t output = turn % wave.n_bands * wave.size.n_outputs
    cdef double* states = wave.states + turn // wave.n_bands * wave.state_size
    if source.inputs[CODE]:
        return add_groups(
            wave.steps, source, start, stop, states,
            wave.space + worker * N_STREAMS * wave.chunk, wave.chunk,
        )
    return add_rows(
        wave.steps, source, start, stop,
        Outputs(output, min(output + wave.size.n_outputs, source.n_outputs)), states,
    )


cdef object add_all(const Steps* steps, const Source* source, double* total):
    """Add every row to the empty `total`. On bad input, returns a (start, stop) that holds it."""
    cdef Partition size = partition_for(steps, source)
    cdef Wave wave = Wave(
        steps, source, size, 0, ceiling(source.n_outputs, size.n_outputs), total,
        source.n_groups * source.n_outputs * steps.width, NULL, 0,
    )
    if source.n_rows * source.n_outputs <= BRIEF_CELLS and not source.inputs[CODE]:
        wave.size = Partition(source.n_rows, source.n_outputs)
        return None if add_partition(&wave, 0, 0) else (0, source.n_rows)
    cdef Py_ssize_t n_ranges = ceiling(source.n_rows, size.n_rows), n, turn, i
    cdef int n_workers = helpers.count_workers(n_ranges * wave.n_bands)
    cdef Py_ssize_t per_wave = min(
        WAVE_CELLS // (size.n_rows * source.n_outputs),
        (GROUPED_WAVE_BYTES if source.inputs[CODE] else WAVE_BYTES) // (8 * wave.state_size),
    )
    per_wave = min(max(per_wave, n_workers), n_ranges)
    if source.inputs[CODE]:
        wave.chunk = min(chunk_rows(source.n_groups), size.n_rows) + PADDING
        _space = new_doubles(n_workers * N_STREAMS * wave.chunk, &wave.space)
    if n_ranges > 1:
        _states = new_doubles(per_wave * wave.state_size, &wave.states)
    while wave.start < source.n_rows:
        n = min(per_wave, ceiling(source.n_rows - wave.start, size.n_rows))
        if n_ranges > 1:
            memset(wave.states, 0, 8 * n * wave.state_size)
        turn = helpers.take_turns(add_partition, &wave, n * wave.n_bands, n_workers)
        if turn < n * wave.n_bands:
            return first_row_of(&wave, turn), min(
                first_row_of(&wave, turn) + size.n_rows, source.n_rows
            )
        for i in range(n if n_ranges > 1 else 0):
            merge_states(steps, total, wave.states + i * wave.state_size, wave.state_size)
        wave.start += n * size.n_rows
        PyErr_CheckSignals()
    return None
