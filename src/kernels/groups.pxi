# Groups: each group's rows are brought together, and the ordinary block code does the rest.
# So a group's result is as accurate as a call on that group alone.

cdef enum:
    MIN_CHUNK = 1 << 14  # rows sorted at a time: these stay in the L2 cache
    MAX_CHUNK = 1 << 22
    ROWS_PER_GROUP = 256  # aimed at in each chunk, to spread the fixed cost of a block
    MIN_RUN = 8  # rows with equal keys, on average, for a block to need no sort
    CACHED_GROUPS = 1 << 11  # up to here, the lines being scattered to stay in the cache


cdef Py_ssize_t chunk_rows(Py_ssize_t n_groups) noexcept nogil:
    return min(max(n_groups * ROWS_PER_GROUP, <Py_ssize_t> MIN_CHUNK), <Py_ssize_t> MAX_CHUNK)


cdef Source keys_of(const Source* source) noexcept nogil:
    cdef Source keys = source[0]
    keys.inputs[Y] = keys.inputs[P] = keys.inputs[W] = NULL
    keys.skip = NULL
    return keys


cdef inline bint add_segment(
    Workspace* work, Reader* spare, const double** streams, Py_ssize_t start, Py_ssize_t stop,
    double* state,
) noexcept nogil:
    cdef Block block
    cdef int stream
    while start < stop:
        for stream in range(N_STREAMS):
            block.stream[stream] = NULL
            if streams[stream] and stream != CODE:
                block.stream[stream] = streams[stream] + start
        block.n = min(<Py_ssize_t> BLOCK, stop - start)
        start += block.n
        if not add_block(work, spare, &block, state):
            return False
    return True


cdef Py_ssize_t find_runs(const int32_t* groups, Py_ssize_t n, int32_t* ends) noexcept nogil:
    """Where each run of equal groups ends, and their number; 0 if they are too short."""
    cdef int32_t n_changes = 0
    cdef Py_ssize_t i, run = 0
    for i in range(1, n):
        n_changes += groups[i] != groups[i - 1]
    if n_changes * MIN_RUN > n:
        return 0
    for i in range(1, n if n_changes else 0):
        ends[run] = i
        run += groups[i] != groups[i - 1]
    ends[run] = n
    return run + 1


cdef Py_ssize_t add_runs(
    Workspace* work, Reader* spare, const Source* source, Py_ssize_t start, Py_ssize_t stop,
    double* states,
) noexcept nogil:
    """Add rows while their keys come in runs. Returns the next row, or -1 on bad input."""
    cdef Reader reader
    cdef int32_t[BLOCK] groups
    cdef int32_t[BLOCK + 1] ends
    cdef Py_ssize_t i, n_runs = 0, first
    open_reader(&reader, source, start, stop, every(source))
    while next_block(&reader):
        if reader.output == 0:
            find_groups(&reader, groups)
            n_runs = find_runs(groups, reader.n_read, ends)
            if n_runs == 0:
                return reader.row
        first = 0
        for i in range(n_runs):
            if not add_segment(
                work, spare, reader.block.stream, first, ends[i],
                states + (groups[first] * source.n_outputs + reader.output) * work.steps.width,
            ):
                return -1
            first = ends[i]
    return stop


cdef void place_rows(
    Reader* reader, const Source* source, Py_ssize_t start, Py_ssize_t stop,
    uint32_t* places, uint32_t* ends,
) noexcept nogil:
    """A counting sort: find each row's place in group order, and where each group ends.

    `places` has room for twice the rows, and ends[-1] is 0.
    """
    cdef Source keys = keys_of(source)
    cdef Py_ssize_t i, group
    cdef uint32_t total = 0, size
    cdef uint32_t* groups = places + (stop - start)
    cdef Py_ssize_t at
    memset(ends, 0, source.n_groups * sizeof(uint32_t))
    open_reader(reader, &keys, start, stop, only(0))
    while next_block(reader):
        at = reader.row - start
        find_groups(reader, <int32_t*> groups + at)
        for i in range(at, at + reader.n_read):
            group = groups[i]
            size = ends[group]
            places[i], ends[group] = size, size + 1
    for group in range(source.n_groups):
        total += ends[group]
        ends[group] = total
    for i in range(stop - start):
        places[i] += ends[<Py_ssize_t> groups[i] - 1]


cdef inline void scatter(
    const double* values, Py_ssize_t n, const uint32_t* places, double* out, bint uncached
) noexcept nogil:
    cdef Py_ssize_t i, line
    for line in range(n // 8):
        prefetch(<const char*> (values + 8 * line) + FETCH_DISTANCE)
        for i in range(8 * line, 8 * line + 8):
            if uncached:
                prefetch(out + places[min(i + 48, n - 1)])
            out[places[i]] = values[i]
    for i in range(n // 8 * 8, n):
        out[places[i]] = values[i]


cdef void gather_groups(
    Reader* reader, const uint32_t* places, double* space, Py_ssize_t stride, const double** streams
) noexcept nogil:
    """Copy the reader's rows to their places in `space`, and point `streams` at those in use."""
    cdef Py_ssize_t start = reader.row
    cdef int stream
    cdef const double* values
    cdef double* out
    memset(streams, 0, N_STREAMS * sizeof(double*))
    while next_block(reader):
        for stream in range(N_STREAMS):
            values, out = reader.block.stream[stream], space + stream * stride
            if values == NULL:
                continue
            if streams[stream] == NULL and stream >= Y_LOW:  # only some blocks have low parts
                memset(out, 0, (reader.stop - start) * sizeof(double))
            streams[stream] = out
            if reader.source.n_groups > CACHED_GROUPS:
                scatter(values, reader.n_read, places + (reader.row - start), out, True)
            else:
                scatter(values, reader.n_read, places + (reader.row - start), out, False)


cdef int add_groups(
    const Steps* steps, const Source* source, Py_ssize_t start, Py_ssize_t stop, double* states,
    double* space, Py_ssize_t chunk, Scratch* scratch,
) noexcept nogil:
    """`add_rows` with a state for each group. `space` has a padded `chunk` for each stream."""
    cdef uint32_t* bounds = scratch.bounds.data()
    cdef uint32_t* places = <uint32_t*> (space + CODE * chunk)  # the codes are not gathered
    cdef const double* streams[N_STREAMS]
    cdef Source values = source[0]
    cdef Reader reader
    cdef Workspace* work = &scratch.work
    cdef Py_ssize_t end, output, group
    values.inputs[CODE] = NULL
    open_reader(&reader, source, start, stop, every(source))
    while 0 <= (start := add_runs(work, &reader, source, start, stop, states)) < stop:
        end = min(start + chunk - PADDING, stop)
        place_rows(&reader, source, start, end, places, &bounds[1])
        for output in range(source.n_outputs):
            open_reader(&reader, &values, start, end, only(output))
            gather_groups(&reader, places, space, chunk, streams)
            for group in range(source.n_groups):
                if not add_segment(
                    work, &reader, streams, bounds[group], bounds[group + 1],
                    states + (group * source.n_outputs + output) * steps.width,
                ):
                    return False
        open_reader(&reader, source, end, stop, every(source))
        start = end
    return start == stop


def write_groups(Rows rows not None, Py_ssize_t start, Py_ssize_t stop, int32_t[::1] out not None):
    """Write the group of each row in start:stop to the same place in `out`."""
    cdef FloatMode float_mode
    float_mode.use_default()
    cdef Source keys = keys_of(&rows.source)
    cdef Reader reader
    rows.check_range(start, stop, 0)
    if out.shape[0] != rows.n_rows or keys.inputs[CODE] == NULL:
        raise ValueError("The rows need codes, and a place for each.")
    with nogil:
        open_reader(&reader, &keys, start, stop, only(0))
        while next_block(&reader):
            find_groups(&reader, &out[reader.row])
