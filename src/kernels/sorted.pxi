# Sorted values, each with a mass: the weight of the rows that have that value.

cdef int check_masses(const double[::1] values, const double[::1] masses) except -1:
    if masses.shape[0] != values.shape[0]:
        raise ValueError("There must be one mass for each value.")
    return 0


def collapse_ties(double[::1] values not None, double[::1] masses not None, bint weighted):
    """Keep one of each sorted value, in place, with its total mass. Returns how many remain.

    Unless `weighted`, each value has mass 1 and `masses` is only written.
    """
    cdef FloatMode float_mode
    float_mode.use_default()
    cdef Py_ssize_t i = 0, kept = 0, run, n = values.shape[0]
    check_masses(values, masses)
    with nogil:
        while i < n:
            run = 1
            while i + run < n and values[i + run] == values[i]:
                run += 1
            values[kept] = values[i]
            masses[kept] = rounded(sum_weights(&masses[i], run)) if weighted else run
            kept += 1
            i += run
    return kept


def absorb_ties(
    const double[::1] values not None, double[::1] masses not None,
    double[::1] new_values not None, double[::1] new_masses not None,
):
    """Add the masses of new values that already occur. Pack the others in front; count them."""
    cdef FloatMode float_mode
    float_mode.use_default()
    cdef Py_ssize_t i = 0, j, fresh = 0
    check_masses(values, masses)
    check_masses(new_values, new_masses)
    with nogil:
        for j in range(new_values.shape[0]):
            while i < values.shape[0] and values[i] < new_values[j]:
                i += 1
            if i < values.shape[0] and values[i] == new_values[j]:
                masses[i] += new_masses[j]
            else:
                new_values[fresh], new_masses[fresh] = new_values[j], new_masses[j]
                fresh += 1
    return fresh


def interleave(
    double[::1] values not None, double[::1] masses not None,
    const double[::1] new_values not None, const double[::1] new_masses not None,
):
    """Merge in new values from the back, where `values` and `masses` have room left for them."""
    cdef FloatMode float_mode
    float_mode.use_default()
    cdef Py_ssize_t j, i = values.shape[0] - new_values.shape[0] - 1
    check_masses(values, masses)
    check_masses(new_values, new_masses)
    if i < -1:
        raise ValueError("There is no room for the new values.")
    with nogil:
        for j in range(new_values.shape[0] - 1, -1, -1):
            while i >= 0 and values[i] > new_values[j]:
                values[i + j + 1], masses[i + j + 1] = values[i], masses[i]
                i -= 1
            values[i + j + 1], masses[i + j + 1] = new_values[j], new_masses[j]


def accumulate(double[::1] masses not None, double before, double after, double total):
    """Replace masses by their running sum from `before` to `after`, as a share of `total`."""
    cdef FloatMode float_mode
    float_mode.use_default()
    cdef Pair running = Pair(before, 0)
    cdef Py_ssize_t i
    after = min(after, total)
    with nogil:
        for i in range(masses.shape[0]):
            add_to(&running, masses[i], 0)
            masses[i] = min(running.high + running.low, after) / total


def trade_off(const double[::1] shifts not None, const double[::1] masses not None):
    """For each i, the sums of masses[j] (shifts[i] - shifts[j]) over j < i, and over j > i."""
    cdef FloatMode float_mode
    float_mode.use_default()
    cdef Py_ssize_t i, j, n = shifts.shape[0]
    cdef double below = 0, above = 0, over_sum = 0, under_sum = 0
    cdef double* over
    cdef double* under
    check_masses(shifts, masses)
    sums = new_doubles(n, &over), new_doubles(n, &under)
    with nogil:
        # The two sides are mirror images. Each sums terms of one sign, so neither cancels.
        for i in range(n):
            j = n - 1 - i
            over_sum += below * (shifts[i] - shifts[max(i - 1, 0)])
            under_sum += above * (shifts[j] - shifts[min(j + 1, n - 1)])
            over[i], under[j] = over_sum, under_sum
            below, above = below + masses[i], above + masses[j]
    return sums
