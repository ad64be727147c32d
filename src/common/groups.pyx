"""Groups: each group's rows are brought together, and the ordinary sweep does the rest.

So a group's result is as accurate as a call on that group alone.
"""

from libc.string cimport memset

from _fastmetrics_native.blocks cimport BLOCK, N_BUFFERS, Block, buffers_in, empty_block, padded
from _fastmetrics_native.counting_sort cimport (
    MAX_CACHED_KEYS, VALUES_AHEAD, ColumnPair, find_segments, scatter, scatter_pair,
)
from _fastmetrics_native.masks cimport weighs_outputs_apart
from _fastmetrics_native.reader cimport (
    Reader, advance, find_groups, open_reader, read_codes, read_prediction, read_truth,
    read_weights, seek,
)
from _fastmetrics_native.rows cimport Range, Rows, only
from _fastmetrics_native.summarise cimport add_block


cdef int prepare_window(
    Window* window, Py_ssize_t n_groups, Py_ssize_t max_rows, Arena arena
) except -1:
    cdef Py_ssize_t wanted = max(n_groups * ROWS_PER_GROUP, <Py_ssize_t> MIN_WINDOW)
    window.max_rows = min(wanted, <Py_ssize_t> MAX_WINDOW, max_rows)
    cdef Py_ssize_t size = padded(window.max_rows + VALUES_AHEAD)
    window.buffers = buffers_in(<double*> arena.allocate(N_BUFFERS * size * sizeof(double)), size)
    window.groups = <int32_t*> window.buffers.codes  # The codes themselves are not gathered.
    window.bounds = <uint32_t*> arena.allocate((n_groups + 1) * sizeof(uint32_t))
    return 0


# What the functions below share while they add one range of rows.
cdef struct Grouping:
    Summariser* summariser
    Window* window
    const RowsView* rows
    Range outputs  # within each model
    double* states  # groups by models by `model_stride`, from the first of those outputs
    Py_ssize_t model_stride
    Reader* reader
    Reader* spare_reader  # `add_block` may overwrite this one's buffers.


cdef inline const double* offset_by(const double* values, Py_ssize_t offset) noexcept nogil:
    return values + offset if values else NULL


cdef inline Py_ssize_t place_of(
    const Grouping* grouping, Py_ssize_t model, Py_ssize_t output
) noexcept nogil:
    """Among a group's states, that of an output within a model."""
    return model * grouping.model_stride + output - grouping.outputs.start


cdef inline bint add_segment(
    Grouping* grouping, const Block* source, Range segment, Py_ssize_t group, Py_ssize_t place
) noexcept nogil:
    """Add some of the source's rows, which all belong to one group, to one of its states."""
    cdef Block block = empty_block()
    cdef Py_ssize_t start = segment.start, width = grouping.summariser.sweep.steps.width
    cdef Py_ssize_t states_per_group = grouping.rows.n_models * grouping.model_stride
    cdef double* state = grouping.states + (group * states_per_group + place) * width
    while start < segment.stop:
        block.truth, block.prediction = source.truth + start, source.prediction + start
        block.weights = offset_by(source.weights, start)
        block.truth_low = offset_by(source.truth_low, start)
        block.prediction_low = offset_by(source.prediction_low, start)
        block.n = min(<Py_ssize_t> BLOCK, segment.stop - start)
        start += block.n
        if not add_block(grouping.summariser, grouping.spare_reader, &block, state):
            return False
    return True


# ---- Rows that already come group by group ----

cdef bint add_segments(
    Grouping* grouping, Range block_rows, const int32_t* groups, const int32_t* ends,
    Py_ssize_t n_segments,
) noexcept nogil:
    cdef Reader* reader = grouping.reader
    cdef Py_ssize_t i, output, model, place
    cdef Range segment
    for output in range(grouping.outputs.start, grouping.outputs.stop):
        for model in range(grouping.rows.n_models):
            seek(reader, block_rows, only(model * grouping.rows.outputs_per_model + output))
            advance(reader)
            read_truth(reader)
            read_prediction(reader)
            read_weights(reader)
            segment, place = Range(0, 0), place_of(grouping, model, output)
            for i in range(n_segments):
                segment = Range(segment.stop, ends[i])
                if not add_segment(grouping, &reader.block, segment, groups[segment.start], place):
                    return False
    return True


cdef Py_ssize_t add_ordered_rows(Grouping* grouping, Range within) noexcept nogil:
    """Add rows for as long as they need no sort. Returns the next row, or -1 on bad input."""
    cdef Reader* reader = grouping.reader
    cdef int32_t[BLOCK] groups
    cdef int32_t[BLOCK + 1] ends
    cdef Py_ssize_t n_segments
    while within.start < within.stop:
        seek(reader, within, only(0))
        advance(reader)
        read_codes(reader)
        find_groups(reader, groups)
        n_segments = find_segments(groups, reader.block.n, ends)
        if n_segments == 0:
            break
        within.start = reader.block_rows.stop
        if not add_segments(grouping, reader.block_rows, groups, ends, n_segments):
            return -1
    return within.start


# ---- Rows in any order ----

cdef void count_groups(Grouping* grouping, Range within) noexcept nogil:
    """Find each row's group, and set bounds[g + 1] to where group g starts.

    The first gathering advances that bound with each row, and so leaves it at the group's end.
    """
    cdef Reader* reader = grouping.reader
    cdef int32_t* groups = grouping.window.groups
    cdef uint32_t* cursors = grouping.window.bounds + 1
    cdef Py_ssize_t i, n_groups = grouping.rows.n_groups
    cdef uint32_t size, start = 0
    memset(grouping.window.bounds, 0, (n_groups + 1) * sizeof(uint32_t))
    seek(reader, within, only(0))
    while advance(reader):
        read_codes(reader)
        find_groups(reader, groups)
        for i in range(reader.block.n):
            cursors[groups[i]] += 1
        groups += reader.block.n
    memset(groups, 0, VALUES_AHEAD * sizeof(int32_t))
    for i in range(n_groups):
        size, cursors[i] = cursors[i], start
        start += size


cdef inline void place_first_output(
    Grouping* grouping, Range within, Block* gathered
) noexcept nogil:
    """Give the rows of the reader's block their positions, and scatter truth and prediction."""
    cdef Window* window = grouping.window
    cdef const Block* block = &grouping.reader.block
    scatter_pair(
        window.groups + (grouping.reader.block_rows.start - within.start), block.n,
        window.bounds + 1, ColumnPair(<double*> block.truth, <double*> block.prediction),
        ColumnPair(window.buffers.truth, window.buffers.prediction),
        grouping.rows.n_groups <= MAX_CACHED_KEYS,
    )
    gathered.truth, gathered.prediction = window.buffers.truth, window.buffers.prediction


cdef inline void place_values(
    Grouping* grouping, Range within, const double* values, double* buffer, const double** placed
) noexcept nogil:
    """Scatter one column of the reader's block, if it has that column, and point `placed` there."""
    cdef Reader* reader = grouping.reader
    if values:
        scatter(
            values, reader.block.n,
            <const uint32_t*> grouping.window.groups + (reader.block_rows.start - within.start),
            buffer, grouping.rows.n_groups <= MAX_CACHED_KEYS,
        )
        placed[0] = buffer


cdef inline void place_low_parts(
    Grouping* grouping, Range within, const double* values, double* buffer, const double** placed
) noexcept nogil:
    if values and placed[0] == NULL:  # Only some blocks have low parts.
        memset(buffer, 0, (within.stop - within.start) * sizeof(double))
    place_values(grouping, within, values, buffer, placed)


cdef void gather(
    Grouping* grouping, Range within, Py_ssize_t output, Block* gathered
) noexcept nogil:
    """Copy one output's rows to their positions. What it shares with the last one stays as is."""
    cdef const RowsView* rows = grouping.rows
    cdef Reader* reader = grouping.reader
    cdef const Block* block = &reader.block
    cdef Buffers out = grouping.window.buffers
    cdef bint is_first_model = output < rows.outputs_per_model
    cdef bint is_first = output == grouping.outputs.start
    cdef bint is_new_truth = is_first or (is_first_model and not rows.truth.has_one_output)
    cdef bint needs_weights = is_first or (is_first_model and weighs_outputs_apart(rows))
    gathered.prediction_low = NULL
    if is_new_truth:
        gathered.truth_low = NULL
    seek(reader, within, only(output))
    while advance(reader):
        if is_new_truth:
            read_truth(reader)
        if needs_weights:
            read_weights(reader)
        read_prediction(reader)
        if is_first:
            place_first_output(grouping, within, gathered)
        else:
            place_values(grouping, within, block.truth, out.truth, &gathered.truth)
            place_values(grouping, within, block.prediction, out.prediction, &gathered.prediction)
        place_values(grouping, within, block.weights, out.weights, &gathered.weights)
        place_low_parts(grouping, within, block.truth_low, out.truth_low, &gathered.truth_low)
        place_low_parts(
            grouping, within, block.prediction_low, out.prediction_low, &gathered.prediction_low
        )


cdef bint add_window(Grouping* grouping, Range within) noexcept nogil:
    cdef const RowsView* rows = grouping.rows
    cdef const uint32_t* bounds = grouping.window.bounds
    cdef Block gathered = empty_block()
    cdef Py_ssize_t output, model, group, place
    count_groups(grouping, within)
    for output in range(grouping.outputs.start, grouping.outputs.stop):
        for model in range(rows.n_models):
            gather(grouping, within, model * rows.outputs_per_model + output, &gathered)
            place = place_of(grouping, model, output)
            for group in range(rows.n_groups):
                if not add_segment(
                    grouping, &gathered, Range(bounds[group], bounds[group + 1]), group, place
                ):
                    return False
    return True


cdef bint add_by_group(
    Summariser* summariser, Window* window, const RowsView* rows, Panel panel, double* states,
    Py_ssize_t model_stride,
) noexcept nogil:
    """Merge a panel of every model into states that `Grouping` describes. False on bad input."""
    cdef Reader reader, spare_reader
    cdef Grouping grouping = Grouping(
        summariser, window, rows, panel.outputs, states, model_stride, &reader, &spare_reader
    )
    cdef Range within = panel.rows
    cdef Py_ssize_t start = within.start, stop
    open_reader(&reader, rows)
    open_reader(&spare_reader, rows)
    while start < within.stop:
        start = add_ordered_rows(&grouping, Range(start, within.stop))
        if start < 0:
            return False
        stop = min(start + window.max_rows, within.stop)
        if start < stop and not add_window(&grouping, Range(start, stop)):
            return False
        start = stop
    return True


def write_groups(Rows rows not None, Py_ssize_t start, Py_ssize_t stop, int32_t[::1] out not None):
    """Write the group of each row in start:stop to the same place in `out`."""
    cdef Reader reader
    rows.check_range(start, stop)
    if out.shape[0] != rows.view.n_rows or rows.view.codes == NULL:
        raise ValueError("The rows need codes, and a place for each.")
    with nogil:
        open_reader(&reader, &rows.view)
        seek(&reader, Range(start, stop), only(0))
        while advance(&reader):
            read_codes(&reader)
            find_groups(&reader, &out[reader.block_rows.start])
