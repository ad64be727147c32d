"""Comparing models on fields, whose cells are no evidence apart from their time step.

Each step is reduced to its sums, as an output of `evaluate` is. The steps are then resampled as
rows are, so the order of the dimensions makes no difference.
"""

from dataclasses import replace
from numbers import Integral

import numpy as np

from fastmetrics._data.layout import check_axis
from fastmetrics._data.parameters import invalid
from fastmetrics._engine import crossing
from fastmetrics._engine.executor import by_tile
from fastmetrics._engine.measured import Measured
from fastmetrics._reducers.moments import Plan, reduce_moments
from fastmetrics._reducers.protocol import Reducer
from fastmetrics._reducers.summary import Summary
from fastmetrics._runtime.typing import ArrayLike, Floats
from fastmetrics._sources.arguments import Arguments
from fastmetrics._sources.source import Source
from fastmetrics._tasks.compare.bootstrap import units_of
from fastmetrics._tasks.compare.buckets import MAX_UNITS
from fastmetrics._tasks.compare.comparison import Comparison
from fastmetrics._tasks.compare.passes import Runs, Summaries
from fastmetrics._tasks.compare.resampling import Resampling, choose_units
from fastmetrics._tasks.compare.settings import Settings
from fastmetrics._tasks.compare.standings import conclude, rank_scores


def as_fields(arguments: Arguments, along: int | str | None, where: ArrayLike) -> Arguments:
    """The arguments, with an output for each time step."""
    if along is None:
        raise ValueError(
            "where=... masks fields, so name their axis of time with along=.... To compare some "
            "rows of a table, select those rows."
        )
    if isinstance(along, bool) or not isinstance(along, str | Integral):
        raise invalid("compare", "along", "one axis, as an int or a dimension's name", along)
    if arguments.by is not None or arguments.cluster is not None:
        raise ValueError(
            "With along=..., whole time steps are resampled, so by and cluster do not apply. To "
            "compare within one season or region, select it with a mask in where=...."
        )
    axis = check_axis("compare", along)
    return arguments._replace(
        single_output=None, any_shape=True, axis=axis, keeps_axis=True, where=where
    )


def compare_fields(source: Source, plan: Plan, settings: Settings) -> Reducer[Comparison]:
    """The outputs of `source` are the time steps, in order."""
    metric, judging = settings.metric, settings.judging
    steps = yield from _summarise_steps(source, plan)
    overall = Summary(plan, steps, has_input=True, is_masked=settings.masked).pooled()
    overall.check_has_rows()
    measured = Measured.of(plan, overall.states, judging.names)
    crossing.check_models(measured)
    standings = rank_scores(settings.metric_name, metric, measured.score(metric).ravel(), judging)

    run_length = -(-len(steps) // MAX_UNITS)
    shortest_block = min(max(settings.block_size or 1, run_length), len(steps))
    no_sample = np.zeros(0, np.int64), np.zeros((2, 0))
    runs = Runs(run_length, 0, _in_blocks(plan, steps, run_length), *no_sample)
    chosen, groupings = choose_units(
        Summaries(runs, _in_blocks(plan, steps, shortest_block)),
        lambda states: units_of(metric, plan, states, standings.estimated_models),
        clustered=False,
        block_size=settings.block_size,
    )
    is_dependent = chosen.is_automatic and chosen.unit == "block"
    block_size = chosen.block_size if is_dependent else shortest_block
    comparison = conclude(
        standings,
        Resampling("time block", chosen.n_units, block_size, chosen.is_automatic),
        groupings,
        np.random.default_rng(judging.seed),
        n=int(measured.n_rows.item(0)),
        n_missing=int(measured.n_missing.item(0)),
    )
    notes = [*source.notes(), *crossing.notes_on_crossing(measured), *comparison.notes]
    return replace(comparison, notes=notes)


def _summarise_steps(source: Source, plan: Plan) -> Reducer[Floats]:
    """The states, with a group for each step and one output."""
    if source.tiling is None:
        states = yield from reduce_moments(plan)
    else:
        tiles = yield from by_tile(reduce_moments(plan) for _ in source.tiling.outputs)
        states = np.concatenate(tiles, axis=2)  # the tiles of a single axis are in order
    return np.ascontiguousarray(states.swapaxes(0, 2))


def _in_blocks(plan: Plan, steps: Floats, length: int) -> Floats:
    blocks = np.arange(len(steps)) // length
    return plan.merge(plan.empty(blocks[-1] + 1, steps.shape[1], 1), steps, blocks)
