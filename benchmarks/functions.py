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


def memory_bound_cases():
    for label, (function, expression) in MEMORY_BOUND.items():
        yield Case(label, drop_in(function, expression=expression), (within(1.15),))
        if label != "Max error":
            yield Case(f"{label}, weighted", drop_in(function, weighted=True), (within(1.3),))
        for layout in list(LAYOUTS)[1 : 2 if label in ("Max error", "AOC") else None]:
            yield Case(f"{label}, {layout}", drop_in(function, layout), (within(1.3),))


CASES = [
    *memory_bound_cases(),
    Case("MSLE", drop_in("mean_squared_log_error"), (faster(8, SKLEARN),)),
    Case("Poisson", drop_in("mean_poisson_deviance"), (faster(8, SKLEARN),)),
    Case("Gamma", drop_in("mean_gamma_deviance"), (faster(8, SKLEARN),)),
    Case("Tweedie 1.3", drop_in("mean_tweedie_deviance", power=1.3), (faster(4, SKLEARN),)),
    Case(
        "Median",
        drop_in("median_absolute_error", expression=ERROR.abs().median()),
        (faster(3, "polars"),),
    ),
    Case(
        "Median, weighted", drop_in("median_absolute_error", weighted=True), (faster(50, SKLEARN),)
    ),
    Case("D² absolute error", drop_in("d2_absolute_error_score"), (faster(50, SKLEARN),)),
    Case("Full REC curve", full_rec_curve, (faster(2, "np.unique"),)),
    Case("MSE, 100 rows", drop_in("mean_squared_error", n=100), (faster(100, SKLEARN),)),
    Case("R², 100 rows", drop_in("r2_score", n=100), (faster(100, SKLEARN),)),
]
