"""Regression metrics at memory speed.

Every function takes the truth first. Percentages are fractions, and `sample_weight` weights every
mean, variance and quantile. These arguments mean the same wherever a function does not describe
them itself.

Args:
    y_true: The true values, as an array, list, column or frame of any supported library.
    y_pred: The predictions, in the same shape. The residual `e` is `y_true - y_pred`.
    models: A mapping from the names of models to their predictions or, with `data`, a list of
        columns.
    sample_weight: A weight for each row, which may not be negative. A row of weight 0 does not
        count.
    multioutput: How the scores of several outputs, the columns of 2-D input, are combined:
        "uniform_average", an array of weights, or "raw_values" to keep them apart.
    data: A data frame, a mapping of arrays, a query (a polars LazyFrame, a DuckDB relation or a
        pyarrow Dataset), an Arrow stream, a Dask frame, or a path, glob or list of paths (see
        `Files`). The truth, predictions, weights and keys are then the names of its columns.
    nan_policy: "raise" makes a missing value an error, and "omit" leaves out its row.
    confidence: The level of the intervals and verdicts, between 0 and 1.
    n_resamples: The number of bootstrap resamples.
    seed: The seed of the resamples. With None, they differ from call to call.
"""

import importlib
import sys
from typing import TYPE_CHECKING

from fastmetrics._data.predictions import Ensemble, Interval, Normal, Quantiles
from fastmetrics._metrics.agreement import (
    concordance_correlation,
    mean_bias_error,
    pearson_correlation,
)
from fastmetrics._metrics.deviances import (
    mean_gamma_deviance,
    mean_poisson_deviance,
    mean_tweedie_deviance,
)
from fastmetrics._metrics.errors import (
    max_error,
    mean_absolute_error,
    mean_huber_loss,
    mean_pinball_loss,
    mean_squared_error,
    root_mean_squared_error,
)
from fastmetrics._metrics.explained import (
    adjusted_r2_score,
    d2_absolute_error_score,
    d2_pinball_score,
    d2_tweedie_score,
    explained_variance_score,
    r2_score,
)
from fastmetrics._metrics.intervals import (
    crps,
    interval_coverage,
    mean_interval_score,
    quantile_crps,
)
from fastmetrics._metrics.quantiles import absolute_error_quantile, median_absolute_error
from fastmetrics._metrics.ranks import gini_score, kendall_tau, spearman_correlation
from fastmetrics._metrics.rec import rec_curve, regression_auc_score
from fastmetrics._metrics.relative import (
    mean_absolute_percentage_error,
    mean_squared_log_error,
    normalized_root_mean_squared_error,
    root_mean_squared_log_error,
    symmetric_mean_absolute_percentage_error,
    weighted_absolute_percentage_error,
)
from fastmetrics._metrics.rroc import optimal_shift, rroc_aoc_score, rroc_curve
from fastmetrics._metrics.scaled import mean_absolute_scaled_error, root_mean_squared_scaled_error
from fastmetrics._metrics.user_metric import Metric
from fastmetrics._present.table import Table
from fastmetrics._runtime.config import __version__ as __version__
from fastmetrics._runtime.config import show_config
from fastmetrics._runtime.threads import get_num_threads, set_num_threads
from fastmetrics._sources.files.file_set import Files
from fastmetrics._tasks.evaluate.evaluate import evaluate
from fastmetrics._tasks.evaluate.report import Report
from fastmetrics._tasks.segments import bins, every

if TYPE_CHECKING:
    from fastmetrics._tasks.accumulate.accumulator import Accumulator
    from fastmetrics._tasks.calibration.calibration import calibration
    from fastmetrics._tasks.calibration.plot import plot_calibration
    from fastmetrics._tasks.compare.compare import compare
    from fastmetrics._tasks.compare.comparison import Comparison
    from fastmetrics._tasks.diagnose.diagnose import diagnose
    from fastmetrics._tasks.diagnose.finding import Finding
    from fastmetrics._tasks.diagnose.worst import WorstErrors, worst_errors
    from fastmetrics._tasks.forecasts.evaluate import evaluate_forecasts
    from fastmetrics._tasks.forecasts.report import ForecastReport
    from fastmetrics._tasks.html_report.page import write_html_report
    from fastmetrics._tasks.plots.curves import plot_rec_curve_with_annotations, plot_rroc_curve
    from fastmetrics._tasks.plots.scatter import plot_predicted_vs_actual, plot_residuals
    from fastmetrics._tasks.rank_models.rank_models import rank_models
    from fastmetrics._tasks.rank_models.ranking import Ranking
    from fastmetrics._tasks.scorer import scorer

# These tasks are imported when they are first used, which keeps a script's start-up short.
_TASK_MODULES = {
    "Accumulator": "accumulate.accumulator",
    "Comparison": "compare.comparison",
    "Finding": "diagnose.finding",
    "ForecastReport": "forecasts.report",
    "Ranking": "rank_models.ranking",
    "WorstErrors": "diagnose.worst",
    "calibration": "calibration.calibration",
    "compare": "compare.compare",
    "diagnose": "diagnose.diagnose",
    "evaluate_forecasts": "forecasts.evaluate",
    "plot_calibration": "calibration.plot",
    "plot_predicted_vs_actual": "plots.scatter",
    "plot_rec_curve_with_annotations": "plots.curves",
    "plot_residuals": "plots.scatter",
    "plot_rroc_curve": "plots.curves",
    "scorer": "scorer",
    "rank_models": "rank_models.rank_models",
    "worst_errors": "diagnose.worst",
    "write_html_report": "html_report.page",
}

__all__ = [
    "Accumulator",
    "Comparison",
    "Ensemble",
    "Files",
    "Finding",
    "ForecastReport",
    "Interval",
    "Metric",
    "Normal",
    "Quantiles",
    "Ranking",
    "Report",
    "Table",
    "WorstErrors",
    "absolute_error_quantile",
    "adjusted_r2_score",
    "bins",
    "calibration",
    "compare",
    "concordance_correlation",
    "crps",
    "d2_absolute_error_score",
    "d2_pinball_score",
    "d2_tweedie_score",
    "diagnose",
    "evaluate",
    "evaluate_forecasts",
    "every",
    "explained_variance_score",
    "get_num_threads",
    "gini_score",
    "interval_coverage",
    "kendall_tau",
    "max_error",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "mean_absolute_scaled_error",
    "mean_bias_error",
    "mean_gamma_deviance",
    "mean_huber_loss",
    "mean_interval_score",
    "mean_pinball_loss",
    "mean_poisson_deviance",
    "mean_squared_error",
    "mean_squared_log_error",
    "mean_tweedie_deviance",
    "median_absolute_error",
    "normalized_root_mean_squared_error",
    "optimal_shift",
    "pearson_correlation",
    "plot_calibration",
    "plot_predicted_vs_actual",
    "plot_rec_curve_with_annotations",
    "plot_residuals",
    "plot_rroc_curve",
    "quantile_crps",
    "r2_score",
    "rank_models",
    "rec_curve",
    "regression_auc_score",
    "root_mean_squared_error",
    "root_mean_squared_log_error",
    "root_mean_squared_scaled_error",
    "rroc_aoc_score",
    "rroc_curve",
    "scorer",
    "set_num_threads",
    "show_config",
    "spearman_correlation",
    "symmetric_mean_absolute_percentage_error",
    "weighted_absolute_percentage_error",
    "worst_errors",
    "write_html_report",
]


def _publish() -> None:
    """Give each loaded name this module, so that pickles outlive any refactoring."""
    for name, task in _TASK_MODULES.items():
        if hasattr(module := sys.modules.get(f"{__name__}._tasks.{task}"), name):
            globals()[name] = getattr(module, name)
    for name in globals().keys() & __all__:
        globals()[name].__module__ = __name__


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:  # a type checker would take any misspelt name for a task

    def __getattr__(name: str) -> object:
        if name not in _TASK_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        importlib.import_module(f"{__name__}._tasks.{_TASK_MODULES[name]}")
        _publish()
        return globals()[name]


_publish()
