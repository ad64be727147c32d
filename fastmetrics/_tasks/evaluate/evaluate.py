"""Many metrics of many models, from one read of the data."""

from typing import Any

from fastmetrics._data.parameters import check_flag, omits_missing
from fastmetrics._engine.executor import both, run
from fastmetrics._engine.request import Request
from fastmetrics._metrics.names import MetricsLike, make_request
from fastmetrics._reducers.protocol import Reducer
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._runtime.wording import option
from fastmetrics._sources.arguments import Arguments
from fastmetrics._sources.source import Source
from fastmetrics._tasks.evaluate.assemble import assemble
from fastmetrics._tasks.evaluate.baselines import Constants, score_baselines, training_constants
from fastmetrics._tasks.evaluate.report import Report


def evaluate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    data: Any = None,
    metrics: MetricsLike | None = None,
    by: Any = None,
    sample_weight: ArrayLike = None,
    y_train: ArrayLike = None,
    baselines: bool = False,
    nan_policy: str = "raise",
) -> Report:
    """Score one model or several by many metrics at once, overall and by group, beside baselines.

    y_pred: a prediction, or a mapping from the names of models to their predictions. All models
        are scored on the same rows. A prediction may be an `Interval`, `Quantiles`, an `Ensemble`
        or a `Normal`.
    data: a data frame, a mapping of arrays, an Arrow stream, a Dask frame, or a path, glob or list
        of paths (see `Files`). `y_true`, `y_pred`, `by` and `sample_weight` are then column names,
        and a list of predictions for one truth is a list of models.
    metrics: short names such as "rmse" or "pinball(0.9)", the metrics' functions or their names,
        your own `Metric`s, or "all". The default is mae, mse, rmse, r2, explained_variance,
        max_error, bias, mape, smape, wape and rmse_mae_ratio.
    by: one key or a list of keys. A missing key is a group of its own.
    y_train: the training targets, whose mean, median and last value become the baselines.
    baselines: score the mean of `y_true` by every metric, which takes a further pass. Otherwise it
        is scored by those metrics that need none.
    nan_policy: "raise", or "omit" to leave out and count the rows with a missing value.

    >>> fm.evaluate([1, 2, 3, 4], [1, 2, 4, 5], metrics=["mae", "rmse", "r2"])
    4 rows scored
    <BLANKLINE>
    metric    score  predicting mean
    mae         0.5
    rmse    0.70711            1.118
    r2          0.6                0
    >>> fm.evaluate([1, 2, 3, 4], {"a": [1, 2, 4, 5], "b": [2, 2, 2, 8]})["mae"]
    {'a': 0.5, 'b': 1.5}
    """
    omit = omits_missing("evaluate", nan_policy)
    baselines = check_flag("evaluate", "baselines", baselines)
    arguments = Arguments(y_true, y_pred, data, sample_weight, by, omit=omit)
    source = arguments.open()
    request = make_request(metrics, streams=not source.access.rereadable, kinds=arguments.kinds())
    constants = None if y_train is None else training_constants(y_train, omit)
    return run(source, make_report(source, request, constants, baselines))


def make_report(
    source: Source, request: Request, constants: Constants | None = None, baselines: bool = False
) -> Reducer[Report]:
    """`baselines` asks for the mean of the truth if there are no `constants`."""
    access = source.access
    if baselines and constants is None and not access.rereadable:
        raise ValueError(
            f"The baselines need a second read, which a stream does not allow. Give "
            f"{option('y_train')} instead, or read the stream into a table."
        )
    if baselines or constants:
        measurement, scored = yield from both(
            request.measure(access), score_baselines(request, access, constants)
        )
        return assemble(request, measurement, source, scored)
    return assemble(request, (yield from request.measure(access)), source)
