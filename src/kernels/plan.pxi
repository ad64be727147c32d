# Plans: the steps of one pass, and the statistics to read from its state.

cpdef enum Reading:
    N_ROWS, N_MISSING, TOTAL_WEIGHT
    MEAN  # a Pair over the total weight
    PLAIN  # a slot as it stands

cdef enum:
    SHORT_CELLS = 1 << 18  # up to here, one call on one thread beats waking another
    BRIEF_CELLS = 1 << 12  # up to here, releasing the GIL is not worth the wait to get it back


cdef struct Probe:
    Reading reading
    int offset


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


cdef Py_ssize_t[2] ONE_SPAN = [0, 1]


cdef bint describe_plain(object array, Span* span, Layout* layout) except -1:
    """Lay out a short, readable, single-output ndarray. False for anything else."""
    if type(array) is not ndarray:
        return False
    try:
        if describe(array, span) != 1:
            return False
    except ValueError:  # NumPy has no buffer for dates
        return False
    layout[0] = Layout(span, &ONE_SPAN[0], True)
    return 0 < span.stop <= SHORT_CELLS


@cython.final
cdef class Turns:
    cdef atomic[Py_ssize_t] taken

    def __cinit__(self):
        self.taken.store(0)


@cython.final
cdef class Plan:
    """`steps` holds (reduction, subject, parameter); `probes` holds (reading, step, slot)."""

    cdef readonly int width
    cdef readonly list offsets  # of each step's slots
    cdef vector[Step] step_list
    cdef vector[Probe] probes
    cdef Steps steps

    def __cinit__(self, steps, probes):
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
        for reading, index, slot in probes:
            offset = 0 if index is None else self.step_list.at(index).offset + slot
            self.probes.push_back(Probe(reading, offset))
        self.steps.step, self.steps.n = self.step_list.data(), self.step_list.size()
        self.steps.width = self.width
        self.offsets = [step.offset for step in self.step_list]

    def add(
        self, Rows rows not None, Turns turns not None, Py_ssize_t start, Py_ssize_t size,
        double[:, :, :, ::1] states not None,
    ):
        """Add the i-th `size` rows from `start` to states[i], for each turn i that this call wins.

        Threads share the turns here, since taking the GIL between partitions costs more than a
        partition does. Returns the first row of a partition with bad input, or None.
        """
        cdef Py_ssize_t turn, first = 0, stop
        cdef bint valid = True
        if start < 0 or size <= 0 or (states.shape[1], states.shape[2], states.shape[3]) != (
            rows.n_groups, rows.n_outputs, self.width
        ):
            raise ValueError("The states do not fit the rows.")
        # From NumPy, whose large arrays get huge pages. Streams that are not used are not touched.
        cdef double[:, ::1] space
        if rows.source.inputs[CODE]:
            space = np.empty((N_STREAMS, min(chunk_rows(rows.n_groups), size) + PADDING))
        cdef double* state
        with nogil:
            while valid and (turn := turns.taken.fetch_add(1)) < states.shape[0]:
                first, state = start + turn * size, &states[turn, 0, 0, 0]
                stop = max(min(first + size, rows.n_rows), first)
                if rows.source.inputs[CODE]:
                    valid = add_groups(&self.steps, &rows.source, first, stop, state, space)
                else:
                    valid = add_rows(&self.steps, &rows.source, first, stop, state)
        return None if valid else first

    def merge(self, double[:, :, ::1] states, const double[:, :, ::1] others, targets=None):
        """Merge others[i] into states[targets[i]], by default into states[i]."""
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

    cdef double* lone_state(self, state) except NULL:
        cdef Span span
        if describe(state, &span) != 1 or span.stop != self.width or span.stride != 8:
            raise ValueError("The state belongs to another plan.")
        return <double*> span.data

    def merge_one(self, state, other):
        """`merge` for two flat states, at a tenth of its overhead."""
        merge_state(&self.steps, self.lone_state(state), self.lone_state(other))

    def read(self, const double[:, :, ::1] states):
        """The statistics, as an array of probes by groups by outputs."""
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

    cdef bint add_short(self, const Source* source, double* states) except -1:
        """False if there are too many rows, none that count, or bad ones."""
        cdef Py_ssize_t n_cells = source.n_rows * source.n_outputs
        cdef bint valid = False
        if n_cells <= BRIEF_CELLS:
            valid = add_rows(&self.steps, source, 0, source.n_rows, states)
        elif n_cells <= (SHORT_CELLS >> 2 if self.steps.costly else SHORT_CELLS):
            with nogil:
                valid = add_rows(&self.steps, source, 0, source.n_rows, states)
        return valid and (<Header*> states).n > 0

    def read_short_rows(self, Rows rows not None):
        """`read_short` for any ungrouped rows, as an array of probes by outputs."""
        cdef vector[double] states = vector[double](rows.n_outputs * self.width)
        cdef Py_ssize_t output
        cdef size_t i
        cdef Span span
        if not self.add_short(&rows.source, states.data()):
            return None
        result = np.empty((self.probes.size(), rows.n_outputs))
        describe(result, &span)
        cdef double* out = <double*> span.data
        for i in range(self.probes.size()):
            for output in range(rows.n_outputs):
                out[0] = read_statistic(self.probes[i], &states[output * self.width])
                if isnan(out[0]):
                    return None
                out += 1
        return result

    def read_short(self, y_true, y_pred, weights, state):
        """The statistics of short, clean ndarrays as a list, without building any object.

        None sends any other input down the general path, which also explains errors.
        A `state` that is not None receives the rows' state.
        """
        cdef Span[3] spans
        cdef Layout[3] layouts
        cdef Source source
        cdef int stream
        cdef size_t i
        cdef double value
        memset(&source, 0, sizeof(Source))
        for stream in range(2 if weights is None else 3):
            array = y_true if stream == Y else y_pred if stream == P else weights
            if not describe_plain(array, &spans[stream], &layouts[stream]):
                return None
            if spans[stream].stop != spans[0].stop or (stream == W and array.ndim != 1):
                return None
            source.inputs[stream] = &layouts[stream]
        source.n_rows, source.n_outputs = spans[0].stop, 1
        cdef vector[double] work = vector[double](self.width)
        if not self.add_short(&source, work.data()):
            return None
        statistics = []
        for i in range(self.probes.size()):
            value = read_statistic(self.probes[i], &work[0])
            if isnan(value):
                return None
            statistics.append(value)
        if state is not None:
            memcpy(self.lone_state(state), &work[0], self.width * sizeof(double))
        return statistics
