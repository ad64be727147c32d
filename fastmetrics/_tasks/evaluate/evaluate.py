"""Many metrics of many models, from one read of the data."""

from typing import Any

from fastmetrics._data.layout import AxisLike, check_axis
from fastmetrics._data.parameters import check_flag, omits_missing
from fastmetrics._engine.executor import both, by_tile, run
from fastmetrics._engine.request import Measurement, Request
from fastmetrics._metrics.names import MetricsLike, list_metrics, make_request
from fastmetrics._reducers.protocol import Reducer
from fastmetrics._reducers.summary import check_size
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._runtime.wording import option
from fastmetrics._sources.arguments import Arguments
from fastmetrics._sources.source import Access, Source, Tiling
from fastmetrics._tasks.evaluate.assemble import assemble
from fastmetrics._tasks.evaluate.baselines import (
    Baselines,
    Constants,
    score_baselines,
    training_constants,
)
from fastmetrics._tasks.evaluate.report import Report
from fastmetrics._tasks.evaluate.tiles import join_measurements, join_outputs


def evaluate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    data: Any = None,
    metrics: MetricsLike | None = None,
    axis: AxisLike = None,
    where: ArrayLike = None,
    by: Any = None,
    sample_weight: ArrayLike = None,
    y_train: ArrayLike = None,
    baselines: bool = False,
    nan_policy: str = "raise",
) -> Report:
    """Score one model or several by many metrics at once, overall and by group, beside baselines.

    Args:
        y_pred: A prediction, or a mapping from the names of models to their predictions. A
            prediction may be an array, an `Interval`, `Quantiles`, an `Ensemble` or a `Normal`.
            With `data`, a list of columns for one truth is a list of models. All models are scored
            on the same rows.
        metrics: Short names such as "rmse" or "pinball(0.9)", the metrics' functions or their
            names, your own `Metric` objects, or "all". The default is mae, mse, rmse, r2,
            explained_variance, max_error, bias, mape, smape, wape and rmse_mae_ratio.
        axis: The axes to reduce, by position or, for DataArrays, by name. Each score then has the
            shape of those that are left. By default, 2-D input is rows by outputs, whose scores are
            averaged, and any other is reduced along all axes.
        where: A boolean mask. A value where it is False counts as neither used nor missing.
        by: One key to group by, or a list or mapping of keys, along the one reduced axis. `every`
            and `bins` make keys from times and numbers. A missing key is a group of its own.
        sample_weight: The weights. Like `where`, they have the truth's dimensions, with size 1
            where they repeat, or are 1-D along the first axis. DataArrays broadcast by name.
        y_train: The training targets, whose mean, median and last value become the baselines.
        baselines: Whether to score the mean of `y_true` by every metric, which takes a further
            pass. Otherwise it is scored by those metrics that need none.
        nan_policy: "raise" makes a missing value an error, and "omit" leaves out and counts its
            row. Each output keeps its own rows.

    Returns:
        A `Report`.

    >>> fm.evaluate([1, 2, 3, 4], [1, 2, 4, 5], metrics=["mae", "rmse", "r2"])
    4 rows scored
    <BLANKLINE>
    metric    score  predicting mean
    mae         0.5
    rmse    0.70711            1.118
    r2          0.6                0
    >>> fm.evaluate([1, 2, 3, 4], {"a": [1, 2, 4, 5], "b": [2, 2, 2, 8]})["mae"]
    {'a': 0.5, 'b': 1.5}
    >>> fm.evaluate([[1, 2], [3, 4]], [[2, 2], [2, 8]], axis=1)["mae"]
    array([0.5, 2.5])
    """
    omit = omits_missing("evaluate", nan_policy)
    baselines = check_flag("evaluate", "baselines", baselines)
    axes = check_axis("evaluate", axis)
    arguments = Arguments(
        y_true, y_pred, data, sample_weight, by, omit=omit, any_shape=True, axis=axes, where=where
    )
    listed = None if metrics is None else list_metrics(metrics)
    request = make_request(listed, kinds=arguments.kinds())
    has_further_needs = any(metric.further_needs for metric in request.metrics.values())
    source = arguments.open(one_pass=not has_further_needs and not baselines)
    if not source.access.rereadable:
        request = make_request(listed, streams=True, kinds=arguments.kinds())
    if source.tiling and has_further_needs:
        source = source.with_whole_outputs()
    constants = None if y_train is None else training_constants(y_train, omit, axes)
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
    if source.tiling:
        measurement, scored = yield from _measure_tiles(
            source.tiling, request, constants, baselines
        )
    else:
        measurement, scored = yield from _measure(access, request, constants, baselines)
    return assemble(request, measurement, source, scored)


def _measure(
    access: Access, request: Request, constants: Constants | None, baselines: bool
) -> Reducer[tuple[Measurement, Baselines | None]]:
    if not (baselines or constants):
        return (yield from request.measure(access)), None
    return (yield from both(request.measure(access), score_baselines(request, access, constants)))


def _measure_tiles(
    tiling: Tiling, request: Request, constants: Constants | None, baselines: bool
) -> Reducer[tuple[Measurement, Baselines | None]]:
    check_size(1, len(tiling.names.models or [None]) * tiling.n_outputs, request.plan)
    if constants:
        constants = constants.arranged_for(tiling.names, tiling.n_outputs)
    parts = yield from by_tile(
        _measure(tiling.access, request, constants and constants.take(outputs), baselines)
        for outputs in tiling.outputs
    )
    measurement = join_measurements(tiling, [own for own, _ in parts])
    if not (scored := [own for _, own in parts if own]):
        return measurement, None
    scores = {n: join_outputs(tiling, [own.scores[n] for own in scored]) for n in scored[0].scores}
    return measurement, Baselines(scored[0].names, scores)
