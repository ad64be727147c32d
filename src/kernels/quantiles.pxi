# Quantiles of listed values and of rows' errors; for many rows, narrowing to a bracket first.
#
# A quantile is found as two values, to be averaged. They differ where the cumulative weight is
# within `tolerance` x total of the rank. Weights whose sum is infinite raise OverflowError.

def select_quantiles(
    const double[::1] values not None, const double[::1] weights,
    const int64_t[::1] bounds not None, const double[::1] levels not None, double tolerance,
):
    """Of each values[bounds[i]:bounds[i + 1]]: an array of segments by 2 by levels."""
    cdef FloatMode float_mode
    float_mode.use_default()
    cdef Py_ssize_t segment, start, longest = 0, n_segments = bounds.shape[0] - 1
    cdef Ranks ranks = ranks_for(levels, tolerance)
    cdef bint weighted = weights is not None
    cdef double* room
    cdef Values data
    for segment in range(n_segments):
        if not 0 <= bounds[segment] <= bounds[segment + 1] <= values.shape[0]:
            raise IndexError(bounds[segment])
        longest = max(longest, bounds[segment + 1] - bounds[segment])
    if weighted and weights.shape[0] != values.shape[0]:
        raise ValueError("There must be one weight for each value.")
    result = new_doubles((n_segments, 2, ranks.n_levels), &ranks.found)
    _owner = new_doubles((1 + weighted) * room_for(longest), &room)
    with nogil:
        for segment in range(n_segments):
            start = bounds[segment]
            data = Values(<double*> &values[start], NULL, bounds[segment + 1] - start)
            if weighted:
                data.weights = <double*> &weights[start]
            if not select_levels(ranks, data, room):
                raise OverflowError
            ranks.found += 2 * ranks.n_levels
    return result


cdef enum:
    SPARE_CELLS = 1 << 20


cdef struct Selection:
    const Source* source
    Ranks ranks
    bint absolute
    Py_ssize_t band  # outputs in each turn
    double* space
    Py_ssize_t space_size  # for each worker


cdef bint select_band(void* context, Py_ssize_t turn, int worker) noexcept nogil:
    cdef const Selection* job = <const Selection*> context
    cdef Py_ssize_t output, first = turn * job.band
    cdef Outputs outputs = Outputs(first, min(first + job.band, job.source.n_outputs))
    cdef Py_ssize_t stride = padded(job.source.n_rows)
    cdef double* errors = job.space + worker * job.space_size
    cdef double* weights = NULL
    if job.source.inputs[W]:
        weights = errors + job.band * stride
    cdef Py_ssize_t n = write_errors(
        job.source, 0, job.source.n_rows, outputs, job.absolute, errors, weights, NULL
    )
    cdef Ranks ranks = job.ranks
    for output in range(outputs.stop - first if n >= 0 else 0):
        ranks.found = job.ranks.found + (first + output) * 2 * ranks.n_levels
        select_levels(
            ranks, Values(errors + output * stride, weights, n),
            errors + (job.band + (weights != NULL)) * stride,
        )
    return n >= 0


def select_errors(
    Rows rows not None, bint absolute, const double[::1] levels not None, double tolerance
):
    """Of each output's errors: an array of outputs by 2 by levels, or None on bad input."""
    cdef FloatMode float_mode
    float_mode.use_default()
    cdef Py_ssize_t n, n_rows = max(rows.n_rows, 1), n_outputs = rows.n_outputs
    cdef bint weighted = rows.source.inputs[W] != NULL
    cdef Selection job = Selection(
        &rows.source, ranks_for(levels, tolerance), absolute, 1, NULL, 0
    )
    if n_rows > 1 and n_rows * n_outputs > BRIEF_CELLS and not is_column_major(&rows.source):
        # A cache line of outputs is read at once, if that copies only a small part of the errors.
        n = max(n_outputs // 8, SPARE_CELLS // n_rows) // count_workers(n_outputs)
        job.band = max(min(CACHE_LINE // 8, ceiling(n_outputs, 2), n), 1)
    job.band = min(max(job.band, BRIEF_CELLS // (n_rows + OUTPUT_CELLS)), n_outputs)
    job.space_size = (job.band + weighted) * padded(n_rows) + (1 + weighted) * room_for(n_rows)
    cdef int n_workers = count_workers(ceiling(n_outputs, job.band))
    result = new_doubles((n_outputs, 2, job.ranks.n_levels), &job.ranks.found)
    _owner = new_doubles(n_workers * job.space_size, &job.space)
    if job.band == n_outputs and n_rows <= BRIEF_CELLS:
        valid = select_band(&job, 0, 0)
    else:
        n = ceiling(n_outputs, job.band)
        valid = run_job(new_job(select_band, &job, n, n_workers)) == n
    if valid and job.ranks.found[0] == INFINITY:
        raise OverflowError
    return result if valid else None


def midpoint(const double[:, :, :] found not None):
    """From series by 2 by levels to the quantiles, as series by levels."""
    cdef FloatMode float_mode
    float_mode.use_default()
    cdef Py_ssize_t series, level
    cdef double lower, upper
    cdef double* out
    if found.shape[1] != 2:
        raise ValueError("A quantile has two values.")
    result = new_doubles((found.shape[0], found.shape[2]), &out)
    for series in range(found.shape[0]):
        for level in range(found.shape[2]):
            lower, upper = found[series, 0, level], found[series, 1, level]
            out[0] = (lower + upper) / 2 if isfinite(lower + upper) else lower / 2 + upper / 2
            out += 1
    return result


cdef cppclass Bracket:
    vector[double] values, weights
    Outside outside
    Outside ends  # weighed apart, so that ties take no memory
    Py_ssize_t n  # with `total`, of all errors, if the two ends are one
    Pair total

    Py_ssize_t add(Values errors, double low, double high) except -1 nogil:
        """Returns how many it keeps."""
        cdef double[BUFFER] values, weights
        cdef Values kept = Values(&values[0], &weights[0], 0)
        cdef Pair weight
        if low == high:
            divide(errors, low, high, False, &this.outside, NO_SIDE, kept)
            weight = total_weight(errors)
            add_to(&this.total, weight.high, weight.low)
            this.n += errors.n
            return 0
        kept = divide(errors, low, high, False, &this.outside, INSIDE, kept)
        if kept.n:
            kept = divide(kept, low, high, True, &this.ends, INSIDE, kept)
        this.values.insert(this.values.end(), kept.values, kept.values + kept.n)
        if kept.weights:
            this.weights.insert(this.weights.end(), kept.weights, kept.weights + kept.n)
        return kept.n

    int add_lump(double value, const Outside* lumps, int side) except -1 nogil:
        if lumps.n[side]:
            this.values.push_back(value)
            this.weights.push_back(rounded(lumps.weight[side]))
        return 0


cdef object hand_over(Bracket* bracket, double low, double high):
    cdef double* out
    cdef Outside* outside = &bracket.outside
    if low == high:  # that value has what the two sides leave
        add_to(&bracket.total, -outside.weight[BELOW].high, -outside.weight[BELOW].low)
        add_to(&bracket.total, -outside.weight[ABOVE].high, -outside.weight[ABOVE].low)
        bracket.ends.n[BELOW] = bracket.n - outside.n[BELOW] - outside.n[ABOVE]
        bracket.ends.weight[BELOW] = bracket.total
    bracket.weights.resize(bracket.values.size(), 1)
    bracket.add_lump(-INFINITY, outside, BELOW)
    bracket.add_lump(low, &bracket.ends, BELOW)
    bracket.add_lump(high, &bracket.ends, ABOVE)
    bracket.add_lump(INFINITY, outside, ABOVE)
    cdef size_t n = bracket.values.size()
    result = new_doubles((2, n), &out)
    if n:
        memcpy(out, bracket.values.data(), n * sizeof(double))
        memcpy(out + n, bracket.weights.data(), n * sizeof(double))
    vector[double]().swap(bracket.values)
    vector[double]().swap(bracket.weights)
    return result


def narrow(
    Rows rows not None, Py_ssize_t start, Py_ssize_t stop, bint absolute,
    const double[:, :, ::1] brackets not None, Py_ssize_t allowance,
):
    """Condense errors to a few weighted values with the same quantiles inside each bracket.

    `brackets` is outputs by brackets by (low, high). The errors outside one are lumped at -inf
    and inf. Returns (values, weights) for each bracket in order: none at all if that takes more
    than `allowance` values, and None on bad input.
    """
    cdef FloatMode float_mode
    float_mode.use_default()
    cdef Py_ssize_t i, per_output = brackets.shape[1]
    cdef vector[Bracket] kept
    kept.resize(rows.n_outputs * per_output)
    cdef const double* ends = &brackets[0, 0, 0]
    cdef double[BUFFER] errors
    cdef bint valid = True
    cdef Reader reader
    cdef Values block
    rows.check_range(start, stop, 0)
    if brackets.shape[0] != rows.n_outputs or brackets.shape[2] != 2:
        raise ValueError("The brackets do not fit the rows.")
    with nogil:
        open_reader(&reader, &rows.source, start, stop, every(&rows.source))
        while valid and allowance >= 0 and next_block(&reader):
            valid = screened_errors(&reader, absolute, errors)
            block = Values(&errors[0], <double*> reader.block.stream[W], reader.block.n)
            for i in range(reader.output * per_output, (reader.output + 1) * per_output):
                allowance -= kept[i].add(block, ends[2 * i], ends[2 * i + 1])
    if not valid:
        return None
    return [
        hand_over(&kept[i], ends[2 * i], ends[2 * i + 1])
        for i in range(kept.size() if allowance >= 0 else 0)
    ]
