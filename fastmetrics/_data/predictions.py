"""Predictions with uncertainty. Each holds arrays or, beside `data=`, the names of columns."""

import numbers
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fastmetrics._data.adapters import adapter_for
from fastmetrics._data.distributions import ends_of
from fastmetrics._data.parameters import check_share, check_shares
from fastmetrics._data.roles import POINT, Kind, Role
from fastmetrics._runtime.typing import ArrayLike


class Distribution:
    """What the four kinds have in common."""

    @property
    def kind(self) -> Kind:
        raise NotImplementedError

    def inputs(self) -> dict[Role, ArrayLike]:
        """A wide role has its members along its last axis."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Interval(Distribution):
    """A prediction that consists of a central interval for each row.

    Args:
        lower: The lower bounds, which may be -inf, or with `data=` the name of their column.
        upper: The upper bounds, which may be inf, or the name of their column.
        level: The share of truths that the intervals should hold.

    >>> fm.evaluate([1, 2, 3, 4], fm.Interval([1, 1, 1, 1], [3, 3, 3, 3], level=0.8))["coverage_80"]
    0.75
    """

    lower: ArrayLike
    upper: ArrayLike
    level: float = 0.8

    def __post_init__(self) -> None:
        check_share("Interval", "level", self.level, closed=False)

    @property
    def kind(self) -> Kind:
        return kind_of_interval(self.level)

    def inputs(self) -> dict[Role, ArrayLike]:
        return {Role.LOWER: self.lower, Role.UPPER: self.upper}


@dataclass(frozen=True, eq=False)
class Quantiles(Distribution):
    """A prediction that consists of several quantiles for each row.

    Args:
        values: An array with the quantiles along its last axis or, in a DataArray, along the
            dimension that the truth lacks. Of several, name it "quantile". With `data=`, it is a
            list of columns or one column of lists.
        levels: The level of each quantile, such as `[0.1, 0.5, 0.9]`.

    >>> fm.crps([1, 2, 3, 4], fm.Quantiles([[1, 2, 3]] * 4, levels=[0.1, 0.5, 0.9]))
    0.6333...
    """

    values: ArrayLike
    levels: ArrayLike

    def __post_init__(self) -> None:
        _check_levels(self._given_levels())

    def _given_levels(self) -> tuple[object, ...]:
        return tuple(np.ravel(self.levels).tolist())

    @property
    def kind(self) -> Kind:
        return Kind((Role.QUANTILES,), _check_levels(self._given_levels()))

    def inputs(self) -> dict[Role, ArrayLike]:
        return {Role.QUANTILES: self.values}


@dataclass(frozen=True, eq=False)
class Ensemble(Distribution):
    """A prediction that consists of equally likely members.

    Args:
        values: An array of the members or, with `data=`, a list of columns or one column of lists.
        axis: The axis that holds the members, which for a DataArray may be a name. By default it is
            the last one or, in a DataArray, the dimension that the truth lacks. Of several, it is
            the one with a name such as "member".

    >>> fm.crps([2], fm.Ensemble([[1, 3, 6]]))
    0.8888...
    """

    values: ArrayLike
    axis: int | str = -1

    @property
    def kind(self) -> Kind:
        return Kind((Role.MEMBERS,))

    def inputs(self) -> dict[Role, ArrayLike]:
        if self.axis == -1:
            return {Role.MEMBERS: self.values}
        return {Role.MEMBERS: adapter_for(self.values).with_axis_last(self.values, self.axis)}


@dataclass(frozen=True, eq=False)
class Normal(Distribution):
    """A prediction that consists of a normal distribution for each row.

    Args:
        mean: The means, or with `data=` the name of their column.
        sd: The standard deviations, which may be 0, or the name of their column. If `mean` is an
            array, one number may stand for all rows.

    >>> fm.crps([2], fm.Normal(mean=[3], sd=[2]))
    0.6628...
    """

    mean: ArrayLike
    sd: ArrayLike

    @property
    def kind(self) -> Kind:
        return Kind((Role.POINT, Role.SD))

    def inputs(self) -> dict[Role, ArrayLike]:
        if isinstance(self.sd, numbers.Real) and not isinstance(self.mean, str | int):
            return {
                Role.POINT: self.mean,
                Role.SD: np.broadcast_to(float(self.sd), np.shape(self.mean)),
            }
        return {Role.POINT: self.mean, Role.SD: self.sd}


@lru_cache(maxsize=64)  # checking them takes longer than scoring a few rows
def _check_levels(given: tuple[object, ...]) -> tuple[float, ...]:
    levels = check_shares("Quantiles", "levels", given).tolist()
    for level in levels:
        check_share("Quantiles", "levels", level, closed=False)
    if len(set(levels)) < len(levels):
        raise ValueError(f"A level is repeated in {levels}. Give each quantile once.")
    return tuple(levels)


@lru_cache(maxsize=64, typed=True)
def kind_of_interval(level: float) -> Kind:
    return Kind((Role.LOWER, Role.UPPER), ends_of(level))


def kind_of(prediction: object) -> Kind:
    return prediction.kind if isinstance(prediction, Distribution) else POINT


def inputs_of(prediction: object) -> dict[Role, ArrayLike]:
    return prediction.inputs() if isinstance(prediction, Distribution) else {Role.POINT: prediction}
