"""What a report on forecasts says about the series that its means leave out."""

from collections.abc import Iterator

import numpy as np

from fastmetrics._present.text import count
from fastmetrics._tasks.forecasts.means import Means
from fastmetrics._tasks.forecasts.panel import Panel


def notes_on_means(means: Means) -> Iterator[str]:
    yield from dict.fromkeys(means.scored.notes)
    for metric, n in means.n_undefined.items():
        if n:
            yield (
                f"{metric} is undefined for {_some(means, n)}. Its means leave out such "
                f"{means.unit} for all models."
            )
    if n_empty := np.count_nonzero(means.n_rows == 0):
        yield f"No scores for {_some(means, n_empty)} in which every row is missing."
    yield from _notes_on_baselines(means)


def notes_on_panel(panel: Panel, has_history: bool) -> Iterator[str]:
    if has_history and (n_new := np.count_nonzero(panel.history.sizes == 0)):
        yield f"There is no history for {n_new:,} series."


def _notes_on_baselines(means: Means) -> Iterator[str]:
    """A baseline's mean is not comparable with the models' if it covers fewer windows."""
    n_scored = np.count_nonzero(means.counts_in_means)
    for place, name in enumerate(means.baselines, len(means.models)):
        if name not in means.scored.n_rows:
            continue
        n_forecast = np.count_nonzero(means.scored.n_rows[name] * means.counts_in_means)
        if n_short := n_scored - n_forecast:
            yield f"{name} has no scores for {_some(means, n_short)} with too little history."
        for metric, covered in means.covered.items():
            n_covered = np.count_nonzero(covered[place])
            n_expected = n_scored - means.n_undefined[metric]
            if 0 < n_covered < min(n_forecast, n_expected):
                yield (
                    f"The mean {metric} of {name} covers {n_covered:,} of the models' "
                    f"{_some(means, n_expected)}, as it is undefined on the others."
                )


def _some(means: Means, n: int | np.integer) -> str:
    return f"{n:,} series" if means.unit == "series" else count(int(n), "window")
