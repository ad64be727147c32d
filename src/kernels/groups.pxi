# Groups: a counting sort gathers each group's rows, and the ordinary block code does the rest.
# So a group's result is as accurate as a call on that group alone.

cdef enum:
    MIN_CHUNK = 1 << 14  # rows sorted at a time: these stay in the L2 cache
    MAX_CHUNK = 1 << 22
    ROWS_PER_GROUP = 128  # aimed at in each chunk, to spread the fixed cost of a block


cdef void place_rows(
    Reader* reader, const Source* source, Py_ssize_t start, Py_ssize_t stop,
    uint32_t* places, uint32_t* ends,
) noexcept nogil:
    """Find each row's place in group order, and where each group ends."""
    cdef Source keys
    cdef Py_ssize_t i, group
    cdef uint32_t total = 0, size
    cdef uint32_t* groups
    cdef const double* codes
    memset(&keys, 0, sizeof(Source))
    keys.inputs[CODE], keys.n_rows = source.inputs[CODE], source.n_rows
    keys.first_code, keys.n_groups = source.first_code, source.n_groups
    memset(ends, 0, source.n_groups * sizeof(uint32_t))
    open_reader(reader, &keys, start, stop, 0)
    while next_block(reader):
        codes, groups = reader.block.stream[CODE], places + (reader.row - start)
        fetch_ahead(reader, 2)
        for i in range(reader.n_read):
            groups[i] = <uint32_t> group_of(&keys, codes[i])
        fetch_ahead(reader, 1)
        for i in range(reader.n_read):
            ends[groups[i]] += 1
    for group in range(source.n_groups):
        size = ends[group]
        ends[group] = total
        total += size
    for i in range(stop - start):
        group = places[i]
        places[i] = ends[group]
        ends[group] += 1


cdef int gather_groups(
    Reader* reader, Py_ssize_t start, const uint32_t* places, vector[double]* gathered
) except -1 nogil:
    """Copy the reader's rows to their places. A stream that never occurs stays empty."""
    cdef int stream
    cdef Py_ssize_t i, first
    cdef const double* values
    cdef const uint32_t* block_places
    cdef double* out
    gathered[Y_LOW].clear()
    gathered[P_LOW].clear()
    while next_block(reader):
        block_places = places + (reader.row - start)
        for stream in range(N_STREAMS):
            values = reader.block.stream[stream]
            if values == NULL:
                continue
            gathered[stream].resize(reader.stop - start + PADDING)
            out = gathered[stream].data()
            for first in range(0, reader.n_read, 256):
                fetch_ahead(reader, 4)
                for i in range(first, min(first + 256, reader.n_read)):
                    out[block_places[i]] = values[i]
    return 0


cdef int add_groups(
    const Steps* steps, const Source* source, Py_ssize_t start, Py_ssize_t stop, double* states
) except -1 nogil:
    """`add_rows` with a state for each group and output."""
    cdef Py_ssize_t chunk = min(max(source.n_groups * ROWS_PER_GROUP, MIN_CHUNK), MAX_CHUNK)
    cdef vector[uint32_t] places, ends
    cdef vector[vector[double]] gathered = vector[vector[double]](<size_t> N_STREAMS)
    cdef Source values = source[0]
    cdef Reader reader
    cdef Workspace work
    cdef Block block
    cdef Py_ssize_t end, output, group, at
    cdef int stream
    work.prepare(steps, 1)
    values.inputs[CODE] = NULL
    places.resize(min(chunk, stop - start))
    ends.resize(source.n_groups)
    while start < stop:
        end = min(start + chunk, stop)
        place_rows(&reader, source, start, end, places.data(), ends.data())
        for output in range(source.n_outputs):
            open_reader(&reader, &values, start, end, output)
            gather_groups(&reader, start, places.data(), gathered.data())
            at = 0
            for group in range(source.n_groups):
                while at < ends[group]:
                    for stream in range(N_STREAMS):
                        block.stream[stream] = NULL
                        if not gathered[stream].empty():
                            block.stream[stream] = &gathered[stream][at]
                    block.n = min(<Py_ssize_t> BLOCK, ends[group] - at)
                    at += block.n
                    if not add_block(
                        &work, &reader, &block,
                        states + (group * source.n_outputs + output) * steps.width,
                    ):
                        return False
        start = end
    return True
