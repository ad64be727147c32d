"""Copying the rows that count into segments: one for each output and group, output by output."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from _fastmetrics_native.blocks cimport BLOCK, PADDED_BLOCK, has_low_parts
from _fastmetrics_native.counting_sort cimport MAX_CACHED_KEYS, scatter, take_positions
from _fastmetrics_native.portability cimport FloatMode, prefetch
from _fastmetrics_native.reader cimport (
    Reader, find_counted_errors, find_groups, next_block, open_reader, seek,
)
from _fastmetrics_native.rows cimport Range, Rows

import numpy as np

cdef enum:
    SEGMENT_AHEAD = 16  # values within a segment, at which `copy_rows` asks for memory


cdef int check_outputs(Rows rows, Range outputs) except -1:
    if not 0 <= outputs.start < outputs.stop <= rows.view.n_outputs:
        raise IndexError(f"There are no outputs {outputs.start}:{outputs.stop}.")
    return 0


cdef bint find_counted_groups(Reader* reader, int32_t* groups) noexcept nogil:
    """Leave only the block's rows that count, and write their groups. False on bad input."""
    cdef double[PADDED_BLOCK] errors
    if not find_counted_errors(reader, False, errors):
        return False
    if reader.block.codes:
        find_groups(reader, groups)
    else:
        memset(groups, 0, reader.block.n * sizeof(int32_t))
    return True


def count_rows(Rows rows not None, Py_ssize_t start, Py_ssize_t stop, outputs):
    """Of rows start:stop, or None on bad input:

    the number in each output and group, whether their groups ascend, and whether any value has
    digits that float64 lacks.
    """
    cdef FloatMode float_mode
    cdef Reader reader
    cdef Range chosen = Range(outputs.start, outputs.stop)
    cdef int32_t[BLOCK] groups
    cdef int32_t last = 0
    cdef Py_ssize_t i, n
    cdef bint ascend = True, are_rounded = False
    float_mode.use_default()
    rows.check_range(start, stop)
    check_outputs(rows, chosen)
    result = np.zeros((chosen.stop - chosen.start, rows.view.n_groups), np.int64)
    cdef int64_t[:, ::1] counts = result
    cdef int64_t* own
    cdef int32_t n_descents, n_changes
    with nogil:
        open_reader(&reader, &rows.view)
        seek(&reader, Range(start, stop), chosen)
        while next_block(&reader):
            if not find_counted_groups(&reader, groups):
                with gil:
                    return None
            n, own = reader.block.n, &counts[reader.output - chosen.start, 0]
            if n == 0:
                continue
            n_descents = n_changes = 0
            for i in range(1, n):
                n_descents += groups[i] < groups[i - 1]
                n_changes += groups[i] != groups[i - 1]
            if n_changes == 0:
                own[groups[0]] += n
            else:
                for i in range(n):
                    own[groups[i]] += 1
            ascend = ascend and n_descents == 0 and groups[0] >= last
            last = groups[n - 1]
            are_rounded |= has_low_parts(&reader.block)
    return result, ascend, are_rounded


cdef inline void copy_values(
    const double* values, Py_ssize_t n, const int64_t* positions, double* out, bint is_cached
) noexcept nogil:
    cdef Py_ssize_t i
    if values == NULL or out == NULL:
        return
    if is_cached:
        for i in range(n):
            prefetch(out + positions[i] + SEGMENT_AHEAD)
    scatter(values, n, positions, out, is_cached)


cdef double* room_in(double[::1] values, Py_ssize_t size) except? NULL:
    if values is None:
        return NULL
    if values.shape[0] != size:
        raise ValueError("The arrays differ in length.")
    return &values[0]


def copy_rows(
    Rows rows not None, Py_ssize_t start, Py_ssize_t stop, outputs,
    int64_t[:, ::1] cursors not None, truth, prediction, weights, truth_low, prediction_low,
):
    """Write each row at the cursor of its output and group. False on bad input.

    The last three arrays may be None. Low parts must start as zeros.
    """
    cdef FloatMode float_mode
    cdef Reader reader
    cdef Range chosen = Range(outputs.start, outputs.stop)
    cdef int32_t[BLOCK] groups
    cdef int64_t[BLOCK] positions
    cdef Py_ssize_t i, n, size = len(truth)
    cdef bint is_cached = rows.view.n_groups <= MAX_CACHED_KEYS
    cdef double* to_truth = room_in(truth, size)
    cdef double* to_prediction = room_in(prediction, size)
    cdef double* to_weights = room_in(weights, size)
    cdef double* to_truth_low = room_in(truth_low, size)
    cdef double* to_prediction_low = room_in(prediction_low, size)
    float_mode.use_default()
    rows.check_range(start, stop)
    check_outputs(rows, chosen)
    if cursors.shape[0] != chosen.stop - chosen.start or cursors.shape[1] != rows.view.n_groups:
        raise ValueError("There must be one cursor for each output and group.")
    with nogil:
        open_reader(&reader, &rows.view)
        seek(&reader, Range(start, stop), chosen)
        while next_block(&reader):
            if not find_counted_groups(&reader, groups):
                with gil:
                    return False
            n = reader.block.n
            take_positions(&groups[0], n, &cursors[reader.output - chosen.start, 0], &positions[0])
            for i in range(n):
                if <size_t> positions[i] >= <size_t> size:
                    with gil:
                        raise ValueError("The data changed while it was being read.")
            copy_values(reader.block.truth, n, positions, to_truth, is_cached)
            copy_values(reader.block.prediction, n, positions, to_prediction, is_cached)
            copy_values(reader.block.weights, n, positions, to_weights, is_cached)
            copy_values(reader.block.truth_low, n, positions, to_truth_low, is_cached)
            copy_values(reader.block.prediction_low, n, positions, to_prediction_low, is_cached)
    return True
