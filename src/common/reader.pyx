"""Reading rows a block at a time."""

from libc.stdint cimport uintptr_t
from libc.string cimport memcmp

from _fastmetrics_native.blocks cimport buffers_in, empty_block
from _fastmetrics_native.columns cimport ColumnView, read_values, values_in_place
from _fastmetrics_native.masks cimport flag_cells, has_masks, weigh_cells
from _fastmetrics_native.rows cimport only
from _fastmetrics_native.simd.classify cimport groups_from_codes
from _fastmetrics_native.simd.validate cimport pack_counted_rows, write_block_errors


cdef void open_reader(Reader* reader, const RowsView* rows) noexcept nogil:
    cdef size_t misalignment = <uintptr_t> reader.storage // sizeof(double) % PADDING
    reader.rows, reader.expects_gaps = rows, False
    reader.flagged = Panel(Range(0, 0), Range(0, 0))
    reader.buffers = buffers_in(reader.storage + (PADDING - misalignment), PADDED_BLOCK)


cdef void seek(Reader* reader, Range rows, Range outputs) noexcept nogil:
    """Choose what `next_block` goes through."""
    reader.block_rows, reader.stop = Range(rows.start, rows.start), rows.stop
    reader.outputs, reader.output = outputs, outputs.stop - 1


cdef bint advance(Reader* reader) noexcept nogil:
    """Move to the next output of the same rows, or else to the next rows. False at the end."""
    cdef Py_ssize_t start = reader.block_rows.stop
    reader.output += 1
    if reader.output == reader.outputs.stop:
        reader.output = reader.outputs.start
        reader.block_rows = Range(start, min(start + BLOCK, reader.stop))
    reader.block = empty_block()
    reader.block.n = reader.block_rows.stop - reader.block_rows.start
    return reader.block.n > 0


cdef bint next_block(Reader* reader) noexcept nogil:
    """Advance, and read every column. False at the end."""
    if not advance(reader):
        return False
    read_truth(reader)
    read_prediction(reader)
    read_weights(reader)
    read_codes(reader)
    return True


cdef inline Py_ssize_t output_within_model(const Reader* reader) noexcept nogil:
    if reader.rows.n_models == 1:
        return reader.output
    return reader.output % reader.rows.outputs_per_model


cdef void read_truth(Reader* reader) noexcept nogil:
    cdef const RowsView* rows = reader.rows
    cdef Block* block = &reader.block
    cdef Buffers* out = &reader.buffers
    cdef Py_ssize_t output = output_within_model(reader), row = reader.block_rows.start
    block.truth = values_in_place(rows.truth, output, row, block.n)
    if block.truth:
        return
    block.truth = out.truth
    if read_values(rows.truth, output, row, block.n, out.truth, out.truth_low):
        block.truth_low = out.truth_low


cdef void read_prediction(Reader* reader) noexcept nogil:
    cdef const ColumnView* column = reader.rows.predictions
    cdef Block* block = &reader.block
    cdef Buffers* out = &reader.buffers
    cdef Py_ssize_t output = output_within_model(reader), row = reader.block_rows.start
    if reader.rows.n_models > 1:
        column += reader.output // reader.rows.outputs_per_model
    if block.truth and column.chunks == reader.rows.truth.chunks:
        # A pass over one column names it as both truth and prediction.
        block.prediction, block.prediction_low = block.truth, block.truth_low
        return
    block.prediction = values_in_place(column, output, row, block.n)
    if block.prediction:
        return
    block.prediction = out.prediction
    if read_values(column, output, row, block.n, out.prediction, out.prediction_low):
        block.prediction_low = out.prediction_low


cdef const double* read_rounded(
    const Reader* reader, const ColumnView* column, Py_ssize_t output, double* buffer
) noexcept nogil:
    cdef double[PADDED_BLOCK] lost
    cdef Py_ssize_t row = reader.block_rows.start
    cdef const double* values = values_in_place(column, output, row, reader.block.n)
    if values:
        return values
    read_values(column, output, row, reader.block.n, buffer, lost)
    return buffer


cdef void read_weights(Reader* reader) noexcept nogil:
    """Masks give weights even to rows that have none, until `keep_counted_rows` applies them."""
    cdef const RowsView* rows = reader.rows
    cdef Py_ssize_t output = output_within_model(reader)
    cdef Panel panel = Panel(reader.block_rows, only(output))
    if has_masks(rows):
        if memcmp(&panel, &reader.flagged, sizeof(Panel)) != 0:
            flag_cells(rows, panel, reader.flags)
            reader.flagged = panel
        weigh_cells(rows, panel, reader.flags, reader.buffers.weights)
        reader.block.weights = reader.buffers.weights
    elif rows.weights:
        reader.block.weights = read_rounded(reader, rows.weights, output, reader.buffers.weights)


cdef void read_codes(Reader* reader) noexcept nogil:
    if reader.rows.codes:
        reader.block.codes = read_rounded(reader, reader.rows.codes, 0, reader.buffers.codes)


cdef void find_groups(const Reader* reader, int32_t* groups) noexcept nogil:
    """Write the group of each of the block's rows."""
    groups_from_codes(
        reader.block.codes, reader.block.n, reader.rows.first_code, reader.rows.n_groups, groups
    )


cdef bint keep_counted_rows(Reader* reader, Block* block) noexcept nogil:
    """Leave only the rows that count in a block, using the reader's buffers. False on bad input."""
    cdef Py_ssize_t n_read = block.n
    if not pack_counted_rows(block, reader.buffers):
        return False
    if not reader.rows.weights:
        block.weights = NULL
    reader.expects_gaps = block.n_missing > 0 or (reader.rows.where != NULL and block.n < n_read)
    return reader.rows.omit or block.n_missing == 0


cdef bint find_counted_errors(Reader* reader, bint absolute, double* errors) noexcept nogil:
    """Leave only the rows that count in the block, and write their errors. False on bad input."""
    cdef Py_ssize_t n_read = reader.block.n
    if not reader.expects_gaps and write_block_errors(&reader.block, absolute, errors):
        if not reader.rows.weights:
            reader.block.weights = NULL
        return True
    if not keep_counted_rows(reader, &reader.block):
        return False
    reader.expects_gaps = reader.block.n < n_read
    write_block_errors(&reader.block, absolute, errors)
    return True
