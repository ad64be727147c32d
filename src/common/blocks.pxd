# Blocks: the same few rows of every column, as doubles. This is what the hot loops work on.

cdef enum:
    BLOCK = 1024  # rows, which stay in the L1 cache
    PADDING = 8  # spare doubles after a buffer, so that a last vector may overhang
    PADDED_BLOCK = BLOCK + PADDING
    CACHE_LINE = 64
    FETCH_DISTANCE = 4096  # bytes ahead at which a loop over the input asks for memory


cdef struct Range:
    Py_ssize_t start, stop


# Some rows of some outputs. Its cells are listed row by row.
cdef struct Panel:
    Range rows, outputs


cdef inline Py_ssize_t length(Range span) noexcept nogil:
    return span.stop - span.start


cdef inline Py_ssize_t size_of(Panel panel) noexcept nogil:
    return length(panel.rows) * length(panel.outputs)


cdef inline double excluded_weight() noexcept nogil:
    """The weight of a cell that may hold anything, and is neither used nor missing.

    It is an arbitrary negative number, so a loop that does not expect it rejects it.
    """
    return -7.0710678118654755e-271


# All but the truth and the prediction may be NULL. Each can be read for PADDING past its end,
# unless the block is whole tiles that only the sweep reads.
cdef struct Block:
    const double* truth
    const double* prediction
    const double* weights
    const double* codes  # of the rows' groups
    const double* truth_low  # what rounding to a double lost
    const double* prediction_low
    Py_ssize_t n  # values in each of these
    Py_ssize_t n_missing  # rows that were left out because a value is missing
    bint is_float32  # The truth and the prediction really point to floats.


# Memory to which a block's values can be written.
cdef struct Buffers:
    double* truth
    double* prediction
    double* weights
    double* codes
    double* truth_low
    double* prediction_low

cdef enum:
    N_BUFFERS = 6


cdef inline Block empty_block() noexcept nogil:
    return Block(NULL, NULL, NULL, NULL, NULL, NULL, n=0, n_missing=0, is_float32=False)


cdef inline bint has_low_parts(const Block* block) noexcept nogil:
    return block.truth_low != NULL or block.prediction_low != NULL


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    """Room for n doubles and an overhang, in whole cache lines."""
    return (n + 2 * PADDING - 1) // PADDING * PADDING


cdef inline Buffers buffers_in(double* storage, Py_ssize_t size) noexcept nogil:
    """`storage` has room for N_BUFFERS of that size."""
    return Buffers(
        truth=storage, prediction=storage + size, weights=storage + 2 * size,
        codes=storage + 3 * size, truth_low=storage + 4 * size, prediction_low=storage + 5 * size,
    )
