"""From the names that Python uses to the steps of a pass."""

from libc.math cimport fabs
from libc.string cimport memset

cdef dict REDUCTIONS = {
    "SUM": <int> Reduction.SUM,
    "EXTREMES": <int> Reduction.EXTREMES,
    "VARIANCE": <int> Reduction.VARIANCE,
    "COVARIANCE": <int> Reduction.COVARIANCE,
}

cdef dict VARIABLES = {
    "TRUTH": <int> Variable.TRUTH,
    "PREDICTION": <int> Variable.PREDICTION,
    "RESIDUAL": <int> Variable.RESIDUAL,
}

# Each term, with its traits.
cdef dict TERMS = {
    "SIGNED": (<int> Term.SIGNED, IS_ORDINARY),
    "ABSOLUTE": (<int> Term.ABSOLUTE, IS_ORDINARY),
    "SQUARED": (<int> Term.SQUARED, CAN_UNDERFLOW),
    "UNDER": (<int> Term.UNDER, IS_ORDINARY),
    "OVER": (<int> Term.OVER, IS_ORDINARY),
    "CLIPPED": (<int> Term.CLIPPED, IS_ORDINARY),
    "CLIPPED_SQUARED": (<int> Term.CLIPPED_SQUARED, CAN_UNDERFLOW),
    "HUBER": (<int> Term.HUBER, CAN_UNDERFLOW),
    "TRUTH_SIZE": (<int> Term.TRUTH_SIZE, IS_ORDINARY),
    "GUARDED_PERCENTAGE": (<int> Term.GUARDED_PERCENTAGE, IS_ORDINARY),
    "PERCENTAGE": (<int> Term.PERCENTAGE, IS_ORDINARY),
    "SYMMETRIC_PERCENTAGE": (<int> Term.SYMMETRIC_PERCENTAGE, IS_ORDINARY),
    "MISSED_ZERO": (<int> Term.MISSED_ZERO, IS_COUNT),
    "TRUTH_ABOVE": (<int> Term.TRUTH_ABOVE, IS_ORDINARY),
    "TRUTH_AT_LEAST": (<int> Term.TRUTH_AT_LEAST, IS_ORDINARY),
    "SQUARED_LOG": (<int> Term.SQUARED_LOG, CAN_UNDERFLOW | IS_COSTLY),
    "TWEEDIE": (<int> Term.TWEEDIE, CAN_UNDERFLOW | IS_COSTLY),
}

cdef dict USUAL_STEPS = {
    ("EXTREMES", "TRUTH"): TRUTH_EXTREMES,
    ("EXTREMES", "RESIDUAL"): RESIDUAL_EXTREMES,
    ("VARIANCE", "TRUTH"): TRUTH_VARIANCE,
    ("VARIANCE", "RESIDUAL"): RESIDUAL_VARIANCE,
    ("SUM", "SIGNED"): SIGNED_SUM,
    ("SUM", "ABSOLUTE"): ABSOLUTE_SUM,
    ("SUM", "SQUARED"): SQUARED_SUM,
    ("SUM", "TRUTH_SIZE"): TRUTH_SIZE_SUM,
    ("SUM", "PERCENTAGE"): PERCENTAGE_SUM,
    ("SUM", "SYMMETRIC_PERCENTAGE"): SYMMETRIC_PERCENTAGE_SUM,
    ("SUM", "MISSED_ZERO"): MISSED_ZERO_SUM,
}


cdef void find_usual_steps(Steps* steps, list names) except *:
    """`names` holds the reduction and the subject of each step."""
    cdef int number
    steps.usual = 0
    for place, name in enumerate(names):
        number = USUAL_STEPS.get(name, -1)
        if number < 0 or steps.usual >> number & 1:
            steps.usual = 0
            return
        steps.usual |= 1 << number
        steps.place_of_usual[number] = place


cdef Variable variable_named(name) except *:
    return <Variable> <int> VARIABLES[name]


cdef void prepare_tweedie(Constants* constants) noexcept:
    cdef double a = 2 - constants.parameter, geometric_sum = 1, factorial = 2
    cdef int n
    # At this limit the series is exact to 1e-16 and the closed forms lose under 1e-12.
    constants.series_limit = 2.0 ** -7 / max(1.0, fabs(a))
    constants.over_a, constants.over_b = 1 / a, 1 / (1 - constants.parameter)
    for n in range(SERIES_LENGTH):
        constants.series[n] = geometric_sum / factorial
        geometric_sum = 1 + a * geometric_sum
        factorial *= n + 3


cdef Step make_step(reduction, subject, double parameter) except *:
    """The subject is the name of a term for a SUM, and of a variable otherwise."""
    cdef Step step
    memset(&step, 0, sizeof(step))
    step.reduction = <Reduction> <int> REDUCTIONS[reduction]
    step.constants.parameter = parameter
    if step.reduction != Reduction.SUM:
        step.variable = variable_named(subject)
        return step
    term, step.traits = TERMS[subject]
    step.term = <Term> <int> term
    if step.term == Term.TWEEDIE:
        prepare_tweedie(&step.constants)
    return step
