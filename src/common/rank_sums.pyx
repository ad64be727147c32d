"""The sums and the counts of pairs that rank correlations take, for each segment of an array."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from _fastmetrics_native.numerics cimport DoubleDouble, add_to, rounded
from _fastmetrics_native.portability cimport FloatMode
from _fastmetrics_native.segments cimport bit_length, check_bounds, optional

import numpy as np

cdef enum:
    TERMS_PER_BLOCK = 64  # that are added plainly, before their sum joins a compensated one
    MAX_COMPARED_IN_PAIRS = 48  # So few ranks are quicker to compare than to partition.

ctypedef fused First:
    int32_t
    double

ctypedef fused Second:
    int32_t
    double


def sum_products(
    const First[::1] a not None, const Second[::1] b not None, const double[::1] weights,
    const int64_t[::1] bounds not None,
):
    """The weighted sums of a * a, a * b and b * b: an array of 3 by segments."""
    cdef FloatMode float_mode
    cdef Py_ssize_t segment, i, start, stop, n = a.shape[0]
    cdef const double* weight_of = optional(weights, n)
    cdef DoubleDouble total_aa, total_ab, total_bb
    cdef double aa, ab, bb, weight
    float_mode.use_default()
    check_bounds(bounds, n)
    if b.shape[0] != n:
        raise ValueError("The arrays differ in length.")
    result = np.empty((3, bounds.shape[0] - 1))
    cdef double[:, ::1] sums = result
    with nogil:
        for segment in range(bounds.shape[0] - 1):
            total_aa = total_ab = total_bb = DoubleDouble(0, 0)
            start = bounds[segment]
            while start < bounds[segment + 1]:
                stop = min(start + TERMS_PER_BLOCK, bounds[segment + 1])
                aa = ab = bb = 0
                for i in range(start, stop):
                    weight = weight_of[i] if weight_of else 1
                    aa += weight * a[i] * a[i]
                    ab += weight * a[i] * b[i]
                    bb += weight * b[i] * b[i]
                add_to(&total_aa, aa, 0)
                add_to(&total_ab, ab, 0)
                add_to(&total_bb, bb, 0)
                start = stop
            sums[0, segment], sums[1, segment] = rounded(total_aa), rounded(total_ab)
            sums[2, segment] = rounded(total_bb)
    return result


cdef int64_t count_inversions(
    uint32_t* ranks, Py_ssize_t n, int n_bits, uint32_t* spare
) noexcept nogil:
    """Of ranks that differ only in their last bits. It reorders them.

    A stable partition by the highest of those bits counts the pairs that it puts out of order.
    """
    cdef Py_ssize_t i, j, n_zeros = 0, n_ones = 0, is_one
    cdef int64_t total = 0
    cdef uint32_t rank, n_greater = 0
    if n_bits == 0:
        return 0
    if n <= MAX_COMPARED_IN_PAIRS:
        for i in range(n):
            for j in range(i):
                n_greater += <int> ranks[j] > <int> ranks[i]
        return n_greater
    for i in range(n):
        rank = ranks[i]
        is_one = (rank >> (n_bits - 1)) & 1
        ranks[i - n_ones] = rank
        spare[n_ones] = rank
        total += n_ones & (is_one - 1)
        n_ones += is_one
    n_zeros = n - n_ones
    memcpy(ranks + n_zeros, spare, n_ones * sizeof(uint32_t))
    total += count_inversions(ranks, n_zeros, n_bits - 1, spare)
    return total + count_inversions(ranks + n_zeros, n_ones, n_bits - 1, spare)


def count_pairs(
    const uint32_t[::1] a not None, const uint32_t[::1] b not None,
    const int64_t[::1] bounds not None,
):
    """From two columns' `lowest_ranks`: each segment's discordant pairs, and those tied in both."""
    cdef Py_ssize_t segment, i, start, stop, first_equal = 0, n = a.shape[0]
    check_bounds(bounds, n)
    if b.shape[0] != n:
        raise ValueError("The arrays differ in length.")
    pair_array, result = np.empty(n, np.uint64), np.zeros((2, bounds.shape[0] - 1), np.int64)
    cdef uint64_t[::1] pairs = pair_array
    cdef int64_t[:, ::1] counts = result
    cdef uint32_t[::1] ranks = np.empty(n, np.uint32)
    with nogil:
        for i in range(n):
            pairs[i] = <uint64_t> a[i] << 32 | b[i]
    pair_array.sort()
    with nogil:
        for segment in range(bounds.shape[0] - 1):
            start, stop = bounds[segment], bounds[segment + 1]
            first_equal = start
            for i in range(start, stop):
                first_equal = first_equal if pairs[i] == pairs[first_equal] else i
                counts[1, segment] += i - first_equal
                ranks[i] = <uint32_t> pairs[i] - start
            # This segment's pairs are no longer needed, so their memory is the spare room.
            counts[0, segment] = count_inversions(
                &ranks[start], stop - start, bit_length(stop - start - 1), <uint32_t*> &pairs[start]
            )
    return result
