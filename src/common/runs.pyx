"""Finding runs, and feeding them to the sweep without taking their outputs apart."""

from libc.stdint cimport uintptr_t
from libc.string cimport memcpy

from _fastmetrics_native.blocks cimport (
    BLOCK, CACHE_LINE, FETCH_DISTANCE, N_BUFFERS, PADDED_BLOCK, Block, buffers_in, empty_block,
    padded,
)
from _fastmetrics_native.chunks cimport address_of, has_mask, may_be_missing
from _fastmetrics_native.columns cimport ColumnView, find_chunk, read_values, values_in_place
from _fastmetrics_native.masks cimport has_masks
from _fastmetrics_native.numerics cimport ceiling
from _fastmetrics_native.portability cimport prefetch
from _fastmetrics_native.rows cimport is_column_major
from _fastmetrics_native.simd.convert cimport Format, convert, repeat_each
from _fastmetrics_native.simd.sweep cimport Sweep, finish_sweep, sweep_block
from _fastmetrics_native.summarise cimport begin, prepare_summariser

cdef enum:
    MIN_OUTPUTS_TO_COPY = 5  # Rows with space between them are copied together if this wide.
    MIN_ROWS_FOR_ONE_OUTPUT = 2 * BLOCK + 1  # Fewer rows are quicker to read in blocks.


cdef inline bint is_contiguous(const Chunk* chunk, Py_ssize_t n_outputs) noexcept nogil:
    return chunk.rows.step == n_outputs * chunk.itemsize


cdef bint suits_a_run(const Chunk* chunk, Range outputs, Range rows) noexcept nogil:
    cdef Py_ssize_t n_outputs = outputs.stop - outputs.start
    cdef const char* data = address_of(chunk, outputs.start, rows.start)
    if chunk.rows.axes or chunk.outputs.axes or chunk.missing_rows.axes:
        return False
    if chunk.is_swapped or <uintptr_t> data % chunk.itemsize:
        return False
    if n_outputs > 1 and (chunk.outputs.step != chunk.itemsize or chunk.missing):
        return False
    if not is_contiguous(chunk, n_outputs):
        if n_outputs < MIN_OUTPUTS_TO_COPY or chunk.itemsize > sizeof(double):
            return False
    if not has_mask(chunk):
        return True
    return not may_be_missing(chunk, outputs.start, rows.start, rows.stop - rows.start)


cdef inline bint is_one_float_type(Run run) noexcept nogil:
    cdef Format format = run.truth.format
    return format == run.prediction.format and format in (Format.FLOAT32, Format.FLOAT64)


cdef Run find_run(
    const RowsView* rows, Py_ssize_t model, Range outputs, Range within
) noexcept nogil:
    """The longest run at the start of some rows. It is empty if their layout does not suit."""
    cdef Run run = Run(
        truth=find_chunk(rows.truth, outputs.start, within.start),
        prediction=find_chunk(rows.predictions + model, outputs.start, within.start),
        rows=within,
        outputs=outputs,
    )
    run.rows.stop = min(within.stop, run.truth.stop, run.prediction.stop)
    if (
        has_masks(rows)
        or (rows.weights and not rows.weights.has_one_output)
        or (outputs.stop - outputs.start == 1 and not is_one_float_type(run))
        or not suits_a_run(run.truth, outputs, run.rows)
        or not suits_a_run(run.prediction, outputs, run.rows)
    ):
        run.rows.stop = run.rows.start
    return run


cdef bint is_row_major(const RowsView* rows) noexcept nogil:
    cdef Py_ssize_t model
    if not 1 < rows.outputs_per_model <= MAX_RUN_OUTPUTS:
        return False
    for model in range(rows.n_models):
        if find_run(rows, model, Range(0, rows.outputs_per_model), Range(0, 1)).rows.stop == 0:
            return False
    return True


cdef Py_ssize_t outputs_per_run(const RowsView* rows) noexcept nogil:
    """All of a model's outputs, or one; or 0 if the rows are best read in blocks."""
    if rows.codes or rows.n_rows == 0:
        return 0
    if is_row_major(rows):
        return rows.outputs_per_model
    if rows.n_rows >= MIN_ROWS_FOR_ONE_OUTPUT and is_column_major(rows):
        return 1
    return 0


cdef int prepare_run_sweeper(
    RunSweeper* sweeper, const Steps* steps, Py_ssize_t n_outputs, Arena arena
) except -1:
    prepare_summariser(&sweeper.summariser, steps, n_outputs, arena)
    cdef Py_ssize_t tile_rows = sweeper.summariser.sweep.tile_rows
    sweeper.buffer_rows = max(BLOCK // (tile_rows * n_outputs), 1) * tile_rows
    cdef Py_ssize_t size = padded(sweeper.buffer_rows * n_outputs)
    sweeper.buffers = buffers_in(<double*> arena.allocate(N_BUFFERS * size * sizeof(double)), size)
    return 0


cdef inline const char* copy_together(
    const char* data, Py_ssize_t stride, Py_ssize_t row_size, Py_ssize_t n_rows, char* out
) noexcept nogil:
    cdef Py_ssize_t i, line, ahead = ceiling(FETCH_DISTANCE, row_size) * stride
    for i in range(n_rows):
        for line in range(min(row_size, <Py_ssize_t> FETCH_DISTANCE) // CACHE_LINE + 1):
            prefetch(data + i * stride + ahead + line * CACHE_LINE)
        memcpy(out + i * row_size, data + i * stride, row_size)
    return out


cdef bint convert_rows(
    const Chunk* chunk, Range outputs, Range rows, double* out, double* low, double* spare
) noexcept nogil:
    """`convert` for some rows of a run."""
    cdef Py_ssize_t n_outputs = outputs.stop - outputs.start, n_rows = rows.stop - rows.start
    cdef const char* data = address_of(chunk, outputs.start, rows.start)
    if not is_contiguous(chunk, n_outputs):
        data = copy_together(data, chunk.rows.step, n_outputs * chunk.itemsize, n_rows, <char*> spare)
    return convert(chunk.format, data, chunk.itemsize, n_rows * n_outputs, out, low)


cdef bint convert_block(Buffers buffers, Run run, Range rows, Block* block) noexcept nogil:
    """False if the rows hold digits that a double does not."""
    cdef double* spare = buffers.codes  # A run has no groups.
    block.truth, block.prediction, block.is_float32 = buffers.truth, buffers.prediction, False
    if convert_rows(run.truth, run.outputs, rows, buffers.truth, buffers.truth_low, spare):
        return False
    return not convert_rows(
        run.prediction, run.outputs, rows, buffers.prediction, buffers.prediction_low, spare
    )


cdef const double* weigh_each_value(
    const ColumnView* weights, Range rows, Py_ssize_t n_outputs, double* out
) noexcept nogil:
    cdef double[PADDED_BLOCK] of_rows, lost
    if n_outputs == 1:
        read_values(weights, 0, rows.start, rows.stop - rows.start, out, lost)
    else:
        read_values(weights, 0, rows.start, rows.stop - rows.start, of_rows, lost)
        repeat_each(of_rows, rows.stop - rows.start, n_outputs, out)
    return out


cdef Py_ssize_t first_counted_row(const ColumnView* weights, Range rows) noexcept nogil:
    """The last row, if none counts."""
    cdef double[PADDED_BLOCK] weight
    cdef Py_ssize_t row = rows.start
    if weights:
        while row + 1 < rows.stop:
            if weigh_each_value(weights, Range(row, row + 1), 1, weight)[0] != 0:
                break
            row += 1
    return row


cdef bint can_sweep_in_place(const Sweep* sweep, Run run) noexcept nogil:
    if not is_one_float_type(run) or (run.truth.format == Format.FLOAT32 and sweep.steps.is_costly):
        return False
    return is_contiguous(run.truth, sweep.n_outputs) and is_contiguous(
        run.prediction, sweep.n_outputs
    )


cdef bint sweep_run(RunSweeper* sweeper, const RowsView* rows, Run run) noexcept nogil:
    """Begin and finish a sweep of the run. False if it holds digits that a double does not."""
    cdef Sweep* sweep = &sweeper.summariser.sweep
    cdef Block block = empty_block()
    cdef Py_ssize_t n_rows, row = first_counted_row(rows.weights, run.rows)
    cdef bint is_in_place = can_sweep_in_place(sweep, run)
    if not convert_block(sweeper.buffers, run, Range(row, row + 1), &block):
        return False
    begin(&sweeper.summariser, &block, 0)
    row = run.rows.start
    while row < run.rows.stop:
        n_rows = run.rows.stop - row
        if n_rows < sweep.tile_rows:
            is_in_place = False  # The last vector overhangs, so it needs a padded buffer.
        else:
            n_rows -= n_rows % sweep.tile_rows
        block.weights = NULL
        if rows.weights and sweep.n_outputs == 1:
            block.weights = values_in_place(rows.weights, 0, row, n_rows)
        if not is_in_place or (rows.weights and not block.weights):
            n_rows = min(n_rows, sweeper.buffer_rows)
        if rows.weights and not block.weights:
            block.weights = weigh_each_value(
                rows.weights, Range(row, row + n_rows), sweep.n_outputs, sweeper.buffers.weights
            )
        if is_in_place:
            block.truth = <const double*> address_of(run.truth, run.outputs.start, row)
            block.prediction = <const double*> address_of(run.prediction, run.outputs.start, row)
            block.is_float32 = run.truth.format == Format.FLOAT32
        elif not convert_block(sweeper.buffers, run, Range(row, row + n_rows), &block):
            return False
        block.n = n_rows * sweep.n_outputs
        sweep_block(sweep, &block)
        row += n_rows
    finish_sweep(sweep)
    return True
