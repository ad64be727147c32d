"""Scoring predicted distributions: each row's scores, or else their sums."""

cimport cython
from libc.math cimport isfinite
from libc.string cimport memset
from libcpp.vector cimport vector

from _fastmetrics_native.blocks cimport BLOCK, padded
from _fastmetrics_native.columns cimport Column
from _fastmetrics_native.forecast cimport (
    TILE, WIDEST_VECTOR, Family, Forecast, Formula, Score, Strided, Tile,
)
from _fastmetrics_native.forecast_reader cimport ForecastReader, Source, open_block, restore_origin
from _fastmetrics_native.memory cimport Arena, new_doubles
from _fastmetrics_native.numerics cimport DoubleDouble, add_to, ceiling, rounded
from _fastmetrics_native.pool cimport count_workers, new_job, run_job
from _fastmetrics_native.portability cimport FloatMode
from _fastmetrics_native.simd.row_scores cimport add_scores, write_scores

cdef enum:
    COPIED_VALUES = 1 << 16  # at most, in a block that cannot be read in place
    MIN_PARTITION = 1 << 15  # values
    MAX_PARTITION = 1 << 19
    USUAL_PARTITIONS = 32
    N_TOTALS = 2  # the number of rows and their weight, which follow the sums of the scores

cdef dict FAMILIES = {
    "QUANTILES": <int> Family.QUANTILES, "INTERVAL": <int> Family.INTERVAL,
    "ENSEMBLE": <int> Family.ENSEMBLE, "NORMAL": <int> Family.NORMAL,
}
cdef dict FORMULAS = {
    "CRPS": <int> Formula.CRPS, "FAIR_CRPS": <int> Formula.FAIR_CRPS,
    "VARIANCE": <int> Formula.VARIANCE, "LOG_SCORE": <int> Formula.LOG_SCORE,
    "PINBALL": <int> Formula.PINBALL, "SHARE_BELOW": <int> Formula.SHARE_BELOW,
    "COVERED": <int> Formula.COVERED,
    "WIDTH": <int> Formula.WIDTH, "DISTANCE_OUTSIDE": <int> Formula.DISTANCE_OUTSIDE,
    "UNBOUNDED": <int> Formula.UNBOUNDED, "CROSSED": <int> Formula.CROSSED,
    "SINGLE_MEMBER": <int> Formula.SINGLE_MEMBER, "ZERO_SD": <int> Formula.ZERO_SD,
}


cdef struct Request:
    Formula formula
    double level
    Py_ssize_t lower, upper  # places among the quantiles


# A job that adds up scores. Each task is a partition: some rows of every output.
cdef struct Adding:
    ForecastReader* readers  # for each worker
    Py_ssize_t start, stop, partition_rows, n_outputs, n_sums
    double* sums  # partitions by outputs by sums
    double* points  # NULL, or outputs by rows
    Py_ssize_t points_stride


cdef inline double add_lanes(Score* score) noexcept nogil:
    """The score's sum, which then starts again."""
    cdef DoubleDouble total = DoubleDouble(0, 0)
    cdef Py_ssize_t lane
    for lane in range(WIDEST_VECTOR):
        add_to(&total, score.high[lane], score.low[lane])
        score.high[lane] = score.low[lane] = 0
    return rounded(total)


cdef bint add_partition(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const Adding* work = <const Adding*> context
    cdef ForecastReader* reader = work.readers + worker
    cdef Py_ssize_t output, row, n, place, start = work.start + task * work.partition_rows
    cdef Py_ssize_t stop = min(start + work.partition_rows, work.stop)
    cdef double* points = NULL
    cdef double* sums
    for output in range(work.n_outputs):
        row = start
        while row < stop:
            n = open_block(reader, output, row, stop)
            if work.points:
                points = work.points + output * work.points_stride + row - work.start
            if not add_scores(&reader.forecast, n, points):
                return False
            if points:
                restore_origin(reader, points, n)
            row += n
        sums = work.sums + (task * work.n_outputs + output) * work.n_sums
        sums[work.n_sums - 2] = sums[work.n_sums - 1] = stop - start  # unless there are weights
        for place in range(reader.forecast.n_scores):
            sums[place] = add_lanes(reader.forecast.scores + place)
    return True


cdef bint add_partitions(const Adding* work, Py_ssize_t n_tasks, double* out) noexcept nogil:
    """False if a sum is not finite."""
    cdef Py_ssize_t place, task, size = work.n_outputs * work.n_sums
    cdef DoubleDouble total
    for place in range(size):
        total = DoubleDouble(0, 0)
        for task in range(n_tasks):
            add_to(&total, work.sums[task * size + place], 0)
        out[place] = rounded(total)
        if not isfinite(out[place]):
            return False
    return True


@cython.final
cdef class Scorer:
    """Scores the rows of one model. Several threads may use it at once.

    `values` holds a (column, first output) for each of a row's values. `levels` are those of the
    given quantiles, or else of the quantiles to find; for a normal, their standard scores. `scores`
    holds (formula, level, place of its lower quantile, place of its upper one).
    """

    cdef tuple owners
    cdef Column truth
    cdef Py_ssize_t n_outputs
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
            if column.n_rows != truth.n_rows:
                raise ValueError("The columns differ in length.")
            if not 0 <= first_output <= column.n_outputs - n_outputs:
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

    cdef bint suits_family(self) except -1:
        cdef const Forecast* forecast = &self.forecast
        if forecast.family == Family.ENSEMBLE:
            return forecast.width > 0 and all([0 <= level <= 1 for level in self.levels])
        if forecast.family != Family.QUANTILES and forecast.width != 2:
            return False
        if forecast.family == Family.NORMAL:
            return True
        return forecast.median < forecast.width == forecast.n_quantiles > 0

    cdef int prepare(
        self, ForecastReader* reader, Py_ssize_t n_rows, Column weights, Arena arena
    ) except -1:
        cdef Forecast* forecast = &reader.forecast
        cdef Py_ssize_t place, width = self.forecast.width
        cdef Py_ssize_t n_tiles = max(self.forecast.n_quantiles, 1)
        cdef Request request
        forecast[0] = self.forecast
        reader.truth, reader.sources = &self.truth.view, self.sources.data()
        reader.weights = NULL
        reader.block_rows = max(COPIED_VALUES // width // WIDEST_VECTOR, 1) * WIDEST_VECTOR
        reader.block_rows = min(reader.block_rows, <Py_ssize_t> BLOCK)
        reader.copy_size = padded(min(reader.block_rows, n_rows))
        forecast.values = <Strided*> arena.allocate(width * sizeof(Strided))
        forecast.scores = <Score*> arena.allocate((forecast.n_scores + N_TOTALS) * sizeof(Score))
        memset(forecast.scores, 0, (forecast.n_scores + N_TOTALS) * sizeof(Score))
        # One allocation serves all of these, which matters in a short call.
        forecast.tile = <Tile*> arena.allocate(
            sizeof(Tile) + sizeof(double)
            * (n_tiles * TILE + padded(width) * WIDEST_VECTOR + (width + 3) * reader.copy_size)
        )
        memset(forecast.tile, 0, sizeof(Tile))  # What a family does not describe stays 0.
        forecast.quantiles = <double*> (forecast.tile + 1)
        forecast.members = forecast.quantiles + n_tiles * TILE
        reader.copies = forecast.members + padded(width) * WIDEST_VECTOR
        for place in range(forecast.n_scores):
            request = self.requests[place]
            forecast.scores[place].formula = request.formula
            forecast.scores[place].level = request.level
            forecast.scores[place].lower = forecast.quantiles + request.lower * TILE
            forecast.scores[place].upper = forecast.quantiles + request.upper * TILE
        if weights is not None:
            reader.weights = &weights.view
            forecast.scores[forecast.n_scores].formula = Formula.N_ROWS
            forecast.scores[forecast.n_scores + 1].formula = Formula.WEIGHT
            forecast.n_scores += N_TOTALS
        return 0

    def write(self, Py_ssize_t start, Py_ssize_t stop):
        """The points and then each score, by outputs by rows; and whether every point is finite.

        The point of a missing row is NaN, and that of an invalid one is infinite.
        """
        cdef FloatMode float_mode
        cdef Arena arena = Arena.__new__(Arena)
        cdef ForecastReader reader
        cdef Py_ssize_t output, row, n, size = padded(stop - start)
        cdef Py_ssize_t stride = self.n_outputs * size
        cdef bint is_valid = True
        cdef double* data
        cdef double* points
        float_mode.use_default()
        self.truth.check_range(start, stop)
        self.prepare(&reader, stop - start, None, arena)
        written = new_doubles((1 + self.forecast.n_scores, self.n_outputs, size), &data)
        with nogil:
            for output in range(self.n_outputs):
                row = start
                while row < stop:
                    n = open_block(&reader, output, row, stop)
                    points = data + output * size + row - start
                    is_valid &= write_scores(&reader.forecast, n, points, points + stride, stride)
                    restore_origin(&reader, points, n)
                    row += n
        return written[:, :, : stop - start], is_valid

    def add_up(self, Py_ssize_t start, Py_ssize_t stop, Column weights, bint with_points):
        """The sums and the points, or None unless every row is present and valid.

        The sums of each output are those of the scores, then the number of rows that count, and
        then their weight. The points are outputs by rows, or None if they are not asked for.
        """
        cdef FloatMode float_mode
        cdef Arena arena = Arena.__new__(Arena)
        cdef Adding work
        cdef double* out
        cdef int worker
        cdef Py_ssize_t per_row = self.n_outputs * (self.forecast.width + 1)
        cdef Py_ssize_t n_values = (stop - start) * per_row // USUAL_PARTITIONS
        float_mode.use_default()
        self.truth.check_range(start, stop)
        if weights is not None:
            if weights.n_rows != self.truth.n_rows or weights.n_outputs not in (1, self.n_outputs):
                raise ValueError("The columns differ in shape.")
        n_values = min(max(n_values, <Py_ssize_t> MIN_PARTITION), <Py_ssize_t> MAX_PARTITION)
        work.start, work.stop, work.n_outputs = start, stop, self.n_outputs
        work.partition_rows = ceiling(n_values, per_row * TILE) * TILE
        work.n_sums = self.forecast.n_scores + N_TOTALS
        work.points = NULL
        work.points_stride, points = padded(stop - start), None
        if with_points:
            points = new_doubles((self.n_outputs, work.points_stride), &work.points)
            points = points[:, : stop - start]
        cdef Py_ssize_t n_tasks = max(ceiling(stop - start, work.partition_rows), 1)
        cdef int n_workers = count_workers(n_tasks)
        cdef Py_ssize_t n_partial_sums = n_tasks * work.n_outputs * work.n_sums
        work.sums = <double*> arena.allocate(n_partial_sums * sizeof(double))
        work.readers = <ForecastReader*> arena.allocate(n_workers * sizeof(ForecastReader))
        for worker in range(n_workers):
            self.prepare(work.readers + worker, stop - start, weights, arena)
        sums = new_doubles((self.n_outputs, work.n_sums), &out)
        if run_job(new_job(add_partition, &work, n_tasks, n_workers)) < n_tasks:
            return None
        return (sums, points) if add_partitions(&work, n_tasks, out) else None
