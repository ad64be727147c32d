"""Quantiles or bounds that are out of order: a few are scored as given, and most are an error."""

from collections.abc import Iterator

from fastmetrics._data.distributions import Formula
from fastmetrics._engine.measured import Measured
from fastmetrics._reducers.statistics import of_distribution

CROSSED_ROWS = of_distribution(Formula.CROSSED)


def check_crossing(n_crossed: float, n_rows: float, whose: str = "") -> None:
    if 2 * n_crossed > n_rows:
        raise ValueError(
            f"The quantiles or bounds{whose} cross in {n_crossed:,.0f} of {n_rows:,.0f} rows. "
            "Check that the lower bound comes first, and that the levels are in the columns' order."
        )


def check_models(overall: Measured) -> None:
    for counts in _count_by_model(overall):
        check_crossing(*counts)


def notes_on_crossing(overall: Measured) -> Iterator[str]:
    for n_crossed, n_rows, whose in _count_by_model(overall):
        yield (
            f"The quantiles or bounds{whose} cross in {n_crossed:,.0f} of {n_rows:,.0f} rows. "
            "They are scored as given, and a crossed interval covers nothing."
        )


def _count_by_model(overall: Measured) -> Iterator[tuple[float, float, str]]:
    """For each model that has crossed rows: their number, that of all rows, and its name."""
    if CROSSED_ROWS not in overall.values:
        return
    n_crossed = overall.values[CROSSED_ROWS].sum(axis=(0, 2), where=overall.n_rows > 0)
    n_rows, names = overall.n_rows.sum(axis=(0, 2)), overall.model_names
    for model in n_crossed.nonzero()[0]:
        whose = "" if names is None else f" of model {names[model]!r}"
        yield n_crossed[model], n_rows[model], whose
