"""A metric of the user's own: the mean of a loss that Python computes for each row."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fastmetrics._data.parameters import check_option, invalid
from fastmetrics._engine.definition import Definition
from fastmetrics._reducers.statistics import Loss, mean_loss
from fastmetrics._runtime.typing import Value

# The columns that stand beside the metrics in tables of results.
_RESERVED_NAMES = ("n", "n_missing", "n_series", "model", "output", "baseline")


class Metric:
    """Your own loss, for use in `metrics=` wherever a built-in mean works.

    Args:
        name: The name of the score in results.
        loss: A function `loss(y_true, y_pred)` that maps two read-only float64 arrays to a loss for
            each row. It is called on blocks of the rows that count, from several threads at once,
            so each row's loss must depend on that row alone.
        finish: A function that turns the weighted mean of the losses into the score, such as
            `math.sqrt`. By default, the score is that mean.
        best: Whether a "low" or a "high" score is best, or one near "zero".

    >>> def log_cosh(y_true, y_pred):
    ...     return np.logaddexp(y_true - y_pred, y_pred - y_true) - np.log(2)
    >>> metric = fm.Metric("log_cosh", log_cosh)
    >>> round(fm.evaluate([1, 2, 3, 4], [2, 2, 2, 8], metrics=["mae", metric])["log_cosh"], 4)
    1.0437
    """

    def __init__(
        self,
        name: str,
        loss: Loss,
        *,
        finish: Callable[[float], float] | None = None,
        best: Literal["low", "high", "zero"] = "low",
    ) -> None:
        if not isinstance(name, str) or not name.strip() or name in _RESERVED_NAMES:
            raise invalid("Metric", "name", f"a str other than {', '.join(_RESERVED_NAMES)}", name)
        if not callable(loss):
            raise invalid("Metric", "loss", "a function of y_true and y_pred", loss)
        if finish is not None and not callable(finish):
            raise invalid("Metric", "finish", "a function of the mean loss, or None", finish)
        check_option("Metric", "best", best, ("low", "high", "zero"))
        self.name, self.loss, self.finish, self.best = name, loss, finish, best

    def __repr__(self) -> str:
        return f"Metric({self.name!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "definition"}

    @cached_property
    def definition(self) -> Definition:
        return Definition(
            (mean_loss(self.name, self.loss),),
            self._finish_each,
            self.best,
            limits=(-math.inf, math.inf),
            undefined="its finish gives no number for this mean loss",
            user_metric=self,
        )

    def _finish_each(self, means: Value) -> Value:
        """One at a time, so that `finish` may be a function such as math.sqrt."""
        if (finish := self.finish) is None:
            return means
        try:
            with np.errstate(all="ignore"):
                scores = [
                    m if math.isnan(m) else float(finish(m)) for m in np.ravel(means).tolist()
                ]
        except Exception as error:
            message = f"The finish of metric {self.name!r} raised {type(error).__name__}: {error}"
            raise ValueError(message) from error
        return np.reshape(scores, np.shape(means)) if np.ndim(means) else float(scores[0])
