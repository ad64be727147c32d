"""Columns: views of the caller's memory, read a block at a time."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from _fastmetrics_native.blocks cimport (
    BLOCK, CACHE_LINE, FETCH_DISTANCE, PADDED_BLOCK, length, padded, size_of,
)
from _fastmetrics_native.chunks cimport count_even_outputs, describe_chunk, read_across, read_down
from _fastmetrics_native.memory cimport new_doubles
from _fastmetrics_native.numerics cimport ceiling
from _fastmetrics_native.portability cimport FloatMode, prefetch
from _fastmetrics_native.simd.convert cimport convert, repeat_each
from _fastmetrics_native.simd.validate cimport flag_nans

import numpy as np

cdef enum:
    ROWS_AHEAD = 16  # at which `take` asks for memory
    MIN_OUTPUTS_ACROSS = 5  # Fewer outputs of a panel are quicker to read one by one.


cdef inline bint join_low_parts(
    double* low, Py_ssize_t n_earlier, bint earlier_are_rounded, Py_ssize_t n, bint are_rounded
) noexcept nogil:
    """Low parts are written only for rounded values. Once there are any, the rest need zeros."""
    if are_rounded and not earlier_are_rounded:
        memset(low, 0, n_earlier * sizeof(double))
    elif earlier_are_rounded and not are_rounded:
        memset(low + n_earlier, 0, n * sizeof(double))
    return earlier_are_rounded or are_rounded


cdef bint read_values(
    const ColumnView* column, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n,
    double* out, double* low,
) noexcept nogil:
    """Write at most BLOCK values to the padded `out`, with NaN for the missing ones.

    Returns True if rounding lost digits, which are then in `low`.
    """
    cdef const Chunk* chunk = find_chunk(column, output, row)
    cdef Py_ssize_t done = 0, count
    cdef bint is_rounded, any_rounded = False
    while done < n:
        if row + done == chunk.stop:
            chunk += 1
        count = min(n - done, count_even_rows(chunk, row + done))
        is_rounded = read_down(chunk, output, row + done, count, out + done, low + done)
        any_rounded = join_low_parts(low, done, any_rounded, count, is_rounded)
        done += count
    return any_rounded


cdef bint read_row_by_row(const ColumnView* column, Panel panel, double* out) noexcept nogil:
    cdef double[PADDED_BLOCK] lost
    cdef const Chunk* chunk
    cdef Py_ssize_t row, output, count
    cdef bint is_rounded = False
    for row in range(panel.rows.start, panel.rows.stop):
        chunk, output = find_chunk(column, 0, row), panel.outputs.start
        while output < panel.outputs.stop:
            count = min(panel.outputs.stop - output, count_even_outputs(chunk, output))
            is_rounded |= read_across(chunk, output, row, count, out, lost)
            output += count
            out += count
    return is_rounded


cdef bint read_output_by_output(const ColumnView* column, Panel panel, double* out) noexcept nogil:
    cdef double[PADDED_BLOCK] values, lost
    cdef Py_ssize_t i, j, n_rows = length(panel.rows), n_outputs = length(panel.outputs)
    cdef bint is_rounded = False
    for j in range(n_outputs):
        is_rounded |= read_values(
            column, panel.outputs.start + j, panel.rows.start, n_rows, values, lost
        )
        for i in range(n_rows):
            out[i * n_outputs + j] = values[i]
    return is_rounded


cdef inline bint is_even(const Chunk* chunk, Panel panel) noexcept nogil:
    """Whether two steps lead to all of a panel's values, which need no decoding but `convert`."""
    return (
        length(panel.rows) <= count_even_rows(chunk, panel.rows.start)
        and length(panel.outputs) <= count_even_outputs(chunk, panel.outputs.start)
        and not has_mask(chunk) and not chunk.is_swapped
    )


cdef inline void copy_together(
    const char* data, Py_ssize_t stride, Py_ssize_t row_size, Py_ssize_t n_rows, char* out
) noexcept nogil:
    cdef Py_ssize_t i, line, ahead = ceiling(FETCH_DISTANCE, row_size) * stride
    for i in range(n_rows):
        for line in range(row_size // CACHE_LINE + 1):
            prefetch(data + i * stride + ahead + line * CACHE_LINE)
        memcpy(out + i * row_size, data + i * stride, row_size)


cdef bint read_panel(const ColumnView* column, Panel panel, double* out) noexcept nogil:
    """`read_values` for one output, or for a panel of several, row by row. It keeps no low parts.

    The panel has at most BLOCK rows and at most BLOCK outputs.
    """
    cdef double[PADDED_BLOCK] values, lost
    cdef Py_ssize_t row = panel.rows.start, n_rows = length(panel.rows)
    cdef Py_ssize_t output = panel.outputs.start, n_outputs = length(panel.outputs)
    cdef bint is_rounded
    if n_outputs == 1:
        return read_values(column, output, row, n_rows, out, lost)
    if not column.shares_chunks:
        return read_output_by_output(column, panel, out)
    if column.has_one_output:
        is_rounded = read_values(column, 0, row, n_rows, values, lost)
        repeat_each(values, n_rows, n_outputs, out)
        return is_rounded
    cdef const Chunk* chunk = find_chunk(column, output, row)
    cdef const char* data = address_of(chunk, output, row)
    cdef Py_ssize_t n = size_of(panel), step = chunk.outputs.step
    if n <= BLOCK and is_even(chunk, panel):  # One conversion can serve all of its rows.
        if chunk.rows.step == n_outputs * step:
            return convert(chunk.format, data, step, n, out, lost)
        if step == chunk.itemsize and step <= 8 and n_outputs >= MIN_OUTPUTS_ACROSS:
            copy_together(data, chunk.rows.step, n_outputs * step, n_rows, <char*> values)
            return convert(chunk.format, <const char*> values, step, n, out, lost)
    if n_outputs < MIN_OUTPUTS_ACROSS:
        return read_output_by_output(column, panel, out)
    return read_row_by_row(column, panel, out)


@cython.final
cdef class Float64View:
    """Exports some of a column's memory as a read-only buffer, and keeps the column alive."""

    cdef Column owner
    cdef const char* data
    cdef Py_ssize_t[2] shape, strides

    def __getbuffer__(self, Py_buffer* view, int flags):
        cdef Py_ssize_t n_bytes = self.shape[0] * self.shape[1] * sizeof(double)
        PyBuffer_FillInfo(view, self, <void*> self.data, n_bytes, True, flags)
        view.format, view.itemsize, view.ndim = "d", sizeof(double), 2
        view.shape, view.strides = self.shape, self.strides


@cython.final
cdef class Column:
    """Rows by outputs of numbers. A column with one output serves for any output.

    `parts` holds a list of chunks for each output, or one list of two-dimensional chunks.
    A table has two dimensions even if it has one output. With `n_row_axes`, a chunk has any number
    of dimensions: so many of its first axes are the rows, and the rest the outputs, in C order.
    """

    def __cinit__(self, list parts not None, bint is_table=False, n_row_axes=None):
        cdef Chunk chunk
        cdef Py_ssize_t row, n_outputs
        cdef bint shares_chunks = len(parts) == 1
        self.parts, self.n_outputs, self.n_row_axes = parts, len(parts), n_row_axes
        self.ndim = 2 if is_table or len(parts) > 1 else 1
        self.bounds.push_back(0)
        for part in parts:
            row = 0
            for given in part:
                n_outputs = describe_chunk(given, n_row_axes, &self.axes, &chunk)
                if shares_chunks and row == 0:
                    self.n_outputs, self.ndim = n_outputs, max(self.ndim, chunk.ndim)
                elif n_outputs != (self.n_outputs if shares_chunks else 1):
                    raise ValueError("The chunks of a column differ in their number of outputs.")
                chunk.start, chunk.stop = row, row + chunk.stop
                if chunk.stop > row:
                    self.chunks.push_back(chunk)
                row = chunk.stop
            if self.bounds.size() > 1 and row != self.n_rows:
                raise ValueError("The outputs of a column differ in length.")
            self.n_rows = row
            self.bounds.push_back(self.chunks.size())
        self.view = ColumnView(
            self.chunks.data(), self.bounds.data(), shares_chunks, self.n_outputs == 1
        )

    @property
    def has_long_doubles(self):
        return any([chunk.format == Format.LONG_DOUBLE for chunk in self.chunks])

    cdef int check_range(self, Py_ssize_t start, Py_ssize_t stop) except -1:
        if not 0 <= start <= stop <= self.n_rows:
            raise IndexError(f"There are no rows {start}:{stop} among {self.n_rows}.")
        return 0

    cdef const Chunk* plain_chunk(self, Py_ssize_t start, Py_ssize_t stop) noexcept:
        """The one chunk that holds these rows of every output as plain doubles, or NULL."""
        if start == stop or not self.view.shares_chunks:
            return NULL
        cdef const Chunk* chunk = find_chunk(&self.view, 0, start)
        cdef Py_ssize_t output
        if chunk.format != Format.FLOAT64 or chunk.is_swapped or chunk.outputs.axes:
            return NULL
        if count_even_rows(chunk, start) < stop - start:
            return NULL
        if has_mask(chunk):
            for output in range(self.n_outputs):
                if may_be_missing(chunk, output, start, stop - start):
                    return NULL
        return chunk

    def read(self, Py_ssize_t start, Py_ssize_t stop):
        """Rows start:stop as a read-only float64 array of outputs by rows, NaN where missing.

        It is a view of the caller's memory if that holds these rows as float64 in one buffer.
        """
        cdef FloatMode float_mode
        cdef Float64View view
        cdef double[PADDED_BLOCK] lost
        cdef double* out
        cdef Py_ssize_t output, n, row = start, stride = padded(stop - start)
        float_mode.use_default()
        self.check_range(start, stop)
        cdef const Chunk* chunk = self.plain_chunk(start, stop)
        if chunk:
            view = Float64View.__new__(Float64View)
            view.owner, view.data = self, address_of(chunk, 0, start)
            view.shape[0], view.shape[1] = self.n_outputs, stop - start
            view.strides[0], view.strides[1] = chunk.outputs.step, chunk.rows.step
            return np.asarray(view)
        values = new_doubles((self.n_outputs, stride), &out)
        with nogil:
            while row < stop:
                n = min(stop - row, <Py_ssize_t> BLOCK)
                for output in range(self.n_outputs):
                    read_values(&self.view, output, row, n, out + output * stride, lost)
                row += n
                out += n
        values.flags.writeable = False
        return values[:, : stop - start]

    def flag_missing(self, Py_ssize_t start, Py_ssize_t stop, uint8_t[::1] flags not None):
        """Set the flag of each row in start:stop in which an output is missing."""
        cdef double[PADDED_BLOCK] values, lost
        cdef Py_ssize_t n, output
        self.check_range(start, stop)
        if flags.shape[0] != self.n_rows:
            raise ValueError("There must be one flag for each row.")
        with nogil:
            while start < stop:
                n = min(stop - start, <Py_ssize_t> BLOCK)
                for output in range(self.n_outputs):
                    read_values(&self.view, output, start, n, values, lost)
                    flag_nans(values, n, &flags[start])
                start += n

    def take(self, const int64_t[::1] rows not None):
        """The given rows as float64, and what rounding lost: two arrays of outputs by rows."""
        cdef FloatMode float_mode
        cdef Py_ssize_t i, output, later_row, n = rows.shape[0]
        cdef double[1 + PADDING] value
        cdef double lost = 0
        float_mode.use_default()
        for i in range(n):
            if not 0 <= rows[i] < self.n_rows:
                raise IndexError(rows[i])
        high_array, low_array = np.empty((self.n_outputs, n)), np.zeros((self.n_outputs, n))
        cdef double[:, ::1] high = high_array, low = low_array
        with nogil:
            for i in range(n):
                later_row = rows[min(i + ROWS_AHEAD, n - 1)]
                for output in range(self.n_outputs):
                    prefetch(
                        address_of(find_chunk(&self.view, output, later_row), output, later_row)
                    )
                    if read_values(&self.view, output, rows[i], 1, value, &lost):
                        low[output, i] = lost
                    high[output, i] = value[0]
        return high_array, low_array
