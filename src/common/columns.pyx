"""Columns: views of the caller's memory, read a block at a time."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from _fastmetrics_native.blocks cimport BLOCK, PADDED_BLOCK, padded
from _fastmetrics_native.chunks cimport describe_chunk, read_chunk
from _fastmetrics_native.memory cimport new_doubles
from _fastmetrics_native.portability cimport FloatMode, prefetch
from _fastmetrics_native.simd.validate cimport flag_nans

import numpy as np

cdef enum:
    ROWS_AHEAD = 16  # at which `take` asks for memory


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
        count = min(n - done, chunk.stop - (row + done))
        is_rounded = read_chunk(chunk, output, row + done, count, out + done, low + done)
        if is_rounded and not any_rounded:
            memset(low, 0, done * sizeof(double))
        elif any_rounded and not is_rounded:
            memset(low + done, 0, count * sizeof(double))
        any_rounded |= is_rounded
        done += count
        chunk += 1
    return any_rounded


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
    A table has two dimensions even if it has one output.
    """

    def __cinit__(self, list parts not None, bint is_table=False):
        cdef Chunk chunk
        cdef Py_ssize_t row, n_outputs
        cdef bint shares_chunks = len(parts) == 1
        self.parts, self.n_outputs = parts, len(parts)
        self.ndim = 2 if is_table or len(parts) > 1 else 1
        self.bounds.push_back(0)
        for part in parts:
            row = 0
            for given in part:
                n_outputs = describe_chunk(given, &chunk)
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
        self.view = ColumnView(self.chunks.data(), self.bounds.data(), shares_chunks)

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
        if chunk.stop < stop or chunk.format != Format.FLOAT64 or chunk.is_swapped:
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
            view.strides[0], view.strides[1] = chunk.output_stride, chunk.stride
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
