"""How well predictions put the rows in order, whatever their scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from fastmetrics._engine.definition import Definition, FurtherNeed
from fastmetrics._engine.executor import run
from fastmetrics._engine.measured import FirstPass
from fastmetrics._engine.request import Request
from fastmetrics._metrics.scoring import check_multioutput, combine
from fastmetrics._reducers.protocol import Reducer
from fastmetrics._reducers.ranks import RankScore, rank_scores
from fastmetrics._runtime.typing import ArrayLike, Floats
from fastmetrics._sources.opening import open_pair


@dataclass(frozen=True)
class OfRanks(FurtherNeed):
    score: RankScore

    @classmethod
    def measure_all(cls, needs: Sequence[Self], first: FirstPass) -> Reducer[list[Floats]]:
        n_values = int(first.measured.n_rows.sum())
        found = yield from rank_scores([need.score for need in needs], first.access, n_values)
        return list(found[:, : first.summary.n_groups])


def _define(score: RankScore, undefined: str) -> Definition:
    return Definition(
        (OfRanks(score),),
        best="high",
        limits=(-1, 1),
        best_constant="mean",
        why_not_compared="a row's rank depends on all other rows, so it has no loss to resample",
        undefined=undefined,
    )


SPEARMAN = _define(RankScore.SPEARMAN, "the target or the prediction is constant")
KENDALL = _define(RankScore.KENDALL, "the target or the prediction is constant")
GINI = _define(RankScore.GINI, "the target is constant")


def spearman_correlation(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """Spearman's correlation, which is Pearson's correlation of the ranks.

    Equal values share the mean of their ranks, and a whole weight acts as that many copies of its
    row. It is NaN if either input is constant.

    >>> fm.spearman_correlation([1, 2, 3, 4], [2, 2, 2, 8])
    0.7745...
    """
    return _score("spearman_correlation", SPEARMAN, y_true, y_pred, sample_weight, multioutput)


def kendall_tau(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: str | ArrayLike = "uniform_average"
) -> float | Floats:
    """Kendall's tau-b: `(concordant pairs - discordant pairs) / sqrt(a b)`.

    Here `a` counts the pairs of rows that are not tied in `y_true`, and `b` those that are not tied
    in `y_pred`. It is NaN if either input is constant.

    >>> fm.kendall_tau([1, 2, 3, 4], [2, 2, 2, 8])
    0.7071...
    """
    return _score("kendall_tau", KENDALL, y_true, y_pred, None, multioutput)


def gini_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike = None,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | Floats:
    """The normalised Gini: `cov(y_true, rank of y_pred) / cov(y_true, rank of y_true)`.

    Equal values share the mean of their ranks, so the order of the rows does not matter. A whole
    weight acts as that many copies of its row. It is NaN if `y_true` is constant.

    >>> fm.gini_score([1, 2, 3, 4], [2, 2, 2, 8])
    0.6
    """
    return _score("gini_score", GINI, y_true, y_pred, sample_weight, multioutput)


@lru_cache
def _request_for(metric: Definition) -> Request:
    return Request({"score": metric})


def _score(
    function: str,
    metric: Definition,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    weights: ArrayLike,
    multioutput: object,
) -> float | Floats:
    checked = check_multioutput(function, multioutput, y_true)
    source = open_pair(y_true, y_pred, weights)
    measured = run(source, _request_for(metric).measure(source.access)).overall
    return combine(measured.score(metric).ravel(), checked)
