# Giving each row of a block a small number: its group, its bucket, or its pixel in a picture.

from libc.stdint cimport int32_t, int64_t

from _fastmetrics_native.blocks cimport Block
from _fastmetrics_native.steps cimport Variable


# Buckets of errors by size, each of which spans 2**bits neighbouring float64 values.
cdef struct SizeBuckets:
    int bits
    int64_t first  # the order key at which bucket 0 begins, without those bits
    Py_ssize_t n


# The pixels along one side of a picture.
cdef struct Axis:
    double start, pixels_per_unit
    int32_t n_pixels


cdef void groups_from_codes(
    const double* codes, Py_ssize_t n, double first_code, Py_ssize_t n_groups, int32_t* groups
) noexcept nogil

cdef Py_ssize_t count_changes(const int32_t* groups, Py_ssize_t n) noexcept nogil

cdef void buckets_from_errors(
    const double* errors, Py_ssize_t n, SizeBuckets sizes, int32_t* buckets
) noexcept nogil

cdef void pixels_from_rows(
    const Block* block, Variable vertical, Axis across, Axis up, int32_t* pixels
) noexcept nogil

cdef Py_ssize_t find_above(
    const double* values, Py_ssize_t start, Py_ssize_t stop, double threshold
) noexcept nogil
