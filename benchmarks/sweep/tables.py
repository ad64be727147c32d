"""Reports on tables in memory: models, users' metrics, keys, periods, bins and the Accumulator."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

import fastmetrics as fm
from benchmarks.sweep import formulas
from benchmarks.sweep.floors import reading
from benchmarks.sweep.inputs import (
    DISTRIBUTIONS,
    TABLES,
    VARYING,
    pick,
    round_weights,
    size_between,
)
from benchmarks.sweep.trial import Contender, Trial

_YEARS = np.array(["2015", "2025"], "M8[s]").astype(np.int64)


class Key(NamedTuple):
    label: str
    columns: dict
    ours: object
    in_polars: list


def _plain_key(rng, n):
    n_groups = size_between(rng, 2, min(n / 5, 1e6))
    codes = pl.Series(rng.integers(0, n_groups, n))
    kind = pick(rng, ["integer", "sorted integer", "sparse integer", "text", "categorical", "two"])
    columns = {"key": codes}
    if kind == "sorted integer":
        columns = {"key": codes.sort()}
    elif kind == "sparse integer":
        columns = {"key": codes * 1_000_003}
    elif kind == "two":
        columns = {"key": codes // 7, "other": codes % 7}
    elif kind != "integer":
        text = "store_" + codes.cast(pl.String)
        columns = {"key": text if kind == "text" else text.cast(pl.Categorical)}
    return Key(f"{n_groups:,} groups of {kind} keys", columns, list(columns), list(columns))


def _period(rng, n):
    period, seconds = (
        pick(rng, ["1d", "1w", "1mo", "1y"]),
        rng.integers(*_YEARS, n),
    )
    order, zone = pick(rng, ["sorted", "shuffled"]), pick(rng, [None, "Europe/Paris"])
    times = pl.Series((np.sort(seconds) if order == "sorted" else seconds) * 10**6)
    columns = {"key": times.cast(pl.Datetime("us", zone))}
    label = f"every {period} of {order} times in {zone or 'no zone'}"
    return Key(label, columns, fm.every("key", period), [pl.col("key").dt.truncate(period)])


def _bins(rng, n):
    n_bins, columns = size_between(rng, 2, min(n / 5, 100)), {"key": rng.lognormal(size=n)}
    if rng.random() < 0.5:
        edges = np.linspace(0.2, 5, n_bins).tolist()
        codes = pl.lit(pl.Series(edges)).search_sorted(pl.col("key"), side="right").alias("key")
        return Key(f"{n_bins} edges", columns, fm.bins("key", edges), [codes])
    # Unless the rows divide evenly, libraries differ on the bin of the row at each edge.
    while n % n_bins:
        n_bins -= 1
    if n_bins == 1:
        return _bins(rng, n)
    codes = pl.col("key").bin_quantiles(n_bins, labels=False, right_closed=True)
    return Key(f"{n_bins} equal bins", columns, fm.bins("key", n_bins), [codes])


class Problem(NamedTuple):
    """A table to score, and the same work as a polars query."""

    label: str
    frame: pl.DataFrame
    models: list
    metrics: list
    key: Key | None
    is_weighted: bool

    @property
    def n_values(self):
        return len(self.frame) * len(self.models)

    @property
    def columns(self):
        """The arguments that name them."""
        return {
            "y_true": "y",
            "y_pred": self.models if len(self.models) > 1 else self.models[0],
            "by": self.key and self.key.ours,
            "sample_weight": "w" if self.is_weighted else None,
        }

    def evaluate(self, data):
        return fm.evaluate(**self.columns, data=data, metrics=formulas.as_ours(self.metrics))

    def ours(self, make_report):
        """Its time includes making the table of groups."""

        def call():
            report = make_report()
            return report.groups or report

        def read(scores):
            if self.key:
                return [scores[name].reshape(-1, len(self.models)).T for name in self.metrics]
            found = [scores[name] for name in self.metrics]
            return [list(own.values()) if isinstance(own, dict) else own for own in found]

        return Contender(call, read)

    def in_polars(self, rows):
        """polars is not made to sort its groups, as we do."""
        of = formulas.IN_POLARS
        if self.is_weighted:
            of = formulas.from_mean(lambda own: (own * pl.col("w")).sum() / pl.col("w").sum())
        scores = formulas.polars_scores(self.metrics, self.models, of)
        if not self.key:
            return formulas.on_both_engines(rows.select(scores), pl.DataFrame.to_numpy)
        keys = list(self.key.columns)
        return formulas.on_both_engines(
            rows.group_by(self.key.in_polars).agg(scores),
            lambda found: found.sort(keys).drop(keys).to_numpy().T,
        )

    def in_numpy(self, columns):
        """Of whole columns, for the metrics that are one line."""
        of = formulas.along(None)
        if self.is_weighted:
            of = formulas.from_mean(partial(np.average, weights=columns["w"]))
        return [
            formulas.GENERIC[name](columns["y"], columns[model], of)
            for name in self.metrics
            for model in self.models
        ]

    def floor(self):
        return reading(self.frame.estimated_size())


def draw_problem(rng, max_values, metrics, keys=(None,), dtypes=("f8", "f8", "f4")):
    n_models = size_between(rng, 2, 30) if rng.random() < 0.4 else 1
    n = size_between(rng, 10, max_values / n_models / 10) * 10
    models, distribution = [f"p{i}" for i in range(n_models)], pick(rng, VARYING)
    dtype, metrics = pick(rng, dtypes), formulas.pick_metrics(rng, metrics)
    columns = {name: DISTRIBUTIONS[distribution](rng, n).astype(dtype) for name in ["y", *models]}
    label = f"{', '.join(metrics)}; {n:,} {dtype} x {n_models} model(s), {distribution}"
    if is_weighted := set(metrics) <= set(formulas.GENERIC) and rng.random() < 0.25:
        columns["w"], label = round_weights(rng, n).astype(dtype), f"{label}, weighted"
    if key := (draw_key := pick(rng, keys)) and draw_key(rng, n):
        columns, label = columns | key.columns, f"{label}, {key.label}"
    return Problem(label, pl.DataFrame(columns), models, metrics, key, is_weighted)


def _trial(problem, label, make_report, peers, **options):
    reference = None
    if problem.frame["y"].dtype == pl.Float32:
        widened = problem.frame.lazy().cast({pl.Float32: pl.Float64})
        reference = problem.in_polars(widened)["polars in-memory"]
    return Trial(
        f"{problem.label}, {label}",
        problem.n_values,
        problem.ours(make_report),
        peers,
        problem.floor,
        reference=reference,
        **options,
    )


def draw_report(keys, rng, max_values):
    """The peers get the table in their own form, whichever library holds ours."""
    problem, library = draw_problem(rng, max_values, formulas.POLARS, keys), pick(rng, TABLES)
    peers = problem.in_polars(problem.frame.lazy())
    if not problem.key and set(problem.metrics) <= set(formulas.GENERIC):
        arrays = TABLES["dict of arrays"](problem.frame)
        peers["NumPy"] = Contender(partial(problem.in_numpy, arrays))
    data = TABLES[library](problem.frame)
    return _trial(problem, library, partial(problem.evaluate, data), peers)


draw_overall = partial(draw_report, [None])
draw_grouped = partial(draw_report, [_plain_key])
draw_segments = partial(draw_report, [_period, _bins])
KEYS_OF_BATCHES = [None, None, _plain_key, _plain_key, _period]


def draw_accumulator(rng, max_values):
    """Every update and the result, against a peer that keeps all batches and scores them once."""
    metrics = [name for name in formulas.POLARS if name != "spearman"]
    problem = draw_problem(rng, max_values, metrics, KEYS_OF_BATCHES)
    n_batches = size_between(rng, 1, min(len(problem.frame) / 100, 100))
    slices = list(problem.frame.iter_slices(-(-len(problem.frame) // n_batches)))
    library = pick(rng, TABLES)
    batches = [TABLES[library](own) for own in slices]

    def accumulate():
        accumulator = fm.Accumulator(formulas.as_ours(problem.metrics))
        for batch in batches:
            accumulator.update(**problem.columns, data=batch)
        return accumulator.result()

    peers = problem.in_polars(pl.concat(slices, rechunk=False).lazy())
    tolerance = 1e-3 if "medae" in problem.metrics else 1e-8
    label = f"{len(batches)} batch(es) of {library}"
    return _trial(problem, label, accumulate, peers, tolerance=tolerance)
