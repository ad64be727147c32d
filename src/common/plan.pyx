"""Plans: the steps of one pass, and the statistics to read from its states."""

cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from _fastmetrics_native.chunks cimport Chunk, describe_buffer
from _fastmetrics_native.memory cimport Arena, new_doubles
from _fastmetrics_native.numerics cimport ceiling
from _fastmetrics_native.passes cimport BRIEF_VALUES, run_pass
from _fastmetrics_native.pool cimport count_workers, new_job, run_job
from _fastmetrics_native.portability cimport FloatMode
from _fastmetrics_native.rows cimport Range, Rows
from _fastmetrics_native.simd.convert cimport Format
from _fastmetrics_native.state cimport (
    Header, Statistic, header_of, make_statistic, merge_state, read_from_each, read_statistic,
    width_of,
)
from _fastmetrics_native.steps cimport (
    IS_COSTLY, Reduction, Step, Steps, Variable, find_usual_steps, make_step,
)

import numpy as np

cdef enum:
    STATES_PER_TASK = 1 << 11  # They stay in the cache while each statistic is read from them.


# The domain of a metric, as a statistic that must be above some value.
cdef struct LowerBound:
    Statistic statistic
    double value


cdef struct Reading:
    const Statistic* statistics
    const double* states
    Py_ssize_t n_statistics, n_states
    int width
    double* out  # statistics by states


cdef bint read_states(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const Reading* reading = <const Reading*> context
    cdef Py_ssize_t i, first = task * STATES_PER_TASK
    cdef Py_ssize_t n = min(reading.n_states - first, <Py_ssize_t> STATES_PER_TASK)
    for i in range(reading.n_statistics):
        read_from_each(
            reading.statistics[i], reading.states + first * reading.width, n, reading.width,
            reading.out + i * reading.n_states + first,
        )
    return True


@cython.final
cdef class Plan:
    """Takes everything by the names of Python's enums.

    `steps` holds (reduction, subject, parameter), in any order. `statistics` holds (quantity,
    index of its step or None), and `lower_bounds` holds such a statistic and a value.
    """

    cdef readonly list offsets  # of each step's fields
    cdef vector[Step] step_list
    cdef Steps steps
    cdef vector[Statistic] statistics
    cdef vector[LowerBound] lower_bounds

    def __cinit__(self, steps, statistics, lower_bounds):
        cdef FloatMode float_mode
        float_mode.use_default()
        self.offsets = []
        self.steps.width = sizeof(Header) // sizeof(double)
        self.steps.covariance = self.steps.truth_variance = self.steps.prediction_variance = -1
        names = []
        for reduction, subject, parameter in steps:
            self.add_step(make_step(reduction, subject, parameter))
            names.append((reduction, subject))
        find_usual_steps(&self.steps, names)
        if self.steps.covariance >= 0:
            if self.steps.truth_variance < 0 or self.steps.prediction_variance < 0:
                raise ValueError("A covariance needs the variances of truth and prediction.")
        for statistic in statistics:
            self.statistics.push_back(self.locate(statistic))
        for statistic, value in lower_bounds:
            self.lower_bounds.push_back(LowerBound(self.locate(statistic), value))

    cdef int add_step(self, Step step) except -1:
        if step.reduction == Reduction.COVARIANCE:
            self.steps.covariance = self.steps.n
        elif step.reduction == Reduction.VARIANCE and step.variable == Variable.TRUTH:
            self.steps.truth_variance = self.steps.n
        elif step.reduction == Reduction.VARIANCE and step.variable == Variable.PREDICTION:
            self.steps.prediction_variance = self.steps.n
        if step.traits & IS_COSTLY:
            self.steps.is_costly = True
        step.offset = self.steps.width
        self.steps.width += width_of(step.reduction)
        self.offsets.append(step.offset)
        self.step_list.push_back(step)
        self.steps.step, self.steps.n = self.step_list.data(), self.step_list.size()
        return 0

    cdef Statistic locate(self, statistic) except *:
        quantity, index = statistic
        if index is None:
            return make_statistic(quantity, NULL)
        if not 0 <= index < self.steps.n:
            raise IndexError(index)
        return make_statistic(quantity, self.steps.step + <int> index)

    @property
    def width(self):
        """Of a state, in doubles."""
        return self.steps.width

    def summarise(self, Rows rows not None):
        """States of groups by outputs. On bad input, a (start, stop) that holds it instead."""
        cdef FloatMode float_mode
        cdef double* states
        cdef Range bad_rows
        float_mode.use_default()
        result = new_doubles((rows.view.n_groups, rows.view.n_outputs, self.steps.width), &states)
        if run_pass(&self.steps, &rows.view, states, Arena.__new__(Arena), &bad_rows):
            return result
        return bad_rows.start, bad_rows.stop

    cdef bint is_scorable(self, const double* state) noexcept:
        """Whether some rows count, and every statistic is in range and within its bounds."""
        cdef size_t i
        cdef double value
        for i in range(self.statistics.size()):
            value = read_statistic(self.statistics[i], state)
            if value != value:
                return False
        for i in range(self.lower_bounds.size()):
            value = read_statistic(self.lower_bounds[i].statistic, state)
            if not value > self.lower_bounds[i].value:
                return False
        return header_of(state).n_rows > 0

    cdef double* try_summarise(self, Rows rows, Arena arena) except? NULL:
        """The state of each output. NULL if there are no Rows, or if anything needs explaining."""
        cdef Py_ssize_t output, width = self.steps.width
        cdef Range bad_rows
        if rows is None or rows.view.codes:
            return NULL
        cdef double* states = <double*> arena.allocate(rows.view.n_outputs * width * sizeof(double))
        if not run_pass(&self.steps, &rows.view, states, arena, &bad_rows):
            return NULL
        for output in range(rows.view.n_outputs):
            if not self.is_scorable(states + output * width):
                return NULL
        return states

    def measure(self, Rows rows):
        """The statistics, as floats or, for several outputs, arrays. None unless all is well."""
        cdef FloatMode float_mode
        cdef Arena arena = Arena.__new__(Arena)
        cdef Py_ssize_t output
        cdef size_t i
        cdef double* out
        float_mode.use_default()
        cdef const double* states = self.try_summarise(rows, arena)
        if states == NULL:
            return None
        if rows.view.n_outputs == 1:
            return [
                read_statistic(self.statistics[i], states) for i in range(self.statistics.size())
            ]
        results = []
        for i in range(self.statistics.size()):
            results.append(new_doubles(rows.view.n_outputs, &out))
            for output in range(rows.view.n_outputs):
                out[output] = read_statistic(self.statistics[i], states + output * self.steps.width)
        return results

    def add_to_state(self, Rows rows, state):
        """Merge rows of one output into a flat state. False, and no change, unless all is well.

        The merge holds the GIL, so other threads see all of it or none.
        """
        cdef FloatMode float_mode
        cdef Arena arena = Arena.__new__(Arena)
        cdef Chunk target
        float_mode.use_default()
        if (
            describe_buffer(state, &target) != 1 or target.format != Format.FLOAT64
            or target.stop != self.steps.width or target.rows.step != sizeof(double)
        ):
            raise ValueError("The state belongs to another plan.")
        if rows is None or rows.view.n_outputs != 1:
            return False
        cdef const double* added = self.try_summarise(rows, arena)
        if added == NULL:
            return False
        merge_state(&self.steps, <double*> target.data, added)
        return True

    def merge(self, double[:, :, ::1] states, const double[:, :, ::1] others, targets=None):
        """Merge others[i] into states[targets[i]], by default into states[i].

        A merge of few states holds the GIL, so it is safe beside `add_to_state`.
        """
        cdef FloatMode float_mode
        cdef const int64_t[::1] target = np.arange(len(others)) if targets is None else targets
        cdef Py_ssize_t i
        float_mode.use_default()
        if target.shape[0] != others.shape[0] or states.shape[1] != others.shape[1]:
            raise ValueError("The states differ in shape.")
        if states.shape[2] != self.steps.width or others.shape[2] != self.steps.width:
            raise ValueError("The states belong to another plan.")
        for i in range(target.shape[0]):
            if not 0 <= target[i] < states.shape[0]:
                raise IndexError(target[i])
        if others.shape[0] * others.shape[1] * others.shape[2] <= BRIEF_VALUES:
            self.merge_groups(states, others, target)
        else:
            with nogil:
                self.merge_groups(states, others, target)

    cdef void merge_groups(
        self, double[:, :, ::1] states, const double[:, :, ::1] others, const int64_t[::1] target
    ) noexcept nogil:
        cdef Py_ssize_t i, output
        for i in range(target.shape[0]):
            for output in range(states.shape[1]):
                merge_state(&self.steps, &states[target[i], output, 0], &others[i, output, 0])

    def read(self, const double[:, :, ::1] states):
        """An array of statistics by groups by outputs."""
        cdef FloatMode float_mode
        cdef Reading reading
        float_mode.use_default()
        if states.shape[2] != self.steps.width:
            raise ValueError("The states belong to another plan.")
        reading.statistics, reading.n_statistics = self.statistics.data(), self.statistics.size()
        reading.states, reading.n_states = &states[0, 0, 0], states.shape[0] * states.shape[1]
        reading.width = self.steps.width
        result = new_doubles((reading.n_statistics, states.shape[0], states.shape[1]), &reading.out)
        cdef Py_ssize_t n_tasks = ceiling(reading.n_states, STATES_PER_TASK)
        if n_tasks > 1:
            run_job(new_job(read_states, &reading, n_tasks, count_workers(n_tasks)))
        else:
            read_states(&reading, 0, 0)
        return result
