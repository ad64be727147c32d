"""The Report, and how it prints."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from fastmetrics._data.parameters import unknown_name
from fastmetrics._metrics.names import key_of
from fastmetrics._present.frozen import FrozenDict
from fastmetrics._present.result import Result, list_notes
from fastmetrics._present.table import Table
from fastmetrics._present.text import count, format_value, json_value


class Report(Result, FrozenDict[Any]):
    """Scores by name, as `evaluate` and `Accumulator.result` return them.

    A score is a float or, if the models have names, a dict from each name to its score. `n` rows
    were used and `n_missing` left out. `models`, `groups` and `outputs` are Tables, or None without
    named models, without `by` and with one output. `baselines` scores constant predictions.
    `approximate` names the quantiles that come from a histogram.

    >>> report = fm.evaluate([1, 2, 3, 4], [2, 2, 2, 8], metrics=["mae", "bias"])
    >>> report["mae"], report.n
    (1.5, 4)
    >>> report.to_dict()["metrics"]
    {'mae': 1.5, 'bias': 1.0}
    """

    # It is no dataclass, because pandas would then take its fields for its scores.
    def __init__(
        self,
        metrics: dict[str, float | dict[Hashable, float]],
        *,
        n: int,
        n_missing: int,
        models: Table | None,
        groups: Table | None,
        outputs: Table | None,
        baselines: Table,
        notes: list[str],
        approximate: tuple[str, ...],
    ) -> None:
        super().__init__(metrics)
        self.metrics, self.n, self.n_missing = metrics, n, n_missing
        self.models, self.groups, self.outputs = models, groups, outputs
        self.baselines, self.notes, self.approximate = baselines, notes, approximate

    def __missing__(self, name: Any) -> Any:
        if name not in self:
            raise unknown_name("metric in this report called", name, self.metrics)
        return self.metrics[key_of(name)]

    def __contains__(self, name: object) -> bool:
        return name in self.metrics or key_of(name) in self.metrics

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401 (this is get)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: an infinite or undefined score is None, and a note says why."""
        tables = {
            "baselines": self.baselines,
            "models": self.models,
            "groups": self.groups,
            "outputs": self.outputs,
        }
        return {
            "n": self.n,
            "n_missing": self.n_missing,
            "metrics": {name: _as_json(score) for name, score in self.items()},
            **{name: table and table.to_dict() for name, table in tables.items()},
            "approximate": list(self.approximate),
            "notes": list(self.notes),
        }

    def models_and_baselines(self) -> Table:
        """A row of printed scores for each named model, and then for each baseline."""
        assert self.models
        baselines = list(self.baselines["baseline"]) if len(self.baselines) > 1 else []
        labels = [*self.models["model"], *(f"predicting {name}" for name in baselines)]
        columns = {"model": np.fromiter(labels, object, len(labels))}
        for name in self:
            own = [self._format(name, score) for score in self.models[name]]
            theirs = [self._format_baseline(name, row) for row in range(len(baselines))]
            columns[name] = np.array([*own, *theirs], object)
        return Table(columns)

    def _most_detailed(self) -> Table:
        overall = {"n": self.n, **self}
        tables = (self.groups, self.outputs, self.models)
        return next(filter(None, tables), None) or Table({k: [v] for k, v in overall.items()}, 0)

    def _sections(self) -> list[str | Table]:
        return [
            describe_rows(self.n, self.n_missing),
            self.models_and_baselines() if self.models else self._scores_and_baselines(),
            self.outputs or "",
            self.groups or "",
            list_notes(self.notes),
        ]

    def _scores_and_baselines(self) -> Table:
        columns = {"metric": list(self), "score": [self._format(*item) for item in self.items()]}
        if len(self.baselines) > 1:
            for row, baseline in enumerate(self.baselines["baseline"]):
                columns[f"predicting {baseline}"] = [self._format_baseline(m, row) for m in self]
        return Table(columns)

    def _format(self, name: str, score: float) -> str:
        return f"~{format_value(score)}" if name in self.approximate else format_value(score)

    def _format_baseline(self, name: str, row: int) -> str:
        return self._format(name, self.baselines[name][row]) if name in self.baselines else ""


def describe_rows(n: int, n_missing: int) -> str:
    left_out = f"; {n_missing:,} with a missing value left out" if n_missing else ""
    return f"{count(n, 'row')} scored{left_out}"


def _as_json(score: float | dict[Hashable, float]) -> object:
    if isinstance(score, dict):
        return {str(model): json_value(own) for model, own in score.items()}
    return json_value(score)
