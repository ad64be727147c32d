"""Brackets: intervals that should hold a quantile. Only the errors inside them are kept."""

from libc.math cimport INFINITY
from libc.string cimport memcpy
from libcpp.vector cimport vector

from _fastmetrics_native.blocks cimport PADDED_BLOCK
from _fastmetrics_native.memory cimport new_doubles
from _fastmetrics_native.numerics cimport minus, plus, rounded
from _fastmetrics_native.portability cimport FloatMode
from _fastmetrics_native.reader cimport Reader, find_counted_errors, next_block, open_reader, seek
from _fastmetrics_native.rows cimport Range, Rows, all_outputs
from _fastmetrics_native.simd.quickselect cimport pack_between, total_weight, weigh_outside
from _fastmetrics_native.values cimport Amount, Outside, Values


cdef cppclass Bracket:
    double low, high
    vector[double] values, weights  # strictly between the ends
    Outside outside
    Outside at_ends  # These are only weighed, so that ties take no memory.
    Amount total  # of all errors, if the two ends are one


cdef Py_ssize_t add_errors(Bracket* bracket, Values errors) except -1 nogil:
    """Returns how many of them the bracket keeps."""
    cdef double[PADDED_BLOCK] values, weights
    cdef Values inside = Values(&values[0], &weights[0], 0)
    if bracket.low == bracket.high:
        weigh_outside(errors, bracket.low, &bracket.outside)
        bracket.total.n += errors.n
        bracket.total.weight = plus(bracket.total.weight, total_weight(errors))
        return 0
    inside = pack_between(
        errors, bracket.low, bracket.high, &bracket.outside, &bracket.at_ends, inside
    )
    bracket.values.insert(bracket.values.end(), inside.values, inside.values + inside.n)
    if inside.weights:
        bracket.weights.insert(bracket.weights.end(), inside.weights, inside.weights + inside.n)
    return inside.n


cdef int add_as_one_value(Bracket* bracket, double value, Amount amount) except -1:
    if amount.n:
        bracket.values.push_back(value)
        bracket.weights.push_back(rounded(amount.weight))
    return 0


cdef object empty_into_array(Bracket* bracket):
    """An array of (values, weights). The bracket's own memory is freed."""
    cdef Outside outside = bracket.outside
    cdef vector[double] values, weights
    cdef double* out
    if bracket.low == bracket.high:  # That value has whatever the two sides leave.
        bracket.at_ends.below = Amount(
            bracket.total.n - outside.below.n - outside.above.n,
            minus(minus(bracket.total.weight, outside.below.weight), outside.above.weight),
        )
    bracket.weights.resize(bracket.values.size(), 1)
    add_as_one_value(bracket, -INFINITY, outside.below)
    add_as_one_value(bracket, bracket.low, bracket.at_ends.below)
    add_as_one_value(bracket, bracket.high, bracket.at_ends.above)
    add_as_one_value(bracket, INFINITY, outside.above)
    values.swap(bracket.values)
    weights.swap(bracket.weights)
    result = new_doubles((2, values.size()), &out)
    if not values.empty():
        memcpy(out, values.data(), values.size() * sizeof(double))
        memcpy(out + values.size(), weights.data(), values.size() * sizeof(double))
    return result


def collect_brackets(
    Rows rows not None, Py_ssize_t start, Py_ssize_t stop, bint absolute,
    const double[:, :, ::1] ends not None, Py_ssize_t max_values,
):
    """Reduce errors to a few weighted values that have the same quantiles inside each bracket.

    `ends` is outputs by brackets by (low, high). The errors outside a bracket become one value at
    -inf and one at inf. Returns an array of (values, weights) for each bracket, in order. The list
    is empty if they would take more than `max_values`. On bad input, returns None.
    """
    cdef FloatMode float_mode
    cdef Py_ssize_t i, n_values = 0, per_output = ends.shape[1]
    cdef vector[Bracket] brackets
    cdef double[PADDED_BLOCK] buffer
    cdef Reader reader
    cdef Values errors
    float_mode.use_default()
    rows.check_range(start, stop)
    if ends.shape[0] != rows.view.n_outputs or ends.shape[2] != 2:
        raise ValueError("The brackets do not fit the rows.")
    brackets.resize(ends.shape[0] * per_output)
    for i in range(ends.shape[0] * per_output):
        brackets[i].low = ends[i // per_output, i % per_output, 0]
        brackets[i].high = ends[i // per_output, i % per_output, 1]
    with nogil:
        open_reader(&reader, &rows.view)
        seek(&reader, Range(start, stop), all_outputs(&rows.view))
        while n_values <= max_values and next_block(&reader):
            if not find_counted_errors(&reader, absolute, buffer):
                with gil:
                    return None
            errors = Values(&buffer[0], <double*> reader.block.weights, reader.block.n)
            for i in range(reader.output * per_output, (reader.output + 1) * per_output):
                n_values += add_errors(&brackets[i], errors)
    if n_values > max_values:
        return []
    return [empty_into_array(&brackets[i]) for i in range(ends.shape[0] * per_output)]
