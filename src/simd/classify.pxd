# Giving each row of a block a number: its group, bucket, histogram bin, cell or pixel.

from libc.stdint cimport int32_t, int64_t

from _fastmetrics_native.blocks cimport Block
from _fastmetrics_native.state cimport Extremes
from _fastmetrics_native.steps cimport Variable


# Buckets of errors by size, each of which spans 2**bits neighbouring float64 values.
cdef struct SizeBuckets:
    int bits
    int64_t first  # the order key at which bucket 0 begins, without those bits
    Py_ssize_t n


# Bins of errors, each of which spans 2**bits neighbouring float64 values.
cdef struct Binning:
    int bits
    int64_t lowest_key, highest_key  # The order keys of positive errors are clipped to these.


cdef inline int64_t bin_number(int64_t key, int bits) noexcept nogil:
    """The order key of the bin's upper edge, without the bits that the bin spans."""
    return -(-key >> bits)  # This rounds up.


# Equal cells along a line. Cell 0 is for NaN alone.
cdef struct Grid:
    double origin, cells_per_unit, last_cell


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

cdef void cells_from_values(
    const double* values, Py_ssize_t n, Grid grid, int32_t* cells
) noexcept nogil

cdef Extremes find_extremes_above(const double* values, Py_ssize_t n, double floor) noexcept nogil

cdef void pixels_from_rows(
    const Block* block, Variable vertical, Axis across, Axis up, int32_t* pixels
) noexcept nogil

cdef Py_ssize_t find_above(
    const double* values, Py_ssize_t start, Py_ssize_t stop, double threshold
) noexcept nogil

cdef void bins_from_errors(
    const double* errors, Py_ssize_t n, Binning binning, int64_t* numbers
) noexcept nogil
