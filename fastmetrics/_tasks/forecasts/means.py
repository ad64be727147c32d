"""Which windows each mean covers, and the tables of those means."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastmetrics._data.labels import Labels
from fastmetrics._engine.arithmetic import average
from fastmetrics._present.table import Table, keyed_table
from fastmetrics._runtime.typing import Array, Flags, Floats, Integers
from fastmetrics._tasks.forecasts.metrics import ForecastMetric
from fastmetrics._tasks.forecasts.panel import Panel
from fastmetrics._tasks.forecasts.scoring import Backtest, Score, WindowScores


@dataclass(frozen=True)
class Means:
    """Every model's scores on every window. Each array is `everyone` by windows."""

    backtest: Backtest
    models: list[Hashable]
    baselines: list[Hashable]
    metrics: dict[str, ForecastMetric]
    scored: WindowScores
    n_rows: Integers  # of each window, less those with a missing value

    @classmethod
    def of(
        cls,
        backtest: Backtest,
        models: list[Hashable],
        baselines: list[Hashable],
        metrics: list[ForecastMetric],
        skip: Flags | None,
    ) -> "Means":
        scored = backtest.score_windows()
        n_rows = next((scored.n_rows[model] for model in models if model in scored.n_rows), None)
        if n_rows is None:
            windows = backtest.window_of_row if skip is None else backtest.window_of_row[~skip]
            n_rows = np.bincount(windows, minlength=backtest.n_windows)
        return cls(backtest, models, baselines, {own.name: own for own in metrics}, scored, n_rows)

    @property
    def everyone(self) -> list[Hashable]:
        return [*self.models, *self.baselines]

    @property
    def unit(self) -> str:
        """What the windows are called, in the plural."""
        return "series" if self.backtest.cutoff_of_window is None else "windows"

    @cached_property
    def counts_in_means(self) -> Flags:
        """For each window, whether it has rows and weight."""
        weights = self.backtest.weights
        return self.n_rows > 0 if weights is None else (self.n_rows > 0) & (weights > 0)

    @cached_property
    def covered(self) -> dict[str, Flags]:
        """For each metric, the windows in each model's mean."""
        covered = {}
        for name in self.metrics:
            is_defined = np.array([score.is_defined() for score in self.scores(name)])
            # The models share their windows. One that never has a score removes none.
            of_models = is_defined[: len(self.models)]
            shared = of_models[of_models.any(axis=1)].all(axis=0)
            covered[name] = is_defined & (shared & self.counts_in_means)
        return covered

    @cached_property
    def n_undefined(self) -> dict[str, int]:
        """For each metric, the windows that the models' means leave out."""
        found = {}
        for name, covered in self.covered.items():
            if any(model in self.scored.scores[name] for model in self.models):
                covered = covered[: len(self.models)]
            found[name] = int(self.counts_in_means.sum() - _count(covered).max())
        return found

    def scores(self, metric: str) -> list[Score]:
        absent = Score(np.broadcast_to(np.nan, self.backtest.n_windows), np.nan)
        return [self.scored.scores[metric].get(model, absent) for model in self.everyone]

    def summary(self) -> Table:
        in_any = self._in_any_mean()
        sizes = {"n_series": _count(in_any)}
        if self.backtest.cutoff_of_window is not None:
            series = self.backtest.series_of_window
            n_series = [np.count_nonzero(np.bincount(series[flags])) for flags in in_any]
            sizes = {"n_series": np.array(n_series), "n_windows": _count(in_any)}
        means = {
            name: [
                self._mean(score.by_window, flags)
                for score, flags in zip(self.scores(name), covered, strict=True)
            ]
            for name, covered in self.covered.items()
        }
        return Table({"model": self._names(), **sizes, **means})

    def counts(self) -> Table:
        counts = {name: _count(covered) for name, covered in self.covered.items()}
        return Table({"model": self._names(), **counts})

    def pooled(self) -> Table:
        pooled = {name: [score.pooled for score in self.scores(name)] for name in self.metrics}
        return Table({"model": self._names(), "n": np.sum(self._n_scored(), axis=1), **pooled})

    def by_window(self, panel: Panel) -> Table:
        order = panel.key_order
        keys = {name: own.take(panel.series_of_window[order]) for name, own in panel.keys.items()}
        if panel.times and panel.cutoff_of_window is not None:
            name = "cutoff_time" if "cutoff" in keys else "cutoff"
            keys[name] = panel.times.labels(panel.cutoff_of_window[order])
        columns = {"n": self._n_scored()}
        if self.backtest.weights is not None:
            columns["weight"] = [self.backtest.weights] * len(self.everyone)
        columns |= {name: [own.by_window for own in self.scores(name)] for name in self.metrics}
        return self._tabulate(keys, columns, order)

    def by_cutoff(self, panel: Panel) -> Table | None:
        if panel.times is None or panel.cutoff_of_window is None:
            return None
        cutoffs, codes = np.unique(panel.cutoff_of_window, return_inverse=True)
        weights = self.backtest.weights
        weights = np.ones(len(codes)) if weights is None else weights / weights.max()

        def mean_by_cutoff(score: Score, flags: Flags) -> Floats:
            own, own_weights = codes[flags], weights[flags]
            totals = np.bincount(own, own_weights, len(cutoffs))
            terms = score.by_window[flags] * (own_weights / totals[own])
            return np.where(totals > 0, np.bincount(own, terms, len(cutoffs)), np.nan)

        n_series = [np.bincount(codes[own], minlength=len(cutoffs)) for own in self._in_any_mean()]
        columns: dict[str, list[Array]] = {"n_series": n_series}
        for name, covered in self.covered.items():
            columns[name] = list(map(mean_by_cutoff, self.scores(name), covered))
        keys = {"cutoff": panel.times.labels(cutoffs)}
        return self._tabulate(keys, columns, np.arange(len(cutoffs)))

    def by_step(self) -> Table:
        steps, codes = np.unique(self.backtest.step_of_row, return_inverse=True)
        shape = len(self.everyone), len(steps)
        columns: dict[str, Array] = {"n": np.zeros(shape, np.int64)}
        columns |= {name: np.full(shape, np.nan) for name in self.metrics}
        for lineup in self.backtest.lineups:
            places = [self.everyone.index(model) for model in lineup.models]
            n_rows = lineup.count_rows(codes, len(steps))
            columns["n"][places] = np.maximum(columns["n"][places], n_rows)
            for name, scores in self.backtest.score_groups(lineup, codes, len(steps)):
                columns[name][places] = scores
        keys = {"step": Labels(steps, np.zeros(len(steps), bool))}
        by_model = {name: list(column) for name, column in columns.items()}
        return self._tabulate(keys, by_model, np.arange(len(steps)))

    def check_rows_unchanged(self) -> None:
        """The rows are the caller's own arrays, which it may have written to since."""
        again = self.backtest.score_windows().scores
        for name, by_model in self.scored.scores.items():
            for model, score in by_model.items():
                if not np.array_equal(score.by_window, again[name][model].by_window, True):
                    raise ValueError(
                        "The arrays in data have changed since they were scored. Call "
                        "evaluate_forecasts again, or give it copies."
                    )

    def _names(self) -> Array:
        return np.fromiter(self.everyone, object, len(self.everyone))

    def _n_scored(self) -> list[Array]:
        return [self.scored.n_rows.get(model, 0 * self.n_rows) for model in self.everyone]

    def _in_any_mean(self) -> Flags:
        return np.asarray(np.any(list(self.covered.values()), axis=0))

    def _mean(self, scores: Floats, flags: Flags) -> float:
        if not flags.any():
            return np.nan
        weights = self.backtest.weights
        return float(average(scores[flags], None if weights is None else weights[flags]))

    def _tabulate(
        self, keys: dict[str, Labels], columns: dict[str, list[Array]], order: Integers
    ) -> Table:
        """A row for each model and each row of `keys`, which are in `order` already."""
        rows = np.arange(len(order)).repeat(len(self.everyone))
        values = {
            n: np.stack(own, axis=1).take(order, axis=0).ravel() for n, own in columns.items()
        }
        return keyed_table(
            {name: labels.take(rows) for name, labels in keys.items()},
            {"model": np.tile(self._names(), len(order)), **values},
            n_labels=1,
        )


def _count(flags: Flags) -> Integers:
    """In each row. NumPy counts a whole array far more quickly than along an axis."""
    return np.array([np.count_nonzero(row) for row in flags])
