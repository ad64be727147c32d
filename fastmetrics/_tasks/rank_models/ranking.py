"""The result of `rank_models`: how it prints, and its figure."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics._engine.definition import Direction
from fastmetrics._present.figures import (
    BLUE,
    GREY,
    Figure,
    as_text,
    graph_objects,
    new_figure,
    set_subtitle,
)
from fastmetrics._present.result import Result, list_notes
from fastmetrics._present.table import Table
from fastmetrics._present.text import count, format_label, json_value
from fastmetrics._runtime.typing import Flags, Floats, Integers

_DIRECTIONS = {"low": "lower", "high": "higher", "zero": "nearer to zero"}


@dataclass(frozen=True, repr=False, eq=False)
class Ranking(Result):
    """The models in order over many tasks, as `rank_models` returns them.

    Attributes:
        table: A `Table` of the models, best first, with each one's `mean_rank`. `win_rate` is the
            share of its contests, with every other model on every task, that it wins. `relative` is
            the geometric mean of its scores over the baseline's, and `verdict` says whether it is
            "better" or "worse" than the baseline, or "unclear".
        score: The name of the column that was ranked.
        best: Whether a "low" or a "high" score is best, or one near "zero".
        baseline: The model that the others are judged against.
        n_tasks: The number of tasks.
        confidence: The level of the intervals and verdicts.
        notes: Sentences on anything that limits the conclusion.

    >>> scores = {"dataset": [1, 1, 2, 2], "model": list("abab"), "rmse": [1, 2, 10, 80]}
    >>> ranking = fm.rank_models(scores)
    >>> ranking.baseline, ranking.table["relative"]
    ('a', array([1., 4.]))
    """

    table: Table
    score: str
    best: Direction
    baseline: Hashable
    n_tasks: int
    confidence: float
    notes: list[str]
    _wins: Integers  # models by models, in the table's order
    _p_values: Floats  # likewise

    def pairwise(self) -> Table:
        """A `Table` of every pair: the tasks that `model` wins and loses against `versus`.

        Each pair appears once, and `versus` is the better of the two.
        """
        better, worse = np.triu_indices(self.table.n_rows, 1)
        wins, losses = self._wins[worse, better], self._wins[better, worse]
        pairs = {"model": self.table["model"][worse], "versus": self.table["model"][better]}
        counts = {"wins": wins, "losses": losses, "ties": self.n_tasks - wins - losses}
        return Table({**pairs, **counts, "p_value": self._p_values[worse, better]}, 2)

    def plot(self) -> Figure:
        """A Plotly figure of the mean ranks. Bars join the models that cannot be told apart."""
        scatter, ranks = graph_objects().Scatter, self.table["mean_rank"]
        figure, places = new_figure("Mean rank"), np.arange(len(ranks))
        runs = _undecided_runs(self._p_values <= 1 - self.confidence)
        figure.add_trace(
            scatter(
                x=ranks,
                y=places,
                mode="markers+text",
                text=[f" {rank:.2f}" for rank in ranks],
                textposition="middle right",
                marker={"color": BLUE, "size": 10},
                hoverinfo="x",
                cliponaxis=False,
                zorder=1,
            )
        )
        # The bars stand in columns of their own, to the left of the best possible rank.
        spacing = len(ranks) / 40
        for column, (first, last) in enumerate(runs, 1):
            bar = {"x": [1 - column * spacing] * 2, "y": [first - 0.2, last + 0.2]}
            line = {"color": GREY, "width": 5}
            figure.add_trace(scatter(**bar, mode="lines", line=line, hoverinfo="skip"))
        set_subtitle(
            figure,
            f"{as_text(self.score)} on {count(self.n_tasks, 'task')}. A bar joins models that "
            f"cannot be told apart at {100 * self.confidence:.10g}%.",
        )
        figure.update_xaxes(
            title="Mean rank (1 is best)",
            range=[1 - (len(runs) + 1) * spacing, len(ranks) + 3 * spacing],
            tickvals=1 + places[:: -(-len(ranks) // 20)],
            zeroline=False,
        )
        figure.update_yaxes(
            tickvals=places,
            ticktext=[as_text(name) for name in self.table["model"]],
            range=[len(ranks) - 0.5, -0.5],
            zeroline=False,
            ticklabelstandoff=8,
        )
        return figure.update_layout(height=180 + 32 * len(ranks), showlegend=False)

    def to_dict(self) -> dict[str, Any]:
        """The ranking as strict JSON."""
        plain = ("score", "best", "baseline", "n_tasks", "confidence")
        return {name: json_value(getattr(self, name)) for name in plain} | {
            "table": self.table.to_dict(),
            "pairwise": self.pairwise().to_dict(),
            "notes": list(self.notes),
        }

    def _most_detailed(self) -> Table:
        return self.table

    def _sections(self) -> list[str | Table]:
        heading = (
            f"Ranked by {format_label(self.score)} on {count(self.n_tasks, 'task')}; "
            f"{_DIRECTIONS[self.best]} is better.\nRelative to {format_label(self.baseline)}, with "
            f"{100 * self.confidence:.10g}% intervals. Tasks were resampled."
        )
        return [heading, self.table, list_notes(self.notes)]


def _undecided_runs(differs: Flags) -> list[tuple[int, int]]:
    """The first and last of each longest run of models among which no two differ."""
    runs, last = [], 0
    for first in range(len(differs)):
        reached = last = max(last, first)
        while last + 1 < len(differs) and not differs[last + 1, first : last + 1].any():
            last += 1
        if last > reached:
            runs.append((first, last))
    return runs
