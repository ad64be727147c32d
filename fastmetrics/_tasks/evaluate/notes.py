"""A report's notes: only what calls for action, or explains a score that is missing or inexact."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from fastmetrics._engine.arithmetic import any_of
from fastmetrics._engine.definition import Definition
from fastmetrics._engine.measured import Measured
from fastmetrics._present.text import count
from fastmetrics._reducers.statistics import SQUARED_ERROR, TRUTH_VARIANCE
from fastmetrics._reducers.summary import Summary
from fastmetrics._runtime.typing import Flags
from fastmetrics._runtime.wording import listed
from fastmetrics._tasks.evaluate.cells import Cells

_MAX_NAMED_MODELS = 5


def on_losing_to_the_mean(overall: Measured) -> Iterator[str]:
    if SQUARED_ERROR not in overall.values:
        return
    mse, variance = overall.values[SQUARED_ERROR][0], overall.values[TRUTH_VARIANCE][0]
    is_worse = (mse / (1 + 1e-9) > variance) & (variance > 0)  # models by outputs
    if not any_of(is_worse):
        return
    subject, n_outputs, is_affected = "The model is", is_worse.shape[1], is_worse.any(axis=1)
    if overall.model_names is not None:
        verb = "is" if is_affected.sum() == 1 else "are"
        subject = f"The {_name_models(overall.model_names, is_affected)} {verb}"
    where = f" in {is_worse.any(axis=0).sum():,} of {n_outputs:,} outputs" if n_outputs > 1 else ""
    yield f"{subject} worse than predicting the mean{where}."


def on_undefined_scores(
    metrics: Mapping[str, Definition], overall: Measured, scores: Cells, groups: Cells | None
) -> Iterator[str]:
    affected = defaultdict(list)
    for name, metric in metrics.items():
        if not (metric.undefined or metric.domain):
            continue
        every_score = scores.scores[name]  # the overall scores, and then the groups'
        if groups:
            every_score = np.concatenate([every_score, groups.scores[name]])
        is_bad = ~np.isfinite(every_score)
        if any_of(is_bad):
            n_rows = np.concatenate([scores.n_rows, groups.n_rows]) if groups else scores.n_rows
            is_bad &= n_rows[:, None] > 0
        if not any_of(is_bad):
            continue
        state = "infinite" if np.isinf(every_score[is_bad]).all() else "undefined"
        is_affected = np.asarray(is_bad.any(axis=(0, 2)))
        if overall.model_names is not None and not is_affected.all():
            state += f" for {_name_models(overall.model_names, is_affected)}"
        if n_groups := is_bad[1:].any(axis=(1, 2)).sum():
            state += " overall and" if is_bad[0].any() else ""
            state += f" in {count(n_groups, 'group')}"
        if scores.names.grid:
            state += f" at {count(is_bad.any(axis=(0, 1)).sum(), 'output')}"
        affected[state, _reason(metric, overall)].append(name)
    for (state, reason), names in affected.items():
        yield f"{listed(names)} {'are' if len(names) > 1 else 'is'} {state}: {reason}."


def on_empty_outputs(overall: Cells, details: Cells) -> Iterator[str]:
    if overall.n_rows.size == 1 or details.n_rows.all():
        return
    rest = "" if overall.names.grid else " The scores of all outputs together are of the others."
    if n_empty := (overall.n_rows == 0).sum():
        yield f"No scores for {count(n_empty, 'output')} with no rows left.{rest}"
    is_empty = (details.n_rows == 0) & (overall.n_rows > 0)
    if n_groups := (is_empty.any(axis=1) & details.n_rows.any(axis=1)).sum():
        yield f"Some outputs have no rows left in {count(n_groups, 'group')}.{rest}"


def on_groups(summary: Summary, by_group: Measured, untyped_keys: Sequence[str]) -> Iterator[str]:
    if n_empty := summary.n_groups - int(np.count_nonzero(by_group.n_rows[:, 0].any(axis=1))):
        yield f"No scores for {count(n_empty, 'group')} in which every row has a missing value."
    for name, key in zip(summary.key_names, summary.labels, strict=True):
        if name not in untyped_keys:
            continue
        # pandas writes 1 as 1.0 in any file in which that key is once missing.
        texts = dict.fromkeys(key.values[~key.missing].tolist())
        if twin := next((text for text in texts if f"{text}.0" in texts), None):
            yield f"In {name}, {twin} and {twin}.0 are separate groups, because keys stay as typed."


def on_the_request(dropped: Sequence[str], approximate: Sequence[str]) -> Iterator[str]:
    if dropped:
        yield f"Left out {', '.join(dropped)}: not defined for values as low as these."
    if approximate:
        yield f"{', '.join(approximate)}: approximate, from a histogram, to within 0.1%."


def _reason(metric: Definition, overall: Measured) -> str:
    if metric.explain and overall.model_names is None:
        return metric.explain(*(overall.values[need] for need in metric.needs))
    return metric.undefined or "a prediction is too low"


def _name_models(names: Sequence[Hashable], is_chosen: Flags) -> str:
    chosen = [repr(name) for name, flag in zip(names, is_chosen, strict=True) if flag]
    if len(chosen) == 1:
        return f"model {chosen[0]}"
    if len(chosen) > _MAX_NAMED_MODELS:
        chosen[_MAX_NAMED_MODELS - 1 :] = [f"{len(chosen) - _MAX_NAMED_MODELS + 1:,} more"]
    return f"models {listed(chosen)}"
