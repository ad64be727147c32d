"""Scorers for scikit-learn's model selection, which always takes the greatest score."""

import math
from collections.abc import Iterable
from typing import Any, Self

from fastmetrics._engine.definition import Definition
from fastmetrics._engine.executor import run
from fastmetrics._metrics.names import MetricsLike, list_metrics, make_request
from fastmetrics._metrics.user_metric import Metric
from fastmetrics._runtime.errors import InvalidParameterError, warn_undefined
from fastmetrics._runtime.typing import ArrayLike
from fastmetrics._sources.opening import open_pair

_PREFIXES = {"high": "", "low": "neg_", "zero": "neg_abs_"}


def scorer(metrics: MetricsLike) -> "Scorer":
    """Make a value for scikit-learn's `scoring=`, signed so that a greater score is better.

    Args:
        metrics: One metric or a list of them, as `evaluate` takes them.

    Returns:
        A callable `scorer(estimator, X, y_true, sample_weight=None)`. For one metric it gives a
        float, and for a list a dict from a single call of `predict`. In the keys, a loss gains the
        prefix `neg_`, and a score that is best at zero gains `neg_abs_`. Under metadata routing,
        its `set_score_request(sample_weight=True)` asks for the weights.

    >>> from sklearn.dummy import DummyRegressor
    >>> X, y = [[0]] * 4, [1, 2, 3, 4]
    >>> model = DummyRegressor(strategy="constant", constant=2).fit(X, y)
    >>> fm.scorer("mae")(model, X, y)
    -1.0
    >>> fm.scorer(["mse", "bias"])(model, X, y)
    {'neg_mse': -1.5, 'neg_abs_bias': -0.5}
    """
    listed = list_metrics(metrics)
    is_list = isinstance(metrics, Iterable) and not isinstance(metrics, str)
    return Scorer(listed, returns_dict=is_list or len(listed) > 1)


class Scorer:
    """What `scorer` returns. It imports scikit-learn only when metadata is routed to it."""

    def __init__(self, metrics: tuple[str | Metric, ...], returns_dict: bool) -> None:
        self._request = make_request(metrics)
        if self._request.everything:
            raise InvalidParameterError('A scorer needs its metrics by name, not "all".')
        for name, metric in self._request.metrics.items():
            if not metric.judges:
                raise InvalidParameterError(
                    f"{name} cannot choose between models, because a model can improve it "
                    "without predicting any better. Use an error such as rmse or mae."
                )
        keys = [_key(name, metric) for name, metric in self._request.metrics.items()]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise InvalidParameterError(f"Two scores would be called {repeated[0]!r}. Rename one.")
        self._argument = list(metrics) if returns_dict else metrics[0]
        # As in scikit-learn, None makes it an error to route weights without asking for them.
        self._weight_request: bool | str | None = None

    def __call__(
        self, estimator: Any, X: Any, y_true: ArrayLike, sample_weight: ArrayLike = None
    ) -> float | dict[str, float]:
        source = open_pair(y_true, estimator.predict(X), sample_weight)
        measured = run(source, self._request.measure(source.access)).overall
        scores = {}
        for name, metric in self._request.metrics.items():
            # The sign is settled for each output first, so that opposite biases do not cancel.
            badness = metric.over_outputs(metric.badness(measured.score(metric)[0, 0]))
            scores[_key(name, metric)] = score = 0 - float(badness)
            if not math.isfinite(score) and metric.undefined:
                warn_undefined(f"{name} is not a finite number here, because {metric.undefined}.")
        return scores if isinstance(self._argument, list) else score

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Under metadata routing: True takes the weights, False ignores them, a str names them."""
        from sklearn import get_config

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "This method is only available when metadata routing is enabled. Enable it with "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        self._routing(sample_weight)  # refuses a bad value
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        """scikit-learn calls this to learn whether it should pass the weights."""
        return self._routing(self._weight_request)

    def _routing(self, weight_request: bool | str | None) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=repr(self))
        routing.score.add_request(param="sample_weight", alias=weight_request)
        return routing

    def _accept_sample_weight(self) -> bool:
        """Without routing, scikit-learn calls this on each member of a dict of scorers."""
        return True

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle names only the public function, so that it outlives any refactoring."""
        return scorer, (self._argument,), {"sample_weight": self._weight_request}

    def __setstate__(self, requests: dict[str, bool | str | None]) -> None:
        self._weight_request = requests["sample_weight"]

    def __repr__(self) -> str:
        return f"scorer({self._argument!r})"


def _key(name: str, metric: Definition) -> str:
    return _PREFIXES[metric.best] + name
