"""The tables of a panel's scores, and which series each mean covers."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics._data.freq import Unit
from fastmetrics._engine.arithmetic import average
from fastmetrics._present.result import Result, list_notes
from fastmetrics._present.table import Table, keyed_table
from fastmetrics._runtime.typing import Array, Floats
from fastmetrics._tasks.evaluate.report import describe_rows
from fastmetrics._tasks.forecasts.panel import Panel
from fastmetrics._tasks.forecasts.scoring import ModelScores, Score

Models = Mapping[Hashable, ModelScores]


@dataclass(frozen=True, repr=False)
class ForecastReport(Result):
    """What `evaluate_forecasts` returns.

    `series` has a row for each series and model, `summary` each metric's mean over the series,
    and `pooled` each metric over all rows. `counts` says how many series each of those means
    covers. `n_undefined` counts, for each metric, the series left out of the models' means.

    >>> past, future = {"y": [1, 2, 4]}, {"y": [5, 7], "model": [5, 6]}
    >>> fm.evaluate_forecasts("y", "model", data=future, history=past).summary["mae"]
    array([0.5, 2. ])
    """

    series: Table
    summary: Table
    counts: Table
    pooled: Table
    n: int
    n_missing: int
    n_undefined: dict[str, int]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON."""
        return {k: v.to_dict() if isinstance(v, Table) else v for k, v in vars(self).items()}

    def _most_detailed(self) -> Table:
        return self.series

    def _sections(self) -> list[str | Table]:
        heading = f"{describe_rows(self.n, self.n_missing)}. Means over series:"
        sections: list[str | Table] = [heading, self.summary]
        counts = np.array([self.counts[name] for name in self.n_undefined])
        if ((counts > 0) & (counts != self.summary["n_series"])).any():
            sections += ["Series in each mean:", self.counts]
        return [*sections, list_notes(self.notes)]


def assemble(
    panel: Panel, models: Models, baselines: Models, metrics: list[str], season: int
) -> ForecastReport:
    """`models` were all scored on the same rows."""
    everyone = {**models, **baselines}
    model_names = np.array(list(everyone), object)
    n_rows = next(iter(models.values())).n_rows
    absent = Score(np.full(panel.n_series, np.nan), np.nan)  # another model's interval

    by_series, means, counts, pooled, n_undefined = {}, {}, {}, {}, {}
    for metric in metrics:
        scores = [model.scores.get(metric, absent) for model in everyone.values()]
        shared = _shared_series(models, metric, panel.n_series)
        covered = [shared & score.is_defined() for score in scores]
        by_series[metric] = _by_series_and_model(panel, [score.by_series for score in scores])
        means[metric] = [_mean(s.by_series[c]) for s, c in zip(scores, covered, strict=True)]
        counts[metric] = np.count_nonzero(covered, axis=1)
        pooled[metric] = [score.pooled for score in scores]
        has_metric = any(metric in model.scores for model in models.values())
        n_covered = counts[metric][: len(models)] if has_metric else counts[metric]
        n_undefined[metric] = int(np.count_nonzero(n_rows) - n_covered.max())

    counts_table = Table({"model": model_names, **counts})
    sizes = [model.n_rows for model in everyone.values()]
    key_rows = panel.key_order.repeat(len(everyone))
    return ForecastReport(
        series=keyed_table(
            {name: labels.take(key_rows) for name, labels in panel.keys.items()},
            {
                "model": np.tile(model_names, panel.n_series),
                "n": _by_series_and_model(panel, sizes),
                **by_series,
            },
            n_labels=1,
        ),
        summary=Table({"model": model_names, "n_series": np.max([*counts.values()], 0), **means}),
        counts=counts_table,
        pooled=Table({"model": model_names, "n": np.sum(sizes, axis=1), **pooled}),
        n=int(n_rows.sum()),
        n_missing=len(panel.series_of_row) - int(n_rows.sum()),
        n_undefined=n_undefined,
        notes=[
            *_notes_on_series(panel, n_rows, n_undefined, season),
            *_notes_on_baselines(baselines, n_rows, counts_table, n_undefined),
        ],
    )


def _shared_series(models: Models, metric: str, n_series: int) -> Array:
    """The series on which every model has a score. A model that never has one removes none."""
    shared = np.ones(n_series, bool)
    for model in models.values():
        if metric in model.scores and (is_defined := model.scores[metric].is_defined()).any():
            shared &= is_defined
    return shared


def _mean(scores: Floats) -> float:
    return float(average(scores)) if len(scores) else np.nan


def _by_series_and_model(panel: Panel, columns: list[Array]) -> Array:
    return np.stack(columns, axis=1).take(panel.key_order, axis=0).ravel()


def _notes_on_series(
    panel: Panel, n_rows: Array, n_undefined: Mapping[str, int], season: int
) -> list[str]:
    notes = [
        f"{metric} is undefined for {n:,} series. Its means leave out such series for all models."
        for metric, n in n_undefined.items()
        if n
    ]
    if n_empty := np.count_nonzero(n_rows == 0):
        notes.append(f"No scores for {n_empty:,} series in which every row is missing.")
    if n_new := np.count_nonzero(panel.history.sizes == 0):
        notes.append(f"There is no history for {n_new:,} series.")
    if season == 7 and (panel.steps.unit == Unit.BUSINESS_DAY).any():
        notes.append(
            "The rows skip weekends, so the season is 7 business days. "
            'For a season of one week, pass season=5 or freq="1d".'
        )
    return notes


def _notes_on_baselines(
    baselines: Models, n_rows: Array, counts: Table, n_undefined: Mapping[str, int]
) -> list[str]:
    """A baseline's mean is not comparable with the models' if it covers fewer series."""
    notes, n_scored = [], np.count_nonzero(n_rows)
    for name, baseline in baselines.items():
        row, n_forecast = list(counts["model"]).index(name), np.count_nonzero(baseline.n_rows)
        if n_short := n_scored - n_forecast:
            notes.append(f"{name} has no scores for {n_short:,} series with too little history.")
        for metric in baseline.scores:
            n_covered, n_expected = counts[metric][row], n_scored - n_undefined[metric]
            if 0 < n_covered < min(n_forecast, n_expected):
                notes.append(
                    f"The mean {metric} of {name} covers {n_covered:,} of the models' "
                    f"{n_expected:,} series, as it is undefined on the others."
                )
    return notes
