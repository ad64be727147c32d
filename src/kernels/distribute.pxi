# Errors written out as arrays: in row order, or sorted into cells by group or by size.

cdef inline const double* block_errors(
    const Block* block, bint absolute, double* out
) noexcept nogil:
    cdef Py_ssize_t i = 0
    cdef vec error
    while i < block.n:
        fetch_rows(block, i)
        error = any_lanes_at(block, i).e
        # Adding 0 turns -0 into 0.
        (vabs(error) if absolute else error + splat(0)).store(out + i)
        i += LANES
    return out


def list_errors(
    Rows rows not None, Py_ssize_t start, Py_ssize_t stop, bint absolute,
    Py_ssize_t first_output, Py_ssize_t stop_output,
):
    """The errors, weights and groups of the rows that count, one output after another.

    Returns them (None where absent) and the bounds of each output; None on bad input.
    """
    cdef Py_ssize_t output, i, at = 0, capacity = (stop - start) * (stop_output - first_output)
    cdef bint weighted = rows.source.inputs[W] != NULL
    cdef bint grouped = rows.source.inputs[CODE] != NULL, valid = True
    cdef Reader reader
    cdef Block* block = &reader.block
    rows.check_range(start, stop, stop_output - 1)
    errors_array = np.empty(capacity + PADDING)
    weights_array = np.empty(capacity) if weighted else None
    groups_array = np.empty(capacity, np.int32) if grouped else None
    bounds_array = np.zeros(stop_output - first_output + 1, np.int64)
    cdef double[::1] errors = errors_array, weights = weights_array
    cdef int32_t[::1] groups = groups_array
    cdef int64_t[::1] bounds = bounds_array
    with nogil:
        for output in range(first_output, stop_output):
            open_reader(&reader, &rows.source, start, stop, output)
            while valid and next_block(&reader):
                valid = screen(&reader, block)
                block_errors(block, absolute, &errors[at])
                for i in range(block.n if weighted else 0):
                    weights[at + i] = block.stream[W][i]
                if grouped:
                    find_groups(&reader, &groups[at])
                at += block.n
            bounds[output - first_output + 1] = at
    if not valid:
        return None
    return (
        errors_array[:at], weights_array[:at] if weighted else None,
        groups_array[:at] if grouped else None, bounds_array,
    )


@cython.final
cdef class Cells:
    """Sorts one output's errors into cells: the rows' groups or, without any, ranges of size.

    The ranges are equal steps of float64's own order from `low` to `high`, so they keep the same
    relative width whatever the outliers. The first cell takes no positive error.
    """

    cdef readonly Py_ssize_t n
    cdef Rows rows
    cdef Py_ssize_t output
    cdef bint absolute
    cdef int64_t origin
    cdef int shift

    def __cinit__(
        self, Rows rows not None, Py_ssize_t output, bint absolute,
        Py_ssize_t n=1, double low=0, double high=0,
    ):
        self.rows, self.output, self.absolute = rows, output, absolute
        self.n = rows.n_groups if rows.source.inputs[CODE] else max(n, 1)
        self.shift = 1  # at least, so that differences of keys cannot overflow
        while self.shift < 63 and (
            (order_key(high) >> self.shift) - (order_key(low) >> self.shift) >= self.n - 1
        ):
            self.shift += 1
        self.origin = (order_key(low) >> self.shift) - 1

    cdef int advance(self, Reader* reader, double* errors, int32_t* cells) noexcept nogil:
        """Load the next block's errors and cells. 0 at the end, -1 on bad input."""
        cdef Block* block = &reader.block
        cdef int64_t origin = self.origin, last = self.n - 1, key
        cdef int shift = self.shift
        cdef Py_ssize_t i
        if not next_block(reader):
            return 0
        if not screen(reader, block):
            return -1
        block_errors(block, self.absolute, errors)
        if block.stream[CODE]:
            find_groups(reader, cells)
        else:
            for i in range(block.n):
                key = order_key(errors[i])
                cells[i] = <int32_t> min(max((key >> shift) - origin, <int64_t> (key > 0)), last)
        return 1

    def count(self, Py_ssize_t start, Py_ssize_t stop):
        """The number of rows in each cell, or None on bad input."""
        cdef Reader reader
        cdef double[BUFFER] errors
        cdef int32_t[BLOCK] cells
        cdef Py_ssize_t i
        cdef int status
        self.rows.check_range(start, stop, self.output)
        result = np.zeros(self.n, np.int64)
        cdef int64_t[::1] counts = result
        with nogil:
            open_reader(&reader, &self.rows.source, start, stop, self.output)
            while (status := self.advance(&reader, errors, cells)) > 0:
                for i in range(reader.block.n):
                    counts[cells[i]] += 1
        return None if status else result

    def survey(self, Py_ssize_t start, Py_ssize_t stop):
        """Each cell's weight (as a Pair), smallest error and largest error; None on bad input."""
        cdef Reader reader
        cdef double[BUFFER] errors
        cdef int32_t[BLOCK] cells
        cdef const double* weights
        cdef double* cell
        cdef Py_ssize_t i
        cdef int status
        self.rows.check_range(start, stop, self.output)
        result = np.tile([0.0, 0.0, np.inf, -np.inf], (self.n, 1))
        cdef double[:, ::1] table = result
        cdef double* first_cell = &table[0, 0]
        with nogil:
            open_reader(&reader, &self.rows.source, start, stop, self.output)
            while (status := self.advance(&reader, errors, cells)) > 0:
                weights = reader.block.stream[W]
                for i in range(reader.block.n):
                    cell = first_cell + 4 * cells[i]
                    if weights:
                        add_to(<Pair*> cell, weights[i], 0)
                    else:
                        cell[0] += 1
                    cell[2], cell[3] = min(cell[2], errors[i]), max(cell[3], errors[i])
        return None if status else result

    def scatter(
        self, Py_ssize_t start, Py_ssize_t stop, int64_t[::1] cursors not None,
        double[::1] out not None, double[::1] out_weights,
    ):
        """Write each error, and its weight, at its cell's cursor. False on bad input."""
        cdef Reader reader
        cdef double[BUFFER] errors
        cdef int32_t[BLOCK] cells
        cdef const double* weights
        cdef Py_ssize_t i
        cdef size_t at, size = out.shape[0]
        cdef int status
        self.rows.check_range(start, stop, self.output)
        if cursors.shape[0] != self.n or (
            self.rows.source.inputs[W] and (out_weights is None or len(out_weights) < size)
        ):
            raise ValueError("The arrays do not fit the cells.")
        with nogil:
            open_reader(&reader, &self.rows.source, start, stop, self.output)
            while (status := self.advance(&reader, errors, cells)) > 0:
                weights = reader.block.stream[W]
                for i in range(reader.block.n):
                    at = cursors[cells[i]]
                    cursors[cells[i]] += 1
                    if at < size:  # unless another thread changed the input after `count`
                        out[at] = errors[i]
                        prefetch(&out[min(at + 16, size - 1)])
                        if weights:
                            out_weights[at] = weights[i]
        return status == 0
