"""Conclusions about models. The peers' intervals follow other methods, so only scores agree."""

from functools import partial

import numpy as np
import polars as pl
from scipy import stats

import fastmetrics as fm
from benchmarks.sweep.inputs import DISTRIBUTIONS, TABLES, VARYING, pick, size_between
from benchmarks.sweep.trial import Contender, Trial

_N_RESAMPLES, _RESAMPLES_AT_ONCE = 1000, 50
_LOSSES = {"mae": np.abs, "mse": np.square}
_SLOWER_WITH_RESAMPLING = 200


def _percentile_intervals(rng, losses):
    """Of the differences to the first model. `losses` is units by models."""
    n, means = len(losses), []
    offsets = n * np.arange(_RESAMPLES_AT_ONCE)[:, None]
    for _ in range(_N_RESAMPLES // _RESAMPLES_AT_ONCE):
        drawn = rng.integers(0, n, (_RESAMPLES_AT_ONCE, n)) + offsets
        means.append(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(-1, n) @ losses / n)
    means = np.concatenate(means)
    return np.quantile(means - means[:, :1], [0.025, 0.975], axis=0)


def draw_comparison(rng, max_values):
    n = 10 * size_between(rng, 5, max_values / _SLOWER_WITH_RESAMPLING / 10)
    n_models, metric, distribution = (
        size_between(rng, 2, 20),
        pick(rng, _LOSSES),
        pick(rng, VARYING),
    )
    y, *predictions = DISTRIBUTIONS[distribution](rng, (n, n_models + 1)).T.copy()
    design = pick(rng, ["rows", "rows", "clusters", "5 groups"])
    options = {"clusters": {"cluster": np.arange(n) // 10}, "5 groups": {"by": np.arange(n) % 5}}

    def bootstrap():
        losses = _LOSSES[metric](np.column_stack(predictions) - y[:, None])
        if design == "clusters":
            losses = losses.reshape(-1, 10, n_models).mean(axis=1)
        groups = [losses[first::5] for first in range(5)] if design == "5 groups" else []
        return losses.mean(axis=0), [_percentile_intervals(rng, own) for own in (losses, *groups)]

    compare = partial(fm.compare, y, dict(enumerate(predictions)), n_resamples=_N_RESAMPLES)
    return Trial(
        f"compare, {metric}; {n:,} x {n_models} models, {distribution}, {design}",
        n * n_models,
        Contender(
            partial(compare, metric=metric, **options.get(design, {})),
            lambda found: found.table["score"],
        ),
        {"a NumPy bootstrap": Contender(bootstrap, lambda found: np.sort(found[0]))},
    )


def draw_ranking(rng, max_values):
    n_tasks, n_models = size_between(rng, 5, 3000), size_between(rng, 2, 30)
    n_folds, library = pick(rng, [1, 5]), pick(rng, TABLES)
    task, model, _ = np.indices((n_tasks, n_models, n_folds)).reshape(3, -1)
    frame = pl.DataFrame({"dataset": task, "model": model, "rmse": rng.lognormal(model / 50)})
    frame = frame.with_columns(model="model_" + pl.col("model").cast(pl.String))

    def rank():
        wide = frame.pivot("model", index="dataset", aggregate_function="mean")
        scores = wide.drop("dataset").to_numpy()
        mean_ranks = stats.rankdata(scores, axis=1).mean(axis=0)
        best = scores[:, [mean_ranks.argmin()]]
        p_values = stats.binom.cdf((scores < best).sum(axis=0), n_tasks, 0.5)
        return mean_ranks, p_values, _percentile_intervals(rng, np.log(scores / best))

    return Trial(
        f"rank_models, {n_tasks:,} tasks x {n_models} models x {n_folds} fold(s), {library}",
        len(frame),
        Contender(
            partial(fm.rank_models, TABLES[library](frame), n_resamples=_N_RESAMPLES),
            lambda found: found.table["mean_rank"],
        ),
        {"polars and SciPy": Contender(rank, lambda found: np.sort(found[0]))},
    )
