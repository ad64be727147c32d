"""Verdicts for many groups."""

from functools import partial

import numpy as np

import fastmetrics as fm
from benchmarks.data import predictions
from benchmarks.harness import OURS, Case, within

ROWS = 10_000_000


def two_models_by_group():
    y, old, _ = (values[:ROWS] for values in predictions())
    rng = np.random.default_rng(5)
    models = {"old": old, "new": old + rng.normal(size=len(y))}
    ungrouped = partial(fm.compare, y, models, reference="old")
    return {OURS: partial(ungrouped, by=rng.integers(0, 200, len(y))), "ungrouped": ungrouped}


CASES = [
    Case(
        "compare, 2 models by 200 groups, 1e7 rows", two_models_by_group, (within(5, "ungrouped"),)
    )
]
