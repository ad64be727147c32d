"""Finding which of some ascending edges each value of a column lies between."""

cimport cython
from libc.math cimport INFINITY, isfinite, nextafter
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t
from libc.string cimport memset
from libcpp.algorithm cimport upper_bound
from libcpp.vector cimport vector

from _fastmetrics_native.blocks cimport BLOCK, PADDED_BLOCK, PADDING
from _fastmetrics_native.columns cimport Column, ColumnView, read_values, values_in_place
from _fastmetrics_native.memory cimport new_doubles
from _fastmetrics_native.portability cimport FloatMode
from _fastmetrics_native.simd.classify cimport Grid, cells_from_values, find_extremes_above
from _fastmetrics_native.state cimport Extremes

import numpy as np

cdef enum:
    CELLS_PER_EDGE = 256  # so that few values share a cell with an edge
    MAX_CELLS = 1 << 16  # unless there are more edges than that
    MISSING = -1
    HAS_EDGE = -2

ctypedef fused Code:
    int8_t
    int16_t
    int32_t


cdef struct ValueBlock:
    const double* values
    const double* low  # what rounding to a double lost, or NULL
    double storage[PADDED_BLOCK]
    double low_storage[PADDED_BLOCK]


cdef inline void read_block(
    const ColumnView* column, Py_ssize_t row, Py_ssize_t n, ValueBlock* block
) noexcept nogil:
    block.values = values_in_place(column, 0, row, n)
    block.low = NULL
    if block.values == NULL:
        block.values = block.storage
        if read_values(column, 0, row, n, block.storage, block.low_storage):
            block.low = block.low_storage


@cython.final
cdef class Edges:
    """A value's code is the number of edges at or below it. A missing value has the code -1.

    A table gives the code for each cell of a grid, so only a cell with an edge needs a search.
    """

    cdef vector[double] edges
    cdef vector[int32_t] edges_before  # each cell, and the end of the last
    cdef vector[int32_t] code_of_cell
    cdef Grid grid  # from the first edge to the last

    def __cinit__(self, const double[::1] edges not None):
        cdef FloatMode float_mode
        cdef Py_ssize_t i, n = edges.shape[0]
        cdef Py_ssize_t n_cells = max(min(CELLS_PER_EDGE * n, <Py_ssize_t> MAX_CELLS), n) + 4
        cdef double width, origin
        float_mode.use_default()
        for i in range(n):
            if not isfinite(edges[i]) or (i > 0 and edges[i] <= edges[i - 1]):
                raise ValueError("Edges must be finite and ascending.")
            self.edges.push_back(edges[i])
        self.grid = Grid(origin=0, cells_per_unit=1, last_cell=n_cells - 1)
        if n > 0:
            width = (edges[n - 1] - edges[0]) / (n_cells - 4) if n > 1 else 2.0**-20
            origin = edges[0] - 2.5 * width
            # Any finite grid gives the right codes, if more slowly.
            if isfinite(origin) and 0 < 1 / width < INFINITY:
                self.grid.origin, self.grid.cells_per_unit = origin, 1 / width
        self.edges_before.resize(n_cells + 1)
        self.code_of_cell.resize(n_cells)
        for i in range(n):
            self.edges_before[self.cell_of(edges[i]) + 1] += 1
        for i in range(n_cells):
            self.code_of_cell[i] = HAS_EDGE if self.edges_before[i + 1] else self.edges_before[i]
            self.edges_before[i + 1] += self.edges_before[i]
        self.code_of_cell[0] = MISSING

    cdef int32_t cell_of(self, double value) noexcept nogil:
        cdef double[PADDING] padded_value
        cdef int32_t cell
        memset(padded_value, 0, sizeof(padded_value))
        padded_value[0] = value
        cells_from_values(padded_value, 1, self.grid, &cell)
        return cell

    cdef int32_t search(self, const ValueBlock* block, Py_ssize_t i, int32_t cell) noexcept nogil:
        cdef double* edges = self.edges.data()
        cdef double value = block.values[i]
        cdef int32_t first = self.edges_before[cell], stop = self.edges_before[cell + 1]
        if block.low and block.low[i] < 0:  # it may have been rounded up to an edge
            value = nextafter(value, -INFINITY)
        if stop - first == 1:
            return first + (value >= edges[first])
        return upper_bound(edges + first, edges + stop, value) - edges

    cdef void classify_block(self, const ValueBlock* block, Py_ssize_t n, Code* out) noexcept nogil:
        cdef int32_t[BLOCK] cells
        cdef const int32_t* code_of_cell = self.code_of_cell.data()
        cdef Py_ssize_t i
        cdef int32_t code
        cells_from_values(block.values, n, self.grid, cells)
        for i in range(n):
            code = code_of_cell[cells[i]]
            out[i] = self.search(block, i, cells[i]) if code == HAS_EDGE else code

    def count_and_keep(
        self, Column column not None, Py_ssize_t start, Py_ssize_t stop,
        const uint8_t[::1] is_kept not None,
    ):
        """Of rows start:stop: how many have each code from -1 on, and the values of some codes."""
        cdef FloatMode float_mode
        cdef ValueBlock block
        cdef int32_t[BLOCK] codes
        cdef Py_ssize_t i, n, n_kept = 0
        cdef double* kept
        float_mode.use_default()
        column.check_range(start, stop)
        if <size_t> is_kept.shape[0] != self.edges.size() + 2:
            raise ValueError("There must be a flag for each code.")
        count_array, kept_array = np.zeros(len(is_kept), np.int64), new_doubles(stop - start, &kept)
        cdef int64_t[::1] counts = count_array
        with nogil:
            while start < stop:
                n = min(stop - start, <Py_ssize_t> BLOCK)
                read_block(&column.view, start, n, &block)
                self.classify_block(&block, n, &codes[0])
                for i in range(n):
                    counts[codes[i] - MISSING] += 1
                    kept[n_kept] = block.values[i]
                    n_kept += is_kept[codes[i] - MISSING] != 0
                start += n
        return count_array, kept_array[:n_kept].copy()

    def classify(self, Column column not None, Py_ssize_t start, Py_ssize_t stop, Code[::1] codes):
        """Write the codes of rows start:stop."""
        cdef FloatMode float_mode
        cdef ValueBlock block
        cdef Py_ssize_t n
        float_mode.use_default()
        column.check_range(start, stop)
        if codes.shape[0] != column.n_rows or self.edges.size() >> (8 * sizeof(Code) - 1):
            raise ValueError("There must be room for the code of each row.")
        with nogil:
            while start < stop:
                n = min(stop - start, <Py_ssize_t> BLOCK)
                read_block(&column.view, start, n, &block)
                self.classify_block(&block, n, &codes[start])
                start += n


def extremes_above(Column column not None, Py_ssize_t start, Py_ssize_t stop, double floor):
    """The least and greatest of the values above `floor`, or (inf, -inf) if there are none."""
    cdef FloatMode float_mode
    cdef ValueBlock block
    cdef Extremes found
    cdef Py_ssize_t n
    cdef double least = INFINITY, greatest = -INFINITY
    float_mode.use_default()
    column.check_range(start, stop)
    with nogil:
        while start < stop:
            n = min(stop - start, <Py_ssize_t> BLOCK)
            read_block(&column.view, start, n, &block)
            found = find_extremes_above(block.values, n, floor)
            least, greatest = min(least, found.smallest), max(greatest, found.largest)
            start += n
    return least, greatest
