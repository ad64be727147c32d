# Looking at the errors: the largest ones, and a picture of all of them.

def largest_errors(Rows rows not None, Py_ssize_t start, Py_ssize_t stop, size_t k):
    """(size, -row) of the k largest errors, the earliest among equals. Skips bad rows."""
    cdef FloatMode float_mode
    float_mode.use_default()
    cdef vector[pair[double, Py_ssize_t]] kept  # (-size, row): the least wanted is on top
    cdef double[BUFFER] errors
    cdef double threshold = -1
    cdef const double* weights
    cdef Py_ssize_t i, j
    cdef Reader reader
    rows.check_range(start, stop, 0)
    with nogil:
        open_reader(&reader, &rows.source, start, stop, only(0))
        while k and next_block(&reader):
            block_errors(&reader.block, True, errors)
            weights = reader.block.stream[W]
            for i in range(ceiling(reader.n_read, LANES)):
                if not any_lane(load(errors + i * LANES) > splat(threshold)):
                    continue
                for j in range(i * LANES, min((i + 1) * LANES, reader.n_read)):
                    if errors[j] > threshold and (weights == NULL or weights[j] > 0):
                        kept.push_back(pair[double, Py_ssize_t](-errors[j], reader.row + j))
                        push_heap(kept.begin(), kept.end())
                        if kept.size() > k:
                            pop_heap(kept.begin(), kept.end())
                            kept.pop_back()
                        if kept.size() == k:
                            threshold = -kept.front().first
    found = []
    while not kept.empty():
        found.append((-kept.front().first, -kept.front().second))
        pop_heap(kept.begin(), kept.end())
        kept.pop_back()
    return found


cdef inline vec cell_along(vec value, double low, double scale, Py_ssize_t n) noexcept nogil:
    cdef vec cell = (value - splat(low)) * splat(scale)
    return select(cell > splat(0), vmin(cell, splat(n - 1)), splat(0))


def add_density(
    Rows rows not None, Py_ssize_t start, Py_ssize_t stop, Variable vertical,
    (double, double, double, double) window, int64_t[:, ::1] counts not None,
):
    """Count rows on a grid of `vertical` by prediction. False on bad input.

    `window` is (left, right, bottom, top). Rows outside it count in the nearest cell.
    """
    cdef FloatMode float_mode
    float_mode.use_default()
    cdef int height = counts.shape[0], width = counts.shape[1]
    cdef double x_scale = width / (window[1] - window[0])
    cdef double y_scale = height / (window[3] - window[2])
    cdef double[BUFFER] across, up, unused
    cdef int32_t[BLOCK] cells
    cdef int64_t* grid = &counts[0, 0]
    cdef Py_ssize_t i
    cdef bint valid = True
    cdef Lanes lanes
    cdef Reader reader
    rows.check_range(start, stop, 0)
    if height == 0 or width == 0:
        raise ValueError("The grid has no cells.")
    with nogil:
        open_reader(&reader, &rows.source, start, stop, only(0))
        while next_block(&reader) and (valid := screened_errors(&reader, False, unused)):
            for i in range(ceiling(reader.block.n, LANES)):
                lanes = any_lanes_at(&reader.block, i * LANES)
                cell_along(lanes.p, window[0], x_scale, width).store(across + i * LANES)
                cell_along(value_of(vertical, lanes), window[2], y_scale, height).store(
                    up + i * LANES
                )
            for i in range(reader.block.n):
                cells[i] = <int32_t> up[i] * width + <int32_t> across[i]
            for i in range(reader.block.n):
                grid[cells[i]] += 1
    return valid
