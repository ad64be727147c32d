"""A report's notes: only what would change how its scores are read."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from fastmetrics._engine.catalogue import ABSOLUTE, MISSED_ZEROS, SQUARED, TRUTH_VARIANCE
from fastmetrics._engine.request import Measured, Request
from fastmetrics._present.table import Table
from fastmetrics._present.text import count

# RMSE/MAE is 1.25 for Gaussian errors and 1.41 for Laplace ones.
HEAVY_TAIL_RATIO = 1.5


def write_notes(
    request: Request,
    pooled: Measured,
    metrics: dict[str, float],
    groups: Table | None,
    dropped: list[str],
    approximate: tuple[str, ...],
) -> Iterator[str]:
    yield from _on_the_errors(pooled)
    yield from _on_undefined_scores(request, pooled, metrics, groups)
    if dropped:
        yield f"Left out {', '.join(dropped)}: not defined for values as low as these."
    if approximate:
        yield f"{', '.join(approximate)}: approximate, from a histogram, to within 0.1%."


def _on_the_errors(pooled: Measured) -> Iterator[str]:
    known = {statistic: values[0] for statistic, values in pooled.statistics.items()}
    if SQUARED not in known:
        return
    n_outputs = len(known[SQUARED])

    def where(n: int) -> str:
        return f" in {n} of {n_outputs} outputs" if n_outputs > 1 else ""

    variance = known[TRUTH_VARIANCE]
    if n_worse := ((known[SQUARED] / (1 + 1e-9) > variance) & (variance > 0)).sum():
        yield f"The model is worse than predicting the mean{where(n_worse)}."
    if ABSOLUTE in known:
        ratios = np.sqrt(known[SQUARED]) / np.where(known[ABSOLUTE] > 0, known[ABSOLUTE], np.inf)
        if n_heavy := (ratios > HEAVY_TAIL_RATIO).sum():
            yield (
                f"RMSE/MAE is {'up to ' * (n_outputs > 1)}{np.nanmax(ratios):.2f}{where(n_heavy)}, "
                "well above the 1.25 of Gaussian errors: a few large errors dominate RMSE."
            )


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
        places = ["overall"] * (not math.isfinite(score) and n_groups > 0)
        places += [f"in {count(n_groups, 'group')}"] * bool(n_groups)
        if n_groups or not math.isfinite(score):
            state = "infinite" if math.isinf(score) or MISSED_ZEROS in metric.needs else "undefined"
            affected[f"{state} {' and '.join(places)}".strip(), reason].append(name)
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
