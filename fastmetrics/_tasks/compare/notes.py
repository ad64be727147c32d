"""What a reader of a comparison has to know about its intervals."""

from fastmetrics._engine.definition import Definition
from fastmetrics._present.text import count
from fastmetrics._tasks.compare.inference import MIN_UNITS, Estimates
from fastmetrics._tasks.compare.resampling import Resampling

_FEW_UNITS = 20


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


def note_on_tails(name: str, estimates: Estimates, bounds_mae: bool) -> str:
    models = count(estimates.is_heavy_tailed.sum(), "model")
    if bounds_mae:
        remedy = "Compare by mae, which these rows can bound."
    else:
        remedy = "Compare by aoc(t), which is like mae but counts no error as more than t."
    return (
        f"The data cannot bound {name} for {models}: its tail is so heavy that a few rows like "
        f"those seen, but larger, could decide it. {remedy}"
    )


def notes_on_few_units(resampling: Resampling, n_units: int) -> list[str]:
    if n_units >= _FEW_UNITS:
        return []
    outcome = "the intervals are rough" if n_units >= MIN_UNITS else "there are no intervals"
    return [f"With only {n_units} {resampling.unit}s to resample, {outcome}."]
