"""Regression metrics at memory speed.

Every function takes the truth first. The residual is e = y_true - y_pred, percentages are
fractions, and `sample_weight` weights every mean and quantile. With several outputs,
`multioutput` is "uniform_average", "raw_values" (a score for each) or an array of weights.
"""

from fastmetrics._metrics.errors import (
    max_error,
    mean_absolute_error,
    mean_absolute_percentage_error,
    mean_gamma_deviance,
    mean_pinball_loss,
    mean_poisson_deviance,
    mean_squared_error,
    mean_squared_log_error,
    mean_tweedie_deviance,
    median_absolute_error,
    root_mean_squared_error,
    root_mean_squared_log_error,
)
from fastmetrics._metrics.explained import (
    d2_absolute_error_score,
    d2_pinball_score,
    d2_tweedie_score,
    explained_variance_score,
    r2_score,
)
from fastmetrics._metrics.rec import rec_curve, regression_auc_score
from fastmetrics._runtime.config import __version__ as __version__
from fastmetrics._runtime.config import show_config
from fastmetrics._runtime.threads import get_num_threads, set_num_threads

__all__ = [
    "d2_absolute_error_score",
    "d2_pinball_score",
    "d2_tweedie_score",
    "explained_variance_score",
    "get_num_threads",
    "max_error",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "mean_gamma_deviance",
    "mean_pinball_loss",
    "mean_poisson_deviance",
    "mean_squared_error",
    "mean_squared_log_error",
    "mean_tweedie_deviance",
    "median_absolute_error",
    "r2_score",
    "rec_curve",
    "regression_auc_score",
    "root_mean_squared_error",
    "root_mean_squared_log_error",
    "set_num_threads",
    "show_config",
]

# Pickles, such as a fitted GridSearchCV, then name the public module and outlive any refactoring.
for _name in __all__:
    globals()[_name].__module__ = __name__
