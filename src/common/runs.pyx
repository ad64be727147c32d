"""Feeding runs to the sweep: in place wherever they suit it, and otherwise through buffers."""

from libc.math cimport isfinite
from libc.stdint cimport uintptr_t
from libc.stdlib cimport llabs
from libc.string cimport memset

from _fastmetrics_native.blocks cimport (
    BLOCK, N_BUFFERS, PADDING, Block, Range, buffers_in, empty_block, excluded_weight, length,
    padded, size_of,
)
from _fastmetrics_native.chunks cimport (
    Chunk, address_of, count_even_outputs, count_even_rows, has_mask, may_be_missing,
)
from _fastmetrics_native.columns cimport ColumnView, find_chunk, read_panel
from _fastmetrics_native.masks cimport flag_cells, has_masks, weigh_cells
from _fastmetrics_native.simd.convert cimport Format
from _fastmetrics_native.simd.lanes cimport finish_sweep, lay_out_sweep
from _fastmetrics_native.simd.sweep cimport Pitches, Sweep, Validation, sweep_block, sweep_panel
from _fastmetrics_native.summarise cimport begin, prepare_summariser

cdef enum:
    MIN_OUTPUTS_ACROSS = 5  # Rows with space between them are read together if this wide.
    TILES_PER_RUN = 256  # additions to one lane before they join the compensated state
    FEW_ROWS = 32  # Fewer rows of one output would not fill a tile.
    # Below these, single outputs are quicker to read in blocks.
    MIN_ROWS_DOWN = 256
    MIN_VALUES_DOWN = 2 * BLOCK + 1
    MIN_CELLS_SEARCHED = 256  # for a row that counts, before the search gives up


# ---- Choosing the shape of runs ----

cdef inline bint lies_across(const ColumnView* column, Py_ssize_t n_rows) noexcept nogil:
    """Whether it is quick to read several outputs of a row together."""
    cdef Py_ssize_t row_step = llabs(column.chunks.rows.step)
    if column.has_one_output:
        return True
    if not column.shares_chunks:
        return False
    return n_rows < FEW_ROWS or row_step == 0 or llabs(column.chunks.outputs.step) < row_step


cdef inline bint lies_down(const ColumnView* column) noexcept nogil:
    """Whether it is quick to read several rows of an output together."""
    return not 0 < llabs(column.chunks.outputs.step) < llabs(column.chunks.rows.step)


cdef Py_ssize_t count_adjacent_outputs(const RowsView* rows, Py_ssize_t output) noexcept nogil:
    """How many outputs from this one on are one step apart in the first model."""
    return min(count_even_outputs(rows.predictions.chunks, output), rows.outputs_per_model - output)


cdef Py_ssize_t outputs_per_run(const RowsView* rows) noexcept nogil:
    """The most that a run has, or 0 if the rows are best read in blocks."""
    if rows.codes or rows.n_rows == 0:
        return 0
    cdef const Chunk* chunk = rows.predictions.chunks
    cdef Py_ssize_t model, n_adjacent = count_adjacent_outputs(rows, 0)
    cdef bint all_across = n_adjacent > 1 and lies_across(rows.truth, rows.n_rows)
    cdef bint all_down = lies_down(rows.truth)
    for model in range(rows.n_models):
        all_across &= lies_across(rows.predictions + model, rows.n_rows)
        all_down &= lies_down(rows.predictions + model)
    if all_across:
        if n_adjacent >= MIN_OUTPUTS_ACROSS or chunk.rows.step == n_adjacent * chunk.outputs.step:
            return min(n_adjacent, <Py_ssize_t> MAX_RUN_OUTPUTS)
    if all_down and rows.n_rows >= MIN_ROWS_DOWN:
        return 1 if rows.n_rows * rows.n_outputs >= MIN_VALUES_DOWN else 0
    return 0


cdef int prepare_run_sweeper(
    RunSweeper* sweeper, const Steps* steps, const RowsView* rows, Py_ssize_t n_outputs, Arena arena
) except -1:
    """For runs of up to `n_outputs`."""
    prepare_summariser(&sweeper.summariser, steps, n_outputs, arena)
    cdef Py_ssize_t tile_rows = sweeper.summariser.sweep.tile_rows
    cdef Py_ssize_t size = padded(max(tile_rows * n_outputs, <Py_ssize_t> BLOCK))
    sweeper.rows, sweeper.max_rows = rows, min(TILES_PER_RUN * tile_rows, rows.n_rows)
    sweeper.run, sweeper.expects_gaps = Panel(Range(0, 0), Range(0, 0)), False
    sweeper.buffers = buffers_in(<double*> arena.allocate(N_BUFFERS * size * sizeof(double)), size)
    if has_masks(rows):
        sweeper.flags = <uint8_t*> arena.allocate(sweeper.max_rows * n_outputs + PADDING)
    return 0


cdef void open_run(RunSweeper* sweeper, Panel run) noexcept nogil:
    cdef Sweep* sweep = &sweeper.summariser.sweep
    cdef Py_ssize_t n_outputs = length(run.outputs)
    if n_outputs != length(sweeper.run.outputs):
        lay_out_sweep(sweep, sweep.steps, n_outputs)
        sweeper.buffer_rows = max(BLOCK // (sweep.tile_rows * n_outputs), 1) * sweep.tile_rows
    sweeper.run = run
    sweeper.has_flags = has_masks(sweeper.rows) and flag_cells(sweeper.rows, run, sweeper.flags)


# ---- Getting a panel's values ----

# Where the first rows of a panel lie in the caller's memory.
cdef struct Place:
    const double* values  # NULL if the sweep cannot take them from there
    Py_ssize_t pitch  # values from one row to the next
    Py_ssize_t n_rows  # for which that holds
    bint is_float32


cdef inline Place nowhere(const RunSweeper* sweeper) noexcept nogil:
    """The place of values that go through a buffer."""
    return Place(NULL, length(sweeper.run.outputs), sweeper.buffer_rows, is_float32=False)


cdef inline Place locate(
    const RunSweeper* sweeper, const ColumnView* column, Panel panel
) noexcept nogil:
    cdef Py_ssize_t row = panel.rows.start, output = panel.outputs.start
    cdef Py_ssize_t n_outputs = length(panel.outputs)
    cdef const Chunk* chunk = find_chunk(column, output, row)
    cdef Py_ssize_t size = chunk.itemsize, pitch = n_outputs
    if chunk.is_swapped or chunk.format not in (Format.FLOAT32, Format.FLOAT64):
        return nowhere(sweeper)
    if sweeper.summariser.sweep.is_band:
        pitch = chunk.rows.step // size
    if chunk.rows.step != pitch * size:
        return nowhere(sweeper)
    if n_outputs > 1:
        if not column.shares_chunks or chunk.outputs.step != size or chunk.missing:
            return nowhere(sweeper)
        if count_even_outputs(chunk, output) < n_outputs:
            return nowhere(sweeper)
    cdef const char* data = address_of(chunk, output, row)
    cdef Py_ssize_t n_rows = min(count_even_rows(chunk, row), length(panel.rows))
    if <uintptr_t> data & (size - 1):
        return nowhere(sweeper)
    if has_mask(chunk):
        n_rows = min(n_rows, sweeper.buffer_rows)
        if may_be_missing(chunk, output, row, n_rows):
            return nowhere(sweeper)
    return Place(<const double*> data, pitch, n_rows, chunk.format == Format.FLOAT32)


cdef const double* buffered_weights(const RunSweeper* sweeper, Panel panel) noexcept nogil:
    cdef const uint8_t* flags = NULL
    if sweeper.has_flags:
        flags = sweeper.flags + (panel.rows.start - sweeper.run.rows.start) * length(panel.outputs)
    weigh_cells(sweeper.rows, panel, flags, sweeper.buffers.weights)
    return sweeper.buffers.weights


cdef bint fill_block(
    const RunSweeper* sweeper, const ColumnView* prediction, Panel panel, Block* block
) noexcept nogil:
    """Convert the truth and the prediction where the block lacks them. False if digits are lost."""
    cdef const ColumnView* truth = sweeper.rows.truth
    if not block.truth:
        block.truth = sweeper.buffers.truth
        if read_panel(truth, panel, sweeper.buffers.truth):
            return False
    if prediction.chunks == truth.chunks:  # A pass over one column names it twice.
        block.prediction = block.truth
    if not block.prediction:
        block.prediction = sweeper.buffers.prediction
        return not read_panel(prediction, panel, sweeper.buffers.prediction)
    return True


cdef inline Panel first_rows(Panel panel, Py_ssize_t n_rows) noexcept nogil:
    panel.rows.stop = min(panel.rows.start + n_rows, panel.rows.stop)
    return panel


# ---- Sweeping ----

cdef void begin_run(RunSweeper* sweeper, const ColumnView* prediction) noexcept nogil:
    """Shift each output to an early row that counts.

    The search ends once it stops finding any, since an output may have none. Those that are left
    have a shift of 0, which `merge_if_accurate` judges like any other.
    """
    cdef Sweep* sweep = &sweeper.summariser.sweep
    cdef double[MAX_RUN_OUTPUTS] truths, predictions
    cdef uint8_t[MAX_RUN_OUTPUTS] is_found
    cdef Py_ssize_t row, output, i, n_outputs = sweep.n_outputs, n_left = n_outputs, n_left_before
    cdef Py_ssize_t n_rows = 1  # which is usually enough
    cdef Panel panel, rest = sweeper.run
    cdef Block block
    memset(truths, 0, n_outputs * sizeof(double))
    memset(predictions, 0, n_outputs * sizeof(double))
    memset(is_found, 0, n_outputs)
    while sweep.has_shifts and n_left and length(rest.rows):
        panel, block, n_left_before = first_rows(rest, n_rows), empty_block(), n_left
        if not fill_block(sweeper, prediction, panel, &block):
            break
        if sweeper.has_flags or sweeper.rows.weights:
            block.weights = buffered_weights(sweeper, panel)
        for output in range(n_outputs):
            row = 0
            while not is_found[output] and row < length(panel.rows):
                i = row * n_outputs + output
                row += 1
                if block.weights and not block.weights[i] > 0:
                    continue
                if isfinite(block.truth[i] - block.prediction[i]):
                    truths[output], predictions[output] = block.truth[i], block.prediction[i]
                    is_found[output] = True
                    n_left -= 1
        rest.rows.start = panel.rows.stop
        if n_left == n_left_before and n_rows > 1:
            if size_of(sweeper.run) - size_of(rest) >= MIN_CELLS_SEARCHED:
                break
        n_rows = sweep.tile_rows
    block = empty_block()
    block.truth, block.prediction = &truths[0], &predictions[0]
    begin(&sweeper.summariser, &block, 0)


cdef inline const double* row_of(Place place, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t size = sizeof(float) if place.is_float32 else sizeof(double)
    return <const double*> (<const char*> place.values + row * place.pitch * size)


cdef inline void sweep_in_place(
    RunSweeper* sweeper, Place truth, Place prediction, Py_ssize_t n_rows, bint is_masked
) noexcept nogil:
    """At least a tile of rows without weights. A last tile may overlap the one before it."""
    cdef Sweep* sweep = &sweeper.summariser.sweep
    cdef Py_ssize_t i, n_outputs = sweep.n_outputs, n_left = n_rows & (sweep.tile_rows - 1)
    cdef Py_ssize_t n_cells = sweep.tile_rows * n_outputs, n_repeated = n_cells - n_left * n_outputs
    cdef Pitches pitches = Pitches(truth.pitch, prediction.pitch, n_outputs)
    cdef double* weights = sweeper.buffers.weights
    cdef Block block = empty_block()
    block.truth, block.prediction = truth.values, prediction.values
    block.n, block.is_float32 = (n_rows - n_left) * n_outputs, truth.is_float32
    if n_left:
        for i in range(n_repeated):
            weights[i] = excluded_weight()
        for i in range(n_repeated, n_cells):
            weights[i] = 1
    sweep_panel(sweep, &block, pitches, is_masked)
    if n_left:
        block.truth = row_of(truth, n_rows - sweep.tile_rows)
        block.prediction = row_of(prediction, n_rows - sweep.tile_rows)
        block.weights, block.n = weights, n_cells
        sweep_panel(sweep, &block, pitches, True)


cdef Py_ssize_t sweep_first_rows(
    RunSweeper* sweeper, const ColumnView* column, Panel rest
) noexcept nogil:
    """Sweep as many rows as can be taken in one way. Returns their number: 0 if digits are lost."""
    cdef Sweep* sweep = &sweeper.summariser.sweep
    cdef const RowsView* rows = sweeper.rows
    cdef bint is_masked = sweeper.expects_gaps or sweeper.has_flags
    cdef bint is_weighted = (
        rows.weights != NULL or sweeper.has_flags or (is_masked and sweep.steps.is_costly)
    )
    cdef Place truth = nowhere(sweeper), prediction = truth, weights = truth
    cdef Py_ssize_t i, n_rows = length(rest.rows)
    if n_rows >= sweep.tile_rows:
        truth, prediction = locate(sweeper, rows.truth, rest), locate(sweeper, column, rest)
        if rows.weights and not sweeper.has_flags:
            weights = locate(sweeper, rows.weights, rest)
        if weights.is_float32:
            weights = nowhere(sweeper)
        if sweep.steps.is_costly or truth.is_float32 != prediction.is_float32:
            truth = nowhere(sweeper) if truth.is_float32 else truth
            prediction = nowhere(sweeper) if prediction.is_float32 else prediction
        n_rows = min(n_rows, truth.n_rows, prediction.n_rows)
        if truth.values and prediction.values and n_rows >= sweep.tile_rows:
            if not (is_weighted or sweep.steps.is_costly):
                sweep_in_place(sweeper, truth, prediction, n_rows, is_masked)
                return n_rows
        if is_weighted:
            n_rows = min(n_rows, weights.n_rows)
        n_rows &= -sweep.tile_rows
        if n_rows == 0:  # This tile spans a break in the memory.
            truth = prediction = weights = nowhere(sweeper)
            n_rows = sweep.tile_rows
    cdef Panel panel = first_rows(rest, n_rows)
    cdef Block block = empty_block()
    block.truth, block.prediction, block.weights = truth.values, prediction.values, weights.values
    block.n, block.is_float32 = size_of(panel), truth.is_float32
    if not fill_block(sweeper, column, panel, &block):
        return 0
    if is_weighted and not block.weights:
        block.weights = buffered_weights(sweeper, panel)
    cdef Pitches pitches = Pitches(truth.pitch, prediction.pitch, weights.pitch)
    if n_rows >= sweep.tile_rows:
        sweep_panel(sweep, &block, pitches, is_masked)
    elif sweep.n_outputs == 1 and not is_masked:
        sweep_block(sweep, &block)
    else:  # Excluded cells fill the last tile.
        if not block.weights:
            block.weights = buffered_weights(sweeper, panel)
        block.n = sweep.tile_rows * sweep.n_outputs
        for i in range(size_of(panel), block.n):
            sweeper.buffers.weights[i] = excluded_weight()
        sweep_panel(sweep, &block, pitches, True)
    return n_rows


cdef bint sweep_all_rows(RunSweeper* sweeper, const ColumnView* prediction) noexcept nogil:
    cdef Panel rest = sweeper.run
    cdef Py_ssize_t n_rows
    begin_run(sweeper, prediction)
    while length(rest.rows):
        n_rows = sweep_first_rows(sweeper, prediction, rest)
        if n_rows == 0:
            return False
        rest.rows.start += n_rows
    finish_sweep(&sweeper.summariser.sweep)
    return True


cdef bint met_gaps(const Sweep* sweep) noexcept nogil:
    """Without lane masks, a gap shows only as a sum that is not finite."""
    cdef const Validation* found
    cdef Py_ssize_t output
    for output in range(sweep.n_outputs):
        found = sweep.validation + output
        if found.n_missing or not isfinite(found.error_sizes + found.weight):
            return True
    return False


cdef bint sweep_run(RunSweeper* sweeper, Py_ssize_t model) noexcept nogil:
    """Begin and finish a sweep of the run. False if it holds digits that a double does not."""
    cdef const ColumnView* prediction = sweeper.rows.predictions + model
    cdef bint was_masked = sweeper.expects_gaps or sweeper.has_flags
    if not sweep_all_rows(sweeper, prediction):
        return False
    sweeper.expects_gaps = sweeper.rows.omit and met_gaps(&sweeper.summariser.sweep)
    if sweeper.expects_gaps and not was_masked:
        return sweep_all_rows(sweeper, prediction)
    return True
