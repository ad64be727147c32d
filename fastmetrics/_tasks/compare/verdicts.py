"""Verdicts in words: one for each difference, and a few sentences for a whole comparison."""

from collections.abc import Hashable, Sequence

import numpy as np

from fastmetrics._engine.definition import Direction
from fastmetrics._present.table import Table
from fastmetrics._present.text import count, format_label, format_value
from fastmetrics._runtime.typing import Array, Floats

BETTER, WORSE, UNCLEAR, REFERENCE = "better", "worse", "unclear", "reference"
_MAX_NAMED = 3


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


def describe_groups(groups: Table, names: Sequence[Hashable]) -> list[str]:
    """A sentence for each model that is worse somewhere. It names the largest differences first."""
    n_groups, sentences = groups.n_rows // len(names), []
    if len(names) == 1:
        return []
    versus = format_label(names[groups["verdict"].tolist().index(REFERENCE)])
    for place, name in enumerate(names):
        rows = np.arange(place, groups.n_rows, len(names))
        rows = rows[groups["verdict"][rows] == WORSE]
        if len(rows):
            rows = rows[np.argsort(-abs(groups["diff"][rows]), kind="stable")]
            sentences.append(
                f"{format_label(name)} is worse than {versus} in {len(rows):,} of "
                f"{count(n_groups, 'group')}: {_list([name_group(groups, row) for row in rows])}."
            )
    if len(sentences) > _MAX_NAMED + 1:
        n_more = len(sentences) - _MAX_NAMED
        sentences[_MAX_NAMED:] = [f"{n_more:,} more models are worse in some group."]
    return sentences or [f"No model is clearly worse than {versus} in any group."]


def name_group(groups: Table, row: int) -> str:
    """Its keys and their labels, such as "borough = Queens"."""
    keys = list(groups)[: groups.n_keys - 1]
    return " & ".join(f"{format_label(k)} = {groups.formatter(k)(groups[k][row])}" for k in keys)


def _list(items: list[str]) -> str:
    if len(items) > _MAX_NAMED + 1:
        items = [*items[:_MAX_NAMED], f"{len(items) - _MAX_NAMED:,} more"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
