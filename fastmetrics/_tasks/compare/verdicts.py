"""Verdicts in words: one for each difference, and a few sentences for a whole comparison."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics._engine.definition import Definition, Direction
from fastmetrics._present.table import Table
from fastmetrics._present.text import count, format_label, format_value
from fastmetrics._runtime.typing import Array, Flags, Floats
from fastmetrics._runtime.wording import listed

BETTER, WORSE, UNCLEAR, REFERENCE = "better", "worse", "unclear", "reference"
_ALL_CLEAR = "No model is clearly worse than"
_MAX_NAMED = 3
_MUCH_WORSE = 1.5  # times as far from a perfect score
_LARGE_SHARE_LEFT_OUT = 0.1


class Scale(NamedTuple):
    """Which way a metric points, and the score of a perfect model."""

    best: Direction
    perfect: float

    @classmethod
    def of(cls, metric: Definition) -> "Scale":
        return cls(metric.best, metric.limits[1] if metric.best == "high" else 0)

    @np.errstate(all="ignore")
    def is_much_worse(self, scores: Floats, others: Floats) -> Flags:
        if self.best == "zero":
            return abs(scores) > _MUCH_WORSE * abs(others)
        shortfalls = scores - others if self.best == "low" else others - scores
        # Without a perfect score to measure from, the score's own size has to serve.
        origin = self.perfect if np.isfinite(self.perfect) else 0
        return shortfalls > (_MUCH_WORSE - 1) * abs(others - origin)


def judge(diff_low: Floats, diff_high: Floats, best: Direction, reference: int) -> Array:
    """From the intervals of differences from the reference, with models along the last axis."""
    above, below = (BETTER, WORSE) if best == "high" else (WORSE, BETTER)
    verdicts = np.select([diff_low > 0, diff_high < 0], [above, below], UNCLEAR).astype(object)
    verdicts[..., reference] = REFERENCE
    return verdicts


def describe_overall(table: Table, metric: str) -> str:
    names, scores, verdicts = table["model"], table["score"], table["verdict"]
    reference = verdicts.tolist().index(REFERENCE)
    versus, their_score = format_label(names[reference]), format_value(scores[reference])
    if table.n_rows == 1:
        return f"{versus} has {metric} {their_score}."
    if table.n_rows == 2:
        other = 1 - reference
        relation = f"{verdicts[other]} than"
        if verdicts[other] == UNCLEAR:
            relation = "not clearly different from"
        figures = f"{metric} {format_value(scores[other])} against {their_score}"
        return f"{format_label(names[other])} is {relation} {versus} overall: {figures}."
    clauses = []
    for verdict, words in ((BETTER, BETTER), (WORSE, WORSE), (UNCLEAR, "not clearly different")):
        if chosen := [format_label(name) for name in names[verdicts == verdict]]:
            clauses.append(f"{_list(chosen)} {'is' if len(chosen) == 1 else 'are'} {words}")
    best = f"{format_label(names[0])} has the best {metric}, {format_value(scores[0])}."
    against = "it" if reference == 0 else f"{versus} ({their_score})"
    return f"{best} Compared with {against}, {'; '.join(clauses)}."


def find_doubtful(table: Table, n_models: int, scale: Scale) -> Flags:
    """The rows that are "unclear" although the model scores much worse than the reference."""
    rows = np.flatnonzero(table["verdict"] == REFERENCE).repeat(n_models)
    theirs = table["score"][rows]
    if scale.best == "zero":  # a score such as bias can be near 0 by luck
        reach = np.maximum(abs(table["low"][rows]), abs(table["high"][rows]))
        theirs = np.where(np.isfinite(reach), reach, theirs)
    return np.asarray((table["verdict"] == UNCLEAR) & scale.is_much_worse(table["score"], theirs))


def describe_doubts(table: Table, scale: Scale) -> list[str]:
    """A sentence on the models that score much worse overall without a verdict, if any do."""
    names = [format_label(n) for n in table["model"][find_doubtful(table, table.n_rows, scale)]]
    if not names:
        return []
    verb = "scores" if len(names) == 1 else "score"
    return [f"{_list(names)} {verb} much worse overall, but these rows cannot rule out chance."]


def describe_groups(groups: Table, names: Sequence[Hashable], scale: Scale) -> list[str]:
    """Sentences on each model that is worse somewhere, or that scores much worse and may be."""
    if len(names) == 1:
        return []
    versus = format_label(names[groups["verdict"].tolist().index(REFERENCE)])
    worse = [
        f"{name} is worse than {versus} in {share}: {where}."
        for name, share, where in _locate(groups, names, groups["verdict"] == WORSE)
    ]
    doubts = [
        f"{name} scores much worse than {versus} in {share}, where the rows cannot rule out "
        f"chance: {where}."
        for name, share, where in _locate(groups, names, find_doubtful(groups, len(names), scale))
    ]
    sentences = _shortened(worse, "are worse") + _shortened(doubts, "score much worse")
    return sentences or [f"{_ALL_CLEAR} {versus} in any group."]


def is_all_clear(sentence: str) -> bool:
    return sentence.startswith(_ALL_CLEAR)


def _locate(groups: Table, names: Sequence[Hashable], chosen: Flags) -> list[tuple[str, str, str]]:
    """For each model with chosen rows: its name, how many groups, and which, the worst first."""
    n_groups, found = groups.n_rows // len(names), []
    for place, name in enumerate(names):
        rows = np.arange(place, groups.n_rows, len(names))
        rows = rows[chosen[rows]]
        if len(rows):
            rows = rows[np.argsort(-abs(groups["diff"][rows]), kind="stable")]
            share = f"{len(rows):,} of {count(n_groups, 'group')}"
            found.append(
                (
                    format_label(name),
                    share,
                    _list([name_group(groups, row) for row in rows.tolist()]),
                )
            )
    return found


def _shortened(sentences: list[str], predicate: str) -> list[str]:
    if len(sentences) <= _MAX_NAMED + 1:
        return sentences
    n_more = len(sentences) - _MAX_NAMED
    return [*sentences[:_MAX_NAMED], f"{n_more:,} more models {predicate} in some group."]


def describe_omissions(n_rows: int, n_missing: int, incomplete: Sequence[Hashable]) -> list[str]:
    """A sentence if so many rows were left out that the verdicts may not hold for the data."""
    share = n_missing / max(n_rows + n_missing, 1)
    if share < _LARGE_SHARE_LEFT_OUT:
        return []
    sentence = f"No model is scored on {n_missing:,} of {n_rows + n_missing:,} rows ({share:.0%})"
    if not incomplete:
        return [f"{sentence}, which have missing values."]
    names = _list([format_label(name) for name in incomplete])
    return [f"{sentence}, which have missing values, as in the predictions of {names}."]


def name_group(groups: Table, row: int) -> str:
    """Its keys and their labels, such as "borough = Queens"."""
    keys = list(groups)[: groups.n_keys - 1]
    return " & ".join(f"{format_label(k)} = {groups.formatter(k)(groups[k][row])}" for k in keys)


def _list(items: list[str]) -> str:
    if len(items) > _MAX_NAMED + 1:
        items = [*items[:_MAX_NAMED], f"{len(items) - _MAX_NAMED:,} more"]
    return listed(items)
