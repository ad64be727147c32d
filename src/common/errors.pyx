"""Looking at the errors themselves: all of them, the largest ones, or a picture of them."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport pop_heap, push_heap, sort_heap
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from _fastmetrics_native.blocks cimport BLOCK, PADDED_BLOCK, length, padded
from _fastmetrics_native.memory cimport new_doubles
from _fastmetrics_native.portability cimport FloatMode
from _fastmetrics_native.reader cimport (
    Reader, find_counted_errors, find_groups, next_block, open_reader, seek,
)
from _fastmetrics_native.rows cimport Rows, all_outputs, only
from _fastmetrics_native.simd.classify cimport Axis, find_above, pixels_from_rows
from _fastmetrics_native.simd.validate cimport write_block_errors
from _fastmetrics_native.steps cimport Variable, variable_named

import numpy as np

cdef str OUTPUTS_DIFFER = "These outputs keep different rows, so they must be listed one by one."


cdef bint write_errors(
    const RowsView* rows, Range within, Range outputs, bint absolute, ErrorArrays out
) noexcept nogil:
    """Write the rows that count in each output. False on bad input."""
    cdef Py_ssize_t i, at, stride = padded(length(within))
    cdef Reader reader
    memset(out.counts, 0, length(outputs) * sizeof(Py_ssize_t))
    open_reader(&reader, rows)
    seek(&reader, within, outputs)
    while next_block(&reader):
        i = reader.output - outputs.start
        at = i * stride + out.counts[i]
        if not find_counted_errors(&reader, absolute, out.errors + at):
            return False
        if out.weights:
            memcpy(out.weights + at, reader.block.weights, reader.block.n * sizeof(double))
        if out.groups:
            find_groups(&reader, out.groups + at)
        out.counts[i] += reader.block.n
    return True


cdef object shared_row(object by_output, Py_ssize_t n):
    """The first n items of the first output, which all the others must have too."""
    if by_output is None:
        return None
    if len(by_output) == 1:
        return by_output[0, :n]
    if (by_output[1:, :n] != by_output[0, :n]).any():
        raise ValueError(OUTPUTS_DIFFER)
    return by_output[0, :n].copy()


def list_errors(Rows rows not None, Py_ssize_t start, Py_ssize_t stop, bint absolute, output=None):
    """Of the rows that count: errors by output, weights or None, and groups or None.

    It lists all outputs or the given one. Returns None on bad input.
    """
    cdef FloatMode float_mode
    cdef ErrorArrays out = ErrorArrays(NULL, NULL, NULL, NULL)
    cdef Range outputs = all_outputs(&rows.view) if output is None else only(output)
    cdef vector[Py_ssize_t] counts
    cdef int32_t[:, ::1] groups_view
    cdef bint is_valid
    cdef Py_ssize_t count
    float_mode.use_default()
    rows.check_range(start, stop)
    if not 0 <= outputs.start < rows.view.n_outputs:
        raise IndexError(output)
    shape = (length(outputs), padded(stop - start))
    counts.resize(length(outputs))
    out.counts = counts.data()
    errors = new_doubles(shape, &out.errors)
    weights = groups = None
    if rows.view.weights:
        weights = new_doubles(shape, &out.weights)
    if rows.view.codes:
        groups_view = groups = np.empty(shape, np.int32)
        out.groups = &groups_view[0, 0]
    with nogil:
        is_valid = write_errors(&rows.view, Range(start, stop), outputs, absolute, out)
    if not is_valid:
        return None
    for count in counts:
        if count != counts[0]:
            raise ValueError(OUTPUTS_DIFFER)
    return errors[:, : counts[0]], shared_row(weights, counts[0]), shared_row(groups, counts[0])


# The negated size of an error, and its row. In a heap of these, the least wanted is on top.
ctypedef pair[double, Py_ssize_t] Candidate


def largest_errors(Rows rows not None, Py_ssize_t start, Py_ssize_t stop, size_t k):
    """(size, -row) of the first output's k largest errors, the earliest among equals.

    Bad rows are passed over.
    """
    cdef FloatMode float_mode
    cdef vector[Candidate] heap
    cdef double[PADDED_BLOCK] errors
    cdef double threshold = -1
    cdef Py_ssize_t i
    cdef Reader reader
    float_mode.use_default()
    rows.check_range(start, stop)
    if k == 0:
        return []
    with nogil:
        open_reader(&reader, &rows.view)
        seek(&reader, Range(start, stop), only(0))
        while next_block(&reader):
            write_block_errors(&reader.block, True, errors)
            i = find_above(errors, 0, reader.block.n, threshold)
            while i < reader.block.n:
                if reader.block.weights == NULL or reader.block.weights[i] > 0:
                    heap.push_back(Candidate(-errors[i], reader.block_rows.start + i))
                    push_heap(heap.begin(), heap.end())
                    if heap.size() > k:
                        pop_heap(heap.begin(), heap.end())
                        heap.pop_back()
                    if heap.size() == k:
                        threshold = -heap.front().first
                i = find_above(errors, i + 1, reader.block.n, threshold)
        sort_heap(heap.begin(), heap.end())
    return [(-candidate.first, -candidate.second) for candidate in heap][::-1]


def add_density(
    Rows rows not None, Py_ssize_t start, Py_ssize_t stop, vertical, window,
    int64_t[:, ::1] counts not None,
):
    """Count rows on a grid of the variable `vertical` by the prediction. False on bad input.

    `window` is (left, right, bottom, top). Rows outside it count in the nearest pixel.
    """
    cdef FloatMode float_mode
    cdef double left, right, bottom, top
    cdef int32_t height = counts.shape[0], width = counts.shape[1]
    cdef Variable variable = variable_named(vertical)
    cdef double[PADDED_BLOCK] errors
    cdef int32_t[BLOCK] pixels
    cdef int64_t* flat_counts = &counts[0, 0]
    cdef Py_ssize_t i
    cdef Reader reader
    float_mode.use_default()
    rows.check_range(start, stop)
    if height == 0 or width == 0:
        raise ValueError("The grid has no pixels.")
    left, right, bottom, top = window
    cdef Axis across = Axis(left, width / (right - left), width)
    cdef Axis up = Axis(bottom, height / (top - bottom), height)
    with nogil:
        open_reader(&reader, &rows.view)
        seek(&reader, Range(start, stop), only(0))
        while next_block(&reader):
            if not find_counted_errors(&reader, False, errors):
                with gil:
                    return False
            pixels_from_rows(&reader.block, variable, across, up, pixels)
            for i in range(reader.block.n):
                flat_counts[pixels[i]] += 1
    return True
