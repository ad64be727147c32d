"""Forecasts of many series, scored series by series beside naive baselines."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmetrics._data.batch import Batch, Names, make_batch, missing_rows
from fastmetrics._data.columns import Stack, as_column
from fastmetrics._data.groups import numbered
from fastmetrics._data.parameters import (
    check_integer,
    check_share,
    invalid,
    omits_missing,
    unknown_name,
)
from fastmetrics._engine.arithmetic import average
from fastmetrics._engine.plan import Plan, no_rows
from fastmetrics._engine.quantiles import error_quantiles, group_quantiles
from fastmetrics._engine.request import Request, make_request, split_names
from fastmetrics._engine.summary import Summary
from fastmetrics._metrics.intervals import score_interval
from fastmetrics._metrics.scaled import SCALED, scaled
from fastmetrics._present.table import Printable, Table, keyed_table, list_notes
from fastmetrics._runtime.errors import UnknownNameError
from fastmetrics._runtime.typing import Array, ArrayLike, Floats
from fastmetrics._sources.arguments import column_names
from fastmetrics._sources.frames import read_frame
from fastmetrics._tasks.evaluate.report import describe_rows, score_summary
from fastmetrics._tasks.forecasts.panel import Panel, lay_out

Intervals = Mapping[str, Mapping[float, tuple[str, str]]]
Scores = dict[str, Floats]  # each is series by models

_DEFAULTS = ("mae", "rmse", "bias", "smape", "wape", "mase", "rmsse")
_INTERVALS = ("coverage", "interval_score", "msis")
_UNSCALED = {"mase": "mae", "rmsse": "rmse"}


@dataclass(frozen=True, repr=False)
class ForecastReport(Printable):
    """What `evaluate_forecasts` returns.

    `series` has a row for each series and model, `summary` each metric's mean over the series,
    and `pooled` each metric over all rows. `n_undefined` counts, for each metric, the series that
    are left out of its mean.

    >>> past, future = {"y": [1, 2, 4]}, {"y": [5, 7], "model": [5, 6]}
    >>> fm.evaluate_forecasts("y", "model", data=future, history=past).summary["mae"]
    array([0.5, 2. ])
    """

    series: Table
    summary: Table
    pooled: Table
    n: int
    n_missing: int
    n_undefined: dict[str, int]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON."""
        return {k: v.to_dict() if isinstance(v, Table) else v for k, v in vars(self).items()}

    def _sections(self) -> list[str | Table]:
        heading = f"{describe_rows(self.n, self.n_missing)}. Means over series:"
        return [heading, self.summary, list_notes(self.notes)]


def evaluate_forecasts(
    y_true: str,
    models: str | list[str],
    *,
    data: Any,
    history: Any,
    by: str | list[str] | None = None,
    time: str | None = None,
    season: int = 1,
    intervals: Intervals | None = None,
    metrics: str | Iterable[str] | None = None,
    nan_policy: str = "raise",
) -> ForecastReport:
    """Score the forecasts in the columns `models` of `data`, for each series in `by`.

    `history` has the columns `y_true`, `by` and `time`. It gives the scale of MASE and RMSSE, and
    the models "naive" and, if `season` > 1, "seasonal_naive". With `time`, rows may come in any
    order. All models are scored on the same rows and the same series.

    metrics: mase, rmsse and any of `evaluate`'s. The default is mae, rmse, bias, smape, wape, mase
        and rmsse.
    intervals: such as {"ets": {0.95: ("lo", "hi")}}, which adds coverage_95, interval_score_95
        and msis_95: the interval score over the scale of MASE.

    >>> past = {"sku": list("aaabbb"), "y": [1, 2, 3, 10, 30, 20]}
    >>> future = {"sku": list("aabb"), "y": [4, 5, 20, 50], "ets": [4, 4, 20, 35]}
    >>> fm.evaluate_forecasts("y", ["ets"], data=future, history=past, by="sku", metrics="mase")
    4 rows scored. Means over series:
    <BLANKLINE>
    model  n_series  mase
    ets           2   0.5
    naive         2  1.25
    """
    season = check_integer("evaluate_forecasts", "season", season, 1)
    omit, intervals = omits_missing("evaluate_forecasts", nan_policy), intervals or {}
    names, request = _parse_metrics(metrics)
    own = list(dict.fromkeys(column_names(models, "models")))
    keys = () if by is None else column_names(by, "by")
    shared = [y_true, *keys, *([] if time is None else [time])]
    bounds = _interval_columns(intervals)
    test, past = _read(data, "data", [*shared, *own, *bounds]), _read(history, "history", shared)

    described = Names(f"column {y_true!r}", "models", outputs=tuple(f"column {m!r}" for m in own))
    forecasts = {model: test[model] for model in own}
    batch = make_batch(test[y_true], Stack(forecasts.values()), names=described, shared_truth=True)
    y_train = as_column(past[y_true], "history")
    panel = Panel(
        lay_out(test, batch.y_true.n_rows, keys, time, "data"),
        lay_out(past, y_train.n_rows, keys, time, "history"),
        Batch(y_train, y_train, omit=omit, names=Names(f"column {y_true!r} of history")),
        season,
    )
    if omit:
        others = [as_column(test[name], name) for name in bounds]
        batch.omit, batch.skip = True, missing_rows([batch.y_true, batch.y_pred, *others])
    if request.plan.domains:  # the baselines may leave a metric's domain; the user's models may not
        request.plan.summarise(batch)

    steps = panel.steps_ahead()
    for name, period in {"naive": 1, **({"seasonal_naive": season} if season > 1 else {})}.items():
        forecasts.setdefault(name, panel.naive_forecast(period, steps))
    batch.y_pred = as_column(Stack(forecasts.values()), "models")
    batch.groups = numbered(panel.series, panel.n_series)
    sizes, n_missing, by_series, pooled = _score_points(request, batch)
    by_series, pooled = (_renamed(names, scores) for scores in (by_series, pooled))
    _add_intervals(intervals, list(forecasts), test, batch, by_series, pooled)
    _scale(panel, sizes, by_series, pooled)
    keys_of_series = {
        str(k): labels.as_array() for k, labels in zip(keys, panel.labels, strict=False)
    }
    return _assemble(keys_of_series, list(forecasts), sizes, n_missing, by_series, pooled)


def _read(table: Any, argument: str, wanted: list[Hashable]) -> dict[Hashable, ArrayLike]:
    try:
        columns = read_frame(table, dict.fromkeys(wanted))
    except UnknownNameError as error:
        raise UnknownNameError(f"In {argument}: {error}") from None
    if columns is None:
        raise TypeError(
            f"{argument} must be a data frame or a mapping, not {type(table).__name__}."
        )
    return columns


def _interval_columns(intervals: Intervals) -> list[str]:
    try:
        return [n for levels in intervals.values() for lo, hi in levels.values() for n in (lo, hi)]
    except (AttributeError, TypeError, ValueError):
        expected = 'like {"model": {0.95: ("lower column", "upper column")}}'
        raise invalid("evaluate_forecasts", "intervals", expected, intervals) from None


def _parse_metrics(metrics: str | Iterable[str] | None) -> tuple[tuple[str, ...], Request]:
    names = _DEFAULTS if metrics is None else split_names(metrics)
    request = make_request([_UNSCALED.get(name, name) for name in names], also_known=_UNSCALED)
    return (*request.names, *_UNSCALED) if request.everything else names, request


def _renamed(names: tuple[str, ...], scores: Scores) -> Scores:
    """mase and rmsse begin as their unscaled errors."""
    return {name: scores[_UNSCALED.get(name, name)] for name in names}


def _score_points(request: Request, batch: Batch) -> tuple[Array, int, Scores, Scores]:
    summary = Summary(request.lenient_plan, request.lenient_plan.summarise(batch))
    of_series = of_all = None
    if request.quantiles:
        of_series = group_quantiles(batch, request.levels)
        of_all = error_quantiles(
            replace(batch, groups=None), summary.n_outputs, request.levels, True
        )
    by_series = score_summary(request, summary, of_series)
    sizes, n_missing = by_series.measured.n_rows[:, 0], by_series.measured.n_missing[:, 0].sum()
    if not sizes.any():
        raise no_rows(n_missing)
    pooled = score_summary(request, summary.pooled(), of_all)
    return sizes.astype(np.int64), int(n_missing), by_series.scores, pooled.scores


def _add_intervals(
    intervals: Intervals,
    models: list[Hashable],
    test: Mapping[Hashable, ArrayLike],
    batch: Batch,
    by_series: Scores,
    pooled: Scores,
) -> None:
    for model, levels in intervals.items():
        if model not in models:
            raise unknown_name("model", model, models)
        for level, (lower, upper) in levels.items():
            check_share("evaluate_forecasts", "intervals", level, closed=False)
            coverage, score = _score_interval(batch, test, lower, upper, level)
            for kind, values in zip(_INTERVALS, (coverage, score, score), strict=True):
                for scores, rows in ((by_series, values[:-1]), (pooled, values[-1:])):
                    blank = np.full((len(rows), len(models)), np.nan)
                    column = scores.setdefault(f"{kind}_{100 * level:.10g}", blank)
                    column[:, models.index(model)] = rows


def _score_interval(
    batch: Batch, test: Mapping[Hashable, ArrayLike], lower: str, upper: str, level: float
) -> tuple[Floats, Floats]:
    """Of each series, and then of all of them together."""
    names = {
        "y_true": batch.names.y_true,
        "lower": f"column {lower!r}",
        "upper": f"column {upper!r}",
    }
    arrays = {"y_true": batch.y_true, "lower": test[lower], "upper": test[upper]}

    def open_pair(a: str, b: str) -> Batch:
        pair = make_batch(arrays[a], arrays[b], names=Names(names[a], names[b]))
        return replace(pair, omit=batch.omit, skip=batch.skip, groups=batch.groups)

    def measure(plan: Plan, a: str, b: str) -> Floats:
        states = plan.summarise(open_pair(a, b))
        pooled = Summary(plan, states).pooled().states
        return plan.read_in_range(np.concatenate([states, pooled]))[..., 0]

    return score_interval(open_pair, measure, level)


def _scale(panel: Panel, sizes: Array, by_series: Scores, pooled: Scores) -> None:
    """Divide by each series' own naive error. Pooled, that is the mean over rows so scaled."""
    kinds = {n: "mase" if n.startswith("msis") else n for n in by_series}
    kinds = {name: kind for name, kind in kinds.items() if kind in SCALED}
    naive = panel.naive_errors(make_request([_UNSCALED[kind] for kind in kinds.values()] or "mae"))
    for name, kind in kinds.items():
        scale = naive.score(SCALED[kind])
        by_series[name] = scaled(by_series[name], scale)
        defined, power = (scale[:, 0] > 0) & (sizes > 0), 2 if kind == "rmsse" else 1
        means = _mean_over(by_series[name][defined] ** power, sizes[defined])
        pooled[name] = means[None] ** (1 / power)


def _mean_over(scores: Floats, weights: Array | None = None) -> Floats:
    return (
        np.asarray(average(scores.T, weights)) if len(scores) else np.full(scores.shape[1], np.nan)
    )


def _assemble(
    keys: dict[str, Array],
    model_names: list[Hashable],
    sizes: Array,
    n_missing: int,
    by_series: Scores,
    pooled: Scores,
) -> ForecastReport:
    models, has_rows = np.array(model_names, object), sizes > 0
    means, n_undefined = {}, {}
    for name, scores in by_series.items():
        # A model with no score in any series, or without this interval, decides nothing.
        is_finite = np.isfinite(scores)
        defined = is_finite[:, is_finite.any(axis=0)].all(axis=1) & is_finite.any(axis=1)
        means[name], n_undefined[name] = (
            _mean_over(scores[defined]),
            int((has_rows & ~defined).sum()),
        )
    notes = [
        f"{name} is undefined for {n:,} series, for some model or baseline. "
        "They are left out of its mean for all models."
        for name, n in n_undefined.items()
        if n
    ]
    if not has_rows.all():
        notes.append(f"No scores for {(~has_rows).sum():,} series in which every row is missing.")
    series = keyed_table(
        {name: labels.repeat(len(models)) for name, labels in keys.items()},
        {"model": np.tile(models, len(sizes)), "n": sizes.repeat(len(models))}
        | {name: scores.ravel() for name, scores in by_series.items()},
        n_labels=1,
    )
    return ForecastReport(
        series,
        Table({"model": models, "n_series": np.full(len(models), has_rows.sum()), **means}),
        Table({"model": models, **{name: scores[0] for name, scores in pooled.items()}}),
        int(sizes.sum()),
        n_missing,
        n_undefined,
        notes,
    )
