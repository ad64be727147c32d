"""Which model is best, and whether the difference is real."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from fastmetrics._data.batch import Batch, ungrouped
from fastmetrics._data.parameters import check_integer, check_share, invalid, omits_missing
from fastmetrics._engine.baselines import loss_of_best_constant
from fastmetrics._engine.definition import Definition
from fastmetrics._engine.executor import applied_to, both, run
from fastmetrics._engine.measured import Measured
from fastmetrics._engine.request import Request
from fastmetrics._metrics.catalogue import MAE
from fastmetrics._metrics.names import EXAMPLES, MetricLike, define, make_request
from fastmetrics._present.figures import Figure
from fastmetrics._present.leaderboard import draw_leaderboard, format_p_value
from fastmetrics._present.result import Result, list_notes
from fastmetrics._present.table import Table
from fastmetrics._present.text import format_value, json_value
from fastmetrics._reducers.domains import MINIMA
from fastmetrics._reducers.moments import Plan
from fastmetrics._reducers.protocol import Reducer
from fastmetrics._reducers.summary import Summary
from fastmetrics._runtime.errors import no_rows
from fastmetrics._runtime.typing import ArrayLike, Floats, Integers
from fastmetrics._sources.arguments import Arguments, require_models
from fastmetrics._sources.source import Access, Source
from fastmetrics._tasks.compare.bootstrap import resampling_statistics, units_of
from fastmetrics._tasks.compare.differences import tails_of_scores
from fastmetrics._tasks.compare.inference import Estimates, estimate
from fastmetrics._tasks.compare.notes import note_on_tails, notes_on_few_units, notes_on_undefined
from fastmetrics._tasks.compare.passes import Summaries, summarise_units
from fastmetrics._tasks.compare.resampling import Resampling, choose_units
from fastmetrics._tasks.evaluate.report import describe_rows

MAX_MODELS = 1000

BlockSize = int | Literal["auto"] | None


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """What `compare` returns.

    `table` lists the models, best first. `diff` is a model's score minus the best one's, and is
    significant if its interval excludes 0. `baseline` is the score of the best constant.
    `resampling` says whether rows, blocks or clusters were resampled.

    >>> comparison = fm.compare([1, 2, 3, 4], {"a": [2, 2, 2, 8], "b": [1, 2, 3, 5]}, metric="mae")
    >>> comparison.table["model"].tolist(), comparison.table["diff"], comparison.baseline
    (['b', 'a'], array([0.  , 1.25]), 1.0)
    """

    table: Table
    metric: str
    baseline: float
    confidence: float
    n_resamples: int
    resampling: Resampling
    n: int
    n_missing: int
    notes: list[str]
    _differences: dict[str, Floats]  # for each column, models by models

    def pairwise(self) -> Table:
        """Every pair once: `diff` is the score of `model` minus that of the better, `versus`."""
        better, worse = np.triu_indices(self.table.n_rows, 1)
        pairs = {"model": self.table["model"][worse], "versus": self.table["model"][better]}
        columns = {name: matrix[worse, better] for name, matrix in self._differences.items()}
        return Table(pairs | columns, 2, formats=_formats(self.n_resamples))

    def plot(self) -> Figure:
        """The scores and the differences from the best, with their intervals."""
        return draw_leaderboard(self.table, self.metric, self.confidence)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON, in which an infinite end of an interval is None."""
        plain = ("metric", "confidence", "n_resamples", "n", "n_missing", "baseline")
        return {name: json_value(getattr(self, name)) for name in plain} | {
            "resampling": asdict(self.resampling),
            "table": self.table.to_dict(),
            "pairwise": self.pairwise().to_dict(),
            "notes": list(self.notes),
        }

    def _most_detailed(self) -> Table:
        return self.table

    def _sections(self) -> list[str | Table]:
        heading = (
            f"{describe_rows(self.n, self.n_missing)}. Ranked by {self.metric}, with "
            f"{100 * self.confidence:.10g}% intervals. "
            f"The best constant scores {format_value(self.baseline)}.\n{self.resampling}"
        )
        return [heading, self.table, list_notes(self.notes)]


@dataclass(frozen=True)
class Settings:
    """How to compare, checked."""

    request: Request
    clustered: bool
    block_size: int | None  # None if it is to be chosen from the data
    confidence: float
    n_resamples: int
    seed: int | None


def compare(
    y_true: ArrayLike,
    models: Mapping[str, ArrayLike] | list[str],
    *,
    data: Any = None,
    metric: MetricLike = "rmse",
    sample_weight: ArrayLike = None,
    cluster: Any = None,
    block_size: BlockSize = "auto",
    confidence: float = 0.95,
    n_resamples: int = 2000,
    seed: int | None = 0,
    nan_policy: str = "raise",
) -> Comparison:
    """Rank models on the same rows, with bootstrap intervals for scores and paired differences.

    `models` maps names to predictions; with `data`, it lists columns. The differences' intervals
    and p-values allow for having picked the best model from the same data. An end of an interval
    that the data cannot bound is infinite.

    cluster: a key whose rows are resampled together, such as a user or a series.
    block_size: how many consecutive rows are resampled together. By default, blocks are used if
        neighbouring rows turn out to be dependent. 1 states that the rows are independent.

    >>> rng = np.random.default_rng(0)
    >>> y, noise, more = rng.normal(size=(3, 1000))
    >>> table = fm.compare(y, {"old": y + noise + 0.3 * more, "new": y + noise}).table
    >>> bool(table["high"][0] > table["low"][1]), bool(table["diff_low"][1] > 0)
    (True, True)
    """
    settings = check_settings("compare", metric, cluster, block_size, confidence, n_resamples, seed)
    omit = omits_missing("compare", nan_policy)
    arguments = Arguments(
        y_true, models, data, sample_weight, cluster=cluster, omit=omit, single_output="compare"
    )
    names, source = require_models(arguments), arguments.open()
    return run(source, make_comparison(source, names, settings))


def check_settings(
    function: str,
    metric: MetricLike,
    cluster: Any,
    block_size: BlockSize,
    confidence: float,
    n_resamples: int,
    seed: int | None,
) -> Settings:
    if isinstance(block_size, str):
        if block_size != "auto":
            raise invalid(function, "block_size", '"auto" or a positive integer', block_size)
        block_size = None
    if cluster is not None and block_size is not None:
        raise ValueError("Give cluster or block_size, not both.")
    confidence = check_share(function, "confidence", confidence, closed=False)
    return Settings(
        check_metric(function, metric),
        cluster is not None,
        None if block_size is None else check_integer(function, "block_size", block_size, 1),
        confidence,
        check_integer(function, "n_resamples", n_resamples, math.ceil(1 / (1 - confidence))),
        None if seed is None else check_integer(function, "seed", seed, 0),
    )


def check_metric(function: str, metric: MetricLike) -> Request:
    request = make_request([metric])
    if len(request.names) != 1:
        raise invalid(function, "metric", "the name of one metric", metric)
    ((name, definition),) = request.metrics.items()
    if definition.unranked:
        possible = ", ".join(other for other in EXAMPLES if not define(other).unranked)
        raise ValueError(f"Cannot compare by {name}: {definition.unranked}. Use one of {possible}.")
    return request


def make_comparison(
    source: Source, names: list[Hashable], settings: Settings
) -> Reducer[Comparison]:
    if len(names) > MAX_MODELS:
        raise ValueError(f"{len(names):,} models are more than the limit of {MAX_MODELS:,}.")
    ((name, metric),) = settings.request.metrics.items()
    rng = np.random.default_rng(settings.seed)
    # MAE comes along, so that a note can say whether it would do where the metric does not.
    statistics = [
        *resampling_statistics(metric),
        *MAE.statistics,
        *(MINIMA if metric.domain else ()),
    ]
    plan = Plan(dict.fromkeys(statistics), metric.plan.domains)
    salt, block_size = int(rng.integers(2**63)), settings.block_size or 1
    units = summarise_units(source.access, plan, settings.clustered, block_size, salt)
    summaries, (baseline, notes) = yield from both(
        applied_to(_grouped_by_cluster, units), _find_baseline(source.access, metric)
    )
    pooled = Summary(plan, summaries.runs.states).pooled().states
    measured = Measured.of(plan, pooled, names)
    n_rows, n_missing = int(measured.n_rows[0, 0, 0]), int(measured.n_missing[0, 0, 0])
    if n_rows == 0:
        raise no_rows(n_missing)
    scores = measured.score(metric).ravel()
    n_scored = int(np.isfinite(scores).sum())
    if n_scored == 0:
        raise ValueError(f"{name} is undefined for every model: {metric.undefined}.")
    badness = metric.badness(scores)
    order = np.argsort(badness, kind="stable")
    scores, badness, scored = scores[order], badness[order], order[:n_scored]

    to_units = partial(units_of, metric, plan, models=scored)
    resampling, groupings = choose_units(
        summaries, to_units, settings.clustered, settings.block_size
    )
    if len(groupings.resampled) < 2:
        raise ValueError(f"An interval needs at least two {resampling.unit}s, and there is one.")
    estimates = estimate(
        scores[:n_scored],
        groupings,
        by_size=metric.best == "zero",
        confidence=settings.confidence,
        n_resamples=settings.n_resamples,
        rng=rng,
    ).padded(len(names))

    compared = badness if metric.best == "zero" else scores
    differences = _differences(compared, estimates)
    table = {
        "model": np.fromiter(names, object, len(names))[order],
        "rank": 1 + np.searchsorted(badness, badness),
        "score": scores,
        "low": estimates.low.clip(*metric.limits),
        "high": estimates.high.clip(*metric.limits),
        **{column: matrix[:, 0] for column, matrix in differences.items()},
    }
    notes += notes_on_undefined(name, metric, len(names) - n_scored, estimates)
    if estimates.is_heavy_tailed.any():
        notes.append(note_on_tails(name, estimates, _bounds_mae(summaries, plan, scored, settings)))
    notes += notes_on_few_units(resampling, len(groupings.resampled))
    return Comparison(
        table=Table(table, formats=_formats(settings.n_resamples)),
        metric=name,
        baseline=baseline,
        confidence=settings.confidence,
        n_resamples=settings.n_resamples,
        resampling=resampling,
        n=n_rows,
        n_missing=n_missing,
        notes=[*source.notes(), *notes],
        _differences=differences,
    )


def _grouped_by_cluster(batch: Batch) -> Batch:
    return replace(batch, groups=batch.clusters)


def _bounds_mae(summaries: Summaries, plan: Plan, models: Integers, settings: Settings) -> bool:
    to_units = partial(units_of, MAE, plan, models=models)
    _, groupings = choose_units(summaries, to_units, settings.clustered, settings.block_size)
    return not tails_of_scores(groupings).upper.is_unbounded.any()


def _differences(compared: Floats, estimates: Estimates) -> dict[str, Floats]:
    defined = np.where(np.isfinite(compared), compared, np.nan)
    return {
        "diff": defined[:, None] - defined,
        "diff_low": estimates.diff_low,
        "diff_high": estimates.diff_high,
        "p_value": estimates.p_value,
    }


def _formats(n_resamples: int) -> dict[str, Callable[[float], str]]:
    return {"p_value": partial(format_p_value, n_resamples)}


def _find_baseline(access: Access, metric: Definition) -> Reducer[tuple[float, list[str]]]:
    """The best constant's score, and a note if there is none."""
    if not access.rereadable:
        return math.nan, ["There is no baseline: the stream can be read only once."]
    baseline = (yield from applied_to(ungrouped, loss_of_best_constant(metric, access))).item()
    if math.isfinite(baseline):
        return baseline, []
    reason = metric.undefined or "no constant is in the domain"
    return baseline, [f"There is no baseline: {reason}."]
