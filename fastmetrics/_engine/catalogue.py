"""The metrics: for each, the statistics that it needs and how to finish it from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Literal

from fastmetrics._engine.arithmetic import divide, sqrt, where
from fastmetrics._engine.domains import Domain, log_domain, tweedie_domain
from fastmetrics._engine.plan import Plan
from fastmetrics._engine.statistics import (
    COVARIANCE,
    MEAN_RESIDUAL,
    Statistic,
    count,
    largest,
    mean,
    smallest,
    variance,
)
from fastmetrics._inputs.parameters import check_positive, check_power, check_share
from fastmetrics._runtime.typing import Value


@dataclass(frozen=True, eq=False)
class Metric:
    needs: tuple[Statistic, ...]
    finalise: Callable[..., Value] = lambda value: value
    best: Literal["low", "high", "zero"] = "low"
    domain: Domain | None = None
    unranked: str = ""  # why it cannot rank models, if it cannot
    undefined: str = ""  # when it is NaN or infinite, if it can be

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.needs, [self.domain] if self.domain else [])


ABSOLUTE, SQUARED = mean("ABSOLUTE"), mean("SQUARED")
TRUTH_VARIANCE, PREDICTION_VARIANCE = variance("TRUTH"), variance("PREDICTION")
UNDER, OVER = mean("UNDER"), mean("OVER")
MISSED_ZEROS = count("MISSED_ZERO")


def explained_share(unexplained: Value, total: Value) -> Value:
    return 1 - divide(unexplained, total)


def _explained_share_or_nan(unexplained: Value, total: Value) -> Value:
    return where(total == 0, math.nan, explained_share(unexplained, total))


def pinball_loss(alpha: Value, under: Value, over: Value) -> Value:
    return alpha * under + (1 - alpha) * over


def _largest_size(lowest: Value, highest: Value) -> Value:
    return abs(where(-lowest > highest, lowest, highest))


def _within_one(correlation: Value) -> Value:
    return where(correlation > 1, 1.0, where(correlation < -1, -1.0, correlation))


def _pearson(covariance: Value, y_variance: Value, p_variance: Value) -> Value:
    return _within_one(divide(covariance, sqrt(y_variance) * sqrt(p_variance)))


def _concordance(covariance: Value, y_variance: Value, p_variance: Value, bias: Value) -> Value:
    # In quarters, so that the sum cannot overflow.
    total = y_variance / 4 + p_variance / 4 + (bias / 2) * (bias / 2)
    return _within_one(divide(covariance / 2, total))


_NO_VARIANCE = "the target is constant or there is only one row"

MAE = Metric((ABSOLUTE,))
MSE = Metric((SQUARED,))
RMSE = Metric((SQUARED,), sqrt)
R2 = Metric((SQUARED, TRUTH_VARIANCE), _explained_share_or_nan, "high", undefined=_NO_VARIANCE)
EXPLAINED_VARIANCE = Metric(
    (variance("RESIDUAL"), TRUTH_VARIANCE), _explained_share_or_nan, "high", undefined=_NO_VARIANCE
)
MAX_ERROR = Metric(
    (smallest("RESIDUAL"), largest("RESIDUAL")),
    _largest_size,
    unranked="one row decides it, so resampling gives no sound interval",
)
BIAS = Metric((MEAN_RESIDUAL,), lambda residual: 0 - residual, "zero")
GUARDED_MAPE = Metric((mean("GUARDED_PERCENTAGE"),))
MAPE = Metric(
    (mean("PERCENTAGE"), MISSED_ZEROS),
    lambda others, n_missed: where(n_missed > 0, math.inf, others),
    undefined="a zero target was missed",
)
SMAPE = Metric((mean("SYMMETRIC_PERCENTAGE"),))
WAPE = Metric((ABSOLUTE, mean("TRUTH_SIZE")), divide, undefined="every target is zero")
RMSE_MAE_RATIO = Metric(
    (SQUARED, ABSOLUTE),
    lambda mse, mae: divide(sqrt(mse), mae),
    unranked="it describes the shape of the errors, not their size",
    undefined="every prediction is perfect",
)
MSLE = Metric((mean("SQUARED_LOG"),), domain=log_domain("Mean Squared Logarithmic Error"))
RMSLE = Metric(MSLE.needs, sqrt, domain=log_domain("Root Mean Squared Logarithmic Error"))
PEARSON = Metric(
    (COVARIANCE, TRUTH_VARIANCE, PREDICTION_VARIANCE),
    _pearson,
    "high",
    undefined="the target or the prediction is constant",
)
CONCORDANCE = Metric(
    (*PEARSON.needs, MEAN_RESIDUAL),
    _concordance,
    "high",
    undefined="the target and the prediction are one constant",
)


@lru_cache
def pinball(alpha: float) -> Metric:
    return Metric((UNDER, OVER), partial(pinball_loss, alpha))


@lru_cache
def huber(delta: float) -> Metric:
    return Metric((mean("HUBER", delta),))


@lru_cache
def tweedie(power: float) -> Metric:
    return Metric((mean("TWEEDIE", power),), domain=tweedie_domain(power)) if power else MSE


@lru_cache
def area_over_curve(tolerance: float, term: str = "CLIPPED", normalize: bool = True) -> Metric:
    scale = tolerance if normalize else 1.0
    return Metric(
        (mean(term, tolerance),), lambda area: where(area > tolerance, tolerance, area) / scale
    )


# The names that reports, comparisons and the command line know.
DEFAULTS = {
    "mae": MAE,
    "mse": MSE,
    "rmse": RMSE,
    "r2": R2,
    "explained_variance": EXPLAINED_VARIANCE,
    "max_error": MAX_ERROR,
    "bias": BIAS,
    "mape": MAPE,
    "smape": SMAPE,
    "wape": WAPE,
    "rmse_mae_ratio": RMSE_MAE_RATIO,
}
NAMED = {
    **DEFAULTS,
    "msle": MSLE,
    "rmsle": RMSLE,
    "poisson": tweedie(1.0),
    "gamma": tweedie(2.0),
    "pearson": PEARSON,
    "ccc": CONCORDANCE,
}
WITH_PARAMETER: dict[str, Callable[[float], Metric]] = {
    "pinball": lambda alpha: pinball(check_share("pinball", "alpha", alpha)),
    "huber": lambda delta: huber(check_positive("huber", "delta", delta)),
    "tweedie": lambda power: tweedie(check_power("tweedie", power)),
    "aoc": lambda tolerance: area_over_curve(check_positive("aoc", "tolerance", tolerance)),
}
