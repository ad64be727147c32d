"""The comparison within each group, with verdicts that hold for all groups at once."""

from collections.abc import Sequence

import numpy as np

from fastmetrics._data.label_types import as_integers_if_plain
from fastmetrics._data.labels import rank_rows
from fastmetrics._engine.measured import Measured
from fastmetrics._present.table import Table, keyed_table
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.states import row_counts
from fastmetrics._runtime.typing import Array, Integers
from fastmetrics._tasks.compare.bootstrap import units_side_by_side
from fastmetrics._tasks.compare.group_estimates import ESTIMATED, GroupScores, estimate_groups
from fastmetrics._tasks.compare.group_units import UNITS_PER_GROUP, GroupUnits
from fastmetrics._tasks.compare.settings import Settings
from fastmetrics._tasks.compare.verdicts import judge


def compare_groups(
    units: GroupUnits, plan: Plan, settings: Settings, models: Integers, reference: int
) -> dict[str, Array]:
    """Columns that are groups by `models`. `reference` is a place among those."""
    metric, n_groups = settings.metric, len(units.extents)
    totals = plan.merge(plan.empty(n_groups, len(models), 1), units.states, units.groups)
    measured = Measured.of(plan, totals)
    n_rows = measured.n_rows[:, models, 0].astype(np.int64)
    scores = np.where(n_rows > 0, measured.score(metric)[:, models, 0], np.nan)

    with_rows = np.flatnonzero(row_counts(units.states)[:, 0, 0])
    n_units = np.bincount(units.groups[with_rows], minlength=n_groups)
    firsts = n_units.cumsum() - n_units
    n_tests = _count_tests(n_units, len(models), settings)
    columns = {name: np.full(scores.shape, np.nan) for name in ESTIMATED}
    _, size_classes = np.frexp((n_rows[:, 0] - 1) // UNITS_PER_GROUP)
    for size_class in np.unique(size_classes[n_units > 0]):
        alike = np.flatnonzero((size_classes == size_class) & (n_units > 0))
        places = np.arange(n_units[alike].max())[:, None]
        is_unit = places < n_units[alike]
        states = units.states[with_rows[firsts[alike] + places * is_unit]].take(models, axis=2)
        without_each = units_side_by_side(metric, plan, states, is_unit).jackknife()
        with np.errstate(invalid="ignore"):
            influence = scores[alike] - without_each.reshape(*is_unit.shape, len(models))
        influence[~is_unit] = 0
        by_model = map(GroupScores, scores[alike].T, np.ascontiguousarray(influence.T))
        found = estimate_groups(list(by_model), n_units[alike], reference, n_tests, settings)
        for name, values in found.items():
            columns[name][alike] = values

    if settings.grouped_by_truth:
        # Among rows that were picked for a high truth, a model that is always too high wins.
        is_judged = np.isfinite(columns["p_value"]) & (np.arange(len(models)) != reference)
        for name, value in (("diff_low", -np.inf), ("diff_high", np.inf), ("p_value", 1)):
            columns[name][is_judged] = value

    badness = metric.badness(scores)
    compared = np.where(np.isfinite(scores), badness if metric.best == "zero" else scores, np.nan)
    return {
        "n": n_rows,
        "rank": np.array([1 + np.sort(own).searchsorted(own) for own in badness]),
        "score": scores,
        "low": columns["low"].clip(*metric.limits),
        "high": columns["high"].clip(*metric.limits),
        "diff": compared - compared[:, reference, None],
        "diff_low": columns["diff_low"],
        "diff_high": columns["diff_high"],
        "p_value": columns["p_value"],
        "verdict": judge(columns["diff_low"], columns["diff_high"], metric.best, reference),
    }


def _count_tests(n_units: Integers, n_models: int, settings: Settings) -> int:
    """Bonferroni's factor. A reference that was picked from the data could have been any model."""
    n_pairs = n_models * (n_models - 1) // 2 if settings.judging.reference is None else n_models - 1
    can_be_judged = 2.0 ** (1 - n_units) <= 1 - settings.judging.confidence
    return max(n_pairs * int(can_be_judged.sum()), 1)


def tabulate_groups(
    units: GroupUnits, names: Array, columns: dict[str, Array], untyped: Sequence[str]
) -> Table:
    """A row for each group and model. `untyped` keys become integers if they all look like them."""
    keys = {
        name: as_integers_if_plain(key) if name in untyped else key
        for name, key in zip(units.key_names, units.labels, strict=True)
    }
    order = rank_rows(list(keys.values()))[0].argsort()
    keys = {name: key.take(order.repeat(len(names))) for name, key in keys.items()}
    flat = {name: values[order].ravel() for name, values in columns.items()}
    return keyed_table(keys, {"model": np.tile(names, len(order)), **flat}, n_labels=1)
