# Errors written out as arrays: in row order, or sorted into cells by group or by size.

cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (ceiling(n, PADDING) + 1) * PADDING


cdef Py_ssize_t write_errors(
    const Source* source, Py_ssize_t start, Py_ssize_t stop, Outputs outputs, bint absolute,
    double* errors, double* weights, int32_t* groups,
) noexcept nogil:
    """Of the rows that count, which are the same in every output: their number, or -1.

    Each output has a `padded` row in `errors`.
    """
    cdef Py_ssize_t at = 0, n = 0, stride = padded(stop - start)
    cdef Reader reader
    open_reader(&reader, source, start, stop, outputs)
    while next_block(&reader):
        at = n if reader.output == outputs.first else at
        if not screened_errors(
            &reader, absolute, errors + (reader.output - outputs.first) * stride + at
        ):
            return -1
        if reader.output == outputs.first:
            if weights:
                memcpy(weights + at, reader.block.stream[W], reader.block.n * sizeof(double))
            if groups:
                find_groups(&reader, groups + at)
            n += reader.block.n
        if at + reader.block.n != n:
            return -1
    return n


def list_errors(Rows rows not None, Py_ssize_t start, Py_ssize_t stop, bint absolute):
    """Of the rows that count: errors by output, weights or None, and groups or None.

    None on bad input.
    """
    cdef FloatMode float_mode
    float_mode.use_default()
    cdef double* errors
    cdef double* weights = NULL
    cdef int32_t* groups = NULL
    cdef int32_t[::1] view
    cdef Py_ssize_t n
    rows.check_range(start, stop, 0)
    errors_array = new_doubles((rows.n_outputs, padded(stop - start)), &errors)
    weights_array = new_doubles(stop - start, &weights) if rows.source.inputs[W] else None
    groups_array = None
    if rows.source.inputs[CODE]:
        view = groups_array = np.empty(stop - start, np.int32)
        groups = &view[0]
    with nogil:
        n = write_errors(
            &rows.source, start, stop, every(&rows.source), absolute, errors, weights, groups
        )
    if n < 0:
        return None
    return (
        errors_array[:, :n],
        None if weights_array is None else weights_array[:n],
        None if groups_array is None else groups_array[:n],
    )


cdef enum:
    SURVEYED_ROWS = 128  # at a time


cdef struct Cell:
    Pair weight
    double smallest, largest


cdef inline void survey_errors(Values errors, const int32_t* cells, Cell* table) noexcept nogil:
    cdef Py_ssize_t i
    cdef int32_t differences = 0
    cdef Cell* cell = table + cells[0]
    cdef Pair weight
    for i in range(errors.n):
        differences |= cells[i] ^ cells[0]
    if not differences:  # one by one, each of these rows would wait for the last
        weight = total_weight(errors)
        add_to(&cell.weight, weight.high, weight.low)
        cell.smallest = min(cell.smallest, extreme(errors, 1))
        cell.largest = max(cell.largest, extreme(errors, -1))
    for i in range(errors.n if differences else 0):
        cell = table + cells[i]
        if errors.weights:
            add_to(&cell.weight, errors.weights[i], 0)
        else:
            cell.weight.high += 1
        cell.smallest = min(cell.smallest, errors.values[i])
        cell.largest = max(cell.largest, errors.values[i])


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
        if not screened_errors(reader, self.absolute, errors):
            return -1
        if block.stream[CODE]:
            find_groups(reader, cells)
        else:
            for i in range(block.n):
                key = order_key(errors[i])
                cells[i] = <int32_t> min(max((key >> shift) - origin, <int64_t> (key > 0)), last)
        return 1

    def count(self, Py_ssize_t start, Py_ssize_t stop):
        """The number of rows in each cell, or None on bad input."""
        cdef FloatMode float_mode
        float_mode.use_default()
        cdef Reader reader
        cdef double[BUFFER] errors
        cdef int32_t[BLOCK] cells
        cdef Py_ssize_t i
        cdef int status
        self.rows.check_range(start, stop, self.output)
        result = np.zeros(self.n, np.int64)
        cdef int64_t[::1] counts = result
        with nogil:
            open_reader(&reader, &self.rows.source, start, stop, only(self.output))
            while (status := self.advance(&reader, errors, cells)) > 0:
                for i in range(reader.block.n):
                    counts[cells[i]] += 1
        return None if status else result

    def survey(self, Py_ssize_t start, Py_ssize_t stop):
        """Each cell's weight (as a Pair), smallest error and largest error; None on bad input."""
        cdef FloatMode float_mode
        float_mode.use_default()
        cdef Reader reader
        cdef double[BUFFER] errors
        cdef int32_t[BLOCK] cells
        cdef Py_ssize_t i, at
        cdef Values run
        cdef int status
        self.rows.check_range(start, stop, self.output)
        result = np.tile([0.0, 0.0, np.inf, -np.inf], (self.n, 1))
        cdef double[:, ::1] table = result
        cdef Cell* first_cell = <Cell*> &table[0, 0]
        with nogil:
            open_reader(&reader, &self.rows.source, start, stop, only(self.output))
            while (status := self.advance(&reader, errors, cells)) > 0:
                for i in range(ceiling(reader.block.n, SURVEYED_ROWS)):
                    at = i * SURVEYED_ROWS
                    run = Values(&errors[at], NULL, reader.block.n - at)
                    run.n = min(run.n, <Py_ssize_t> SURVEYED_ROWS)
                    if reader.block.stream[W]:
                        run.weights = <double*> reader.block.stream[W] + at
                    survey_errors(run, &cells[at], first_cell)
        return None if status else result

    def scatter(
        self, Py_ssize_t start, Py_ssize_t stop, int64_t[::1] cursors not None,
        double[::1] out not None, double[::1] out_weights,
    ):
        """Write each error, and its weight, at its cell's cursor. False on bad input."""
        cdef FloatMode float_mode
        float_mode.use_default()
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
            open_reader(&reader, &self.rows.source, start, stop, only(self.output))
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
