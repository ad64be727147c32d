"""What a predicted distribution can say about each row, and the kernel that works it out."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from _fastmetrics_native.scorer import Scorer

from fastmetrics._data.columns import constant_column
from fastmetrics._data.inputs import Input
from fastmetrics._data.roles import POINT, Kind, Role
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.threads import parallel_map, split_range
from fastmetrics._runtime.typing import Floats

# Levels that are this close are the same: 0.1 * 3 and float32's 0.3 both mean 0.3.
_SAME_LEVEL = 1e-7
_VALUES_PER_TASK = 1 << 19


class Formula(StrEnum):
    """The kernels know these by their names, and saved states by their values."""

    CRPS = "CRPS"
    FAIR_CRPS = "FAIR_CRPS"
    VARIANCE = "VARIANCE"
    LOG_SCORE = "LOG_SCORE"  # 0 where the sd is
    # Of one quantile. An infinite one has a pinball loss of 0 here, and counts as UNBOUNDED.
    PINBALL = "PINBALL"
    SHARE_BELOW = "SHARE_BELOW"  # 1 if the truth is at or below it; for an ensemble, by rank
    # Of two quantiles. An infinite one gives a width of 0 here, and counts as UNBOUNDED.
    COVERED = "COVERED"
    WIDTH = "WIDTH"
    DISTANCE_OUTSIDE = "DISTANCE_OUTSIDE"
    # Flags, of which the rows are counted without their weights.
    UNBOUNDED = "UNBOUNDED"
    CROSSED = "CROSSED"
    SINGLE_MEMBER = "SINGLE_MEMBER"
    ZERO_SD = "ZERO_SD"


_FLAGS = (Formula.UNBOUNDED, Formula.CROSSED, Formula.SINGLE_MEMBER, Formula.ZERO_SD)


class RowScore(NamedTuple):
    formula: Formula
    levels: tuple[float, ...] = ()  # of the quantiles that it reads, in ascending order

    @property
    def is_flag(self) -> bool:
        return self.formula in _FLAGS

    def label(self) -> str:
        """Its name in saved states."""
        return " ".join(["distribution", self.formula.lower(), *map(repr, self.levels)])


@lru_cache
def ends_of(level: float) -> tuple[float, float]:
    """The levels of a central interval's ends. Those of 0.8 are 0.1 and 0.9 to the last bit."""
    tail = (1 - Decimal(str(level))) / 2
    return float(tail), float(1 - tail)


def find_level(levels: Sequence[float], level: float) -> int | None:
    place = min(range(len(levels)), key=lambda place: abs(levels[place] - level))
    tolerance = _SAME_LEVEL * min(1, 1000 * level, 1000 * (1 - level))
    return place if abs(levels[place] - level) <= tolerance else None


def has_quantile(kind: Kind, level: float) -> bool:
    if kind.levels:
        return find_level(kind.levels, level) is not None
    if Role.SD in kind.roles:
        return 0 < level < 1
    return Role.MEMBERS in kind.roles


def has_point(kind: Kind) -> bool:
    """Whether it has a mean or a 0.5 quantile."""
    return kind == POINT or (Role.LOWER not in kind.roles and has_quantile(kind, 0.5))


def is_point(model: Mapping[Role, Input]) -> bool:
    """A model without any input counts too, because the truth stands in for it."""
    return not model or (len(model) == 1 and Role.POINT in model)


def name_of(model: Mapping[Role, Input]) -> str:
    return " and ".join(own.name for own in model.values())


class Recipe(NamedTuple):
    """All that the kernel needs to know about a kind of prediction and its scores."""

    family: str
    order: list[int] | None  # that sorts the given quantiles
    levels: list[float]
    requests: list[tuple[str, float, int, int]]
    median: int  # its place among the given quantiles, or -1

    def scorer(
        self, truth: kernels.Column, inputs: Sequence[kernels.Column], n_outputs: int, omit: bool
    ) -> Scorer:
        family, order, levels, requests, median = self
        values = [(own, first) for own in inputs for first in range(0, own.n_outputs, n_outputs)]
        if order:
            values = [values[place] for place in order]
        return Scorer(family, truth, n_outputs, values, levels, requests, median, omit)


@lru_cache(maxsize=64)
def make_recipe(kind: Kind, scores: tuple[RowScore, ...]) -> Recipe:
    if kind.levels:
        return _recipe_for_given(kind, scores)
    is_ensemble = Role.MEMBERS in kind.roles
    # An ensemble's share below a level comes from the truth's rank, and needs no quantile.
    reading = [own for own in scores if not (is_ensemble and own.formula is Formula.SHARE_BELOW)]
    levels = sorted({level for score in reading for level in score.levels})
    places = {level: place for place, level in enumerate(levels)}
    if is_ensemble:
        return Recipe("ENSEMBLE", None, levels, [_request(own, places) for own in scores], -1)
    # A normal distribution is no sample, so its CRPS is fair already.
    unfair = [RowScore(Formula.CRPS) if own.formula is Formula.FAIR_CRPS else own for own in scores]
    standard_scores = [0.0] * len(levels) if kind == POINT else _standard_scores(levels)
    return Recipe("NORMAL", None, standard_scores, [_request(own, places) for own in unfair], -1)


def _recipe_for_given(kind: Kind, scores: tuple[RowScore, ...]) -> Recipe:
    levels, places = sorted(kind.levels), {}
    for level in {level for score in scores for level in score.levels}:
        if (place := find_level(levels, level)) is None:
            raise ValueError(f"There is no {level} quantile among the levels {levels}.")
        places[level] = place
    requests = [_request(score, places) for score in scores]
    if (crossed := RowScore(Formula.CROSSED)) in scores:  # it reads all of them
        requests[scores.index(crossed)] = (Formula.CROSSED.name, 0.0, 0, len(levels) - 1)
    order, median = np.argsort(kind.levels).tolist(), find_level(levels, 0.5)
    family = "INTERVAL" if Role.LOWER in kind.roles else "QUANTILES"
    return Recipe(family, order, levels, requests, -1 if median is None else median)


def _request(score: RowScore, places: Mapping[float, int]) -> tuple[str, float, int, int]:
    lowest, highest = (score.levels[0], score.levels[-1]) if score.levels else (0.0, 0.0)
    if score.formula is Formula.SHARE_BELOW and lowest not in places:
        return score.formula.name, lowest, 0, 0
    lower, upper = (places[lowest], places[highest]) if score.levels else (0, 0)
    return score.formula.name, lowest, lower, upper


def make_scorer(
    truth: Input, model: Mapping[Role, Input], scores: Sequence[RowScore], omit: bool
) -> Scorer:
    """A point prediction is scored as a normal distribution whose sd is 0."""
    kind = Kind(tuple(model), tuple(level for own in model.values() for level in own.levels))
    first, inputs = next(iter(model.values())), [own.column for own in model.values()]
    n_outputs = first.column.n_outputs // first.width
    if kind == POINT:
        inputs.append(constant_column(np.zeros(n_outputs), truth.column.n_rows))
    return make_recipe(kind, tuple(scores)).scorer(truth.column, inputs, n_outputs, omit)


def _standard_scores(levels: list[float]) -> list[float]:
    if not levels:
        return []
    from statistics import NormalDist  # importing it takes longer than scoring a small file

    return [NormalDist().inv_cdf(level) for level in levels]


def as_point(by_output: Floats, model: Mapping[Role, Input]) -> Input:
    """The points that a Scorer wrote, as a prediction."""
    return Input(kernels.Column([[by_output.T]]), name_of(model))


def point_of(truth: Input, model: Mapping[Role, Input], omit: bool) -> Input:
    """A distribution's mean or 0.5 quantile: NaN in a missing row, and infinite in an invalid one.

    If it has neither, the truth stands in, so that the result still shows which rows it has.
    """
    scorer, first = make_scorer(truth, model, (), omit), next(iter(model.values()))
    points = np.empty((first.column.n_outputs // first.width, truth.column.n_rows))

    def write(rows: tuple[int, int]) -> None:
        (points[:, slice(*rows)],), _ = scorer.write(*rows)

    size = max(_VALUES_PER_TASK // first.column.n_outputs, 32)
    parallel_map(write, split_range(truth.column.n_rows, size))
    return as_point(points, model)
