"""Rows: columns of equal length, side by side."""

cimport cython
from libc.stdlib cimport llabs

from _fastmetrics_native.chunks cimport describe_buffer
from _fastmetrics_native.columns cimport Column

import numpy as np

cdef object ndarray = np.ndarray
cdef Py_ssize_t[2] ONE_CHUNK = [0, 1]


cdef inline bint has_separate_outputs(const ColumnView* column) noexcept nogil:
    cdef const Chunk* chunk = column.chunks
    cdef Py_ssize_t row_stride = chunk.rows.step
    if chunk.rows.axes:
        row_stride = chunk.rows.axes[chunk.rows.n_axes - 1].stride
    return not 0 < llabs(chunk.outputs.step) < llabs(row_stride)


cdef bint is_column_major(const RowsView* rows) noexcept nogil:
    """Whether each output can be read without fetching the others. There must be a row."""
    cdef Py_ssize_t model
    for model in range(rows.n_models):
        if not has_separate_outputs(rows.predictions + model):
            return False
    return has_separate_outputs(rows.truth)


@cython.final
cdef class Rows:
    """A truth with K outputs, and one prediction or a list of M, each with K outputs.

    Results have M * K outputs, model by model. The truth, the weights and `where` have K outputs,
    or one that serves all K. A cell whose `where` is 0 may hold anything, and is neither used nor
    missing. Row i is in group codes[i] - first_code.

    With `omit`, each output keeps its own rows. A cell is also missing if `skip` flags its row, or
    if one of the columns `gaps_of` lacks it. By default those are the models, which so share rows.
    """

    def __init__(
        self, Column y_true not None, y_pred, Column weights=None, bint omit=False, skip=None,
        Column codes=None, double first_code=0, Py_ssize_t n_groups=1, Column where=None,
        gaps_of=None,
    ):
        cdef tuple models = (y_pred,) if type(y_pred) is Column else tuple(y_pred)
        cdef Column prediction
        cdef Chunk flags
        cdef Py_ssize_t n_rows = y_true.n_rows, width = models[0].n_outputs if models else 0
        cdef tuple gap_columns = models if gaps_of is None else tuple(gaps_of)
        self.owners = (y_true, models, weights, skip, codes, where, gap_columns)
        self.predictions.clear()
        for prediction in models:
            check_shape(prediction, n_rows, width)
            self.predictions.push_back(prediction.view)
        if width == 0 or y_true.n_outputs not in (1, width):
            raise ValueError("The columns differ in shape.")
        self.view = plain_view(&y_true.view, self.predictions.data(), n_rows, width, omit)
        self.view.n_models, self.view.n_outputs = len(models), len(models) * width
        if weights is not None:
            check_broadcast(weights, n_rows, width)
            self.view.weights = &weights.view
        if where is not None:
            check_broadcast(where, n_rows, width)
            self.view.where = &where.view
        # The sweep finds the gaps of a lone model by itself.
        if omit and not (len(models) == 1 and gap_columns == models):
            self.set_gap_columns(gap_columns)
        if codes is not None:
            check_shape(codes, n_rows, 1)
            self.view.codes = &codes.view
            self.view.first_code, self.view.n_groups = first_code, max(n_groups, 1)
        if skip is not None:
            if describe_buffer(skip, &flags) != 1 or flags.stop != n_rows or flags.rows.step != 1:
                raise ValueError("skip must hold one byte for each row.")
            self.view.skip = <const uint8_t*> flags.data

    cdef int set_gap_columns(self, tuple columns) except -1:
        cdef Column column
        self.gap_columns.clear()
        for column in columns:
            check_broadcast(column, self.view.n_rows, self.view.outputs_per_model)
            self.gap_columns.push_back(column.view)
        self.view.gap_columns, self.view.n_gap_columns = self.gap_columns.data(), len(columns)
        return 0

    @property
    def n_rows(self):
        return self.view.n_rows

    @property
    def n_models(self):
        return self.view.n_models

    @property
    def n_outputs(self):
        """Of all models together."""
        return self.view.n_outputs

    @property
    def n_groups(self):
        return self.view.n_groups

    cdef int check_range(self, Py_ssize_t start, Py_ssize_t stop) except -1:
        if not 0 <= start <= stop <= self.view.n_rows:
            raise IndexError(f"There are no rows {start}:{stop} among {self.view.n_rows}.")
        return 0


cdef int check_shape(Column column, Py_ssize_t n_rows, Py_ssize_t n_outputs) except -1:
    if column is None or column.n_rows != n_rows or column.n_outputs != n_outputs:
        raise ValueError("The columns differ in shape.")
    return 0


cdef int check_broadcast(Column column, Py_ssize_t n_rows, Py_ssize_t n_outputs) except -1:
    if column is not None and column.n_outputs == 1:
        return check_shape(column, n_rows, 1)
    return check_shape(column, n_rows, n_outputs)


cdef inline RowsView plain_view(
    const ColumnView* truth, const ColumnView* prediction, Py_ssize_t n_rows, Py_ssize_t n_outputs,
    bint omit,
) noexcept:
    """One model, without weights or groups."""
    return RowsView(
        truth=truth, predictions=prediction, weights=NULL, codes=NULL, skip=NULL, where=NULL,
        gap_columns=NULL, n_gap_columns=0, n_rows=n_rows, n_models=1, outputs_per_model=n_outputs,
        n_outputs=n_outputs, omit=omit, first_code=0, n_groups=1,
    )


cdef struct Argument:
    const ColumnView* view
    Py_ssize_t n_rows
    Py_ssize_t n_outputs  # 0 if it cannot be read
    int ndim


cdef Argument look_at(object value, BareArray* bare) except *:
    cdef Column column
    cdef Py_ssize_t n_outputs
    if type(value) is Column:
        column = <Column> value
        return Argument(&column.view, column.n_rows, column.n_outputs, column.ndim)
    if type(value) is not ndarray:
        return Argument(NULL, 0, 0, 0)
    try:
        n_outputs = describe_buffer(value, &bare.chunk)
    except ValueError:  # NumPy has no buffer for some types, such as dates.
        return Argument(NULL, 0, 0, 0)
    bare.view = ColumnView(
        &bare.chunk, &ONE_CHUNK[0], shares_chunks=True, has_one_output=n_outputs == 1
    )
    return Argument(&bare.view, bare.chunk.stop, n_outputs, bare.chunk.ndim)


def quick_rows(read, y_true, y_pred, weights, bint omit=False):
    """The Rows of a function's arguments, or None if they need more care or an explanation.

    `read` makes an ndarray or a Column of anything else, if it can.
    """
    cdef Rows rows = Rows.__new__(Rows)
    cdef Argument truth, prediction, weight
    if type(y_true) is not ndarray:
        y_true = read(y_true)
    truth = look_at(y_true, &rows.bare_truth)
    if truth.n_rows == 0 or truth.n_outputs == 0 or (omit and truth.n_outputs > 1):
        return None
    if type(y_pred) is not ndarray:
        y_pred = read(y_pred)
    prediction = look_at(y_pred, &rows.bare_prediction)
    if prediction.n_rows != truth.n_rows or prediction.n_outputs != truth.n_outputs:
        return None
    rows.view = plain_view(truth.view, prediction.view, truth.n_rows, truth.n_outputs, omit)
    if weights is not None:
        if type(weights) is not ndarray:
            weights = read(weights)
        weight = look_at(weights, &rows.bare_weights)
        if weight.n_rows != truth.n_rows or weight.ndim != 1:
            return None
        rows.view.weights = weight.view
    rows.owners = (y_true, y_pred, weights)
    return rows
