"""A pass: the rows are split into partitions, each of which is a task for the pool.

The partitions depend on the input and the plan alone, and merge in order. So results do not depend
on the number of threads.
"""

from libc.string cimport memset

from _fastmetrics_native.blocks cimport BLOCK, Panel, length
from _fastmetrics_native.groups cimport (
    MAX_WINDOW, ROWS_PER_GROUP, Window, add_by_group, prepare_window,
)
from _fastmetrics_native.numerics cimport ceiling
from _fastmetrics_native.pool cimport Job, count_workers, new_job, run_job
from _fastmetrics_native.reader cimport Reader, next_block, open_reader, seek
from _fastmetrics_native.rows cimport is_column_major, only
from _fastmetrics_native.runs cimport (
    MAX_RUN_OUTPUTS, RunSweeper, count_adjacent_outputs, open_run, outputs_per_run,
    prepare_run_sweeper, sweep_run,
)
from _fastmetrics_native.state cimport merge_state
from _fastmetrics_native.summarise cimport (
    Summariser, add_block, merge_if_accurate, prepare_summariser,
)

cdef enum:
    MIN_PARTITION = 1 << 14  # values
    MAX_PARTITION = 1 << 18  # values of each model
    USUAL_PARTITIONS = 32
    COSTLY_FACTOR = 4  # how much longer a term with a logarithm takes
    TILE_ROWS = 32  # a whole number of tiles on every instruction set
    MIN_SHARED_ROWS = 1 << 13  # in a partition whose outputs share one truth
    LONG_RUN_ROWS = 1 << 11  # beside which finishing an output's sweep costs little
    OUTPUTS_PER_TURN = 32  # A block of the truth of so many stays in the cache.
    UNMERGED_BYTES = 1 << 20  # of states, unless each worker's own take more


# A partition is a panel of every model, so it reads its truth once.
cdef struct PartitionSize:
    Py_ssize_t n_rows, n_outputs


cpdef Py_ssize_t even_size(Py_ssize_t n, Py_ssize_t size) noexcept nogil:
    """About `size`, but such that 0:n is one part or an even number of equal ones."""
    cdef Py_ssize_t n_parts = 2 * ceiling(n, 2 * size) if size < n else 1
    return ceiling(max(n, 1), TILE_ROWS * n_parts) * TILE_ROWS


cdef PartitionSize choose_size(
    const Steps* steps, const RowsView* rows, Py_ssize_t run_outputs
) noexcept nogil:
    cdef Py_ssize_t width, n_rows = rows.n_rows, n_outputs = rows.outputs_per_model
    cdef Py_ssize_t least = MIN_PARTITION // COSTLY_FACTOR if steps.is_costly else MIN_PARTITION
    if (n_rows + OUTPUT_OVERHEAD) * rows.n_outputs <= 2 * least:
        return PartitionSize(n_rows, n_outputs)
    cdef Py_ssize_t n_values = max(n_rows * n_outputs // USUAL_PARTITIONS, least // rows.n_models)
    n_values = min(max(n_values, 1), <Py_ssize_t> MAX_PARTITION)
    # Where an output's rows lie in separate stretches, its neighbours' lie in between.
    cdef bint is_interleaved = not is_column_major(rows) or rows.predictions.chunks.rows.n_axes > 1
    if rows.codes or run_outputs > 1 or is_interleaved:
        # Enough rows for each group and output that merging their states costs little.
        least = min(ROWS_PER_GROUP * rows.n_groups, <Py_ssize_t> MAX_WINDOW)
        # Many outputs are split too, into whole runs, which keeps the unmerged states small.
        width = run_outputs if run_outputs > 1 else MAX_RUN_OUTPUTS
        n_outputs = min(max(n_values // (n_rows * width), 1) * width, n_outputs)
        if run_outputs == 1 or rows.outputs_per_model >= USUAL_PARTITIONS * n_outputs:
            least = max(least, <Py_ssize_t> LONG_RUN_ROWS)
        return PartitionSize(even_size(n_rows, max(n_values // n_outputs, least)), n_outputs)
    if rows.truth.has_one_output and n_rows >= USUAL_PARTITIONS * BLOCK:
        # All outputs stay together, so that their one truth is read once.
        least = min(<Py_ssize_t> MIN_SHARED_ROWS, n_values)
        return PartitionSize(even_size(n_rows, max(n_values // n_outputs, least)), n_outputs)
    return PartitionSize(
        even_size(n_rows, n_values), min(max(n_values // (n_rows + OUTPUT_OVERHEAD), 1), n_outputs)
    )


# What one thread works with.
cdef struct Workspace:
    Summariser summariser  # for blocks
    RunSweeper run_sweeper  # if there may be runs
    Window window  # if there are groups


cdef struct Pass:
    const Steps* steps
    const RowsView* rows
    Py_ssize_t outputs_per_run  # 0 if there are no runs
    PartitionSize size
    Py_ssize_t n_across  # partitions that share the same rows
    Workspace* workspaces  # for each worker
    double* states  # the result: groups by models by outputs
    double* unmerged  # `max_unmerged` buffers, or NULL if tasks write straight to the result
    Py_ssize_t max_unmerged, buffer_size


cdef inline Panel partition_of(const Pass* work, Py_ssize_t task) noexcept nogil:
    cdef Py_ssize_t row = task // work.n_across * work.size.n_rows
    cdef Py_ssize_t output = task % work.n_across * work.size.n_outputs
    return Panel(
        rows=Range(row, min(row + work.size.n_rows, work.rows.n_rows)),
        outputs=Range(output, min(output + work.size.n_outputs, work.rows.outputs_per_model)),
    )


cdef inline double* buffer_of(const Pass* work, Py_ssize_t task) noexcept nogil:
    """The states of a task's own rows: groups by models by `size.n_outputs`."""
    return work.unmerged + task % work.max_unmerged * work.buffer_size


cdef inline Range outputs_of_model(
    const RowsView* rows, Py_ssize_t model, Range outputs
) noexcept nogil:
    """From outputs within a model to their numbers among those of all models."""
    cdef Py_ssize_t first = model * rows.outputs_per_model
    return Range(first + outputs.start, first + outputs.stop)


cdef bint add_blocks(
    Workspace* space, Reader* reader, Range rows, Range outputs, double* states
) noexcept nogil:
    """`states` begins with that of the first of the outputs."""
    cdef Py_ssize_t width = space.summariser.sweep.steps.width
    cdef double* state
    seek(reader, rows, outputs)
    while next_block(reader):
        state = states + (reader.output - outputs.start) * width
        if not add_block(&space.summariser, reader, &reader.block, state):
            return False
    return True


cdef bint add_run(
    Workspace* space, Reader* reader, Py_ssize_t model, double* states
) noexcept nogil:
    """Add one model's part of the open run. What is not accurate as a run is read in blocks."""
    cdef Summariser* summariser = &space.run_sweeper.summariser
    cdef Panel run = space.run_sweeper.run
    cdef Range outputs = outputs_of_model(reader.rows, model, run.outputs)
    cdef Py_ssize_t i
    cdef double* state
    if not sweep_run(&space.run_sweeper, model):
        return add_blocks(space, reader, run.rows, outputs, states)
    for i in range(length(outputs)):
        state = states + i * summariser.sweep.steps.width
        if reader.rows.omit or summariser.sweep.validation[i].n_missing == 0:
            if merge_if_accurate(summariser, i, state):
                continue
        if not add_blocks(space, reader, run.rows, only(outputs.start + i), state):
            return False
    return True


cdef bint add_turn(
    const Pass* work, Workspace* space, Reader* reader, Panel turn, double* states,
    Py_ssize_t model_stride,
) noexcept nogil:
    """The models take turns at a small panel, so that its truth stays in the cache."""
    cdef Py_ssize_t model
    cdef Range outputs
    cdef bint is_valid
    if work.outputs_per_run:
        open_run(&space.run_sweeper, turn)
    for model in range(work.rows.n_models):
        if work.outputs_per_run:
            is_valid = add_run(space, reader, model, states)
        else:
            outputs = outputs_of_model(work.rows, model, turn.outputs)
            is_valid = add_blocks(space, reader, turn.rows, outputs, states)
        if not is_valid:
            return False
        states += model_stride * work.steps.width
    return True


cdef inline Py_ssize_t outputs_in_turn(const Pass* work, Py_ssize_t first) noexcept nogil:
    if work.outputs_per_run > 1:
        return min(work.outputs_per_run, count_adjacent_outputs(work.rows, first))
    return 1 if work.outputs_per_run else OUTPUTS_PER_TURN


cdef bint add_ungrouped(
    const Pass* work, Workspace* space, Panel partition, double* states, Py_ssize_t model_stride
) noexcept nogil:
    """`states` begins at the partition's first output, and has `model_stride` for each model."""
    cdef Reader reader
    cdef Panel turn = Panel(Range(0, partition.rows.start), Range(0, 0))
    cdef Py_ssize_t first, n_rows = space.run_sweeper.max_rows if work.outputs_per_run else BLOCK
    cdef double* own
    open_reader(&reader, work.rows)
    while turn.rows.stop < partition.rows.stop:
        turn.rows = Range(turn.rows.stop, min(turn.rows.stop + n_rows, partition.rows.stop))
        first = partition.outputs.start
        while first < partition.outputs.stop:
            turn.outputs.start = first
            turn.outputs.stop = min(first + outputs_in_turn(work, first), partition.outputs.stop)
            own = states + (first - partition.outputs.start) * work.steps.width
            if not add_turn(work, space, &reader, turn, own, model_stride):
                return False
            first = turn.outputs.stop
    return True


cdef bint add_partition(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const Pass* work = <const Pass*> context
    cdef Workspace* space = work.workspaces + worker
    cdef Panel partition = partition_of(work, task)
    cdef Py_ssize_t i, width = work.steps.width, model_stride = work.rows.outputs_per_model
    cdef double* states = work.states + partition.outputs.start * width
    cdef size_t n_bytes = length(partition.outputs) * width * sizeof(double)
    if work.unmerged:
        states, model_stride = buffer_of(work, task), work.size.n_outputs
    for i in range(work.rows.n_groups * work.rows.n_models):
        memset(states + i * model_stride * width, 0, n_bytes)
    if work.rows.codes:
        return add_by_group(
            &space.summariser, &space.window, work.rows, partition, states, model_stride
        )
    return add_ungrouped(work, space, partition, states, model_stride)


cdef bint merge_partition(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const Pass* work = <const Pass*> context
    cdef Range outputs = partition_of(work, task).outputs
    cdef const double* buffer = buffer_of(work, task)
    cdef Py_ssize_t i, output, width = work.steps.width
    for i in range(work.rows.n_groups * work.rows.n_models):
        for output in range(outputs.start, outputs.stop):
            merge_state(
                work.steps,
                work.states + (i * work.rows.outputs_per_model + output) * width,
                buffer + (i * work.size.n_outputs + output - outputs.start) * width,
            )
    return True


cdef int prepare_workspaces(Pass* work, int n_workers, Arena arena) except -1:
    cdef Workspace* space
    cdef int worker
    work.workspaces = <Workspace*> arena.allocate(n_workers * sizeof(Workspace))
    for worker in range(n_workers):
        space = work.workspaces + worker
        if n_workers > 1:
            arena.set_apart()
        prepare_summariser(&space.summariser, work.steps, 1, arena)
        if work.outputs_per_run:
            prepare_run_sweeper(
                &space.run_sweeper, work.steps, work.rows, work.outputs_per_run, arena
            )
        if work.rows.codes:
            prepare_window(&space.window, work.rows.n_groups, work.size.n_rows, arena)
    return 0


cdef int prepare_merging(Pass* work, Job* job, Arena arena) except -1:
    cdef const RowsView* rows = work.rows
    work.buffer_size = rows.n_groups * rows.n_models * work.size.n_outputs * work.steps.width
    cdef Py_ssize_t buffer_bytes = work.buffer_size * sizeof(double)
    work.max_unmerged = min(max(UNMERGED_BYTES // buffer_bytes, job.n_workers), job.n_tasks)
    work.unmerged = <double*> arena.allocate(work.max_unmerged * buffer_bytes)
    job.merge, job.max_unmerged = merge_partition, work.max_unmerged
    return 0


cdef bint run_pass(
    const Steps* steps, const RowsView* rows, double* states, Arena arena, Range* bad_rows
) except -1:
    """Write the states of groups by outputs.

    On bad input, this returns False, and sets `bad_rows` to a range that holds some.
    """
    cdef Pass work
    cdef size_t n_bytes = rows.n_groups * rows.n_outputs * steps.width * sizeof(double)
    if rows.n_rows == 0:
        memset(states, 0, n_bytes)
        return True
    work.steps, work.rows, work.states = steps, rows, states
    work.unmerged = NULL
    work.outputs_per_run = outputs_per_run(rows)
    if rows.n_rows * rows.n_outputs <= BRIEF_VALUES and not rows.codes:
        work.size, work.n_across = PartitionSize(rows.n_rows, rows.outputs_per_model), 1
        prepare_workspaces(&work, 1, arena)
        bad_rows[0] = Range(0, rows.n_rows)
        return add_partition(&work, 0, 0)
    work.size = choose_size(steps, rows, work.outputs_per_run)
    work.n_across = ceiling(rows.outputs_per_model, work.size.n_outputs)
    cdef Py_ssize_t n_tasks = ceiling(rows.n_rows, work.size.n_rows) * work.n_across
    cdef Job job = new_job(add_partition, &work, n_tasks, count_workers(n_tasks))
    prepare_workspaces(&work, job.n_workers, arena)
    if work.size.n_rows < rows.n_rows:
        memset(states, 0, n_bytes)
        prepare_merging(&work, &job, arena)
    cdef Py_ssize_t failed = run_job(job)
    bad_rows[0] = partition_of(&work, failed).rows
    return failed == n_tasks
