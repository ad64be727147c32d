"""Statistics: what one pass over the rows can yield. Plain data, so they pickle anywhere.

The kernels know these enums by their names. Saved states know the first three by their values.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, TypeAlias

from fastmetrics._data.distributions import Formula, RowScore
from fastmetrics._runtime.typing import ArrayLike, Floats

Loss: TypeAlias = Callable[[Floats, Floats], ArrayLike]


class Variable(StrEnum):
    TRUTH = "TRUTH"
    PREDICTION = "PREDICTION"
    RESIDUAL = "RESIDUAL"  # the truth less the prediction


class Term(StrEnum):
    """What one row adds to a sum. The formulas are in src/simd/terms.pxd."""

    SIGNED = "SIGNED"
    ABSOLUTE = "ABSOLUTE"
    SQUARED = "SQUARED"
    UNDER = "UNDER"
    OVER = "OVER"
    CLIPPED = "CLIPPED"
    CLIPPED_SQUARED = "CLIPPED_SQUARED"
    HUBER = "HUBER"
    TRUTH_SIZE = "TRUTH_SIZE"
    GUARDED_PERCENTAGE = "GUARDED_PERCENTAGE"
    PERCENTAGE = "PERCENTAGE"
    SYMMETRIC_PERCENTAGE = "SYMMETRIC_PERCENTAGE"
    MISSED_ZERO = "MISSED_ZERO"
    TRUTH_ABOVE = "TRUTH_ABOVE"
    TRUTH_AT_LEAST = "TRUTH_AT_LEAST"
    SQUARED_LOG = "SQUARED_LOG"
    TWEEDIE = "TWEEDIE"


class Reduction(StrEnum):
    SUM = "SUM"  # of a Term
    EXTREMES = "EXTREMES"  # of a Variable
    VARIANCE = "SPREAD"  # of a Variable, with its mean
    COVARIANCE = "CO_SPREAD"  # of the truth and the prediction


class Quantity(StrEnum):
    """A number that can be read from a state."""

    N_ROWS = "N_ROWS"
    N_MISSING = "N_MISSING"
    TOTAL_WEIGHT = "TOTAL_WEIGHT"
    TOTAL = "TOTAL"  # of a SUM
    AVERAGE = "AVERAGE"  # of a SUM or a COVARIANCE
    SMALLEST = "SMALLEST"  # of EXTREMES
    LARGEST = "LARGEST"
    MEAN = "MEAN"  # of a VARIANCE
    MEAN_LOW = "MEAN_LOW"
    VARIANCE = "VARIANCE"


class Step(NamedTuple):
    """One reduction in a pass."""

    reduction: Reduction
    subject: Term | Variable
    parameter: float = 0.0

    def label(self) -> str:
        """Its name in saved states."""
        return f"{self.reduction} {self.subject} {self.parameter + 0.0!r}".lower()


@dataclass(frozen=True)
class UserLoss:
    """The loss of a user's Metric."""

    name: str
    loss: Loss = field(compare=False)  # a copy from another process is the same loss

    def label(self) -> str:
        """Its name in saved states."""
        return f"score {self.name} 0"


# The sum of a score of each row, for which the sweep has no Term.
ScoreStep: TypeAlias = RowScore | UserLoss


class Statistic(NamedTuple):
    quantity: Quantity
    step: Step | ScoreStep | None = None  # None for what every state holds


def mean_loss(name: str, loss: Loss) -> Statistic:
    return Statistic(Quantity.AVERAGE, UserLoss(name, loss))


def of_distribution(formula: Formula, *levels: float) -> Statistic:
    """The mean of a row score or, for a flag, the number of rows that have it."""
    score = RowScore(formula, levels)
    return Statistic(Quantity.TOTAL if score.is_flag else Quantity.AVERAGE, score)


def mean(term: Term, parameter: float = 0.0) -> Statistic:
    return Statistic(Quantity.AVERAGE, Step(Reduction.SUM, term, parameter))


def count(term: Term) -> Statistic:
    return Statistic(Quantity.TOTAL, Step(Reduction.SUM, term))


def smallest(variable: Variable) -> Statistic:
    return Statistic(Quantity.SMALLEST, Step(Reduction.EXTREMES, variable))


def largest(variable: Variable) -> Statistic:
    return Statistic(Quantity.LARGEST, Step(Reduction.EXTREMES, variable))


def centre(variable: Variable) -> Statistic:
    """The variable's mean, rounded."""
    return Statistic(Quantity.MEAN, Step(Reduction.VARIANCE, variable))


def centre_rest(variable: Variable) -> Statistic:
    """What rounding took from `centre`."""
    return Statistic(Quantity.MEAN_LOW, Step(Reduction.VARIANCE, variable))


def variance(variable: Variable) -> Statistic:
    return Statistic(Quantity.VARIANCE, Step(Reduction.VARIANCE, variable))


N_ROWS = Statistic(Quantity.N_ROWS)  # those of positive weight
N_MISSING = Statistic(Quantity.N_MISSING)
TOTAL_WEIGHT = Statistic(Quantity.TOTAL_WEIGHT)
MEAN_RESIDUAL = mean(Term.SIGNED)
# A plan with the covariance must also have the variances of the truth and the prediction.
COVARIANCE = Statistic(Quantity.AVERAGE, Step(Reduction.COVARIANCE, Variable.TRUTH))
ABSOLUTE_ERROR, SQUARED_ERROR = mean(Term.ABSOLUTE), mean(Term.SQUARED)
TRUTH_MEAN, TRUTH_MEAN_REST = centre(Variable.TRUTH), centre_rest(Variable.TRUTH)
PREDICTION_MEAN = centre(Variable.PREDICTION)
TRUTH_VARIANCE, PREDICTION_VARIANCE = variance(Variable.TRUTH), variance(Variable.PREDICTION)
RESIDUAL_VARIANCE = variance(Variable.RESIDUAL)
TRUTH_EXTREMES = (smallest(Variable.TRUTH), largest(Variable.TRUTH))
RESIDUAL_EXTREMES = (smallest(Variable.RESIDUAL), largest(Variable.RESIDUAL))
