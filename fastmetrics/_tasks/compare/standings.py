"""From the models' scores and units to their ranks, intervals and verdicts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastmetrics._engine.definition import Definition
from fastmetrics._present.table import Table
from fastmetrics._runtime.typing import Array, Floats, Integers
from fastmetrics._tasks.compare.bootstrap import Groupings, Units
from fastmetrics._tasks.compare.comparison import Comparison, column_formats
from fastmetrics._tasks.compare.inference import estimate
from fastmetrics._tasks.compare.notes import (
    note_on_tails,
    notes_on_few_units,
    notes_on_undefined,
)
from fastmetrics._tasks.compare.resampling import Resampling
from fastmetrics._tasks.compare.settings import Judging
from fastmetrics._tasks.compare.verdicts import WORSE, Scale, judge


class Standings(NamedTuple):
    """The models in order of score, before anything is resampled."""

    metric_name: str
    metric: Definition
    judging: Judging
    order: Integers  # each model's place among the given names, best first
    scores: Floats  # best first
    reference: int  # its place among the scores
    # The places of the finite scores, as the inference takes them: the reference's comes first.
    estimated: Integers

    @property
    def names(self) -> Array:
        return np.fromiter(self.judging.names, object, len(self.order))[self.order]

    @property
    def estimated_models(self) -> Integers:
        """The models that the units must hold, as places among the given names."""
        return self.order[self.estimated]


def rank_scores(name: str, metric: Definition, scores: Floats, judging: Judging) -> Standings:
    is_finite = np.isfinite(scores)
    if not is_finite.any():
        raise ValueError(f"{name} is undefined for every model: {metric.undefined}.")
    order = np.argsort(metric.badness(scores), kind="stable")
    scored = np.flatnonzero(is_finite[order])
    reference = int(scored[0])
    if judging.reference is not None:
        reference = order.tolist().index(judging.names.index(judging.reference))
    if reference not in scored:
        raise ValueError(
            f"{name} is undefined for the reference, {judging.reference!r}: {metric.undefined}."
        )
    estimated = np.append(reference, scored[scored != reference])
    return Standings(name, metric, judging, order, scores[order], reference, estimated)


def compare_units(
    name: str,
    metric: Definition,
    units: Units,
    resampling: Resampling,
    judging: Judging,
    *,
    covariances: Sequence[Floats] = (),
    timeline: Floats | None = None,
    n: int,
    n_missing: int,
    notes: list[str],
) -> Comparison:
    """For a caller that has made its own units, such as series. Groupings describes the options."""
    standings = rank_scores(name, metric, units.score(units.sums.sum(axis=0)[None])[0], judging)
    models = standings.estimated_models
    groupings = Groupings(
        Units(units.sums[:, :, models], units.score),
        timeline=None if timeline is None else timeline[models],
        covariances=[matrix[np.ix_(models, models)] for matrix in covariances],
    )
    rng = np.random.default_rng(judging.seed)
    comparison = conclude(standings, resampling, groupings, rng, n=n, n_missing=n_missing)
    return replace(comparison, notes=[*notes, *comparison.notes])


def conclude(
    standings: Standings,
    resampling: Resampling,
    groupings: Groupings,
    rng: "np.random.Generator",
    *,
    n: int,
    n_missing: int,
    remedy_for_tails: Callable[[], str] = str,
) -> Comparison:
    """The comparison of all rows together, without a baseline."""
    name, metric, judging, _, scores, reference, estimated = standings
    if len(groupings.resampled) < 2:
        raise ValueError(f"An interval needs at least two {resampling.units}, and there is one.")
    estimates = estimate(
        scores[estimated],
        groupings,
        by_size=metric.best == "zero",
        confidence=judging.confidence,
        n_resamples=judging.n_resamples,
        rng=rng,
    ).placed(estimated, len(scores))

    badness = metric.badness(scores)
    compared = np.where(np.isfinite(scores), badness if metric.best == "zero" else scores, np.nan)
    differences = {
        "diff": compared[:, None] - compared,
        "diff_low": estimates.diff_low,
        "diff_high": estimates.diff_high,
        "p_value": estimates.p_value,
    }
    table = {
        "model": standings.names,
        "rank": 1 + np.searchsorted(badness, badness),
        "score": scores,
        "low": estimates.low.clip(*metric.limits),
        "high": estimates.high.clip(*metric.limits),
        **{column: matrix[:, reference] for column, matrix in differences.items()},
    }
    table["verdict"] = judge(table["diff_low"], table["diff_high"], metric.best, reference)
    table["verdict"][np.isposinf(badness)] = WORSE  # it has no interval, but must not pass a gate
    notes = notes_on_undefined(name, metric, len(scores) - len(estimated), estimates)
    if estimates.is_heavy_tailed.any():
        notes.append(note_on_tails(name, estimates, remedy_for_tails()))
    return Comparison(
        table=Table(table, formats=column_formats(judging.n_resamples)),
        metric=name,
        baseline=math.nan,
        confidence=judging.confidence,
        n_resamples=judging.n_resamples,
        resampling=resampling,
        n=n,
        n_missing=n_missing,
        notes=notes + notes_on_few_units(resampling, len(groupings.resampled)),
        _differences=differences,
        _scale=Scale.of(metric),
    )
