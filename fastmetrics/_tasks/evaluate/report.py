"""The Report, and how one is assembled from summaries."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._data.batch import ARGUMENT_NAMES, empty_input
from fastmetrics._data.label_types import labels_of_objects
from fastmetrics._data.parameters import unknown_name
from fastmetrics._engine import catalogue
from fastmetrics._engine.arithmetic import any_of, average
from fastmetrics._engine.plan import no_rows
from fastmetrics._engine.request import Measured, Request, normalise, predicting_the_mean
from fastmetrics._engine.selection import midpoint
from fastmetrics._engine.states import missing_counts, row_counts
from fastmetrics._engine.summary import Summary
from fastmetrics._present.frozen import FrozenDict
from fastmetrics._present.table import Printable, Table, keyed_table, list_notes
from fastmetrics._present.text import count, format_value, json_value
from fastmetrics._runtime.typing import Array, Floats
from fastmetrics._tasks.evaluate.notes import write_notes


@dataclass(frozen=True, repr=False, eq=False)
class Report(Printable, FrozenDict[float]):
    """Scores by name, as `evaluate` and `Accumulator.result` return them.

    `n` rows were used and `n_missing` left out. `groups` and `outputs` are Tables, or None without
    `by` and with one output. `baselines` scores constant predictions. `approximate` names the
    quantiles that come from a histogram.

    >>> report = fm.evaluate([1, 2, 3, 4], [2, 2, 2, 8], metrics=["mae", "bias"])
    >>> report["mae"], report.n
    (1.5, 4)
    >>> report.to_dict()["metrics"]
    {'mae': 1.5, 'bias': 1.0}
    """

    metrics: dict[str, float]
    n: int
    n_missing: int
    groups: Table | None
    outputs: Table | None
    baselines: Table
    notes: list[str]
    approximate: tuple[str, ...]

    def __post_init__(self) -> None:
        dict.update(self, self.metrics)

    def __missing__(self, name: str) -> float:
        if not isinstance(name, str) or normalise(name) not in self.metrics:
            raise unknown_name("metric in this report called", name, self.metrics)
        return self.metrics[normalise(name)]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and normalise(name) in self.metrics

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401 (this is get)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: an infinite or undefined score is None, and a note says why."""
        tables = {"baselines": self.baselines, "groups": self.groups, "outputs": self.outputs}
        return {
            "n": self.n,
            "n_missing": self.n_missing,
            "metrics": {name: json_value(score) for name, score in self.items()},
            **{name: table and table.to_dict() for name, table in tables.items()},
            "approximate": list(self.approximate),
            "notes": list(self.notes),
        }

    def _sections(self) -> list[str | Table]:
        scores = {
            "metric": list(self),
            "score": ["~" * (m in self.approximate) + format_value(v) for m, v in self.items()],
        }
        if len(self.baselines) > 1:
            for row, baseline in enumerate(self.baselines["baseline"]):
                scores[f"predicting {baseline}"] = [
                    format_value(self.baselines[m][row]) if m in self.baselines else ""
                    for m in self
                ]
        return [
            describe_rows(self.n, self.n_missing),
            Table(scores),
            self.outputs or "",
            self.groups or "",
            list_notes(self.notes),
        ]


def describe_rows(n: int, n_missing: int) -> str:
    left_out = f"; {n_missing:,} with a missing value left out" if n_missing else ""
    return f"{count(n, 'row')} scored{left_out}"


class Scored(NamedTuple):
    measured: Measured
    scores: dict[str, Floats]  # each is groups by outputs


def score_summary(request: Request, summary: Summary, quantiles: Floats | None) -> Scored:
    """`quantiles` is series by (lower, upper) by levels; by default, the histograms'."""
    n_groups, n_outputs = summary.states.shape[:2]
    if quantiles is None and summary.histograms:
        quantiles = summary.histograms.approximate_quantiles(n_groups * n_outputs, request.levels)
    if quantiles is not None:
        by_series = quantiles.reshape(-1, 2, len(request.levels))
        quantiles = midpoint(by_series).reshape(n_groups, n_outputs, -1)
    measured = request.measure(summary.states)
    return Scored(measured, request.scores(measured, quantiles))


def check_has_rows(summary: Summary) -> None:
    if not summary.has_input:
        raise empty_input(ARGUMENT_NAMES)
    if not row_counts(summary.states)[:, 0].any():
        raise no_rows(missing_counts(summary.states)[:, 0].sum())


def assemble(
    request: Request,
    summary: Summary,
    pooled: Scored,
    by_group: Scored | None,
    baselines: Mapping[str, Scored],
    approximate: bool,
    source_notes: list[str],
) -> Report:
    dropped = [n for n, m in request.metrics.items() if any_of(pooled.measured.outside_domain(m))]
    names = [name for name in request.names if name not in dropped]

    def across_outputs(scores: Mapping[str, Floats]) -> dict[str, Floats]:
        return {n: _across_outputs(n, scores[n]) for n in names if n in scores}

    groups = outputs = None
    if by_group:
        keys = dict(zip(summary.key_names, summary.labels, strict=True))
        sizes = by_group.measured.n_rows[:, 0].astype(np.int64)
        groups = keyed_table(keys, {"n": sizes, **across_outputs(by_group.scores)})
    if summary.n_outputs > 1:
        by_output = {name: pooled.scores[name][0] for name in names}
        outputs = Table({"output": _output_labels(summary), **by_output})
    constants = {name: across_outputs(scored.scores) for name, scored in baselines.items()}
    constants = constants or {"mean": across_outputs(_mean_baseline(request, pooled.measured))}
    columns = {n: [row[n][0] for row in constants.values()] for n in next(iter(constants.values()))}
    metrics = {name: float(score[0]) for name, score in across_outputs(pooled.scores).items()}
    rough = tuple(request.quantiles) if approximate else ()
    return Report(
        metrics,
        int(pooled.measured.n_rows[0, 0]),
        int(pooled.measured.n_missing[0, 0]),
        groups,
        outputs,
        Table({"baseline": np.array(list(constants), object), **columns}),
        [*source_notes, *write_notes(request, pooled.measured, metrics, groups, dropped, rough)],
        rough,
    )


def _output_labels(summary: Summary) -> Array:
    if summary.output_names is None:
        return np.arange(summary.n_outputs)
    return labels_of_objects(list(summary.output_names)).as_array()


def _across_outputs(name: str, scores: Floats) -> Floats:
    if scores.shape[1] == 1:
        return np.ascontiguousarray(scores[:, 0])
    is_worst_case = catalogue.NAMED.get(name) is catalogue.MAX_ERROR
    return np.asarray(scores.max(axis=1) if is_worst_case else average(scores))


def _mean_baseline(request: Request, measured: Measured) -> dict[str, Floats]:
    constant = predicting_the_mean(measured)
    return {
        name: constant.score(metric)
        for name, metric in request.metrics.items()
        if all(need in constant.statistics for need in metric.needs)
        and not constant.out_of_range(metric)
    }
