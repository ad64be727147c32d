"""The result of a comparison, and how it prints."""

import math
from collections.abc import Callable, Hashable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._present.figures import Figure
from fastmetrics._present.leaderboard import draw_leaderboard, format_p_value
from fastmetrics._present.result import Result, list_notes
from fastmetrics._present.table import Table
from fastmetrics._present.text import format_value, json_value
from fastmetrics._runtime.typing import Floats
from fastmetrics._tasks.compare.resampling import Resampling
from fastmetrics._tasks.compare.verdicts import (
    REFERENCE,
    WORSE,
    Scale,
    describe_doubts,
    describe_groups,
    describe_omissions,
    describe_overall,
)
from fastmetrics._tasks.evaluate.report import describe_rows


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """The models in order, with intervals and verdicts, as `compare` returns them.

    Attributes:
        table: A `Table` of the models, best first. `low` and `high` bound each `score`. `diff` is
            that score minus the reference's, and has `diff_low`, `diff_high` and a `p_value`. The
            `verdict` is "better", "worse" or "unclear", or "reference" on that model's row.
        groups: A `Table` of the same for each group, or None without `by`.
        metric: The name of the metric.
        baseline: The score of the best constant prediction.
        confidence: The level of the intervals.
        n_resamples: The number of bootstrap resamples.
        resampling: What was resampled. It prints as a sentence, and has a `unit`, `n_units`,
            `block_size` and `is_automatic`.
        n: The number of rows that were scored.
        n_missing: The number of rows that were left out for a missing value.
        notes: Sentences on anything that limits the conclusion.

    >>> comparison = fm.compare([1, 2, 3, 4], {"a": [2, 2, 2, 8], "b": [1, 2, 3, 5]}, metric="mae")
    >>> comparison.table["model"].tolist(), comparison.table["diff"], comparison.baseline
    (['b', 'a'], array([0.  , 1.25]), 1.0)
    """

    table: Table
    metric: str
    baseline: float
    confidence: float
    n_resamples: int
    resampling: Resampling
    n: int
    n_missing: int
    notes: list[str]
    _differences: dict[str, Floats]  # for each column, models by models
    _scale: Scale
    groups: Table | None = None
    _incomplete: tuple[Hashable, ...] = ()  # the models that lack many predictions

    @property
    def reference(self) -> Hashable:
        """The name of the model that the others are judged against."""
        name: Hashable = self.table["model"][self.table["verdict"].tolist().index(REFERENCE)]
        return name

    @property
    def any_worse(self) -> bool:
        """Whether any model is worse than the reference, overall or in any group."""
        return any(WORSE in table["verdict"] for table in (self.table, self.groups) if table)

    @property
    def conclusion(self) -> str:
        """The verdicts in sentences, one on each line."""
        return "\n".join(list_conclusions(self, self.metric))

    def pairwise(self) -> Table:
        """A `Table` of every pair: `diff` is the score of `model` minus that of `versus`.

        Each pair appears once, and `versus` is the better of the two.
        """
        better, worse = np.triu_indices(self.table.n_rows, 1)
        pairs = {"model": self.table["model"][worse], "versus": self.table["model"][better]}
        columns = {name: matrix[worse, better] for name, matrix in self._differences.items()}
        return Table(pairs | columns, 2, formats=column_formats(self.n_resamples))

    def plot(self) -> Figure:
        """A Plotly figure of the scores and the differences, with their intervals."""
        return draw_leaderboard(self.table, self.metric, self.confidence)

    def to_dict(self) -> dict[str, Any]:
        """The comparison as strict JSON, in which an infinite end of an interval is None."""
        plain = ("metric", "confidence", "n_resamples", "n", "n_missing", "baseline")
        verdicts = ("reference", "any_worse", "conclusion")
        return {name: json_value(getattr(self, name)) for name in (*plain, *verdicts)} | {
            "resampling": asdict(self.resampling),
            "table": self.table.to_dict(),
            "groups": self.groups.to_dict() if self.groups else None,
            "pairwise": self.pairwise().to_dict(),
            "notes": list(self.notes),
        }

    def _most_detailed(self) -> Table:
        return self.groups or self.table

    def _sections(self) -> list[str | Table]:
        heading = (
            f"{describe_rows(self.n, self.n_missing)}. Ranked by {self.metric}, with "
            f"{100 * self.confidence:.10g}% intervals."
        )
        if math.isfinite(self.baseline):
            heading += f" The best constant scores {format_value(self.baseline)}."
        heading += f"\n{self.resampling}"
        return [heading, self.table, self.groups or "", self.conclusion, list_notes(self.notes)]


def list_conclusions(comparison: Comparison, metric: str) -> list[str]:
    """The overall verdict, and then all that qualifies it. `metric` is the name to print."""
    table, scale = comparison.table, comparison._scale
    sentences = [describe_overall(table, metric), *describe_doubts(table, scale)]
    if comparison.groups:
        sentences += describe_groups(comparison.groups, table["model"].tolist(), scale)
    return sentences + describe_omissions(
        comparison.n, comparison.n_missing, comparison._incomplete
    )


def column_formats(n_resamples: int) -> dict[str, Callable[[float], str]]:
    return {"p_value": partial(format_p_value, n_resamples)}
