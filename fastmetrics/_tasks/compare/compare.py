"""Which model is best, and whether the difference is real."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._data.batch import Source, one_model, ungrouped
from fastmetrics._data.parameters import check_integer, check_share, invalid, omits_missing
from fastmetrics._engine.request import KNOWN, Request, make_request
from fastmetrics._engine.summary import Summary
from fastmetrics._present.figures import Figure
from fastmetrics._present.leaderboard import draw_leaderboard
from fastmetrics._present.table import Printable, Table, list_notes
from fastmetrics._present.text import count, format_value, json_value
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.arguments import model_names, open_arguments
from fastmetrics._sources.pieces import is_rereadable, notes_of
from fastmetrics._tasks.compare.best_constant import best_constant_score
from fastmetrics._tasks.compare.bootstrap import Resampler, resampling_plan
from fastmetrics._tasks.compare.buckets import bucket_clusters, bucket_rows
from fastmetrics._tasks.compare.intervals import Differences, estimate
from fastmetrics._tasks.evaluate.report import describe_rows

MAX_MODELS = 1000
_FEW_UNITS = 20


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Printable):
    """What `compare` returns.

    `table` lists the models, best first. `diff` is a model's score minus the best one's, and is
    significant if its interval excludes 0. `baseline` is the score of the best constant.

    >>> comparison = fm.compare([1, 2, 3, 4], {"a": [2, 2, 2, 8], "b": [1, 2, 3, 5]}, metric="mae")
    >>> comparison.table["model"].tolist(), comparison.table["diff"], comparison.baseline
    (['b', 'a'], array([0.  , 1.25]), 1.0)
    """

    table: Table
    metric: str
    baseline: float
    confidence: float
    n: int
    n_missing: int
    notes: list[str]
    _differences: Differences

    def pairwise(self) -> Table:
        """Every pair once: `diff` is the score of `model` minus that of the better, `versus`."""
        better, worse = np.triu_indices(self.table.n_rows, 1)
        pairs = {"model": self.table["model"][worse], "versus": self.table["model"][better]}
        return Table(
            pairs | {k: v[worse, better] for k, v in self._differences._asdict().items()}, 2
        )

    def plot(self) -> Figure:
        """The scores and the differences from the best, with their intervals."""
        return draw_leaderboard(self.table, self.metric, self.confidence)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON."""
        plain = ("metric", "confidence", "n", "n_missing", "baseline")
        return {name: json_value(getattr(self, name)) for name in plain} | {
            "table": self.table.to_dict(),
            "pairwise": self.pairwise().to_dict(),
            "notes": list(self.notes),
        }

    def _sections(self) -> list[str | Table]:
        heading = (
            f"{describe_rows(self.n, self.n_missing)}. Ranked by {self.metric}, with "
            f"{100 * self.confidence:.10g}% intervals. "
            f"The best constant scores {format_value(self.baseline)}."
        )
        return [heading, self.table, list_notes(self.notes)]


@dataclass(frozen=True)
class Settings:
    """How to compare, checked."""

    request: Request
    clustered: bool
    block_size: int
    confidence: float
    n_resamples: int
    seed: int | None


def compare(
    y_true: ArrayLike,
    models: Mapping[str, ArrayLike] | list[str],
    *,
    data: Any = None,
    metric: str = "rmse",
    sample_weight: ArrayLike = None,
    cluster: Any = None,
    block_size: int | None = None,
    confidence: float = 0.95,
    n_resamples: int = 2000,
    seed: int | None = 0,
    nan_policy: str = "raise",
) -> Comparison:
    """Rank models on the same rows, with bootstrap intervals for scores and paired differences.

    `models` maps names to predictions; with `data`, it lists columns. The differences' intervals
    and p-values allow for every pair, since the best model was picked from the same data.

    cluster: a key whose rows are resampled together, such as a user or a series.
    block_size: for rows in time order, how many consecutive ones are resampled together.

    >>> rng = np.random.default_rng(0)
    >>> y, noise, more = rng.normal(size=(3, 1000))
    >>> table = fm.compare(y, {"old": y + noise + 0.3 * more, "new": y + noise}).table
    >>> bool(table["high"][0] > table["low"][1]), bool(table["diff_low"][1] > 0)
    (True, True)
    """
    settings = check_settings("compare", metric, cluster, block_size, confidence, n_resamples, seed)
    omit = omits_missing("compare", nan_policy)
    source = open_arguments(y_true, models, sample_weight, cluster, data, omit, models=True)
    return compare_source(source, model_names(models), settings)


def check_settings(
    function: str,
    metric: str,
    cluster: Any,
    block_size: int | None,
    confidence: float,
    n_resamples: int,
    seed: int | None,
) -> Settings:
    if cluster is not None and block_size is not None:
        raise ValueError("Give cluster or block_size, not both.")
    confidence = check_share(function, "confidence", confidence, closed=False)
    return Settings(
        check_metric(function, metric),
        cluster is not None,
        1 if block_size is None else check_integer(function, "block_size", block_size, 1),
        confidence,
        check_integer(function, "n_resamples", n_resamples, math.ceil(1 / (1 - confidence))),
        None if seed is None else check_integer(function, "seed", seed, 0),
    )


def check_metric(function: str, metric: str) -> Request:
    request = make_request([metric])
    if len(request.names) != 1:
        raise invalid(function, "metric", "the name of one metric", metric)
    (name,) = request.names
    reason = request.metrics[name].unranked if request.metrics else "quantiles do not merge exactly"
    if reason:
        possible = [
            n for n in KNOWN if any(not m.unranked for m in make_request(n).metrics.values())
        ]
        raise ValueError(f"Cannot compare by {name}: {reason}. Use one of {', '.join(possible)}.")
    return request


def compare_source(source: Source, names: list[Hashable], settings: Settings) -> Comparison:
    if len(names) > MAX_MODELS:
        raise ValueError(f"{len(names):,} models are more than the limit of {MAX_MODELS:,}.")
    ((name, metric),) = settings.request.metrics.items()
    rng, plan = np.random.default_rng(settings.seed), resampling_plan(metric)
    salt = int(rng.integers(2**63))
    if settings.clustered:
        bucketed, unit = bucket_clusters(source, salt), "cluster"
    else:
        bucketed = bucket_rows(source, settings.block_size, salt)
        unit = "block" if settings.block_size > 1 else "row"
    states = bucketed.fold(plan.summarise, plan.merge)
    pooled = Summary(plan, states).pooled().states
    scores = np.array(metric.finalise(*plan.read_in_range(pooled)[: len(metric.needs), 0]))
    is_scored, states = np.isfinite(scores), states[states[:, 0, 0] > 0]
    if not is_scored.any():
        raise ValueError(f"{name} is undefined for every model: {metric.undefined}.")
    if len(states) < 2:
        raise ValueError(f"An interval needs at least two {unit}s, and there is one.")

    resampler = Resampler(metric, plan, states)
    resamples = resampler.resample(settings.n_resamples, rng)
    defined = np.where(is_scored, scores, np.nan)
    estimated = estimate(defined, resampler.jackknife(), resamples, settings.confidence)
    if estimated is None:
        raise ValueError(f"{name} is undefined in every resample: {metric.undefined}.")
    badness = {"low": scores, "high": -scores, "zero": abs(scores)}[metric.best]
    order = np.argsort(badness, kind="stable")
    ends = estimated[0]
    differences = Differences(*(matrix[np.ix_(order, order)] for matrix in estimated[1]))
    table = {
        "model": np.fromiter(names, object, len(names))[order],
        "rank": 1 + np.searchsorted(badness[order], badness[order]),
        "score": scores[order],
        "low": ends[order, 0],
        "high": ends[order, 1],
        **{field: values[:, 0] for field, values in differences._asdict().items()},
    }

    baseline, notes = math.nan, []
    if is_rereadable(source):
        one = source.map(ungrouped).map(partial(one_model, 0))
        baseline = best_constant_score(one, settings.request)
    if not math.isfinite(baseline):
        reason = (
            "the stream can be read only once" if not is_rereadable(source) else metric.undefined
        )
        notes.append(f"There is no baseline: {reason or 'no constant is in the domain'}.")
    if not is_scored.all():
        notes.append(
            f"{name} is undefined for {count((~is_scored).sum(), 'model')}: {metric.undefined}."
        )
    if len(states) < _FEW_UNITS:
        outcome = "the intervals are rough" if len(states) > 2 else "there are no intervals"
        notes.append(f"With only {len(states)} {unit}s to resample, {outcome}.")
    _, n_rows, n_missing = plan.read(pooled)
    return Comparison(
        Table(table),
        name,
        baseline,
        settings.confidence,
        int(n_rows[0, 0]),
        int(n_missing[0, 0]),
        [*notes_of(source), *notes],
        differences,
    )
