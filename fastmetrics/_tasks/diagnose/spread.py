"""Whether a predicted distribution is as wide as the errors: what its central interval holds."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics._data.batch import Batch
from fastmetrics._data.columns import as_column
from fastmetrics._data.distributions import Formula, RowScore, make_scorer
from fastmetrics._data.inputs import Input
from fastmetrics._data.roles import POINT, Kind, Role
from fastmetrics._engine.executor import applied_to
from fastmetrics._reducers.protocol import Reducer
from fastmetrics._reducers.sampling import Sample, take_sample
from fastmetrics._runtime.typing import Floats
from fastmetrics._tasks.diagnose.advice import with_certainty
from fastmetrics._tasks.diagnose.dependence import is_dependent, variance_inflation
from fastmetrics._tasks.diagnose.estimate import LARGE, Certainty, Estimate
from fastmetrics._tasks.diagnose.evidence import SAMPLE_SIZE
from fastmetrics._tasks.diagnose.finding import Finding
from fastmetrics._tasks.diagnose.trend import Design, Response

_USUAL_ENDS = (0.1, 0.9)
_TOLERANCE = 0.25  # of the smaller share, inside or outside: an 80% interval may hold 75% to 85%
_MAX_TOLERANCE = 0.05


class Coverage(NamedTuple):
    """Of a sample of the rows."""

    level: float  # the share of truths that should be inside the interval
    inside: Floats  # 1 or 0, or in between for a truth that could count on either side
    leeway: Floats  # how far that value could be moved either way
    weights: Floats


def collect_coverage(kind: Kind) -> Reducer[Coverage | None]:
    """None if the prediction has no interval."""
    if kind == POINT or len(kind.levels) == 1:
        return None
    lower, upper = _choose_ends(kind)
    sample = yield from applied_to(partial(_flag_inside, lower, upper), take_sample(SAMPLE_SIZE))
    return Coverage(upper - lower, sample.y_true, sample.y_pred, sample.weights)


def _choose_ends(kind: Kind) -> tuple[float, float]:
    if not kind.levels:
        return _USUAL_ENDS
    levels, (usual_lower, usual_upper) = sorted(kind.levels), _USUAL_ENDS
    lower = min(levels[:-1], key=lambda level: abs(level - usual_lower))
    above = levels[levels.index(lower) + 1 :]
    return lower, min(above, key=lambda level: abs(level - usual_upper))


def _flag_inside(lower: float, upper: float, batch: Batch) -> Batch:
    """A batch whose truth is each row's `inside`, and whose prediction is its `leeway`."""
    (model,) = batch.models

    def score_rows(*scores: RowScore) -> Floats:
        scorer = make_scorer(batch.truth, model, scores, batch.omit)
        return np.asarray(scorer.write(0, batch.n_rows)[0][:, 0])

    if Role.MEMBERS in model:  # by rank, which is fair to few members and splits ties
        below = (RowScore(Formula.SHARE_BELOW, (level,)) for level in (lower, upper))
        points, below_lower, below_upper = score_rows(*below)
        inside, leeway = below_upper - below_lower, np.zeros(batch.n_rows)
    else:  # the right quantile of a count often equals it
        losses = (RowScore(Formula.PINBALL, (level,)) for level in (lower, upper))
        points, covered, *at_ends = score_rows(RowScore(Formula.COVERED, (lower, upper)), *losses)
        leeway = covered * (np.minimum(*at_ends) == 0) / 2
        inside = covered - leeway
    inside[~np.isfinite(points)] = np.nan
    truth, prediction = (Input(as_column(own, "coverage"), "coverage") for own in (inside, leeway))
    return replace(batch, truth=truth, models=({Role.POINT: prediction},))


def find_spread_fault(
    coverage: Coverage, sample: Sample, may_be_dependent: bool
) -> Iterator[Finding]:
    level = coverage.level
    design = Design(np.zeros(len(coverage.inside)), coverage.weights, may_be_dependent)
    # Only flags of 0 and 1 are sure to have a binomial's variance, so for others this is cautious.
    excess = design.fit(
        Response(coverage.inside - level, level * (1 - level), coverage.leeway)
    ).level
    tolerance = min(_TOLERANCE * min(level, 1 - level), _MAX_TOLERANCE)
    if abs(excess.value) <= tolerance or not excess.is_beyond_chance_if_independent:
        return
    finding = _spread_finding(level, level + excess.value)
    if excess.is_beyond_chance and (not may_be_dependent or _outlasts_errors(excess, sample)):
        yield finding
    elif abs(excess.value) > LARGE * tolerance:
        yield with_certainty(finding, Certainty.POSSIBLE)


def _outlasts_errors(excess: Estimate, sample: Sample) -> bool:
    """Slow errors can stay inside or outside throughout, which hides their dependence."""
    errors = sample.y_true - sample.y_pred
    errors = (errors - errors.mean()) / (np.ptp(errors) or 1)
    if not is_dependent(errors):
        return True
    inflation = variance_inflation(errors, n_fitted=1)
    independent = excess.if_independent or excess
    return independent.widened(math.sqrt(inflation), len(errors) / inflation).is_beyond_chance


def _spread_finding(level: float, share: float) -> Finding:
    if share < level:
        fault, remedy = "overconfident", "Mend any bias first, and then widen"
    else:
        fault, remedy = "underconfident", "Narrow"
    return Finding(
        "spread",
        share,
        f"The model is {fault}: its {100 * level:.3g}% intervals hold {share:.1%} of the truths. "
        f"{remedy} its distributions on held-out rows. plot_calibration shows every level.",
    )
