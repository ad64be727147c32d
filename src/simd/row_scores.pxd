# The scores of each row of a block of predicted distributions.

from _fastmetrics_native.forecast cimport Forecast


cdef bint write_scores(
    Forecast* forecast, Py_ssize_t n, double* points, double* scores, Py_ssize_t score_stride
) noexcept nogil
cdef bint add_scores(Forecast* forecast, Py_ssize_t n, double* points) noexcept nogil
