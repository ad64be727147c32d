# Columns: views of the caller's memory, in any layout, read a block at a time.

cdef object ndarray = np.ndarray, empty = np.empty
cdef bint LITTLE_ENDIAN_CPU = sys.byteorder == "little"


# One array in memory: some rows of one output, or of all outputs.
cdef struct Span:
    Py_ssize_t start, stop
    const char* data
    Py_ssize_t stride, output_stride
    Format format
    int itemsize, ndim
    bint swapped
    const uint8_t* missing  # NULL, or a flag for each value
    Py_ssize_t missing_stride, missing_output_stride
    const uint8_t* present  # NULL, or Arrow's validity bitmap
    Py_ssize_t first_bit


cdef struct Layout:
    const Span* spans
    const Py_ssize_t* bounds  # output j owns spans[bounds[j]:bounds[j + 1]]
    bint shared  # every output reads output 0's spans, at its own offset


cdef Py_ssize_t describe(object array, Span* span) except -1:
    """Point `span` at a buffer, and return its number of outputs: 0 if it cannot be read."""
    cdef Py_buffer view
    cdef Py_ssize_t n_outputs = 0
    memset(span, 0, sizeof(Span))
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    span.format = format_of(&view)
    if span.format != UNREADABLE and 1 <= view.ndim <= 2:
        n_outputs = view.shape[1] if view.ndim == 2 else 1
        span.data, span.itemsize, span.ndim = <const char*> view.buf, view.itemsize, view.ndim
        span.swapped = view.format[0] in b">!" if LITTLE_ENDIAN_CPU else view.format[0] == c"<"
        span.stop, span.stride = view.shape[0], view.strides[0]
        span.output_stride = view.strides[1] if n_outputs > 1 else 0
    PyBuffer_Release(&view)
    return n_outputs


cdef object new_doubles(object shape, double** data):
    """An unset array and its address. NumPy asks for huge pages; a memoryview is slow to make."""
    cdef Py_buffer view
    array = empty(shape)
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    data[0] = <double*> view.buf
    PyBuffer_Release(&view)
    return array


cdef inline const Span* find_span(
    const Layout* layout, Py_ssize_t output, Py_ssize_t row
) noexcept nogil:
    cdef Py_ssize_t owner = 0 if layout.shared else output
    cdef Py_ssize_t first = layout.bounds[owner], last = layout.bounds[owner + 1] - 1, middle
    while first < last:
        middle = (first + last) // 2
        if layout.spans[middle].stop <= row:
            first = middle + 1
        else:
            last = middle
    return layout.spans + first


cdef inline const char* address(const Span* span, Py_ssize_t output, Py_ssize_t row) noexcept nogil:
    return span.data + output * span.output_stride + (row - span.start) * span.stride


cdef inline const uint8_t* flags_at(
    const Span* span, Py_ssize_t output, Py_ssize_t row
) noexcept nogil:
    return (
        span.missing + output * span.missing_output_stride
        + (row - span.start) * span.missing_stride
    )


cdef inline bint may_miss(
    const Span* span, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n
) noexcept nogil:
    """False if a quick look shows that none of n rows is flagged as missing."""
    cdef Py_ssize_t i, bit = span.first_bit + row - span.start
    cdef const uint8_t* flags
    cdef uint8_t found = 0
    if span.missing:
        if span.missing_stride != 1:
            return True
        flags = flags_at(span, output, row)
        for i in range(n):
            found |= flags[i]
    if span.present:
        for i in range(bit >> 3, (bit + n + 7) >> 3):
            found |= <uint8_t> ~span.present[i]
    return found != 0


cdef void blank_missing(
    const Span* span, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t i, bit = span.first_bit + row - span.start
    cdef const uint8_t* flags = flags_at(span, output, row) if span.missing else NULL
    for i in range(n if flags else 0):
        if flags[i * span.missing_stride]:
            out[i] = NAN
    for i in range(n if span.present else 0):
        if not (span.present[(bit + i) >> 3] >> ((bit + i) & 7)) & 1:
            out[i] = NAN


cdef bint read_values(
    const Layout* layout, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n, double* out, double* low
) noexcept nogil:
    """`convert` for at most BLOCK rows of a column. Missing values become NaN."""
    cdef const Span* span = find_span(layout, output, row)
    cdef const char* data
    cdef Py_ssize_t done = 0, count
    cdef bint wide, any_wide = False
    while done < n:
        count = min(n - done, span.stop - row)
        data = address(span, output, row)
        if span.swapped:
            wide = convert_swapped(
                span.format, span.itemsize, data, span.stride, count, out + done, low + done
            )
        else:
            wide = convert(span.format, data, span.stride, count, out + done, low + done)
        if wide and not any_wide:
            memset(low, 0, done * sizeof(double))
        elif any_wide and not wide:
            memset(low + done, 0, count * sizeof(double))
        any_wide |= wide
        if may_miss(span, output, row, count):
            blank_missing(span, output, row, count, out + done)
        done += count
        row += count
        span += 1
    return any_wide


cdef inline const double* values_in_place(
    const Layout* layout, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n
) noexcept nogil:
    """The caller's own memory, if it is plain doubles with room for an overhang; else NULL."""
    cdef const Span* span = find_span(layout, output, row)
    cdef const char* data = address(span, output, row)
    if span.format != FLOAT64 or span.stride != 8 or span.swapped or <uintptr_t> data % 8:
        return NULL
    if row + n + PADDING > span.stop or may_miss(span, output, row, n):
        return NULL
    return <const double*> data


@cython.final
cdef class Column:
    """Rows by outputs of numbers. A column with one output serves for any output.

    `parts` holds a list of chunks for each output, or one list of two-dimensional chunks.
    A table has two dimensions even if it has one output.
    """

    cdef readonly Py_ssize_t n_rows, n_outputs
    cdef readonly int ndim
    cdef readonly list parts
    cdef vector[Span] spans
    cdef vector[Py_ssize_t] bounds
    cdef Layout layout

    def __cinit__(self, list parts not None, bint is_table=False):
        cdef Span span
        cdef Py_ssize_t row, width
        self.parts = parts
        self.n_outputs, self.ndim = len(parts), 1 + (is_table or len(parts) > 1)
        self.bounds.push_back(0)
        for chunks in parts:
            row = 0
            for chunk in chunks:
                width = describe_chunk(chunk, &span)
                if len(parts) == 1 and row == 0:
                    self.n_outputs, self.ndim = width, max(self.ndim, span.ndim)
                elif width != (self.n_outputs if len(parts) == 1 else 1):
                    raise ValueError("The chunks of a column differ in their number of outputs.")
                span.start, span.stop = row, row + span.stop
                if span.stop > row:
                    self.spans.push_back(span)
                row = span.stop
            if self.bounds.size() > 1 and row != self.n_rows:
                raise ValueError("The outputs of a column differ in length.")
            self.n_rows = row
            self.bounds.push_back(self.spans.size())
        self.layout = Layout(self.spans.data(), self.bounds.data(), len(parts) == 1)

    @property
    def has_long_doubles(self):
        return any([span.format == LONG_DOUBLE for span in self.spans])

    def flag_missing(self, Py_ssize_t start, Py_ssize_t stop, uint8_t[::1] flags not None):
        """Set the flag of each row in start:stop in which an output is missing."""
        cdef FloatMode float_mode
        float_mode.use_default()
        cdef double[BLOCK + PADDING] values, unused
        cdef Py_ssize_t i, n, output
        cdef uint8_t* block_flags
        if not 0 <= start <= stop <= self.n_rows == flags.shape[0]:
            raise IndexError(stop)
        with nogil:
            while start < stop:
                n, block_flags = min(stop - start, <Py_ssize_t> BLOCK), &flags[start]
                for output in range(self.n_outputs):
                    read_values(&self.layout, output, start, n, values, unused)
                    for i in range(n):
                        block_flags[i] |= values[i] != values[i]
                start += n

    def take(self, const int64_t[::1] rows not None):
        """The given rows as float64, and what rounding lost: two arrays of outputs by rows."""
        cdef FloatMode float_mode
        float_mode.use_default()
        cdef Py_ssize_t i, output, n = rows.shape[0]
        cdef double[1 + PADDING] value
        cdef double lost = 0
        for i in range(n):
            if not 0 <= rows[i] < self.n_rows:
                raise IndexError(rows[i])
        high_array, low_array = np.empty((self.n_outputs, n)), np.zeros((self.n_outputs, n))
        cdef double[:, ::1] high = high_array, low = low_array
        cdef Py_ssize_t soon
        with nogil:
            for i in range(n):
                soon = rows[min(i + 16, n - 1)]
                for output in range(self.n_outputs):
                    prefetch(address(find_span(&self.layout, output, soon), output, soon))
                    if read_values(&self.layout, output, rows[i], 1, value, &lost):
                        low[output, i] = lost
                    high[output, i] = value[0]
        return high_array, low_array


cdef Py_ssize_t describe_chunk(object chunk, Span* span) except -1:
    """`describe` for a bare buffer or for a Chunk, which adds how to decode one."""
    cdef Span flags
    values, missing, present, first_bit, swapped, bfloat16 = (
        chunk if isinstance(chunk, tuple) else (chunk, None, None, 0, False, False)
    )
    if isinstance(values, ndarray) and values.dtype.char == "g":
        # NumPy exports no buffer of long doubles whose byte order is spelt out.
        values, swapped = values.view(np.longdouble), swapped or not values.dtype.isnative
    cdef Py_ssize_t n_outputs = describe(values, span)
    if n_outputs == 0:
        raise TypeError("A chunk must hold real numbers, in one or two dimensions.")
    span.swapped = span.swapped or swapped
    if bfloat16:
        span.format = BFLOAT16
    if missing is not None:
        if describe(missing, &flags) != n_outputs or flags.stop != span.stop:
            raise ValueError("A mask must have the shape of its values.")
        span.missing = <const uint8_t*> flags.data
        span.missing_stride, span.missing_output_stride = flags.stride, flags.output_stride
    if present is not None:
        describe(present, &flags)
        span.present, span.first_bit = <const uint8_t*> flags.data, first_bit
        if span.first_bit + span.stop > 8 * flags.stop:
            raise ValueError("A validity bitmap is shorter than its values.")
    return n_outputs
