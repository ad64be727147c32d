"""Roles: what each of a model's inputs stands for."""

import enum
from functools import cached_property
from typing import NamedTuple


class Role(enum.Enum):
    POINT = "point"  # the predicted value, which for a normal distribution is its mean
    LOWER = "lower"  # the ends of an interval
    UPPER = "upper"
    SD = "sd"  # a normal distribution's standard deviation
    QUANTILES = "quantiles"
    MEMBERS = "members"  # of an ensemble

    # Roles are looked up in every call, and Enum's own hash is written in Python.
    __hash__ = object.__hash__

    @cached_property
    def is_wide(self) -> bool:
        """Whether it has several values for each of the truth's."""
        return self in (Role.QUANTILES, Role.MEMBERS)


_CALLED = {
    Role.POINT: "a point prediction",
    Role.UPPER: "an Interval",
    Role.SD: "a Normal",
    Role.QUANTILES: "Quantiles",
    Role.MEMBERS: "an Ensemble",
}


class Kind(NamedTuple):
    """What a model predicts, as far as that is known before any row is read."""

    roles: tuple[Role, ...]
    levels: tuple[float, ...] = ()  # of an interval's two ends, or of the quantiles

    def levels_of(self, role: Role) -> tuple[float, ...]:
        if role is Role.QUANTILES:
            return self.levels
        if role in (Role.LOWER, Role.UPPER) and self.levels:
            return (self.levels[self.roles.index(role)],)
        return ()

    def describe(self) -> str:
        called = _CALLED[self.roles[-1]]
        if not self.levels:
            return called
        return f"{called} with the levels {', '.join(f'{level:.7g}' for level in self.levels)}"


POINT = Kind((Role.POINT,))
