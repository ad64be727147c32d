"""Whether a low or a high score is best, from the name of its column."""

import re

from fastmetrics._engine.definition import Direction
from fastmetrics._metrics.names import define, short_name
from fastmetrics._runtime.typing import Floats

# Words that are not our metrics, but leave no doubt. scikit-learn's scores are all best when high.
_HIGH = ("acc", "accuracy", "corr", "correlation", "f1", "skill", "test_score", "train_score")
_LOW = ("error", "loss")


def direction_of(column: str, scores: Floats) -> Direction:
    """That of the metric which the name holds, as `mean_test_r2` does. Without one, low is best."""
    words = re.findall(r"[a-z0-9().]+", column.lower().replace("²", "2"))
    if "neg" in words:  # as scikit-learn's scorers give a loss
        return "high"
    named = _directions_in(words)
    if len(named) > 1:
        raise ValueError(
            f"The name {column!r} does not tell whether a low or a high score is best. "
            'Pass best="low" or best="high".'
        )
    if named == {"low"} and (scores < 0).all():
        raise ValueError(
            f"Column {column!r} is named after a loss, but all its scores are negative. If they "
            'were negated, as scikit-learn does, pass best="high". If not, pass best="low".'
        )
    return named.pop() if named else "low"


def _directions_in(words: list[str]) -> set[Direction]:
    """The longest name wins, so `d2_absolute_error` is one metric and not also an `error`."""
    if not words:
        return set()
    for length in range(len(words), 0, -1):
        if direction := _direction_of_name("_".join(words[:length])):
            return {direction} | _directions_in(words[length:])
    return _directions_in(words[1:])


def _direction_of_name(name: str) -> Direction | None:
    if name in _HIGH:
        return "high"
    if name in _LOW:
        return "low"
    try:
        return define(short_name(name)).best
    except ValueError:
        return None
