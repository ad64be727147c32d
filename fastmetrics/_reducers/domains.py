"""The values on which a metric is defined, checked from the extremes that the pass collects."""

import math
from collections.abc import Iterable
from typing import NamedTuple, NoReturn

from fastmetrics._data.bad_values import find_first
from fastmetrics._data.batch import Batch
from fastmetrics._reducers.statistics import Statistic, Variable, smallest
from fastmetrics._runtime.typing import Flags, Floats

MINIMA = (smallest(Variable.TRUTH), smallest(Variable.PREDICTION))


class Domain(NamedTuple):
    truth_above: float
    prediction_above: float
    message: str

    def of_metric(self, name: str) -> "Domain":
        """With the name that the caller used, which scikit-learn's words may lack."""
        return self._replace(message=f"Cannot score by {name}. {self.message}")

    def lower_bounds(self) -> Iterable[tuple[Statistic, float]]:
        return zip(MINIMA, (self.truth_above, self.prediction_above), strict=True)

    def excludes(self, y_true: Floats, y_pred: Floats) -> Flags:
        return (y_true <= self.truth_above) | (y_pred <= self.prediction_above)

    def refuse(self, batch: Batch) -> NoReturn:
        for point in batch.points:
            if found := find_first(self.excludes, batch.truth, point, batch.counted):
                row, output = found
                where = batch.locate(row)
                if batch.n_models * batch.n_outputs > 1:
                    where = f"{point.name_of(output)} at {where}"
                raise ValueError(f"{self.message} See {where}.")
        raise ValueError(self.message)


def log_domain(metric: str) -> Domain:
    message = f"{metric} cannot be used when targets contain values less than or equal to -1."
    return Domain(-1, -1, message)


def tweedie_domain(power: float) -> Domain:
    lead = f"Mean Tweedie deviance error with power={power:.15g} can only be used on"
    if power < 0:
        return Domain(-math.inf, 0, f"{lead} strictly positive y_pred.")
    if power < 2:
        return Domain(-math.ulp(0), 0, f"{lead} non-negative y and strictly positive y_pred.")
    return Domain(0, 0, f"{lead} strictly positive y and y_pred.")
