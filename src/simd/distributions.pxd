# From a tile of predicted distributions to what the scores need: quantiles, moments and the CRPS.

from _fastmetrics_native.forecast cimport Forecast


cdef bint describe_tile(Forecast* forecast, Py_ssize_t row, Py_ssize_t n) noexcept nogil
