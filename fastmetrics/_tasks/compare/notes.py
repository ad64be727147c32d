"""What a reader of a comparison has to know about its intervals."""

import numpy as np

from fastmetrics._engine.definition import Definition
from fastmetrics._present.text import count
from fastmetrics._reducers.statistics import Step, Term
from fastmetrics._runtime.typing import Array, Floats
from fastmetrics._runtime.wording import option
from fastmetrics._tasks.compare.bootstrap import Groupings
from fastmetrics._tasks.compare.few_units import FEW_UNITS
from fastmetrics._tasks.compare.inference import MIN_UNITS, Estimates
from fastmetrics._tasks.compare.resampling import Resampling
from fastmetrics._tasks.compare.settings import Settings
from fastmetrics._tasks.compare.verdicts import UNCLEAR

_MIN_SAMPLE = 40
_SCALE_RATIO = 80
_RELATIVE_TERMS = (Term.PERCENTAGE, Term.SYMMETRIC_PERCENTAGE, Term.SQUARED_LOG)


def notes_on_undefined(
    name: str, metric: Definition, n_unscored: int, estimates: Estimates
) -> list[str]:
    notes = []
    if n_unscored:
        notes.append(f"{name} is undefined for {count(n_unscored, 'model')}: {metric.undefined}.")
    if n_unbounded := estimates.is_often_undefined.sum():
        notes.append(
            f"The data cannot bound {name} for {count(n_unbounded, 'model')}, since it rests on so "
            f"few rows that in many resamples {metric.undefined or 'it is undefined'}. "
            "Compare by mae, which is always defined."
        )
    return notes


def note_on_tails(name: str, estimates: Estimates, remedy: str) -> str:
    models = count(estimates.is_heavy_tailed.sum(), "model")
    return (
        f"The data cannot bound {name} for {models}: its tail is so heavy that a few rows like "
        f"those seen, but larger, could decide it. {remedy}"
    ).rstrip()


def notes_on_few_units(resampling: Resampling, n_units: int) -> list[str]:
    if n_units >= FEW_UNITS:
        return []
    outcome = "the intervals are rough" if n_units >= MIN_UNITS else "there are no intervals"
    note = f"With only {n_units} {resampling.units} to resample, {outcome}."
    if resampling.unit == "block":
        note += f" If the errors' memory is far shorter than a block, set {option('block_size')}."
    return [note]


def notes_on_order(settings: Settings, resampling: Resampling) -> list[str]:
    """Rows that a query has scattered look independent, whether they are or not."""
    time = settings.time_column
    if time is None or resampling.unit != "row" or not settings.finds_blocks:
        return []
    return [
        "The rows look independent in the order that the query gave, but a join or a grouping "
        f"scatters them. If errors that are close in {time!r} are alike, the intervals are too "
        f"narrow. Sort by it, or pass cluster=fm.every({time!r}, '1w') with a period that suits."
    ]


def notes_on_panel(groupings: Groupings) -> list[str]:
    """A note if series that come round again widen the intervals more than the units do."""
    usual_variance = np.square(groupings.resampled.influence).sum()
    if not any(covariance.trace() > usual_variance for covariance in groupings.covariances):
        return []
    return [
        "The errors repeat at a fixed distance, as in a panel in order of date, and the intervals "
        f"allow for that. If a column names the series, give it as {option('cluster')}."
    ]


def notes_on_groups(settings: Settings, columns: dict[str, Array]) -> list[str]:
    """The columns are groups by models."""
    name, metric, notes = settings.metric_name, settings.metric, []
    if n_undefined := (~np.isfinite(columns["score"])).any(axis=1).sum():
        reason = metric.undefined or "every row has a missing value"
        notes.append(f"{name} is undefined in {count(n_undefined, 'group')}: {reason}.")
    is_unjudged = np.isinf(columns["diff_high"]) & (columns["verdict"] == UNCLEAR)
    if settings.grouped_by_truth:
        notes.append(
            "Groups of the truth get no verdicts: even the right model loses where the truth "
            "happens to be high or low. Group by a prediction or an input instead."
        )
    elif n_small := is_unjudged.any(axis=1).sum():
        notes.append(f"Too few independent rows to judge in {count(n_small, 'group')}.")
    return notes


@np.errstate(all="ignore")
def notes_on_scales(name: str, metric: Definition, sample: Floats) -> list[str]:
    """`sample` is the truth and then each prediction, by rows."""
    steps = [statistic.step for statistic in metric.statistics]
    if any(isinstance(step, Step) and step.subject in _RELATIVE_TERMS for step in steps):
        return []
    truth, predictions = sample[0], sample[1:]
    # The smaller of the two, so that an outlier in either one does not pass for a larger scale.
    sizes = np.minimum(abs(truth), abs(predictions).max(axis=0))
    errors = abs(predictions - truth).min(axis=0)
    is_usable = (sizes > 0) & (errors > 0)
    if len(predictions) < 2 or is_usable.sum() < _MIN_SAMPLE:
        return []
    errors = errors[is_usable][sizes[is_usable].argsort()]
    tenth = len(errors) // 10
    ratio = np.median(errors[-tenth:]) / np.median(errors[:tenth])
    if not ratio > _SCALE_RATIO:
        return []
    return [
        f"Errors on the largest targets are about {float(f'{ratio:.1g}'):,.0f} times those on the "
        f"smallest, so the largest decide {name}. If the rows come from several data sets, score "
        "each one and use rank_models, which gives each an equal say."
    ]
