"""Scores of the ranks of the truth and the prediction, within each group and output."""

import enum
import math
import operator
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from _fastmetrics_native.rank_sums import count_pairs, sum_products
from _fastmetrics_native.ranks import Order

from fastmetrics._data.batch import Batch
from fastmetrics._reducers.gathering import Segments, as_batch, gather
from fastmetrics._reducers.protocol import Reducer, read, read_whole
from fastmetrics._runtime.threads import Item, Result, parallel_map, split_range
from fastmetrics._runtime.typing import Array, Floats, Integers
from fastmetrics._sources.source import Access

MAX_GATHERED_VALUES = 50_000_000  # rows times models times outputs, from files or Dask
_MAX_SEGMENT_ROWS = 2**31 - 1
_ROWS_PER_TASK = 1 << 16  # with their keys and ranks, they stay in the cache
_MIN_ROWS_FOR_TWO_THREADS = 1 << 15


class RankScore(enum.Enum):
    SPEARMAN = "spearman"
    KENDALL = "kendall"
    GINI = "gini"


def rank_scores(scores: Sequence[RankScore], access: Access, n_values: int) -> Reducer[Floats]:
    """Scores by groups by models by outputs. `n_values` is how many predictions count."""
    if access.in_memory:
        return (yield from read_whole(partial(_score_batch, scores)))
    if n_values > MAX_GATHERED_VALUES:
        raise ValueError(
            f"Ranks need all their rows in memory, and from a query, files or Dask the limit is "
            f"{MAX_GATHERED_VALUES:,} predictions, not {n_values:,}. Score fewer rows or models at "
            f"a time by {' and '.join(score.value for score in scores)}, or load the columns."
        )
    gathered = yield from read(_gather_all, operator.iadd)
    (n_models, n_outputs, n_groups), _ = gathered[0]
    batch = as_batch([part for _, part in gathered], n_models * n_outputs * n_groups)
    return _by_group(_score_batch(scores, batch), n_models, n_outputs, n_groups)


def _gather_all(batch: Batch) -> list[tuple[tuple[int, int, int], Segments]]:
    shape = batch.n_models, batch.n_outputs, batch.n_groups
    return [(shape, gather(batch, range(batch.n_models * batch.n_outputs)))]


def _score_batch(scores: Sequence[RankScore], batch: Batch) -> Floats:
    if batch.weights and RankScore.KENDALL in scores:
        raise ValueError("kendall takes no weights. Leave them out, or use spearman.")
    if batch.n_rows > _MAX_SEGMENT_ROWS:
        raise ValueError(f"Ranks are limited to {_MAX_SEGMENT_ROWS:,} rows. Score a sample.")
    n_columns = batch.n_models * batch.n_outputs
    found = np.full((len(scores), n_columns * batch.n_groups), math.nan)

    def score_part(part: Segments) -> None:
        ranked = _Ranked(part)
        found[:, part.cells] = [ranked.score(score) for score in scores]

    def score_outputs(outputs: tuple[int, int]) -> None:
        parallel_map(score_part, list(gather(batch, range(*outputs)).split(_ROWS_PER_TASK)))

    outputs_per_task = _ROWS_PER_TASK // max(batch.n_rows, batch.n_groups)
    if outputs_per_task:
        parallel_map(score_outputs, split_range(n_columns, outputs_per_task))
    else:  # Threads share each long output, so that only one is in memory at a time.
        for outputs in split_range(n_columns, 1):
            score_outputs(outputs)
    return _by_group(found, batch.n_models, batch.n_outputs, batch.n_groups)


def _by_group(found: Floats, n_models: int, n_outputs: int, n_groups: int) -> Floats:
    return found.reshape(len(found), n_models, n_outputs, n_groups).transpose(0, 3, 1, 2)


class _Ranked:
    """Some segments, each sorted once for all the scores."""

    def __init__(self, segments: Segments) -> None:
        self._segments, self._bounds = segments, segments.bounds
        self._sizes = np.diff(self._bounds)
        columns = [segments.truth, segments.prediction]
        self._orders = self._map(lambda values: Order(*values, self._bounds), columns)

    def score(self, score: RankScore) -> Floats:
        """NaN where the score is undefined."""
        with np.errstate(all="ignore"):
            if score is RankScore.SPEARMAN:
                return self._spearman().clip(-1, 1)
            if score is RankScore.KENDALL:
                return self._kendall().clip(-1, 1)
            return self._gini().clip(-1, 1)

    def _spearman(self) -> Floats:
        of_truth, of_both, of_prediction = self._sum_products(*self._ranks)
        # This is exactly 1 for equal ranks, and has no product to underflow.
        return np.asarray(of_both / of_truth * np.sqrt(of_truth / of_prediction))

    def _kendall(self) -> Floats:
        (truth, tied_in_truth), (prediction, tied_in_prediction) = self._map(
            Order.lowest_ranks, self._orders
        )
        discordant, tied_in_both = count_pairs(truth, prediction, self._bounds)
        n_pairs = self._sizes * (self._sizes - 1) // 2
        untied = n_pairs - tied_in_truth - tied_in_prediction + tied_in_both
        comparable = (n_pairs - tied_in_truth).astype(np.float64) * (n_pairs - tied_in_prediction)
        return np.asarray((untied - 2 * discordant) / np.sqrt(comparable))

    def _gini(self) -> Floats:
        high, low = self._segments.truth
        middles = self._orders[0].median_rows()
        # The ranks sum to zero, so any centre would do, but a median keeps the values' digits.
        exponents = self._exponents(np.abs(high))
        deviations = np.ldexp(high, -exponents)
        deviations -= deviations[middles].repeat(self._sizes)
        if low is not None:
            deviations += np.ldexp(low - low[middles].repeat(self._sizes), -exponents)
        best, achieved = (self._sum_products(deviations, ranks)[1] for ranks in self._ranks)
        return np.asarray(achieved / best)

    @cached_property
    def _weights(self) -> Floats | None:
        """Scaled exactly, so that the cube of their sum is in range."""
        weights = self._segments.weights
        return None if weights is None else np.ldexp(weights, -self._exponents(weights))

    @cached_property
    def _ranks(self) -> list[Array]:
        weights = self._weights
        if weights is None:
            return self._map(Order.centred_ranks, self._orders)
        return self._map(lambda order: order.weighted_ranks(weights), self._orders)

    def _map(self, task: Callable[[Item], Result], columns: list[Item]) -> list[Result]:
        if self._bounds[-1] < _MIN_ROWS_FOR_TWO_THREADS:
            return [task(column) for column in columns]
        return parallel_map(task, columns)

    def _exponents(self, sizes: Floats) -> Integers:
        """For each row, the binary exponent of the largest in its segment."""
        _, exponents = np.frexp(np.maximum.reduceat(sizes, self._bounds[:-1]))
        return np.asarray(exponents.repeat(self._sizes))

    def _sum_products(self, a: Array, b: Array) -> Floats:
        return sum_products(a, b, self._weights, self._bounds)
