"""Statistics: what one pass over the rows can yield. Plain data, so they pickle anywhere."""

from typing import NamedTuple


class Step(NamedTuple):
    """One reduction in a pass, by the names of the kernels' enums."""

    reduction: str
    subject: str
    parameter: float = 0.0


class Statistic(NamedTuple):
    reading: str
    step: Step | None = None
    slot: int = 0  # within the step's part of the state


N_ROWS = Statistic("N_ROWS")  # those of positive weight
N_MISSING = Statistic("N_MISSING")
TOTAL_WEIGHT = Statistic("TOTAL_WEIGHT")
MEAN_RESIDUAL = Statistic("MEAN", Step("SUM", "SIGNED"))
COVARIANCE = Statistic("MEAN", Step("CO_SPREAD", "TRUTH"))  # needs both variances


def mean(term: str, parameter: float = 0.0) -> Statistic:
    return Statistic("MEAN", Step("SUM", term, parameter))


def count(term: str) -> Statistic:
    return Statistic("PLAIN", Step("SUM", term))


def smallest(variable: str) -> Statistic:
    return Statistic("PLAIN", Step("EXTREMES", variable), 0)


def largest(variable: str) -> Statistic:
    return Statistic("PLAIN", Step("EXTREMES", variable), 1)


def centre(variable: str) -> Statistic:
    """The variable's mean, rounded."""
    return Statistic("PLAIN", Step("SPREAD", variable), 0)


def centre_rest(variable: str) -> Statistic:
    """What rounding took from `centre`."""
    return Statistic("PLAIN", Step("SPREAD", variable), 1)


def variance(variable: str) -> Statistic:
    return Statistic("MEAN", Step("SPREAD", variable), 2)
