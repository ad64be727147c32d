# Steps: the reductions that one pass runs. The order of these enums means nothing.

cdef enum class Reduction:
    SUM  # of a Term
    EXTREMES  # of a Variable
    VARIANCE  # of a Variable, with its mean
    COVARIANCE  # of the truth and the prediction

cdef enum class Variable:
    TRUTH, PREDICTION, RESIDUAL

cdef enum class Term:
    SIGNED, ABSOLUTE, SQUARED, UNDER, OVER, CLIPPED, CLIPPED_SQUARED, HUBER, TRUTH_SIZE
    GUARDED_PERCENTAGE, PERCENTAGE, SYMMETRIC_PERCENTAGE, MISSED_ZERO
    TRUTH_ABOVE, TRUTH_AT_LEAST
    SQUARED_LOG, TWEEDIE

# The flags of a term's traits.
cdef enum:
    IS_ORDINARY = 0
    IS_COUNT = 1  # It counts rows, whatever their weight.
    CAN_UNDERFLOW = 2  # Like e**2, it can be 0 although e is not 0.
    IS_COSTLY = 4  # It takes a logarithm.

# The usual steps are those of the default metrics.
cdef enum:
    TRUTH_EXTREMES, RESIDUAL_EXTREMES, TRUTH_VARIANCE, RESIDUAL_VARIANCE
    SIGNED_SUM, ABSOLUTE_SUM, SQUARED_SUM, TRUTH_SIZE_SUM
    PERCENTAGE_SUM, SYMMETRIC_PERCENTAGE_SUM, MISSED_ZERO_SUM
    N_USUAL_STEPS

cdef enum:
    SERIES_LENGTH = 6


cdef struct Constants:
    double parameter
    # The rest follow from Tweedie's power. The formula explains them.
    double series_limit, over_a, over_b
    double series[SERIES_LENGTH]


cdef struct Step:
    Reduction reduction
    Term term  # of a SUM
    int traits  # of that term
    Variable variable  # of EXTREMES or a VARIANCE
    int offset  # of its fields in a state
    Constants constants


cdef struct Steps:
    const Step* step
    int n
    int width  # of a state, in doubles
    bint is_costly
    int covariance, truth_variance, prediction_variance  # which steps those are, or -1
    int usual  # a bit for each usual step, or 0 if the plan has any other step
    int place_of_usual[N_USUAL_STEPS]  # which step each of those is


cdef Step make_step(reduction, subject, double parameter) except *
cdef void find_usual_steps(Steps* steps, list names) except *
cdef Variable variable_named(name) except *
