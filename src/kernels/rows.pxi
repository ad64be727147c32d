# Rows: columns of equal length, side by side. Every kernel reads these.

# The streams of values that a row has.
cdef enum:
    Y, P, W
    CODE  # the row's group
    Y_LOW, P_LOW  # what rounding to a double lost
    N_STREAMS

cdef enum:
    N_INPUTS = CODE + 1


cdef struct Source:
    const Layout* inputs[N_INPUTS]  # NULL where absent
    Py_ssize_t n_rows, n_outputs
    bint omit  # leave out missing rows, rather than stop at them
    const uint8_t* skip  # NULL, or a flag for each row to treat as missing
    double first_code
    Py_ssize_t n_groups  # the last one takes the rows with a missing code


# A range of outputs.
cdef struct Outputs:
    Py_ssize_t first, stop


cdef inline Outputs only(Py_ssize_t output) noexcept nogil:
    return Outputs(output, output + 1)


cdef inline Outputs every(const Source* source) noexcept nogil:
    return Outputs(0, source.n_outputs)


cdef bint is_column_major(const Source* source) noexcept nogil:
    """Whether each output can be read without fetching the others."""
    cdef const Span* span
    cdef int stream
    for stream in range(2):
        span = source.inputs[stream].spans
        if 0 < fabs(span.output_stride) < fabs(span.stride):
            return False
    return True


cdef Py_ssize_t[2] ONE_SPAN = [0, 1]


@cython.final
cdef class Rows:
    """One output of truth may serve several of predictions. `skip` flags rows as missing."""

    cdef readonly Py_ssize_t n_rows, n_outputs, n_groups
    cdef Source source
    cdef tuple owners
    cdef Span[N_INPUTS] spans  # of bare ndarrays, for which a Column takes too long to make
    cdef Layout[N_INPUTS] layouts

    def __init__(
        self, Column y_true not None, Column y_pred not None, Column weights=None, bint omit=False,
        skip=None, Column codes=None, double first_code=0, Py_ssize_t n_groups=1,
    ):
        cdef Span flags
        self.owners = (y_true, y_pred, weights, skip, codes)
        self.attach(P, y_pred)
        if (
            self.attach(Y, y_true) not in (1, self.n_outputs)
            or (weights is not None and self.attach(W, weights) != 1)
            or (codes is not None and self.attach(CODE, codes) != 1)
        ):
            raise ValueError("The columns differ in shape.")
        self.n_groups = self.source.n_groups = max(n_groups, 1)
        self.source.omit, self.source.first_code = omit, first_code
        if skip is not None:
            if describe(skip, &flags) != 1 or flags.stop != self.n_rows or flags.stride != 1:
                raise ValueError("skip must hold one byte for each row.")
            self.source.skip = <const uint8_t*> flags.data

    cdef Py_ssize_t attach(self, int stream, object values) except -1:
        """Returns its number of outputs: 0 if it cannot be read, or does not fit y_pred."""
        cdef Py_ssize_t n_rows, n_outputs
        cdef int ndim
        if type(values) is Column:
            self.source.inputs[stream] = &(<Column> values).layout
            n_rows, n_outputs = (<Column> values).n_rows, (<Column> values).n_outputs
            ndim = (<Column> values).ndim
        elif type(values) is ndarray:
            try:
                n_outputs = describe(values, &self.spans[stream])
            except ValueError:  # NumPy has no buffer for dates
                return 0
            self.layouts[stream] = Layout(&self.spans[stream], &ONE_SPAN[0], True)
            self.source.inputs[stream] = &self.layouts[stream]
            n_rows, ndim = self.spans[stream].stop, self.spans[stream].ndim
        else:
            return 0
        if stream == P:
            self.n_rows = self.source.n_rows = n_rows
            self.n_outputs = self.source.n_outputs = n_outputs
        return n_outputs if n_rows == self.n_rows and not (stream == W and ndim > 1) else 0

    cdef int check_range(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t output) except -1:
        if not (0 <= start <= stop <= self.n_rows and 0 <= output < self.n_outputs):
            raise IndexError(f"No rows {start}:{stop} in output {output}.")
        return 0


def quick_rows(read, y_true, y_pred, weights, bint omit=False):
    """The Rows of a function's arguments, or None if they need more care or an explanation.

    `read` makes an ndarray or a Column of anything else, if it can.
    """
    cdef Rows rows = Rows.__new__(Rows)
    y_true = y_true if type(y_true) is ndarray else read(y_true)
    y_pred = y_pred if type(y_pred) is ndarray or y_true is None else read(y_pred)
    if not rows.attach(P, y_pred) or rows.attach(Y, y_true) != rows.n_outputs:
        return None
    if weights is not None:
        weights = weights if type(weights) is ndarray else read(weights)
        if rows.attach(W, weights) != 1:
            return None
    rows.owners, rows.source.omit = (y_true, y_pred, weights), omit
    rows.n_groups = rows.source.n_groups = 1
    return None if rows.n_rows == 0 or (omit and rows.n_outputs > 1) else rows
