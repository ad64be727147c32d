# Lists of weighted values, as quantiles use them.

from _fastmetrics_native.numerics cimport DoubleDouble


cdef struct Values:
    double* values
    double* weights  # NULL if each is 1
    Py_ssize_t n


# A number of values, and their total weight.
cdef struct Amount:
    Py_ssize_t n
    DoubleDouble weight


# What lies on the two sides of an interval.
cdef struct Outside:
    Amount below, above
