"""Comparing models, and looking at their errors."""

from functools import partial

import numpy as np
import scipy.stats

import fastmetrics as fm
from benchmarks.data import predictions
from benchmarks.harness import OURS, Case, faster, within

MILLION = 1_000_000
LOOKS = "`plot_residuals` and `diagnose`"


def twenty_models():
    y, p, _ = (values[:MILLION] for values in predictions())
    models = dict(enumerate(p + np.random.default_rng(4).normal(size=(20, MILLION))))
    return {
        OURS: partial(fm.compare, y, models, n_resamples=1000),
        "SciPy on one model": lambda: scipy.stats.bootstrap(
            (np.square(y - p),),
            lambda squares, axis: np.sqrt(squares.mean(axis)),
            n_resamples=1000,
            batch=10,
            method="percentile",
        ),
    }


def two_models_by_group():
    y, old, _ = (values[: 10 * MILLION] for values in predictions())
    rng = np.random.default_rng(5)
    models = {"old": old, "new": old + rng.normal(size=len(y))}
    ungrouped = partial(fm.compare, y, models, reference="old")
    return {OURS: partial(ungrouped, by=rng.integers(0, 200, len(y))), "ungrouped": ungrouped}


def drawn_rec_curve():
    y, p, _ = (values[:MILLION] for values in predictions())

    def grid():
        errors = np.abs(y - p)
        return (errors <= np.linspace(0, errors.max(), 1000)[:, None]).mean(axis=1)

    return {OURS: partial(fm.rec_curve, y, p, n_points=1000), "a NumPy grid": grid}


def against_histogram(function):
    def build():
        y, p, _ = predictions()
        return {
            OURS: partial(function, y, p),
            "np.histogram2d": lambda: np.histogram2d(p, y - p, 150),
        }

    return build


CASES = [
    Case(
        "20 models, 1e6 rows, 1,000 resamples", twenty_models, (faster(50, "SciPy on one model"),)
    ),
    Case("2 models by 200 groups, 1e7 rows", two_models_by_group, (within(5, "ungrouped"),)),
    Case("1,000-point REC curve, 1e6 rows", drawn_rec_curve, (faster(300, "a NumPy grid"),)),
    *(
        Case(function.__name__, against_histogram(function), (faster(20, "np.histogram2d"),), LOOKS)
        for function in (fm.plot_residuals, fm.diagnose)
    ),
]
