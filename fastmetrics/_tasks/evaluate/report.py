"""The Report, and how it prints."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.parameters import unknown_name
from fastmetrics._engine.definition import Direction
from fastmetrics._metrics.names import key_of
from fastmetrics._present.frozen import FrozenDict
from fastmetrics._present.result import Result, list_notes
from fastmetrics._present.table import Table
from fastmetrics._present.text import count, format_value, json_value, printable
from fastmetrics._runtime.backend import kernels
from fastmetrics._tasks.evaluate.cells import Cells


class Tables(NamedTuple):
    """What a report's tables are made from, once they are asked for."""

    models: Cells | None
    groups: Cells | None
    outputs: Cells | None
    baselines: Callable[[], Cells] | None  # None in a pickle, which has the table itself
    details: Cells  # for each group, model and output
    directions: dict[str, Direction]

    def as_table(self, cells: Cells | None) -> Table | None:
        if cells is None:
            return None
        table = cells.to_table()
        table.directions = self.directions
        return table


class Report(Result, FrozenDict[Any]):
    """Scores by name, as `evaluate` and `Accumulator.result` return them.

    It is a read-only dict from each metric to its score. A score is a float or, if the models have
    names, a dict from each name to its score. With several outputs, it is the mean of those that
    have rows, or for `max_error` their largest. With `axis`, it is an array shaped like the axes
    that are left, and every table has a row for each of its cells.

    Attributes:
        n: The number of rows that were scored, which are those of weight above 0. With several
            outputs it is the largest of their counts, and with `axis` the total of all cells.
        n_missing: The number of rows that were left out for a missing value, counted in the same
            way.
        models: A `Table` of `model`, `n` and the metrics, or None without named models.
        groups: A `Table` of the keys, `n` and the metrics, sorted by key, or None without `by`.
        outputs: A `Table` with a row for each output, or None if there is only one.
        baselines: A `Table` of the scores of constant predictions on the same rows. They are the
            `mean`, `median` and `last` of `y_train` or, without it, the `mean` of `y_true`.
        notes: Sentences that say if a model is worse than the mean, and why a score is infinite or
            undefined.
        approximate: The names of the quantiles that come from a histogram. They print with `~`.

    >>> report = fm.evaluate([1, 2, 3, 4], [2, 2, 2, 8], metrics=["mae", "bias"])
    >>> report["mae"], report.n
    (1.5, 4)
    >>> report.to_dict()["metrics"]
    {'mae': 1.5, 'bias': 1.0}
    """

    # It is no dataclass, because pandas would then take its fields for its scores.
    def __init__(
        self,
        metrics: dict[str, Any],
        *,
        n: int,
        n_missing: int,
        tables: Tables,
        write_notes: Callable[[], list[str]],
        approximate: tuple[str, ...],
    ) -> None:
        super().__init__(metrics)
        self.metrics, self.n, self.n_missing = metrics, n, n_missing
        self._tables, self._write_notes, self.approximate = tables, write_notes, approximate

    @cached_property
    def notes(self) -> list[str]:
        with kernels.DefaultFloatMode():
            return self._write_notes()

    @cached_property
    def models(self) -> Table | None:
        return self._tables.as_table(self._tables.models)

    @cached_property
    def groups(self) -> Table | None:
        return self._tables.as_table(self._tables.groups)

    @cached_property
    def outputs(self) -> Table | None:
        return self._tables.as_table(self._tables.outputs)

    @cached_property
    def baselines(self) -> Table:
        assert self._tables.baselines
        with kernels.DefaultFloatMode():
            return self._tables.baselines().to_table()

    def __reduce__(self) -> tuple[Any, ...]:
        """The metrics' formulas do not pickle, so the baselines and the notes are made first."""
        new, arguments, (scores, attributes) = super().__reduce__()
        plain = {
            "baselines": self.baselines,
            "notes": self.notes,
            "_tables": self._tables._replace(baselines=None),
            "_write_notes": None,
        }
        return new, arguments, (scores, attributes | plain)

    def to_xarray(self) -> Any:
        """An xarray Dataset of `n` and each metric, by group, by model and along the axes left."""
        return self._tables.details.to_xarray()

    def __missing__(self, name: Any) -> Any:
        if name not in self:
            raise unknown_name("metric in this report called", name, self.metrics)
        return self.metrics[key_of(name)]

    def __contains__(self, name: object) -> bool:
        return name in self.metrics or key_of(name) in self.metrics

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401 (this is get)

    def to_dict(self) -> dict[str, Any]:
        """The report as strict JSON. An infinite or undefined score is None, with a note."""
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
        found = self.groups or self.outputs or self.models
        return found or Table({name: [value] for name, value in overall.items()}, 0)

    def _sections(self) -> list[str | Table]:
        return [
            self._heading(),
            self.models_and_baselines() if self.models else self._scores_and_baselines(),
            self.outputs or "",
            self.groups or "",
            list_notes(self.notes),
        ]

    def _heading(self) -> str:
        outputs = self._tables.outputs
        if outputs is None or (outputs.n_rows == self.n).all():
            return describe_rows(self.n, self.n_missing)
        left_out = f"; up to {self.n_missing:,} with a missing value left out"
        scored = f"{outputs.n_rows.min():,.0f} to {count(self.n, 'row')} scored for each output"
        return scored + left_out if self.n_missing else scored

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


class GridReport(Report):
    """The Report of a call whose `axis` left some axes."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GridReport) and self.outputs == other.outputs

    def __ne__(self, other: object) -> bool:
        return not self == other

    def _sections(self) -> list[str | Table]:
        return [self._heading(), self.outputs or "", self.groups or "", list_notes(self.notes)]

    def _heading(self) -> str:
        grid = self._tables.details.names.grid
        left_out = f"; {self.n_missing:,} missing left out" if self.n_missing else ""
        return (
            f"{count(self.n, 'value')} scored in outputs of shape {printable(str(grid))}{left_out}"
        )


def describe_rows(n: int, n_missing: int) -> str:
    left_out = f"; {n_missing:,} with a missing value left out" if n_missing else ""
    return f"{count(n, 'row')} scored{left_out}"


def _as_json(score: Any) -> object:
    if isinstance(score, dict):
        return {str(model): _as_json(own) for model, own in score.items()}
    if isinstance(score, float):
        return json_value(score)
    values = np.asarray(score)
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
