"""The metrics of predicted distributions, and which kinds of prediction can give them."""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import lru_cache, partial

from fastmetrics._data.distributions import Formula, RowScore, ends_of, has_point, has_quantile
from fastmetrics._data.roles import POINT, Kind, Role
from fastmetrics._engine.arithmetic import divide
from fastmetrics._engine.definition import Definition
from fastmetrics._metrics import formulas
from fastmetrics._reducers.statistics import SQUARED_ERROR, Term, mean, of_distribution

CRPS = Definition((of_distribution(Formula.CRPS),), best_constant=0.5, needs_point=False)
DEFINITIONS = {
    "crps": CRPS,
    "crps_fair": Definition(
        (of_distribution(Formula.FAIR_CRPS),), best_constant=0.5, needs_point=False
    ),
    "wql": Definition(
        (*CRPS.needs, mean(Term.TRUTH_SIZE)),
        divide,
        best_constant=0.5,
        needs_point=False,
        undefined="every target is zero",
    ),
    "log_score": Definition(
        (of_distribution(Formula.LOG_SCORE), of_distribution(Formula.ZERO_SD)),
        formulas.undefined_if_flagged,
        limits=(-math.inf, math.inf),
        best_constant="mean",
        needs_point=False,
        undefined="a prediction whose sd is 0 has no density",
    ),
    "spread_skill": Definition(
        (of_distribution(Formula.VARIANCE), SQUARED_ERROR, of_distribution(Formula.SINGLE_MEMBER)),
        formulas.spread_over_skill,
        best_constant="mean",
        judges=False,
        why_not_compared="it is best at 1, whatever the size of the errors",
        undefined="a row has only one member, or the mean is perfect",
    ),
}

_OF_INTERVAL = re.compile(r"(coverage|width|interval_score)(?:_(.*))?")
_PERCENTAGE = re.compile(r"\d+(\.\d+)?")
_USUAL_LEVEL = 0.8

# The roles that give each formula, and what a message calls their kinds.
_SOURCES = {
    Formula.CRPS: ({Role.MEMBERS, Role.SD, Role.QUANTILES}, "an Ensemble, a Normal or Quantiles"),
    Formula.FAIR_CRPS: ({Role.MEMBERS}, "an Ensemble"),
    Formula.VARIANCE: ({Role.MEMBERS, Role.SD}, "an Ensemble or a Normal"),
    Formula.LOG_SCORE: ({Role.SD}, "a Normal"),
}


@lru_cache
def coverage(level: float) -> Definition:
    return Definition(
        (of_distribution(Formula.COVERED, *ends_of(level)),),
        formulas.coverage,
        "high",
        limits=(0, 1),
        needs_point=False,
        judges=False,
        why_not_compared="the widest interval would win",
    )


@lru_cache
def width(level: float) -> Definition:
    ends = ends_of(level)
    return Definition(
        (of_distribution(Formula.WIDTH, *ends), of_distribution(Formula.UNBOUNDED, *ends)),
        formulas.infinite_if_flagged,
        needs_point=False,
        judges=False,
        why_not_compared="the narrowest interval would win",
        undefined="a bound is infinite",
    )


@lru_cache
def interval_score(level: float) -> Definition:
    return Definition(
        (*width(level).needs, of_distribution(Formula.DISTANCE_OUTSIDE, *ends_of(level))),
        partial(formulas.interval_score, ends_of(level)[0]),
        best_constant=0.5,
        needs_point=False,
        undefined="a bound is infinite",
    )


@lru_cache
def pinball(alpha: float) -> Definition:
    """Of each model's `alpha` quantile, which for a point prediction is the point itself."""
    return Definition(
        (of_distribution(Formula.PINBALL, alpha), of_distribution(Formula.UNBOUNDED, alpha)),
        formulas.infinite_if_flagged,
        best_constant=alpha,
        needs_point=False,
        undefined="a bound is infinite",
    )


_OF_LEVEL = {"coverage": coverage, "width": width, "interval_score": interval_score}


def interval_names(level: float) -> list[str]:
    """The names of an interval's coverage, width and score."""
    percentage = (Decimal(str(level)) * 100).normalize()
    return [f"{name}_{percentage:f}" for name in _OF_LEVEL]


EXAMPLES = (*DEFINITIONS, *interval_names(_USUAL_LEVEL))


def is_named(name: str) -> bool:
    found = _OF_INTERVAL.fullmatch(name)
    return name in DEFINITIONS or bool(found and _PERCENTAGE.fullmatch(found[2] or ""))


def define(name: str) -> Definition | None:
    """None if the name is not of this family."""
    if (found := _OF_INTERVAL.fullmatch(name)) is None:
        return DEFINITIONS.get(name)
    family, percentage = found.groups("")
    # Nobody means an interval of 0.8% by coverage_0.8.
    if not _PERCENTAGE.fullmatch(percentage) or not 1 <= float(percentage) < 100:
        raise ValueError(f"{name!r} needs a percentage from 1 to below 100, as in {family}_80.")
    return _OF_LEVEL[family](float(f"{percentage}e-2"))


def suitable_names(kinds: tuple[Kind, ...], everything: bool) -> list[str]:
    """The candidates for the default metrics, or for "all". Some kinds may not give them."""
    levels = [x for x in _central_levels(kinds) if not unmet_need(coverage(x), kinds)]
    if everything:
        return [*DEFINITIONS, *(name for level in levels for name in interval_names(level))]
    names = ["crps", "log_score", "spread_skill"]
    if any(Role.QUANTILES in kind.roles for kind in kinds):
        names.insert(1, "wql")
    if levels:
        names += interval_names(min(levels, key=lambda level: abs(level - _USUAL_LEVEL)))
    return [*names, "mae", "rmse", "bias"]


def _central_levels(kinds: tuple[Kind, ...]) -> list[float]:
    """Of the intervals that the given quantiles may form, or else the usual one."""
    tails = {level for kind in kinds for level in kind.levels if level <= 0.495}
    exact = {float(1 - 2 * Decimal(str(tail))) for tail in tails}
    # Quantiles at 0.1 * 3 and 0.7 form a 40% interval, and not one of 39.999999999999992%.
    rounded = {x if round(x, 6) == 1 or abs(round(x, 6) - x) > 1e-7 else round(x, 6) for x in exact}
    return sorted(rounded) or [_USUAL_LEVEL]


def unmet_need(metric: Definition, kinds: tuple[Kind, ...]) -> str | None:
    """What the metric needs that one of these kinds lacks, as the end of a sentence."""
    scores = [own.step for own in metric.statistics if isinstance(own.step, RowScore)]
    for kind in kinds:
        for score in scores:
            if needed := _unmet_by(score, kind, kinds):
                return f"{needed}, not {kind.describe()}"
        if metric.needs_point and not has_point(kind):
            needed = "a point prediction, an Ensemble, a Normal or Quantiles with the level 0.5"
            return f"{needed}, not {kind.describe()}"
    return None


def _unmet_by(score: RowScore, kind: Kind, kinds: tuple[Kind, ...]) -> str | None:
    if score.formula in _SOURCES:
        roles, needed = _SOURCES[score.formula]
        # Beside a model that has a CRPS, that of a point is its absolute error. A point or a
        # Normal is not a sample, so its CRPS is fair already.
        may_join = score.formula in (Formula.CRPS, Formula.FAIR_CRPS) and Role.POINT in kind.roles
        givers = kinds if may_join else (kind,)
        return None if any(roles.intersection(own.roles) for own in givers) else needed
    if all(has_quantile(kind, level) for level in score.levels):
        return None
    if len(score.levels) == 1:
        return None if kind == POINT else f"the {score.levels[0]} quantile"
    lower, upper = score.levels
    return (
        f"the {lower} and {upper} quantiles, from an Interval, Quantiles, an Ensemble or a Normal"
    )


def check_kinds(metrics: Mapping[str, Definition], kinds: tuple[Kind, ...]) -> None:
    """Refuse a metric that one of these kinds of prediction cannot give."""
    for name, metric in metrics.items():
        if needed := unmet_need(metric, kinds):
            raise ValueError(f"{name} needs {needed}.")


def is_crps_comparable(kinds: Sequence[Kind]) -> bool:
    """Quantiles only approximate it, with an error that depends on their levels."""
    distributions = [kind for kind in kinds if kind != POINT]
    if not any(Role.QUANTILES in kind.roles for kind in distributions):
        return True
    if len({frozenset(kind.levels) for kind in distributions}) > 1:
        return False
    # A point gets its absolute error, which is twice its pinball loss only at a mean level of 0.5.
    levels = distributions[0].levels
    return POINT not in kinds or math.isclose(sum(levels) / len(levels), 0.5, abs_tol=1e-6)


def notes_on_unlike_crps(metrics: Mapping[str, Definition], kinds: Sequence[Kind]) -> list[str]:
    if len(kinds) < 2 or is_crps_comparable(kinds):
        return []
    return [
        f"{name} does not rank these models fairly: from a few quantiles it is off by a tenth or "
        "more. Use an interval score or a pinball loss, or give all models the same levels."
        for name, metric in metrics.items()
        if CRPS.needs[0] in metric.needs
    ]
