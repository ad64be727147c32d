"""The metrics: for each, the statistics that it needs and how to finish it from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Literal

from fastmetrics._data.parameters import check_positive, check_power, check_share
from fastmetrics._engine.arithmetic import divide, sqrt, where
from fastmetrics._engine.domains import Domain, log_domain, tweedie_domain
from fastmetrics._engine.plan import Plan
from fastmetrics._engine.statistics import (
    COVARIANCE,
    MEAN_RESIDUAL,
    Statistic,
    Term,
    Variable,
    count,
    largest,
    mean,
    smallest,
    variance,
)
from fastmetrics._runtime.typing import Value


@dataclass(frozen=True, eq=False)
class Metric:
    needs: tuple[Statistic, ...]
    finalise: Callable[..., Value] = lambda value: value
    best: Literal["low", "high", "zero"] = "low"
    domain: Domain | None = None
    unranked: str = ""  # why it cannot rank models, if it cannot
    undefined: str = ""  # when it is NaN or infinite, if it can be
    # What predicting one constant does best with: the mean, a quantile, or one found by search.
    best_constant: Literal["mean", "search"] | float = "search"
    limits: tuple[float, float] = (0, math.inf)  # the lowest and highest score that it can give

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.needs, [self.domain] if self.domain else [])


ABSOLUTE, SQUARED = mean(Term.ABSOLUTE), mean(Term.SQUARED)
TRUTH_VARIANCE, PREDICTION_VARIANCE = variance(Variable.TRUTH), variance(Variable.PREDICTION)
UNDER, OVER = mean(Term.UNDER), mean(Term.OVER)
MISSED_ZEROS = count(Term.MISSED_ZERO)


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


# The names that reports, comparisons and the command line know.
NAMED: dict[str, Metric] = {}
DEFAULTS: list[str] = []


def _named(name: str, metric: Metric, *, default: bool = False) -> Metric:
    NAMED[name] = metric
    DEFAULTS.extend([name] * default)
    return metric


@lru_cache
def pinball(alpha: float) -> Metric:
    return Metric((UNDER, OVER), partial(pinball_loss, alpha), best_constant=alpha)


@lru_cache
def huber(delta: float) -> Metric:
    return Metric((mean(Term.HUBER, delta),))


@lru_cache
def tweedie(power: float) -> Metric:
    if power == 0:
        return MSE
    return Metric((mean(Term.TWEEDIE, power),), domain=tweedie_domain(power), best_constant="mean")


@lru_cache
def area_over_curve(tolerance: float, term: Term = Term.CLIPPED, normalize: bool = True) -> Metric:
    scale = tolerance if normalize else 1.0
    return Metric(
        (mean(term, tolerance),),
        lambda area: where(area > tolerance, tolerance, area) / scale,
        limits=(0, tolerance / scale),
    )


def _share_of_variance(unexplained: Statistic) -> Metric:
    return Metric(
        (unexplained, TRUTH_VARIANCE),
        _explained_share_or_nan,
        "high",
        undefined="the target is constant or there is only one row",
        best_constant="mean",
        limits=(-math.inf, 1),
    )


def _correlation(finalise: Callable[..., Value], undefined: str, *more: Statistic) -> Metric:
    needs = (COVARIANCE, TRUTH_VARIANCE, PREDICTION_VARIANCE, *more)
    return Metric(
        needs, finalise, "high", undefined=undefined, best_constant="mean", limits=(-1, 1)
    )


MAE = _named("mae", Metric((ABSOLUTE,), best_constant=0.5), default=True)
MSE = _named("mse", Metric((SQUARED,), best_constant="mean"), default=True)
RMSE = _named("rmse", Metric((SQUARED,), sqrt, best_constant="mean"), default=True)
R2 = _named("r2", _share_of_variance(SQUARED), default=True)
EXPLAINED_VARIANCE = _named(
    "explained_variance", _share_of_variance(variance(Variable.RESIDUAL)), default=True
)
MAX_ERROR = _named(
    "max_error",
    Metric(
        (smallest(Variable.RESIDUAL), largest(Variable.RESIDUAL)),
        _largest_size,
        unranked="one row decides it, so resampling gives no sound interval",
    ),
    default=True,
)
BIAS = _named(
    "bias",
    Metric(
        (MEAN_RESIDUAL,),
        lambda e: 0 - e,
        "zero",
        best_constant="mean",
        limits=(-math.inf, math.inf),
    ),
    default=True,
)
MAPE = _named(
    "mape",
    Metric(
        (mean(Term.PERCENTAGE), MISSED_ZEROS),
        lambda others, n_missed: where(n_missed > 0, math.inf, others),
        undefined="a zero target was missed",
    ),
    default=True,
)
SMAPE = _named("smape", Metric((mean(Term.SYMMETRIC_PERCENTAGE),), limits=(0, 2)), default=True)
WAPE = _named(
    "wape",
    Metric(
        (ABSOLUTE, mean(Term.TRUTH_SIZE)),
        divide,
        undefined="every target is zero",
        best_constant=0.5,
    ),
    default=True,
)
RMSE_MAE_RATIO = _named(
    "rmse_mae_ratio",
    Metric(
        (SQUARED, ABSOLUTE),
        lambda mse, mae: divide(sqrt(mse), mae),
        unranked="it describes the shape of the errors, not their size",
        undefined="every prediction is perfect",
    ),
    default=True,
)
MSLE = _named(
    "msle", Metric((mean(Term.SQUARED_LOG),), domain=log_domain("Mean Squared Logarithmic Error"))
)
RMSLE = _named(
    "rmsle", Metric(MSLE.needs, sqrt, domain=log_domain("Root Mean Squared Logarithmic Error"))
)
_named("poisson", tweedie(1.0))
_named("gamma", tweedie(2.0))
PEARSON = _named("pearson", _correlation(_pearson, "the target or the prediction is constant"))
CONCORDANCE = _named(
    "ccc",
    _correlation(_concordance, "the target and the prediction are one constant", MEAN_RESIDUAL),
)
GUARDED_MAPE = Metric((mean(Term.GUARDED_PERCENTAGE),))  # scikit-learn's

# Each with a typical parameter, for messages.
WITH_PARAMETER: dict[str, tuple[float, Callable[[float], Metric]]] = {
    "pinball": (0.9, lambda alpha: pinball(check_share("pinball", "alpha", alpha))),
    "huber": (2, lambda delta: huber(check_positive("huber", "delta", delta))),
    "tweedie": (1.5, lambda power: tweedie(check_power("tweedie", power))),
    "aoc": (5, lambda tolerance: area_over_curve(check_positive("aoc", "tolerance", tolerance))),
}
