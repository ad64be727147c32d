# A predicted distribution and the scores wanted of it, as the hot loops see them.

cdef enum:
    TILE = 64  # rows; so few that the memory stays busy with the next ones while these are scored
    WIDEST_VECTOR = 8  # A block is padded to a multiple of this.


cdef enum class Family:
    QUANTILES  # its values, in order of level
    INTERVAL  # two quantiles, which may be infinite
    ENSEMBLE  # its members
    NORMAL  # its mean and standard deviation


# Python's `Formula` says what each of these means.
cdef enum class Formula:
    CRPS, FAIR_CRPS, VARIANCE, LOG_SCORE
    PINBALL, SHARE_BELOW
    COVERED, WIDTH, DISTANCE_OUTSIDE
    UNBOUNDED, CROSSED, SINGLE_MEMBER, ZERO_SD
    N_ROWS, WEIGHT  # Each row has a 1, so that weighted sums come with their totals.


# One block of one input, as doubles or floats at any distance from each other.
cdef struct Strided:
    const char* data
    Py_ssize_t stride
    Py_ssize_t ahead  # bytes from a value that is read to the memory that is then asked for
    bint is_float32


cdef struct Score:
    double high[WIDEST_VECTOR]  # its compensated sum in each lane
    double low[WIDEST_VECTOR]
    double level
    const double* lower  # a tile of each quantile that it reads
    const double* upper
    Formula formula
    char padding[36]  # to three cache lines, so that no vector straddles two


# What is known about each row of a tile.
cdef struct Tile:
    double truth[TILE]
    double weight[TILE]
    double point[TILE]
    double crps[TILE]
    double fair_crps[TILE]
    double variance[TILE]
    double log_score[TILE]
    double sd[TILE]
    double n_members[TILE]  # that are present
    double n_below[TILE]  # members below the truth
    double n_tied[TILE]  # members equal to it


cdef struct Forecast:
    Family family
    Py_ssize_t width  # values in each row
    bint omit  # An ensemble may lack members.
    Py_ssize_t median  # the place of the 0.5 quantile among given ones, or -1
    Py_ssize_t n_quantiles
    const double* levels  # of the quantiles; for a normal, their standard scores
    unsigned formulas  # a bit for each that is wanted
    Py_ssize_t n_scores
    Score* scores
    Strided truth, weights  # `weights.data` is NULL if each is 1.
    Strided* values
    Tile* tile
    const double* points  # of the tile: NaN if a row is missing, and infinite if it is invalid
    bint may_have_flags  # False if no row of the tile is crossed or unbounded
    double* quantiles  # a tile of each
    double* members  # a vector of each


cdef inline bint wants(const Forecast* forecast, Formula formula) noexcept nogil:
    return forecast.formulas >> <int> formula & 1


cdef inline bint is_flag(Formula formula) noexcept nogil:
    """Whether it flags rows, which are then counted without their weights."""
    return (
        formula == Formula.UNBOUNDED or formula == Formula.CROSSED
        or formula == Formula.SINGLE_MEMBER or formula == Formula.ZERO_SD
    )
