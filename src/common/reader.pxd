# Reading rows a block at a time, as doubles: in place where they are that already.

from libc.stdint cimport int32_t, uint8_t

from _fastmetrics_native.blocks cimport (
    BLOCK, N_BUFFERS, PADDED_BLOCK, PADDING, Block, Buffers, Panel,
)
from _fastmetrics_native.rows cimport Range, RowsView


cdef struct Reader:
    const RowsView* rows
    Block block
    Range block_rows  # that the block came from, including any that were then left out
    Py_ssize_t output  # that the block came from
    Py_ssize_t stop  # of the rows that `next_block` goes through
    Range outputs  # that `next_block` goes through
    bint expects_gaps  # The last block had rows to leave out, so the next probably has too.
    Panel flagged  # the cells that `flags` describes, which the next model may share
    uint8_t flags[PADDED_BLOCK]
    Buffers buffers
    double storage[N_BUFFERS * PADDED_BLOCK + PADDING]


cdef void open_reader(Reader* reader, const RowsView* rows) noexcept nogil
cdef void seek(Reader* reader, Range rows, Range outputs) noexcept nogil
cdef bint next_block(Reader* reader) noexcept nogil

# `next_block` in parts, for callers that need only some columns.
cdef bint advance(Reader* reader) noexcept nogil
cdef void read_truth(Reader* reader) noexcept nogil
cdef void read_prediction(Reader* reader) noexcept nogil
cdef void read_weights(Reader* reader) noexcept nogil
cdef void read_codes(Reader* reader) noexcept nogil

cdef void find_groups(const Reader* reader, int32_t* groups) noexcept nogil
cdef bint keep_counted_rows(Reader* reader, Block* block) noexcept nogil
cdef bint find_counted_errors(Reader* reader, bint absolute, double* errors) noexcept nogil
