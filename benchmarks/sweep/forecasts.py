"""Forecasts of many series, from one origin or in a backtest."""

from functools import partial

import numpy as np
import polars as pl
from utilsforecast import losses
from utilsforecast.evaluation import evaluate as utilsforecast_evaluate

import fastmetrics as fm
from benchmarks.sweep.formulas import pick_metrics
from benchmarks.sweep.inputs import pick, size_between
from benchmarks.sweep.trial import Contender, Trial

_SEASON = 7
_PEERS_METRICS = {
    "mae": losses.mae,
    "rmse": losses.rmse,
    "mase": partial(losses.mase, seasonality=_SEASON),
    "rmsse": partial(losses.rmsse, seasonality=_SEASON),
}


def _panel(rng, max_values, n_cutoffs, models):
    horizon = size_between(rng, 1, 28)
    n_past = size_between(rng, 20, 500)
    n_steps = n_past + n_cutoffs * horizon
    n_series = size_between(rng, 2, min(max_values / 2 / n_steps, 1e5))
    series, step = np.indices((n_series, n_steps)).reshape(2, -1)
    rows = pl.DataFrame({"unique_id": series, "ds": step, "y": rng.gamma(3, 10, len(step))})
    future = rows.filter(pl.col("ds") >= n_past)
    future = future.with_columns(pl.Series(own, rng.gamma(3, 10, len(future))) for own in models)
    if n_cutoffs == 1:
        return rows.filter(pl.col("ds") < n_past), future, f"{n_series:,} x {n_past} + {horizon}"
    cutoff = n_past - 1 + (pl.col("ds") - n_past) // horizon * horizon
    label = f"{n_series:,} x {n_past} + {n_cutoffs} x {horizon}"
    return rows, future.with_columns(cutoff=cutoff), label


def draw_forecasts(rng, max_values):
    models, n_cutoffs = [f"p{i}" for i in range(size_between(rng, 1, 6))], pick(rng, [1, 1, 3, 8])
    history, future, label = _panel(rng, max_values, n_cutoffs, models)
    ids, times = pick(rng, ["integer", "text"]), pick(rng, ["integer", "date"])
    library, order = pick(rng, ["polars", "pandas"]), pick(rng, ["sorted", "by time"])
    metrics = pick_metrics(rng, _PEERS_METRICS)

    def styled(frame):
        if ids == "text":
            frame = frame.with_columns(unique_id="sku_" + pl.col("unique_id").cast(pl.String))
        if times == "date":
            frame = frame.with_columns(pl.col("^(ds|cutoff)$").cast(pl.Date))
        return frame.sort("ds", maintain_order=True) if order == "by time" else frame

    history, future = styled(history), styled(future)
    tables = {"data": future, "history": history}
    if library == "pandas":
        tables = {name: frame.to_pandas() for name, frame in tables.items()}
    if not {"mase", "rmsse"} & set(metrics):
        tables["history"] = history = None
    keys = {"by": "unique_id", "time": "ds", "cutoff": "cutoff" if n_cutoffs > 1 else None}
    options = {"season": _SEASON, "metrics": metrics, "baselines": False}
    same = [_PEERS_METRICS[name] for name in metrics]

    def read_peer(found):
        return [found.filter(metric=name).select(models).mean().row(0) for name in metrics]

    return Trial(
        f"{', '.join(metrics)}; {label}, {len(models)} model(s), {ids} ids, {times} times, "
        f"{order}, {library}",
        len(future) * len(models) + (0 if history is None else len(history)),
        Contender(
            partial(fm.evaluate_forecasts, "y", models, **tables, **keys, **options),
            lambda report: [[report[name][model] for model in models] for name in metrics],
        ),
        {
            "utilsforecast": Contender(
                partial(utilsforecast_evaluate, future, same, models, history), read_peer
            )
        },
    )
