"""Quantiles of listed values, and of each output's errors.

A quantile is found as a lower and an upper value, to be averaged: see `Levels`. Weights whose sum
is infinite raise OverflowError.
"""

from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int64_t

from _fastmetrics_native.blocks cimport CACHE_LINE, length, padded
from _fastmetrics_native.errors cimport ErrorArrays, write_errors
from _fastmetrics_native.memory cimport new_doubles
from _fastmetrics_native.numerics cimport ceiling
from _fastmetrics_native.passes cimport BRIEF_VALUES, OUTPUT_OVERHEAD
from _fastmetrics_native.pool cimport count_workers, new_job, run_job
from _fastmetrics_native.portability cimport FloatMode
from _fastmetrics_native.rows cimport Range, Rows, RowsView, is_column_major
from _fastmetrics_native.simd.quickselect cimport Levels, room_for, select_levels
from _fastmetrics_native.values cimport Values

cdef enum:
    SPARE_VALUES = 1 << 20  # So many errors may be copied at once, however few outputs there are.
    MAX_OUTPUTS_PER_TASK = 32


cdef Levels levels_of(const double[::1] shares, double tolerance) except *:
    if shares.shape[0] == 0:
        raise ValueError("There must be a level.")
    return Levels(&shares[0], shares.shape[0], tolerance)


cdef inline Py_ssize_t room_size(Py_ssize_t n, bint is_weighted) noexcept nogil:
    return 2 * room_for(n) if is_weighted else room_for(n)


def select_quantiles(
    const double[::1] values not None, const double[::1] weights,
    const int64_t[::1] bounds not None, const double[::1] shares not None, double tolerance,
):
    """Of each values[bounds[i]:bounds[i + 1]]: an array of segments by 2 by levels."""
    cdef FloatMode float_mode
    cdef Py_ssize_t segment, start, longest = 0, n_segments = bounds.shape[0] - 1
    cdef Levels levels = levels_of(shares, tolerance)
    cdef bint is_weighted = weights is not None
    cdef double* found
    cdef double* room
    cdef Values data
    float_mode.use_default()
    for segment in range(n_segments):
        if not 0 <= bounds[segment] <= bounds[segment + 1] <= values.shape[0]:
            raise IndexError(bounds[segment])
        longest = max(longest, bounds[segment + 1] - bounds[segment])
    if is_weighted and weights.shape[0] != values.shape[0]:
        raise ValueError("There must be one weight for each value.")
    result = new_doubles((n_segments, 2, levels.n), &found)
    _room_owner = new_doubles(room_size(longest, is_weighted), &room)
    with nogil:
        for segment in range(n_segments):
            start = bounds[segment]
            data = Values(<double*> &values[start], NULL, bounds[segment + 1] - start)
            if is_weighted:
                data.weights = <double*> &weights[start]
            if not select_levels(data, levels, room, found + segment * 2 * levels.n):
                raise OverflowError
    return result


cdef struct Selection:
    const RowsView* rows
    Levels levels
    bint absolute
    Py_ssize_t outputs_per_task
    double* found  # outputs by 2 by levels
    double* space  # for each worker: the errors of a task's outputs, the weights, and room
    Py_ssize_t space_size


cdef bint select_outputs(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const Selection* work = <const Selection*> context
    cdef Py_ssize_t i, first = task * work.outputs_per_task
    cdef Range outputs = Range(first, min(first + work.outputs_per_task, work.rows.n_outputs))
    cdef Py_ssize_t stride = padded(work.rows.n_rows), size = work.outputs_per_task * stride
    cdef Py_ssize_t[MAX_OUTPUTS_PER_TASK] counts
    cdef ErrorArrays out = ErrorArrays(
        work.space + worker * work.space_size, weights=NULL, groups=NULL, counts=&counts[0]
    )
    cdef double* room = out.errors + size
    cdef double* found
    cdef Values errors
    if work.rows.weights:
        out.weights, room = room, room + size
    if not write_errors(work.rows, Range(0, work.rows.n_rows), outputs, work.absolute, out):
        return False
    for i in range(length(outputs)):
        errors = Values(out.errors + i * stride, NULL, counts[i])
        if out.weights:
            errors.weights = out.weights + i * stride
        found = work.found + (first + i) * 2 * work.levels.n
        if not select_levels(errors, work.levels, room, found):
            found[0] = INFINITY  # No error is infinite, so this tells the caller.
    return True


cdef Py_ssize_t choose_outputs_per_task(const RowsView* rows) except -1:
    cdef Py_ssize_t affordable, wanted = 1, per_line = CACHE_LINE // sizeof(double)
    cdef bint is_brief = rows.n_rows * rows.n_outputs <= BRIEF_VALUES
    if not is_brief and rows.n_rows > 1 and not is_column_major(rows):
        # A cache line of outputs is read at once, if that copies only a small part of the errors.
        affordable = max(rows.n_outputs // 8, SPARE_VALUES // rows.n_rows)
        affordable //= count_workers(rows.n_outputs)
        if rows.weights:
            affordable //= 2
        wanted = min(per_line, ceiling(rows.n_outputs, 2), affordable)
    wanted = max(wanted, BRIEF_VALUES // (rows.n_rows + OUTPUT_OVERHEAD), 1)
    return min(wanted, rows.n_outputs, <Py_ssize_t> MAX_OUTPUTS_PER_TASK)


def select_errors(
    Rows rows not None, bint absolute, const double[::1] shares not None, double tolerance
):
    """Of each output's errors: an array of outputs by 2 by levels, or None on bad input."""
    cdef FloatMode float_mode
    cdef Py_ssize_t output, n_rows = rows.view.n_rows
    cdef bint is_valid, is_weighted = rows.view.weights != NULL
    cdef Selection work
    float_mode.use_default()
    work.rows, work.levels, work.absolute = &rows.view, levels_of(shares, tolerance), absolute
    work.outputs_per_task = choose_outputs_per_task(&rows.view)
    work.space_size = work.outputs_per_task * padded(n_rows) + room_size(n_rows, is_weighted)
    if is_weighted:
        work.space_size += work.outputs_per_task * padded(n_rows)
    cdef Py_ssize_t n_tasks = ceiling(rows.view.n_outputs, work.outputs_per_task)
    cdef int n_workers = count_workers(n_tasks)
    result = new_doubles((rows.view.n_outputs, 2, work.levels.n), &work.found)
    _space_owner = new_doubles(n_workers * work.space_size, &work.space)
    if n_tasks == 1 and n_rows <= BRIEF_VALUES:
        is_valid = select_outputs(&work, 0, 0)
    else:
        is_valid = run_job(new_job(select_outputs, &work, n_tasks, n_workers)) == n_tasks
    if not is_valid:
        return None
    for output in range(rows.view.n_outputs):
        if work.found[output * 2 * work.levels.n] == INFINITY:
            raise OverflowError
    return result


def midpoint(const double[:, :, :] found not None):
    """From an array of n by (lower, upper) by levels to the quantiles, as n by levels."""
    cdef FloatMode float_mode
    cdef Py_ssize_t i, level
    cdef double lower, upper
    cdef double* out
    float_mode.use_default()
    if found.shape[1] != 2:
        raise ValueError("A quantile has two values.")
    result = new_doubles((found.shape[0], found.shape[2]), &out)
    for i in range(found.shape[0]):
        for level in range(found.shape[2]):
            lower, upper = found[i, 0, level], found[i, 1, level]
            out[0] = (lower + upper) / 2 if isfinite(lower + upper) else lower / 2 + upper / 2
            out += 1
    return result
