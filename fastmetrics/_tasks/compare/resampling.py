"""What is resampled: the caller's clusters or blocks, or else what the rows turn out to need."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fastmetrics._runtime.typing import Floats
from fastmetrics._tasks.compare.bootstrap import Groupings, Units
from fastmetrics._tasks.compare.dependence import choose_block_length
from fastmetrics._tasks.compare.panels import covariance_between_series
from fastmetrics._tasks.compare.passes import Summaries
from fastmetrics._tasks.compare.persistence import N_BLOCKS, sum_in_blocks
from fastmetrics._tasks.compare.sortedness import is_sorted, wanders_about_trend

_ROUNDING = 1e-7


@dataclass(frozen=True)
class Resampling:
    """What a comparison resampled. It prints as a sentence."""

    unit: Literal["row", "block", "cluster", "series", "time block"]
    n_units: int | None  # None if they were hashed into buckets
    block_size: int | None  # 1 for rows, and None for clusters and series
    is_automatic: bool  # whether it was chosen from the data

    @property
    def units(self) -> str:
        return self.unit if self.unit == "series" else f"{self.unit}s"

    def __str__(self) -> str:
        if self.unit == "row":
            return "Single rows were resampled."
        units = (
            self.units.capitalize() if self.n_units is None else f"{self.n_units:,} {self.units}"
        )
        if self.block_size is None:
            return f"{units} were resampled."
        terms = "times" if self.unit == "time block" else "rows"
        if self.block_size == 1:
            return f"Single {terms} were resampled."
        reason = f", since neighbouring {terms} are dependent" if self.is_automatic else ""
        return f"{units} of {self.block_size:,} consecutive {terms} were resampled{reason}."


def choose_units(
    summaries: Summaries,
    to_units: Callable[[Floats], Units],
    clustered: bool,
    block_size: int | None,
) -> tuple[Resampling, Groupings]:
    """Without a `block_size` or clusters, the dependence between rows decides."""
    runs = to_units(summaries.runs.states)
    units = runs if summaries.units is None else to_units(summaries.units)
    n_units = None if summaries.are_hashed else len(units)
    if clustered:
        return Resampling("cluster", n_units, None, is_automatic=False), Groupings(units, runs)
    if block_size is not None and block_size > 1:
        return Resampling("block", n_units, block_size, is_automatic=False), Groupings(units, runs)
    if block_size == 1:
        return Resampling("row", n_units, 1, is_automatic=False), Groupings(units)

    series, shuffled = _series_to_check(runs), _series_to_check(units)
    run_length, sample = summaries.runs.length, summaries.runs.sample
    length = choose_block_length(series, shuffled if run_length > 1 else None)
    covariances = []
    if is_sorted(sample[0], sample[1:]):
        if length and not wanders_about_trend(series, shuffled, run_length):
            length = None
    elif (covariance := covariance_between_series(runs.influence, series)) is not None:
        covariances.append(covariance)
    if length is None:
        resampling = Resampling("row", n_units, 1, is_automatic=True)
        return resampling, Groupings(units, covariances=covariances)
    blocks = runs.in_blocks(length)
    # Where many blocks fit into the rows, the memory is known to be short.
    timeline = sum_in_blocks(runs.influence) if len(blocks) < N_BLOCKS else None
    resampling = Resampling("block", len(blocks), length * run_length, is_automatic=True)
    return resampling, Groupings(blocks, runs, timeline, covariances)


def _series_to_check(units: Units) -> Floats:
    """Each model's losses, and their differences from those of the next best model.

    Either can be dependent while the other is not. Every other difference is a sum of these.
    """
    losses = units.influence
    differences = np.diff(losses, axis=0)
    differences[abs(differences) < _ROUNDING * abs(losses[1:])] = 0
    return np.concatenate([losses, differences])
