"""Scoring predicted distributions: this reads their columns in blocks, for `simd.row_scores`."""

cimport cython
from libc.math cimport isfinite
from libc.stdint cimport uintptr_t
from libc.stdlib cimport llabs
from libc.string cimport memset
from libcpp.vector cimport vector

from _fastmetrics_native.blocks cimport BLOCK, CACHE_LINE, FETCH_DISTANCE, PADDED_BLOCK, padded
from _fastmetrics_native.chunks cimport Chunk, address_of, count_even_rows, has_mask, may_be_missing
from _fastmetrics_native.columns cimport Column, ColumnView, find_chunk, read_values
from _fastmetrics_native.forecast cimport (
    TILE, WIDEST_VECTOR, Family, Forecast, Formula, Score, Strided, Tile,
)
from _fastmetrics_native.memory cimport Arena, new_doubles
from _fastmetrics_native.numerics cimport DoubleDouble, add_to, ceiling, rounded
from _fastmetrics_native.portability cimport FloatMode
from _fastmetrics_native.simd.convert cimport Format
from _fastmetrics_native.simd.row_scores cimport add_scores, write_scores

cdef enum:
    COPIED_VALUES = 1 << 16  # at most, in a block that cannot be read in place
    FETCHED_BYTES = 1 << 14  # ahead of all of a row's inputs together, so that they fit the cache

cdef dict FAMILIES = {
    "QUANTILES": <int> Family.QUANTILES, "INTERVAL": <int> Family.INTERVAL,
    "ENSEMBLE": <int> Family.ENSEMBLE, "NORMAL": <int> Family.NORMAL,
}
cdef dict FORMULAS = {
    "CRPS": <int> Formula.CRPS, "FAIR_CRPS": <int> Formula.FAIR_CRPS,
    "VARIANCE": <int> Formula.VARIANCE, "LOG_SCORE": <int> Formula.LOG_SCORE,
    "PINBALL": <int> Formula.PINBALL, "SHARE_BELOW": <int> Formula.SHARE_BELOW,
    "COVERED": <int> Formula.COVERED, "UNCOVERED": <int> Formula.UNCOVERED,
    "WIDTH": <int> Formula.WIDTH, "DISTANCE_OUTSIDE": <int> Formula.DISTANCE_OUTSIDE,
    "UNBOUNDED": <int> Formula.UNBOUNDED, "CROSSED": <int> Formula.CROSSED,
    "SINGLE_MEMBER": <int> Formula.SINGLE_MEMBER, "ZERO_SD": <int> Formula.ZERO_SD,
}


# Where one of a row's values comes from. Output k of the prediction is at `first_output` + k.
cdef struct Source:
    const ColumnView* column
    Py_ssize_t first_output


cdef struct Request:
    Formula formula
    double level
    Py_ssize_t lower, upper  # places among the quantiles


# What one call works with.
cdef struct Workspace:
    Forecast forecast
    double* copies  # a block of each value, then of the truth, the weights and the origin
    Py_ssize_t copy_size
    const double* origin  # NULL, or what was subtracted from each row of the block


cdef inline bint find_in_place(
    const ColumnView* column, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n, Strided* found
) noexcept nogil:
    """True if the rows are whole vectors of aligned floats or doubles, none of them masked."""
    cdef const Chunk* chunk = find_chunk(column, output, row)
    cdef const char* data = address_of(chunk, output, row)
    if n % WIDEST_VECTOR or n > count_even_rows(chunk, row) or chunk.is_swapped:
        return False
    if chunk.format != Format.FLOAT64 and chunk.format != Format.FLOAT32:
        return False
    if (<uintptr_t> data | <uintptr_t> chunk.rows.step) & (chunk.itemsize - 1):
        return False
    if has_mask(chunk) and may_be_missing(chunk, output, row, n):
        return False
    found[0] = Strided(data, chunk.rows.step, FETCH_DISTANCE, chunk.format == Format.FLOAT32)
    return True


cdef bint copy_block(
    const ColumnView* column, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n, double* out,
    const double* origin, Strided* found,
) noexcept nogil:
    """Copy the values, less any origin, and pad them with the last. True if digits were lost."""
    cdef double[PADDED_BLOCK] low
    cdef Py_ssize_t i
    cdef bint is_rounded = read_values(column, output, row, n, out, low)
    if origin:
        for i in range(n):
            out[i] = (out[i] - origin[i]) + (low[i] if is_rounded else 0.0)
    for i in range(n, ceiling(n, WIDEST_VECTOR) * WIDEST_VECTOR):
        out[i] = out[n - 1]
    found[0] = Strided(<const char*> out, sizeof(double), 0, False)
    return is_rounded


cdef inline void plan_fetching(Strided* values, Py_ssize_t width) noexcept nogil:
    """Choose how far ahead each value asks for memory."""
    cdef Py_ssize_t j, offset, distance = max(FETCHED_BYTES // width, <Py_ssize_t> CACHE_LINE)
    cdef Py_ssize_t stride = values[0].stride
    cdef Py_ssize_t next_rows = max(<Py_ssize_t> FETCHED_BYTES // 2, WIDEST_VECTOR * stride)
    for j in range(width):
        offset = <Py_ssize_t> (<uintptr_t> values[j].data - <uintptr_t> values[0].data)
        if stride > <Py_ssize_t> sizeof(double) and llabs(offset) < stride:
            # The values of a row lie together, so they share out the lines of some later rows.
            values[j].ahead = next_rows + offset * (WIDEST_VECTOR - 1)
        else:
            values[j].ahead = min(distance, <Py_ssize_t> FETCH_DISTANCE)


@cython.final
cdef class Scorer:
    """Scores the rows of one model. Several threads may use it at once.

    `values` holds a (column, first output) for each of a row's values. `levels` are those of the
    given quantiles, or else of the quantiles to find; for a normal, their standard scores. `scores`
    holds (formula, level, place of its lower quantile, place of its upper one).
    """

    cdef tuple owners
    cdef Column truth
    cdef Py_ssize_t n_outputs, block_rows
    cdef Forecast forecast
    cdef vector[Source] sources
    cdef vector[double] levels
    cdef vector[Request] requests

    def __cinit__(
        self, family, Column truth not None, Py_ssize_t n_outputs, values, levels, scores,
        Py_ssize_t median, bint omit,
    ):
        cdef Column column
        cdef Request request
        cdef Forecast* forecast = &self.forecast
        self.truth, self.n_outputs, self.owners = truth, n_outputs, tuple(values)
        self.levels = levels
        for column, first_output in self.owners:
            if column.n_rows != truth.n_rows or not 0 <= first_output <= column.n_outputs - n_outputs:
                raise ValueError("The columns differ in shape.")
            self.sources.push_back(Source(&column.view, first_output))
        forecast.family, forecast.omit = <Family> <int> FAMILIES[family], omit
        forecast.width, forecast.median = self.sources.size(), median
        forecast.n_quantiles, forecast.levels = self.levels.size(), self.levels.data()
        for formula, level, lower, upper in scores:
            if not 0 <= lower <= upper < max(forecast.n_quantiles, 1):
                raise IndexError("There is no such quantile.")
            request = Request(<Formula> <int> FORMULAS[formula], level, lower, upper)
            self.requests.push_back(request)
            forecast.formulas |= 1U << <int> request.formula
        forecast.n_scores = self.requests.size()
        if truth.n_outputs not in (1, n_outputs) or not self.suits_family():
            raise ValueError("The columns or the levels do not suit the family.")
        self.block_rows = max(COPIED_VALUES // forecast.width // WIDEST_VECTOR, 1) * WIDEST_VECTOR
        self.block_rows = min(self.block_rows, <Py_ssize_t> BLOCK)

    cdef bint suits_family(self) except -1:
        cdef const Forecast* forecast = &self.forecast
        if forecast.family == Family.ENSEMBLE:
            return forecast.width > 0 and all([0 <= level <= 1 for level in self.levels])
        if forecast.family != Family.QUANTILES and forecast.width != 2:
            return False
        if forecast.family == Family.NORMAL:
            return True
        return forecast.median < forecast.width == forecast.n_quantiles > 0

    cdef int prepare(self, Workspace* space, Py_ssize_t n_rows, Arena arena) except -1:
        cdef Forecast* forecast = &space.forecast
        cdef Py_ssize_t place, width = self.forecast.width
        cdef Request request
        forecast[0] = self.forecast
        forecast.tile = <Tile*> arena.allocate(sizeof(Tile))
        # What a family does not describe stays 0: a normal never crosses, for one.
        memset(forecast.tile, 0, sizeof(Tile))
        forecast.values = <Strided*> arena.allocate(width * sizeof(Strided))
        forecast.members = <double*> arena.allocate(padded(width) * WIDEST_VECTOR * sizeof(double))
        forecast.quantiles = <double*> arena.allocate(
            max(forecast.n_quantiles, 1) * TILE * sizeof(double)
        )
        forecast.scores = <Score*> arena.allocate(forecast.n_scores * sizeof(Score))
        for place in range(forecast.n_scores):
            request = self.requests[place]
            forecast.scores[place].formula = request.formula
            forecast.scores[place].level = request.level
            forecast.scores[place].lower = forecast.quantiles + request.lower * TILE
            forecast.scores[place].upper = forecast.quantiles + request.upper * TILE
        space.copy_size = padded(min(self.block_rows, n_rows))
        space.copies = <double*> arena.allocate((width + 3) * space.copy_size * sizeof(double))
        return 0

    cdef void open_block(
        self, Workspace* space, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n
    ) noexcept nogil:
        """Point the forecast at the truth and the values of these rows."""
        cdef Forecast* forecast = &space.forecast
        cdef Py_ssize_t j, width = forecast.width
        cdef double* truth = space.copies + width * space.copy_size
        cdef double* origin = truth + 2 * space.copy_size
        cdef bint is_rounded = False
        cdef Source source
        space.origin = NULL
        for j in range(width + 1):
            source = self.sources[j] if j < width else Source(&self.truth.view, 0)
            is_rounded |= open_input(
                source.column, source.first_output + output, row, n,
                space.copies + j * space.copy_size,
                forecast.values + j if j < width else &forecast.truth,
            )
        plan_fetching(forecast.values, width)
        if not is_rounded:
            return
        # Some values have more digits than a double. Their distances from the truth keep them.
        copy_block(&self.truth.view, output, row, n, origin, NULL, &forecast.truth)
        for j in range(n):
            origin[j] = origin[j] if isfinite(origin[j]) else 0
        copy_block(&self.truth.view, output, row, n, truth, origin, &forecast.truth)
        for j in range(1 if forecast.family == Family.NORMAL else width):  # An sd does not move.
            copy_block(
                self.sources[j].column, self.sources[j].first_output + output, row, n,
                space.copies + j * space.copy_size, origin, forecast.values + j,
            )
        space.origin = origin

    cdef Py_ssize_t block_size(self, Py_ssize_t n_left) noexcept nogil:
        """Rows that do not fill a vector are a block of their own, which is copied."""
        if n_left < WIDEST_VECTOR:
            return n_left
        return min(self.block_rows, n_left - n_left % WIDEST_VECTOR)

    def write(self, Py_ssize_t start, Py_ssize_t stop):
        """The points and then each score, by outputs by rows; and whether every point is finite.

        The point of a missing row is NaN, and that of an invalid one is infinite.
        """
        cdef FloatMode float_mode
        cdef Arena arena = Arena.__new__(Arena)
        cdef Workspace space
        cdef Py_ssize_t output, row, n, size = padded(stop - start)
        cdef Py_ssize_t stride = self.n_outputs * size
        cdef bint is_valid = True
        cdef double* data
        cdef double* points
        float_mode.use_default()
        self.truth.check_range(start, stop)
        self.prepare(&space, stop - start, arena)
        written = new_doubles((1 + self.forecast.n_scores, self.n_outputs, size), &data)
        with nogil:
            for output in range(self.n_outputs):
                row = start
                while row < stop:
                    n, points = self.block_size(stop - row), data + output * size + row - start
                    self.open_block(&space, output, row, n)
                    is_valid &= write_scores(&space.forecast, n, points, points + stride, stride)
                    restore_origin(&space, points, n)
                    row += n
        return written[:, :, : stop - start], is_valid

    def add_up(self, Py_ssize_t start, Py_ssize_t stop, Column weights, bint with_points):
        """The weighted sums, as outputs by scores, and the points or None, as outputs by rows.

        It is None unless every row is present and valid. The caller checks the weights.
        """
        cdef FloatMode float_mode
        cdef Arena arena = Arena.__new__(Arena)
        cdef Workspace space
        cdef Py_ssize_t output, size = padded(stop - start)
        cdef const ColumnView* weight_view = NULL
        cdef double* sums
        cdef double* points = NULL
        cdef bint is_valid = True
        float_mode.use_default()
        self.truth.check_range(start, stop)
        if weights is not None:
            if weights.n_rows != self.truth.n_rows or weights.n_outputs not in (1, self.n_outputs):
                raise ValueError("The columns differ in shape.")
            weight_view = &weights.view
        self.prepare(&space, stop - start, arena)
        totals, written = new_doubles((self.n_outputs, self.forecast.n_scores), &sums), None
        if with_points:
            written = new_doubles((self.n_outputs, size), &points)[:, : stop - start]
        with nogil:
            for output in range(self.n_outputs):
                is_valid = is_valid and self.add_output(
                    &space, output, start, stop, weight_view,
                    points + output * size if points else NULL,
                ) and collect_sums(&space.forecast, sums + output * self.forecast.n_scores)
        return (totals, written) if is_valid else None

    cdef bint add_output(
        self, Workspace* space, Py_ssize_t output, Py_ssize_t row, Py_ssize_t stop,
        const ColumnView* weights, double* points,
    ) noexcept nogil:
        cdef Forecast* forecast = &space.forecast
        cdef double* copy = space.copies + (forecast.width + 1) * space.copy_size
        cdef Py_ssize_t n, place
        for place in range(forecast.n_scores):
            memset(forecast.scores[place].high, 0, WIDEST_VECTOR * sizeof(double))
            memset(forecast.scores[place].low, 0, WIDEST_VECTOR * sizeof(double))
        while row < stop:
            n = self.block_size(stop - row)
            self.open_block(space, output, row, n)
            if weights:
                open_input(weights, output, row, n, copy, &forecast.weights)
            if not add_scores(forecast, n, points):
                return False
            if points:
                restore_origin(space, points, n)
                points += n
            row += n
        return True


cdef inline bint open_input(
    const ColumnView* column, Py_ssize_t output, Py_ssize_t row, Py_ssize_t n, double* copy,
    Strided* found,
) noexcept nogil:
    """Find some rows in place, or else copy them. True if the copy lost digits."""
    if find_in_place(column, output, row, n, found):
        return False
    return copy_block(column, output, row, n, copy, NULL, found)


cdef inline void restore_origin(
    const Workspace* space, double* points, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    if space.origin:
        for i in range(n):
            points[i] += space.origin[i]


cdef bint collect_sums(const Forecast* forecast, double* sums) noexcept nogil:
    """Add up each score's lanes. False if a sum is not finite."""
    cdef DoubleDouble total
    cdef Py_ssize_t place, lane
    for place in range(forecast.n_scores):
        total = DoubleDouble(0, 0)
        for lane in range(WIDEST_VECTOR):
            add_to(&total, forecast.scores[place].high[lane], forecast.scores[place].low[lane])
        sums[place] = rounded(total)
        if not isfinite(sums[place]):
            return False
    return True
