# Partitions: how one pass is shared among threads. They depend on the input and the plan alone,
# and merge in order, so results do not depend on the number of threads.

# In cells of plain terms.
cdef enum:
    BRIEF_CELLS = 1 << 12  # up to here, releasing the GIL is not worth the wait to get it back
    MIN_PARTITION = 1 << 14
    MAX_PARTITION = 1 << 18
    COSTLY_FACTOR = 4
    OUTPUT_CELLS = 1 << 7  # what an output costs before its first row

cdef enum:
    UNMERGED_BYTES = 1 << 20  # of states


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


cdef struct Pass:
    const Steps* steps
    const Source* source
    Partition size
    Py_ssize_t n_bands  # partitions side by side
    double* total
    double* unmerged  # NULL if there is one range of rows
    Py_ssize_t state_size, max_unmerged
    Scratch* scratch  # for each worker
    double* space  # for each worker, if there are groups
    Py_ssize_t chunk


cdef inline Outputs outputs_of(const Pass* work, Py_ssize_t task) noexcept nogil:
    cdef Py_ssize_t first = task % work.n_bands * work.size.n_outputs
    return Outputs(first, min(first + work.size.n_outputs, work.source.n_outputs))


cdef bint add_partition(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const Pass* work = <const Pass*> context
    cdef const Source* source = work.source
    cdef Py_ssize_t start = task // work.n_bands * work.size.n_rows
    cdef Py_ssize_t stop = min(start + work.size.n_rows, source.n_rows)
    cdef Outputs outputs = outputs_of(work, task)
    cdef double* states = work.total
    if work.unmerged:
        states = work.unmerged + task % work.max_unmerged * work.state_size
        memset(states, 0, 8 * work.state_size)
        states -= outputs.first * work.steps.width
    if source.inputs[CODE]:
        return add_groups(
            work.steps, source, start, stop, states,
            work.space + worker * N_STREAMS * work.chunk, work.chunk, work.scratch + worker,
        )
    return add_rows(work.steps, source, start, stop, outputs, states, work.scratch + worker)


cdef bint merge_partition(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const Pass* work = <const Pass*> context
    cdef Outputs outputs = outputs_of(work, task)
    merge_states(
        work.steps, work.total + outputs.first * work.steps.width,
        work.unmerged + task % work.max_unmerged * work.state_size,
        work.source.n_groups * (outputs.stop - outputs.first) * work.steps.width,
    )
    return True


cdef object add_all(const Steps* steps, const Source* source, double* total):
    """Add every row to the empty `total`. On bad input, returns a (start, stop) that holds it."""
    cdef Partition size = partition_for(steps, source)
    cdef bint brief = source.n_rows * source.n_outputs <= BRIEF_CELLS and not source.inputs[CODE]
    if brief:
        size = Partition(max(source.n_rows, 1), source.n_outputs)
    cdef Pass work = Pass(
        steps, source, size, ceiling(source.n_outputs, size.n_outputs), total, NULL,
        source.n_groups * size.n_outputs * steps.width, 0, NULL, NULL, 0,
    )
    cdef Py_ssize_t n_ranges = ceiling(source.n_rows, size.n_rows), n_tasks = n_ranges * work.n_bands
    cdef Job job = new_job(add_partition, &work, n_tasks, count_workers(n_tasks))
    cdef vector[Scratch] scratch
    scratch.resize(job.n_workers)
    work.scratch = scratch.data()
    for i in range(job.n_workers):
        scratch[i].work.prepare(steps, 1)
        if source.inputs[CODE]:
            scratch[i].bounds.resize(source.n_groups + 1)
        elif is_row_major(source):
            scratch[i].lanes.prepare(steps, source.n_outputs)
        elif size.n_rows > 2 * BLOCK:
            scratch[i].lanes.prepare(steps, 1)
    if brief:
        return None if add_partition(&work, 0, 0) else (0, source.n_rows)
    if source.inputs[CODE]:
        work.chunk = min(chunk_rows(source.n_groups), size.n_rows) + PADDING
        _space = new_doubles(job.n_workers * N_STREAMS * work.chunk, &work.space)
    if n_ranges > 1:
        work.max_unmerged = min(max(UNMERGED_BYTES // (8 * work.state_size), job.n_workers), n_tasks)
        job.merge, job.max_unmerged = merge_partition, work.max_unmerged
        _states = new_doubles(work.max_unmerged * work.state_size, &work.unmerged)
    cdef Py_ssize_t failed = run_job(job), start = failed // work.n_bands * size.n_rows
    return None if failed == n_tasks else (start, min(start + size.n_rows, source.n_rows))
