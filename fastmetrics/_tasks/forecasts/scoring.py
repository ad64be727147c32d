"""Scores of each window, of each step and of all rows. Each is a group to the engine."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.columns import as_column
from fastmetrics._data.groups import numbered
from fastmetrics._data.inputs import Input
from fastmetrics._engine.arithmetic import average
from fastmetrics._engine.crossing import notes_on_crossing
from fastmetrics._engine.measured import Measured
from fastmetrics._engine.request import Measurement, Request, measure_batch
from fastmetrics._metrics.scaled import scaled
from fastmetrics._runtime.typing import Array, Flags, Floats, Integers
from fastmetrics._tasks.forecasts.metrics import ForecastMetric


@dataclass(frozen=True)
class Score:
    """One metric of one model. It is NaN for a window on which it is undefined."""

    by_window: Floats
    pooled: float
    may_be_infinite: bool = False  # whether inf is a true score, and not a division by zero

    def is_defined(self) -> Flags:
        return ~np.isnan(self.by_window) if self.may_be_infinite else np.isfinite(self.by_window)


# By the name of the metric, and then of the model. A model that cannot give a metric is absent.
Scores: TypeAlias = dict[str, dict[Hashable, Score]]


class Lineup(NamedTuple):
    """Predictions of one kind that are scored together, on the same rows."""

    models: list[Hashable]
    batch: Batch
    request: Request
    metrics: list[ForecastMetric]
    lenient: bool = False  # a baseline may leave a metric's domain, where a model may not

    @property
    def has_rows(self) -> bool:
        return self.batch.skip is None or not self.batch.skip.all()

    def only(self, metrics: list[ForecastMetric]) -> "Lineup":
        whole = self.request
        needed = {own.unscaled_name: whole.metrics[own.unscaled_name] for own in metrics}
        return self._replace(
            request=Request(needed, whole.everything, whole.kinds), metrics=metrics
        )

    def count_rows(
        self, group_of_row: Array, n_groups: int, weights: Floats | None = None
    ) -> Array:
        """The number of rows that count in each group, or else their total weight."""
        if self.batch.skip is not None:
            counts = ~self.batch.skip
            group_of_row = group_of_row[counts]
            weights = None if weights is None else weights[counts]
        return np.bincount(group_of_row, weights, n_groups)

    def measure(
        self, group_of_row: Array, n_groups: int, weights: Floats | None = None
    ) -> "GroupScores":
        batch = replace(self.batch, groups=numbered(group_of_row, n_groups))
        if weights is not None:
            batch.weights = Input(as_column(weights, "the weights"), "the weights")
        return GroupScores(self.request, measure_batch(self.request, batch, self.lenient), n_groups)


class GroupScores(NamedTuple):
    """What the engine measured for numbered groups, of which it lists only those with rows."""

    request: Request
    measurement: Measurement
    n_groups: int

    @property
    def measured(self) -> Measured:
        assert self.measurement.by_group
        return self.measurement.by_group

    def for_all(self, values: Floats, filler: float = np.nan) -> Floats:
        """Some of the engine's values, as models by groups."""
        by_model = values[..., 0].T
        if len(values) == self.n_groups:
            return by_model
        filled = np.full((len(by_model), self.n_groups), filler)
        filled[:, self.measurement.summary.labels[0].values] = by_model
        return filled

    def scores(self) -> dict[str, Floats]:
        return {name: self.for_all(own) for name, own in self.request.scores(self.measured).items()}


class WindowScores(NamedTuple):
    scores: Scores
    n_rows: dict[Hashable, Integers]  # that were scored, for each model and window
    notes: list[str]


@dataclass(frozen=True)
class Backtest:
    """The rows to be scored, and all else that scoring needs. It holds none of the history."""

    lineups: list[Lineup]
    window_of_row: Array
    step_of_row: Integers
    time_of_row: Array | None  # among the panel's distinct times
    series_of_window: Array
    cutoff_of_window: Integers | None
    scales: Mapping[str, Floats]  # of each window
    weights: Floats | None  # of each window

    @property
    def n_windows(self) -> int:
        return len(self.series_of_window)

    def score_windows(self) -> WindowScores:
        found = WindowScores({}, {}, [])
        for lineup in self.lineups:
            n_rows, by_window, pooled = self._score_lineup(lineup, found.notes)
            for index, model in enumerate(lineup.models):
                found.n_rows.setdefault(model, n_rows)
                for metric in lineup.metrics:
                    name = metric.unscaled_name
                    score = Score(by_window[name][index], pooled[name][index])
                    score = replace(score, may_be_infinite=metric.may_be_infinite)
                    if metric.scale:
                        score = _scale(score, self.scales[metric.scale], n_rows, metric.power)
                    found.scores.setdefault(metric.name, {})[model] = score
        return found

    def _score_lineup(
        self, lineup: Lineup, notes: list[str]
    ) -> tuple[Integers, dict[str, Floats], dict[str, Floats]]:
        """The rows of each window, and each model's unscaled scores: by window, and pooled."""
        if not lineup.has_rows:
            undefined = np.full((len(lineup.models), self.n_windows), np.nan)
            names = lineup.request.names
            no_rows = np.zeros(self.n_windows, np.int64)
            return no_rows, dict.fromkeys(names, undefined), dict.fromkeys(names, undefined[:, 0])
        windows = lineup.measure(self.window_of_row, self.n_windows)
        notes += notes_on_crossing(windows.measurement.overall)
        pooled = lineup.request.scores(windows.measurement.overall)
        n_rows = windows.for_all(windows.measured.n_rows, 0)[0].astype(np.int64)
        return n_rows, windows.scores(), {name: own.ravel() for name, own in pooled.items()}

    def score_groups(
        self, lineup: Lineup, group_of_row: Array, n_groups: int
    ) -> Iterator[tuple[str, Floats]]:
        """Each metric over the rows of each group, as models by groups.

        A mean of errors over their scales is a mean with weights of 1 / scale.
        """
        weights = np.ones(self.n_windows) if self.weights is None else self.weights
        for scale, power in dict.fromkeys((own.scale, own.power) for own in lineup.metrics):
            metrics = [own for own in lineup.metrics if (own.scale, own.power) == (scale, power)]
            if scale is None and self.weights is None:
                if lineup.has_rows:
                    scores = lineup.measure(group_of_row, n_groups).scores()
                    yield from ((own.name, scores[own.name]) for own in metrics)
                continue
            scales = self.scales[scale] if scale else np.ones(self.n_windows)
            has_scale = scales > 0
            smallest = scales.min(initial=np.inf, where=has_scale)  # keeps the weights in range
            factors = (
                np.divide(smallest, scales, out=np.zeros(len(scales)), where=has_scale) ** power
            )
            plain = (weights * has_scale)[self.window_of_row]
            over_scale = (weights * factors)[self.window_of_row]
            totals = lineup.count_rows(group_of_row, n_groups, over_scale)
            if not totals.any():
                continue
            scores = lineup.only(metrics).measure(group_of_row, n_groups, over_scale).scores()
            with np.errstate(invalid="ignore"):
                shares = totals / lineup.count_rows(group_of_row, n_groups, plain)
            for metric in metrics:
                yield metric.name, scores[metric.unscaled_name] * shares ** (1 / power) / smallest


def _scale(score: Score, scale: Floats, n_rows: Integers, power: int) -> Score:
    """Divide each window's score by its scale. The pooled score is the mean over rows so scaled."""
    by_window = np.asarray(scaled(score.by_window, scale))
    is_defined = ~np.isnan(by_window)
    pooled = np.nan
    if is_defined.any():
        pooled = float(average(by_window[is_defined] ** power, n_rows[is_defined])) ** (1 / power)
    return replace(score, by_window=by_window, pooled=pooled)
