"""The catalogue: each built-in metric's definition, its short name, and its function's name."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

from fastmetrics._data.parameters import (
    check_integer,
    check_option,
    check_positive,
    check_power,
    check_share,
)
from fastmetrics._engine.arithmetic import divide, sqrt, where
from fastmetrics._engine.definition import Definition, Need
from fastmetrics._engine.needs import (
    AbsoluteErrorQuantile,
    BaselineLoss,
    HalfRangeOfTruth,
    ResidualQuantile,
)
from fastmetrics._metrics import formulas, ranks, uncertainty
from fastmetrics._reducers.domains import log_domain, tweedie_domain
from fastmetrics._reducers.statistics import (
    ABSOLUTE_ERROR,
    COVARIANCE,
    MEAN_RESIDUAL,
    N_ROWS,
    PREDICTION_MEAN,
    PREDICTION_VARIANCE,
    RESIDUAL_EXTREMES,
    RESIDUAL_VARIANCE,
    SQUARED_ERROR,
    TOTAL_WEIGHT,
    TRUTH_MEAN,
    TRUTH_VARIANCE,
    Term,
    count,
    mean,
)
from fastmetrics._runtime.typing import Value

UNDER, OVER = mean(Term.UNDER), mean(Term.OVER)

_UNBOUNDED, _AT_MOST_ONE = (-math.inf, math.inf), (-math.inf, 1.0)
_CONSTANT_TARGET = "the target is constant or there is only one row"
_BY_ONE_ROW = "one row decides it, so resampling gives no sound interval"


class Entry(NamedTuple):
    """A metric that has a name without a parameter."""

    definition: Definition
    function: str | None = None
    is_default: bool = False
    is_in_all: bool = True


class Family(NamedTuple):
    """Metrics that are named with a parameter, as in pinball(0.9)."""

    define: Callable[[object], Definition]  # it checks the parameter
    example: float | str
    function: str
    keyword: str  # the function's name for the parameter
    default: float | None = None  # the function's
    # Its definition for predicted distributions, if that is not the score of their points.
    of_distributions: Callable[[float], Definition] | None = None


def _share_of_variance(unexplained: Need) -> Definition:
    return Definition(
        (unexplained, TRUTH_VARIANCE),
        formulas.explained_share_or_nan,
        "high",
        limits=_AT_MOST_ONE,
        best_constant="mean",
        undefined=_CONSTANT_TARGET,
    )


def _correlation(finish: Callable[..., Value], undefined: str, *more: Need) -> Definition:
    needs = (COVARIANCE, TRUTH_VARIANCE, PREDICTION_VARIANCE, *more)
    return Definition(
        needs, finish, "high", limits=(-1, 1), best_constant="mean", undefined=undefined
    )


def _description(average: Need, variance: Need) -> Definition:
    """The variance comes from the same step, and shows whether the mean kept its digits."""
    return Definition(
        (average, variance),
        lambda average, variance: average,
        limits=_UNBOUNDED,
        judges=False,
        why_not_compared="it describes values, not errors",
    )


MAE = Definition((ABSOLUTE_ERROR,), best_constant=0.5)
MSE = Definition((SQUARED_ERROR,), best_constant="mean")
RMSE = replace(MSE, finish=sqrt)
R2 = _share_of_variance(SQUARED_ERROR)
EXPLAINED_VARIANCE = _share_of_variance(RESIDUAL_VARIANCE)
MAX_ERROR = Definition(
    RESIDUAL_EXTREMES,
    formulas.largest_size,
    over_outputs=formulas.largest_over_outputs,
    why_not_compared=_BY_ONE_ROW,
)
BIAS = Definition(
    (MEAN_RESIDUAL,), lambda residual: 0 - residual, "zero", limits=_UNBOUNDED, best_constant="mean"
)
MAPE = Definition(
    (mean(Term.PERCENTAGE), count(Term.MISSED_ZERO)),
    formulas.infinite_if_flagged,
    undefined="a zero target was missed",
    explain=formulas.explain_percentage_error,
)
GUARDED_MAPE = Definition((mean(Term.GUARDED_PERCENTAGE),))  # scikit-learn's
SMAPE = Definition((mean(Term.SYMMETRIC_PERCENTAGE),), limits=(0, 2))
WAPE = Definition(
    (ABSOLUTE_ERROR, mean(Term.TRUTH_SIZE)),
    divide,
    best_constant=0.5,
    undefined="every target is zero",
)
RMSE_MAE_RATIO = Definition(
    (SQUARED_ERROR, ABSOLUTE_ERROR),
    lambda mse, mae: divide(sqrt(mse), mae),
    judges=False,
    why_not_compared="it describes the shape of the errors, not their size",
    undefined="every prediction is perfect",
)
MSLE = Definition((mean(Term.SQUARED_LOG),), domain=log_domain("Mean Squared Logarithmic Error"))
RMSLE = Definition(MSLE.needs, sqrt, domain=log_domain("Root Mean Squared Logarithmic Error"))
PEARSON = _correlation(formulas.pearson, "the target or the prediction is constant")
CONCORDANCE = _correlation(
    formulas.concordance, "the target and the prediction are one constant", MEAN_RESIDUAL
)
KGE = replace(
    _correlation(
        formulas.kling_gupta,
        "the target or the prediction is constant, or the mean of the target is zero",
        MEAN_RESIDUAL,
        TRUTH_MEAN,
    ),
    limits=_AT_MOST_ONE,
)
R2_AROUND_ZERO = replace(
    R2,
    needs=(SQUARED_ERROR, TRUTH_MEAN, TRUTH_VARIANCE),
    finish=formulas.explained_share_around_zero,
    undefined="every target is zero",
)
RROC_AREA = Definition(
    (RESIDUAL_VARIANCE, TOTAL_WEIGHT),
    formulas.area_over_rroc,
    why_not_compared="it ranks them as explained_variance does",
)


@lru_cache
def pinball(alpha: float) -> Definition:
    return Definition((UNDER, OVER), partial(formulas.pinball_loss, alpha), best_constant=alpha)


@lru_cache
def huber(delta: float) -> Definition:
    return Definition((mean(Term.HUBER, delta),))


@lru_cache
def tweedie(power: float) -> Definition:
    if power == 0:
        return MSE
    return Definition(
        (mean(Term.TWEEDIE, power),), domain=tweedie_domain(power), best_constant="mean"
    )


@lru_cache
def d2(loss: Definition) -> Definition:
    """1 - the loss / that of the best constant."""
    if loss is MSE:
        return R2
    return Definition(
        (*loss.needs, BaselineLoss(loss)),
        lambda *values: formulas.explained_share_or_nan(loss.finish(*values[:-1]), values[-1]),
        "high",
        needs_point=loss.needs_point,
        domain=loss.domain,
        limits=_AT_MOST_ONE,
        best_constant=loss.best_constant,
        why_not_compared="it ranks them as its loss does, so use mae, pinball or tweedie",
        undefined="the best constant is perfect, or outside the domain of the loss",
    )


@lru_cache
def adjusted_r2(n_features: int) -> Definition:
    return replace(
        R2,
        needs=(*R2.needs, N_ROWS),
        finish=lambda mse, variance, n_rows: formulas.adjusted_share(
            n_features, R2.finish(mse, variance), n_rows
        ),
        why_not_compared="it ranks them as r2 does",
        undefined="the target is constant or there are too few rows",
    )


@lru_cache
def error_quantile(level: float) -> Definition:
    return Definition(
        (AbsoluteErrorQuantile(level),), why_not_compared="quantiles do not merge exactly"
    )


@lru_cache
def optimal_shift(alpha: float) -> Definition:
    why_not_compared = "quantiles do not merge exactly"
    return Definition(
        (ResidualQuantile(alpha),),
        best="zero",
        limits=_UNBOUNDED,
        why_not_compared=why_not_compared,
    )


@lru_cache
def area_over_curve(tolerance: float, squared: bool = False, normalize: bool = True) -> Definition:
    scale = tolerance if normalize else 1.0
    return Definition(
        (mean(Term.CLIPPED_SQUARED if squared else Term.CLIPPED, tolerance),),
        lambda area: where(area > tolerance, tolerance, area) / scale,
        limits=(0, tolerance / scale),
    )


@lru_cache
def area_up_to_largest_error(squared: bool = False) -> Definition:
    return Definition(
        (SQUARED_ERROR if squared else ABSOLUTE_ERROR, *RESIDUAL_EXTREMES),
        partial(formulas.share_of_largest, 2 if squared else 1),
        limits=(0, 1),
        judges=False,
        why_not_compared=_BY_ONE_ROW,
    )


NORMALIZED_RMSE = {
    "mean": Definition(
        (SQUARED_ERROR, TRUTH_MEAN),
        lambda mse, mean: divide(sqrt(mse), abs(mean)),
        best_constant="mean",
        undefined="the mean of the target is zero",
    ),
    "range": Definition(
        (SQUARED_ERROR, HalfRangeOfTruth()),
        lambda mse, half_range: divide(sqrt(mse) / 2, half_range),
        best_constant="mean",
        why_not_compared="it ranks them as rmse does",
        undefined=_CONSTANT_TARGET,
    ),
    "std": Definition(
        (SQUARED_ERROR, TRUTH_VARIANCE),
        lambda mse, variance: divide(sqrt(mse), sqrt(variance)),
        best_constant="mean",
        undefined=_CONSTANT_TARGET,
    ),
}

ENTRIES = {
    "mae": Entry(MAE, "mean_absolute_error", is_default=True),
    "mse": Entry(MSE, "mean_squared_error", is_default=True),
    "rmse": Entry(RMSE, "root_mean_squared_error", is_default=True),
    "r2": Entry(R2, "r2_score", is_default=True),
    "explained_variance": Entry(EXPLAINED_VARIANCE, "explained_variance_score", is_default=True),
    "max_error": Entry(MAX_ERROR, "max_error", is_default=True),
    "bias": Entry(BIAS, "mean_bias_error", is_default=True),
    "mape": Entry(MAPE, "mean_absolute_percentage_error", is_default=True),
    "smape": Entry(SMAPE, "symmetric_mean_absolute_percentage_error", is_default=True),
    "wape": Entry(WAPE, "weighted_absolute_percentage_error", is_default=True),
    "rmse_mae_ratio": Entry(RMSE_MAE_RATIO, is_default=True),
    "msle": Entry(MSLE, "mean_squared_log_error"),
    "rmsle": Entry(RMSLE, "root_mean_squared_log_error"),
    "poisson": Entry(tweedie(1.0), "mean_poisson_deviance"),
    "gamma": Entry(tweedie(2.0), "mean_gamma_deviance"),
    "pearson": Entry(PEARSON, "pearson_correlation"),
    "ccc": Entry(CONCORDANCE, "concordance_correlation"),
    "spearman": Entry(ranks.SPEARMAN, "spearman_correlation", is_in_all=False),
    "kendall": Entry(ranks.KENDALL, "kendall_tau", is_in_all=False),
    "gini": Entry(ranks.GINI, "gini_score", is_in_all=False),
    "r2_zero": Entry(R2_AROUND_ZERO),
    "nse": Entry(R2),
    "kge": Entry(KGE),
    "mean_true": Entry(_description(TRUTH_MEAN, TRUTH_VARIANCE)),
    "mean_pred": Entry(_description(PREDICTION_MEAN, PREDICTION_VARIANCE)),
    "d2_absolute_error": Entry(d2(MAE), "d2_absolute_error_score"),
    "medae": Entry(error_quantile(0.5), "median_absolute_error"),
    "aoc": Entry(area_up_to_largest_error(), "regression_auc_score", is_in_all=False),
    "rroc_aoc": Entry(RROC_AREA, "rroc_aoc_score", is_in_all=False),
}


def _normalized_rmse(normalization: object) -> Definition:
    check_option("nrmse", "normalization", normalization, NORMALIZED_RMSE)
    return NORMALIZED_RMSE[str(normalization)]


FAMILIES = {
    "pinball": Family(
        lambda alpha: pinball(check_share("pinball", "alpha", alpha)),
        0.9, "mean_pinball_loss", "alpha", 0.5, uncertainty.pinball,
    ),
    "huber": Family(
        lambda delta: huber(check_positive("huber", "delta", delta)),
        2, "mean_huber_loss", "delta", 1,
    ),
    "tweedie": Family(
        lambda power: tweedie(check_power("tweedie", power)),
        1.5, "mean_tweedie_deviance", "power", 0,
    ),
    "aoc": Family(
        lambda tolerance: area_over_curve(check_positive("aoc", "tolerance", tolerance)),
        5, "regression_auc_score", "max_tolerance",
    ),
    "d2_pinball": Family(
        lambda alpha: d2(pinball(check_share("d2_pinball", "alpha", alpha))),
        0.9, "d2_pinball_score", "alpha", 0.5, lambda alpha: d2(uncertainty.pinball(alpha)),
    ),
    "d2_tweedie": Family(
        lambda power: d2(tweedie(check_power("d2_tweedie", power))),
        1.5, "d2_tweedie_score", "power", 0,
    ),
    "nrmse": Family(
        _normalized_rmse,
        "mean", "normalized_root_mean_squared_error", "normalization",
    ),
    "adjusted_r2": Family(
        lambda n_features: adjusted_r2(check_integer("adjusted_r2", "n_features", n_features, 0)),
        3, "adjusted_r2_score", "n_features",
    ),
    "optimal_shift": Family(
        lambda alpha: optimal_shift(check_share("optimal_shift", "alpha", alpha)),
        0.9, "optimal_shift", "alpha", 0.5,
    ),
}  # fmt: skip

# Percentiles of the absolute error are spelt p90, p99.9 and so on.
PERCENTILE_FUNCTION, PERCENTILE_KEYWORD = "absolute_error_quantile", "q"
PERCENTILES_IN_ALL = ("p90", "p95", "p99")


class Scaled(NamedTuple):
    """An error over that of the naive forecast on a history, which only forecasts have."""

    unscaled: str
    function: str
    power: int  # of the errors that are averaged


SCALED = {
    "mase": Scaled("mae", "mean_absolute_scaled_error", 1),
    "rmsse": Scaled("rmse", "root_mean_squared_scaled_error", 2),
}
