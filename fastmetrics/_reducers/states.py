"""What every state holds, whatever its plan. Each result lacks only the states' last axis."""

from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Floats

_N_ROWS = kernels.HEADER_FIELDS["n"].start
_N_MISSING = kernels.HEADER_FIELDS["n_missing"].start


def row_counts(states: Floats) -> Floats:
    """The rows that count: those with every value present, and a positive weight."""
    return states[..., _N_ROWS]


def missing_counts(states: Floats) -> Floats:
    """The rows that were left out because a value is missing."""
    return states[..., _N_MISSING]


def total_weights(states: Floats) -> Floats:
    totals: Floats = states[..., kernels.HEADER_FIELDS["weight"]].sum(axis=-1)
    return totals


def set_totals(states: Floats, n_rows: Floats, weights: Floats) -> None:
    """For empty states, of rows of which none is missing."""
    states[..., _N_ROWS] = n_rows
    states[..., kernels.HEADER_FIELDS["weight"].start] = weights
