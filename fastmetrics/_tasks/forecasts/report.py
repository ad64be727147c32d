"""The ForecastReport, and how it prints."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fastmetrics._data.parameters import unknown_name
from fastmetrics._metrics.names import MetricLike, list_metrics, short_name
from fastmetrics._present.figures import Figure
from fastmetrics._present.frozen import FrozenDict
from fastmetrics._present.result import Result, list_notes
from fastmetrics._present.table import Table
from fastmetrics._present.text import json_value
from fastmetrics._runtime.errors import UnknownNameError
from fastmetrics._runtime.wording import listed, option
from fastmetrics._tasks.compare.comparison import Comparison
from fastmetrics._tasks.evaluate.report import describe_rows
from fastmetrics._tasks.forecasts.comparison import compare_models
from fastmetrics._tasks.forecasts.means import Means
from fastmetrics._tasks.forecasts.metrics import is_known
from fastmetrics._tasks.forecasts.panel import Panel
from fastmetrics._tasks.forecasts.plot import draw_steps

_MAIN_METRICS = ("mase", "scaled_crps", "mae", "crps")


class ForecastReport(Result, FrozenDict[dict[Hashable, float]]):
    """The scores of a panel of forecasts, as `evaluate_forecasts` returns them.

    It is a read-only dict from each metric to a dict of every model's mean score. A window is the
    rows of one series and one cutoff.

    Attributes:
        series: A `Table` with a row for each window and model.
        summary: A `Table` of each model's means over the windows.
        cutoffs: A `Table` of the means for each cutoff, or None without `cutoff`.
        pooled: A `Table` of each metric over all rows.
        counts: A `Table` of how many windows each mean of `summary` covers.
        n: The number of rows that were scored.
        n_missing: The number of rows that were left out for a missing value.
        n_undefined: For each metric, how many windows the models' means leave out.
        notes: Sentences on scores that are undefined or cover fewer windows.

    >>> past, future = {"y": [1, 2, 4]}, {"y": [5, 7], "model": [5, 6]}
    >>> result = fm.evaluate_forecasts("y", "model", data=future, history=past)
    >>> result["mae"], result.steps["mae"]
    ({'model': 0.5, 'naive': 2.0}, array([0., 1., 1., 3.]))
    """

    def __init__(
        self, panel: Panel, means: Means, input_notes: list[str], score_notes: list[str]
    ) -> None:
        self.summary, self.counts, self.pooled = means.summary(), means.counts(), means.pooled()
        self.series, self.cutoffs = means.by_window(panel), means.by_cutoff(panel)
        self.n = int(means.n_rows.sum())
        self.n_missing = len(panel.window_of_row) - self.n
        self.n_undefined, self.notes = means.n_undefined, [*input_notes, *score_notes]
        self._input_notes = input_notes
        self._models, self._baselines = means.models, means.baselines
        self._means: Means | None = means
        super().__init__(
            (name, dict(zip(means.everyone, self.summary[name].tolist(), strict=True)))
            for name in means.metrics
        )

    def __missing__(self, name: str) -> dict[Hashable, float]:
        return self[self._choose_metric(name)]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and not {name, short_name(name)}.isdisjoint(self.keys())

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401 (this is get)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle has every table, but not the rows."""
        tables = {**vars(self), "steps": self.steps, "_means": None}
        return type(self).__new__, (type(self),), (dict(self), tables)

    @cached_property
    def steps(self) -> Table:
        """Each metric over the rows of each step ahead. It is computed on first use."""
        return self._with_rows().by_step()

    def plot(self, metric: MetricLike | None = None) -> Figure:
        """Draw a metric against the step ahead, with a line for each model.

        Args:
            metric: One of this report's metrics. The default is MASE.

        Returns:
            A Plotly figure.
        """
        return draw_steps(self.steps, self._choose_metric(metric), self._models, self._baselines)

    def compare(
        self,
        metric: MetricLike | None = None,
        *,
        models: Sequence[Hashable] | None = None,
        reference: Hashable | None = None,
        confidence: float = 0.95,
        n_resamples: int = 2000,
        seed: int | None = 0,
    ) -> Comparison:
        """Rank the models by one of the means in `summary`, and say which differences are real.

        Series are resampled, and the intervals are widened for shocks that the series share. With
        only a few series, blocks of time are resampled instead.

        Args:
            metric: One of this report's metrics. The default is MASE.
            models: The names of the models to compare. The default is all of yours that have the
                metric, and the baselines that have it on the same windows.
            reference: The model that the others are judged against. The default is the best one.

        Returns:
            A `Comparison`.
        """
        name = self._choose_metric(metric)
        comparison = compare_models(
            self._with_rows(),
            name,
            models,
            reference,
            confidence,
            n_resamples,
            seed,
            is_default_metric=metric is None,
        )
        return replace(comparison, notes=[*self._input_notes, *comparison.notes])

    def to_dict(self) -> dict[str, Any]:
        """The report as strict JSON, in which an infinite or undefined score is None."""
        tables = ("summary", "counts", "pooled", "steps", "cutoffs", "series")
        return {
            "n": self.n,
            "n_missing": self.n_missing,
            "metrics": {
                name: {str(model): json_value(score) for model, score in scores.items()}
                for name, scores in self.items()
            },
            **{name: getattr(self, name) and getattr(self, name).to_dict() for name in tables},
            "n_undefined": dict(self.n_undefined),
            "notes": list(self.notes),
        }

    def _choose_metric(self, metric: MetricLike | None) -> str:
        names = list(self)
        if metric is None:
            return next(name for name in (*_MAIN_METRICS, *names) if name in names)
        if metric in names:
            return str(metric)
        wanted = list_metrics([metric])[0]
        name = wanted if isinstance(wanted, str) else wanted.name
        if name in names:
            return name
        if isinstance(wanted, str) and not is_known(wanted):
            raise unknown_name("metric in this report called", name, names)
        raise UnknownNameError(
            f"There is no metric in this report called {name!r}, only {listed(names)}. "
            f"Add it to {option('metrics')} and evaluate again."
        )

    def _with_rows(self) -> Means:
        if self._means is None:
            raise ValueError("A pickled or copied report has no rows. Compare before you save it.")
        self._means.check_rows_unchanged()
        return self._means

    def _most_detailed(self) -> Table:
        return self.series

    def _sections(self) -> list[str | Table]:
        means = "Weighted means" if "weight" in list(self.series)[self.series.n_keys :] else "Means"
        over, unit, size = "series", "Series", "n_series"
        if self.cutoffs is not None:
            over, unit, size = "series and cutoffs", "Windows", "n_windows"
        heading = f"{describe_rows(self.n, self.n_missing)}. {means} over {over}:"
        sections: list[str | Table] = [heading, self.summary]
        counts = np.array([self.counts[name] for name in self])
        if ((counts > 0) & (counts != self.summary[size])).any():
            sections += [f"{unit} in each mean:", self.counts]
        return [*sections, list_notes(self.notes)]
