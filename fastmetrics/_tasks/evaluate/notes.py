"""A report's notes: only what calls for action, or explains a score that is missing or inexact."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from fastmetrics._engine.catalogue import MISSED_ZEROS, SQUARED, TRUTH_VARIANCE
from fastmetrics._engine.request import Measured, Request
from fastmetrics._present.table import Table
from fastmetrics._present.text import count


def write_notes(
    request: Request,
    pooled: Measured,
    metrics: dict[str, float],
    groups: Table | None,
    dropped: list[str],
    approximate: tuple[str, ...],
) -> Iterator[str]:
    yield from _on_losing_to_the_mean(pooled)
    yield from _on_undefined_scores(request, pooled, metrics, groups)
    if dropped:
        yield f"Left out {', '.join(dropped)}: not defined for values as low as these."
    if approximate:
        yield f"{', '.join(approximate)}: approximate, from a histogram, to within 0.1%."


def _on_losing_to_the_mean(pooled: Measured) -> Iterator[str]:
    if SQUARED not in pooled.statistics:
        return
    mse, variance = pooled.statistics[SQUARED][0], pooled.statistics[TRUTH_VARIANCE][0]
    if n_worse := ((mse / (1 + 1e-9) > variance) & (variance > 0)).sum():
        where = f" in {n_worse} of {len(mse)} outputs" if len(mse) > 1 else ""
        yield f"The model is worse than predicting the mean{where}."


def _on_undefined_scores(
    request: Request, pooled: Measured, metrics: dict[str, float], groups: Table | None
) -> Iterator[str]:
    affected = defaultdict(list)
    for name, score in metrics.items():
        metric = request.metrics.get(name)
        if metric is None or not metric.undefined:
            continue
        reason = metric.undefined
        if MISSED_ZEROS in metric.needs:
            reason = (
                f"the model missed {count(pooled.statistics[MISSED_ZEROS].sum(), 'zero target')}"
            )
        n_groups = int((~np.isfinite(groups[name]) & (groups["n"] > 0)).sum()) if groups else 0
        if math.isfinite(score) and not n_groups:
            continue
        state = "infinite" if math.isinf(score) or MISSED_ZEROS in metric.needs else "undefined"
        if n_groups:
            overall = "" if math.isfinite(score) else " overall and"
            state += f"{overall} in {count(n_groups, 'group')}"
        affected[state, reason].append(name)
    for (state, reason), names in affected.items():
        yield f"{' and '.join(names)} {'are' if len(names) > 1 else 'is'} {state}: {reason}."
    if groups and (n_empty := (groups["n"] == 0).sum()):
        yield f"No scores for {count(n_empty, 'group')} in which every row has a missing value."


def on_twin_labels(groups: Table, text_keys: list[int]) -> Iterator[str]:
    """pandas writes 1 as 1.0 in any file in which that key is once missing."""
    for name in (list(groups)[place] for place in text_keys):
        labels = set(groups[name].tolist())
        if twin := next((text for text in groups[name] if f"{text}.0" in labels), None):
            yield f"In {name}, {twin} and {twin}.0 are separate groups, because keys stay as typed."
