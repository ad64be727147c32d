"""The score of the best constant prediction, for any metric that ranks models."""

import math
from functools import partial

import numpy as np

from fastmetrics._data.batch import Source, make_batch, predict_constant
from fastmetrics._engine.catalogue import Metric
from fastmetrics._engine.plan import Plan
from fastmetrics._engine.request import Request
from fastmetrics._engine.sampling import take_sample
from fastmetrics._engine.statistics import Variable, centre, centre_rest
from fastmetrics._metrics.explained import truth_quantile
from fastmetrics._runtime.typing import Floats

_MEAN = Plan([centre(Variable.TRUTH), centre_rest(Variable.TRUTH)])
_SAMPLE = 1 << 14


def best_constant_score(source: Source, request: Request) -> float:
    (metric,) = request.metrics.values()
    scores = partial(_score_constants, request, metric)
    if metric.best_constant == "search":
        return _search(source, request, metric)
    if metric.best_constant != "mean":
        return float(scores(source, truth_quantile(source, np.zeros(1), metric.best_constant))[0])
    mean, rest = np.array(_MEAN.measure(source.map(partial(predict_constant, high=np.zeros(1)))))
    return float(scores(source, np.array([mean]), np.array([rest]))[0])


def _score_constants(
    request: Request, metric: Metric, source: Source, high: Floats, low: Floats | None = None
) -> Floats:
    plan = request.lenient_plan
    states = source.map(partial(predict_constant, high=high, low=low)).fold(
        plan.summarise, plan.merge
    )
    return request.measure(states).score(metric).ravel()


def _search(source: Source, request: Request, metric: Metric) -> float:
    """Try many values of y_true on a sample, close in on the best, then refine it on all rows."""

    def zoom(rows: Source, candidates: Floats, n_rounds: int) -> tuple[float, float]:
        for _ in range(n_rounds):
            scores = _score_constants(request, metric, rows, candidates)
            best = int(np.where(np.isnan(scores), np.inf, scores).argmin())
            constant, score = candidates[best], scores[best]
            low, high = candidates[max(best - 1, 0)], candidates[min(best + 1, len(candidates) - 1)]
            candidates = np.unique(
                [*np.linspace(low, constant, 9), *np.linspace(constant, high, 9)]
            )
        return float(constant), float(score)

    y, _, weights, n_rows = take_sample(source, _SAMPLE)
    if not len(y):
        return math.nan
    ordered = np.sort(y)
    tried = np.unique(np.append(ordered[:: max(len(y) // 512, 1)], [0, ordered[-1]]))
    constant, score = zoom(make_batch(y, y, weights), tried, 14)
    if n_rows <= len(y):
        return score
    places = np.searchsorted(ordered, constant) + np.arange(-8, 9) * (len(y) // 200)
    return zoom(source, np.unique([0, constant, *ordered[places.clip(0, len(y) - 1)]]), 4)[1]
