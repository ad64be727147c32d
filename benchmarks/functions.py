"""The drop-in functions and the REC curve."""

from functools import partial

import numpy as np
import polars as pl
from sklearn import metrics as sk

import fastmetrics as fm
from benchmarks.data import ROWS, predictions, read_floor
from benchmarks.harness import FLOOR, OURS, Case, faster, within

SKLEARN = "scikit-learn"
Y, ERROR = pl.col("y"), pl.col("y") - pl.col("p")
MEMORY_BOUND = {
    "MSE": ("mean_squared_error", ERROR.pow(2).mean()),
    "RMSE": ("root_mean_squared_error", ERROR.pow(2).mean().sqrt()),
    "MAE": ("mean_absolute_error", ERROR.abs().mean()),
    "R²": ("r2_score", 1 - ERROR.pow(2).mean() / Y.var(0)),
    "Explained variance": ("explained_variance_score", 1 - ERROR.var(0) / Y.var(0)),
    "MAPE": ("mean_absolute_percentage_error", (ERROR / Y).abs().mean()),
    "Pinball": ("mean_pinball_loss", pl.max_horizontal(ERROR * 0.5, ERROR * -0.5).mean()),
    "Max error": ("max_error", ERROR.abs().max()),
    "AOC": ("regression_auc_score", ERROR.abs().mean() / ERROR.abs().max()),
}
LAYOUTS = {
    "": lambda array: array,
    "float32": lambda array: array.astype(np.float32),
    "4 outputs, C order": lambda array: array.reshape(-1, 4),
    "4 outputs, F order": lambda array: array.reshape(4, -1).T,
}


def polars_query(frame, *expressions):
    query = frame.lazy().select(*expressions)
    return (partial(query.collect, engine="streaming"), partial(query.collect, engine="in-memory"))


def drop_in(function, layout="", *, weighted=False, expression=None, n=ROWS, **options):
    def build():
        y, p, w = predictions()
        y, p = LAYOUTS[layout](y[:n]), LAYOUTS[layout](p[:n])
        keywords = {**options, "sample_weight": w} if weighted else options
        contenders = {OURS: partial(getattr(fm, function), y, p, **keywords)}
        if n == ROWS:
            contenders[FLOOR] = read_floor(y, p, w) if weighted else read_floor(y, p)
        if expression is not None:
            contenders["polars"] = polars_query(pl.DataFrame({"y": y, "p": p}), expression)
        if hasattr(sk, function):
            contenders[SKLEARN] = partial(getattr(sk, function), y, p, **keywords)
        return contenders

    return build


def full_rec_curve():
    y, p, _ = predictions()

    def recipe():
        tolerance, counts = np.unique(np.abs(y - p), return_counts=True)
        return tolerance, counts.cumsum() / len(y)

    return {OURS: partial(fm.rec_curve, y, p), "np.unique": recipe}


def sums():
    plain = f"{len(MEMORY_BOUND)} sums, such as MSE and R²"
    varied = "Those sums with weights, in float32 or of 4 outputs"
    for label, (function, expression) in MEMORY_BOUND.items():
        yield Case(label, drop_in(function, expression=expression), (within(1.15),), plain)
        variants = {layout: drop_in(function, layout) for layout in LAYOUTS if layout}
        if label in ("Max error", "AOC"):  # They take one output.
            variants = {"float32": variants["float32"]}
        if label != "Max error":
            variants["weighted"] = drop_in(function, weighted=True)
        for name, build in variants.items():
            yield Case(f"{label}, {name}", build, (within(1.3),), varied)


def against_scikit_learn(name, factor, family, function, **options):
    return Case(name, drop_in(function, **options), (faster(factor, SKLEARN),), family)


LOGARITHMS = "MSLE, and the Poisson, gamma and Tweedie deviances"
HARDER_MEDIANS = "A weighted median, and D² of the absolute error"
SHORT = "MSE and R² of 100 rows"
CASES = [
    *sums(),
    against_scikit_learn("MSLE", 8, LOGARITHMS, "mean_squared_log_error"),
    against_scikit_learn("Poisson", 8, LOGARITHMS, "mean_poisson_deviance"),
    against_scikit_learn("Gamma", 8, LOGARITHMS, "mean_gamma_deviance"),
    against_scikit_learn("Tweedie 1.3", 4, LOGARITHMS, "mean_tweedie_deviance", power=1.3),
    Case(
        "Median",
        drop_in("median_absolute_error", expression=ERROR.abs().median()),
        (faster(3, "polars"),),
    ),
    against_scikit_learn(
        "Median, weighted", 50, HARDER_MEDIANS, "median_absolute_error", weighted=True
    ),
    against_scikit_learn("D² absolute error", 50, HARDER_MEDIANS, "d2_absolute_error_score"),
    Case("Full REC curve", full_rec_curve, (faster(2, "np.unique"),)),
    against_scikit_learn("MSE, 100 rows", 100, SHORT, "mean_squared_error", n=100),
    against_scikit_learn("R², 100 rows", 100, SHORT, "r2_score", n=100),
]
