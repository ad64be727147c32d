# Plans: the steps of one pass, and the statistics to read from its state.

cpdef enum Reading:
    N_ROWS, N_MISSING, TOTAL_WEIGHT
    MEAN  # a Pair over the total weight
    PLAIN  # a slot as it stands


cdef struct Probe:
    Reading reading
    int offset
    double floor  # `measure` accepts only a value above it


cdef double read_statistic(Probe probe, const double* state) noexcept nogil:
    """NaN if there are no rows, or if the statistic left float64's range."""
    cdef const Header* header = <const Header*> state
    cdef double weight = rounded(header.weight), total, mean
    if probe.reading == N_ROWS:
        return header.n
    if probe.reading == N_MISSING:
        return header.n_missing
    if header.n == 0:
        return NAN
    if probe.reading == PLAIN:
        return state[probe.offset] if isfinite(state[probe.offset]) else NAN
    # Products with subnormal weights keep few digits.
    if not header.n * DBL_MIN < weight < INFINITY:
        return NAN
    if probe.reading == TOTAL_WEIGHT:
        return weight
    total = rounded((<const Pair*> (state + probe.offset))[0])
    mean = total / weight
    if total != 0 and (fabs(total) <= 2 * header.n * DBL_MIN or fabs(mean) < DBL_MIN):
        return NAN
    return mean if isfinite(mean) else NAN


@cython.final
cdef class Plan:
    """`steps` holds (reduction, subject, parameter); `probes` holds (reading, step, slot, floor).

    Of the probes, the first `n_results` are what `measure` returns.
    """

    cdef readonly int width
    cdef readonly list offsets  # of each step's slots
    cdef vector[Step] step_list
    cdef vector[Probe] probes
    cdef Steps steps
    cdef size_t n_results

    def __cinit__(self, steps, probes, size_t n_results):
        cdef Step step
        self.width = sizeof(Header) // 8
        self.steps = Steps(NULL, 0, 0, False, -1, -1)
        for step.reduction, step.subject, step.k[0] in steps:
            if step.reduction == SUM and step.subject == TWEEDIE:
                prepare_tweedie(step.k)
            self.steps.costly |= step.reduction == SUM and step.subject >= SQUARED_LOG
            if step.reduction == SPREAD and step.subject == TRUTH:
                self.steps.truth_spread = self.step_list.size()
            if step.reduction == SPREAD and step.subject == PREDICTION:
                self.steps.prediction_spread = self.step_list.size()
            step.offset = self.width
            self.width += slots_of(step.reduction)
            self.step_list.push_back(step)
        for index in range(self.step_list.size()):
            if self.step_list[index].reduction == CO_SPREAD:
                if index > min(self.steps.truth_spread, self.steps.prediction_spread):
                    raise ValueError("A CO_SPREAD must be followed by both of its SPREADs.")
        for reading, index, slot, floor in probes:
            offset = 0 if index is None else self.step_list.at(index).offset + slot
            self.probes.push_back(Probe(reading, offset, floor))
        self.n_results = min(n_results, self.probes.size())
        self.steps.step, self.steps.n = self.step_list.data(), self.step_list.size()
        self.steps.width = self.width
        self.offsets = [step.offset for step in self.step_list]

    def summarise(self, Rows rows not None):
        """States of groups by outputs. On bad input, a (start, stop) that holds it instead."""
        cdef FloatMode float_mode
        float_mode.use_default()
        cdef double* total
        states = new_doubles((rows.n_groups, rows.n_outputs, self.width), &total)
        memset(total, 0, 8 * rows.n_groups * rows.n_outputs * self.width)
        return add_all(&self.steps, &rows.source, total) or states

    cdef bint add_soundly(self, Rows rows, vector[double]& states) except -1:
        """False if there are no Rows, or none that count, or anything that needs explaining."""
        cdef Py_ssize_t output
        cdef Probe probe
        if rows is None or rows.source.inputs[CODE]:
            return False
        states.resize(rows.n_outputs * self.width)
        if add_all(&self.steps, &rows.source, states.data()) is not None:
            return False
        for output in range(rows.n_outputs):
            for probe in self.probes:
                if not read_statistic(probe, &states[output * self.width]) > probe.floor:
                    return False
        return True

    def measure(self, Rows rows):
        """The statistics, as floats or, for several outputs, arrays. None unless all is well."""
        cdef FloatMode float_mode
        float_mode.use_default()
        cdef vector[double] states
        cdef Py_ssize_t output
        cdef size_t i
        cdef double* out
        if not self.add_soundly(rows, states):
            return None
        if rows.n_outputs == 1:
            return [read_statistic(self.probes[i], &states[0]) for i in range(self.n_results)]
        results = []
        for i in range(self.n_results):
            results.append(new_doubles(rows.n_outputs, &out))
            for output in range(rows.n_outputs):
                out[output] = read_statistic(self.probes[i], &states[output * self.width])
        return results

    def add_to_state(self, Rows rows, state, lock):
        """Merge rows of one output into a flat state, under `lock`. False unless all is well."""
        cdef FloatMode float_mode
        float_mode.use_default()
        cdef vector[double] states
        cdef Span span
        if describe(state, &span) != 1 or span.stop != self.width or span.stride != 8:
            raise ValueError("The state belongs to another plan.")
        if rows is None or rows.n_outputs != 1 or not self.add_soundly(rows, states):
            return False
        with lock:
            merge_state(&self.steps, <double*> span.data, states.data())
        return True

    def merge(self, double[:, :, ::1] states, const double[:, :, ::1] others, targets=None):
        """Merge others[i] into states[targets[i]], by default into states[i]."""
        cdef FloatMode float_mode
        float_mode.use_default()
        cdef const int64_t[::1] target = np.arange(len(others)) if targets is None else targets
        cdef Py_ssize_t i, output
        if target.shape[0] != others.shape[0] or states.shape[1] != others.shape[1]:
            raise ValueError("The states differ in shape.")
        if states.shape[2] != self.width or others.shape[2] != self.width:
            raise ValueError("The states belong to another plan.")
        for i in range(target.shape[0]):
            if not 0 <= target[i] < states.shape[0]:
                raise IndexError(target[i])
        with nogil:
            for i in range(target.shape[0]):
                for output in range(states.shape[1]):
                    merge_state(&self.steps, &states[target[i], output, 0], &others[i, output, 0])

    def read(self, const double[:, :, ::1] states):
        """The statistics, as an array of probes by groups by outputs."""
        cdef FloatMode float_mode
        float_mode.use_default()
        cdef Py_ssize_t group, output
        cdef size_t i
        if states.shape[2] != self.width:
            raise ValueError("The states belong to another plan.")
        result = np.empty((self.probes.size(), states.shape[0], states.shape[1]))
        cdef double[:, :, ::1] out = result
        with nogil:
            for group in range(states.shape[0]):
                for output in range(states.shape[1]):
                    for i in range(self.probes.size()):
                        out[i, group, output] = read_statistic(
                            self.probes[i], &states[group, output, 0]
                        )
        return result
